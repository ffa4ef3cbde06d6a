"""A user's own torch module, built by a function of theirs."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.networks.frames import Picture, rgb
from layermatch.networks.weights import seeded


@dataclass(frozen=True)
class Normalised:
    """RGB from 0 to 1, resized if there is a `size`, less `mean` and over `std`."""

    size: int | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def __call__(self, recording: Recording, indices: NDArray[np.intp]) -> Tensor:
        images = (
            Picture(self.size)(recording, indices) / 255 if self.size else rgb(recording, indices)
        )
        mean, std = (torch.tensor(values)[:, None, None] for values in (self.mean, self.std))
        return (images - mean) / std


def build(name: str, folder: str, seed: int) -> tuple[nn.Module, list[Path]]:
    """Call `module:function`, which runs its code, and list the files that define the network.

    The module is looked for in `folder` first. What is found there is read anew at every call.
    """
    (module, function), before = name.split(":"), set(sys.modules)
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        with seeded(seed):
            network = getattr(importlib.import_module(module), function)()
    except Exception as error:
        raise InputError(f"{name} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
        local = {n: sys.modules.pop(n) for n in set(sys.modules) - before if _is_in(folder, n)}
    if not isinstance(network, nn.Module):
        raise InputError(f"{name} must return a torch module, not a {type(network).__name__}.")
    used = {module, *local, *(type(part).__module__ for part in network.modules())}
    files = (getattr((sys.modules | local).get(n), "__file__", None) for n in sorted(used))
    return network, [Path(file) for file in files if file]


def _is_in(folder: str, module: str) -> bool:
    file = getattr(sys.modules[module], "__file__", None)
    top = Path(folder, module.partition(".")[0])
    return bool(file and (Path(file).with_suffix("") == top or Path(file).is_relative_to(top)))
