"""The layers of a network that can be recorded."""

import numpy as np
import pandas as pd
from torch import nn

from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.networks.recording import record
from layermatch.networks.taps import SeveralParts

MAX_PARTS = 4


def list_layers(model: nn.Module) -> pd.DataFrame:
    """Each layer's name, kind, shape and units for one blank frame, or why it has none."""
    zeros = np.zeros(2)
    blank = Recording(np.zeros((2, 210, 160, 3), np.uint8), zeros, zeros, zeros, zeros.astype(int))
    rows = []
    for name, module in [*list(model.named_modules())[1:], ("output", model)]:
        found = _shapes(model, blank, name)
        for layer, shape in found.items():
            size = {"shape": " x ".join(map(str, shape)), "units": f"{np.prod(shape, dtype=int):,}"}
            rows.append({"layer": layer, "kind": type(module).__name__} | size)
        if not found:
            rows.append(
                {"layer": name, "kind": type(module).__name__, "shape": "cannot be recorded"}
            )
    return pd.DataFrame(rows, columns=["layer", "kind", "shape", "units"]).fillna("")


def _shapes(model: nn.Module, blank: Recording, name: str) -> dict[str, tuple[int, ...]]:
    """Of the layer, or else of the parts of its tuple."""
    shapes = {}
    for layer in (name, *(f"{name}[{part}]" for part in range(MAX_PARTS))):
        try:
            shapes[layer] = record(model, blank, [layer], samples=[0])[layer].shape[1:]
        except InputError as error:
            if layer == name and not isinstance(error, SeveralParts):
                break
        except Exception as error:
            raise InputError(
                "It cannot take the images. Check --size and --stack. "
                f"({type(error).__name__}: {error})"
            ) from error
        if name in shapes:
            break
    return shapes
