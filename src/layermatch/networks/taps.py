"""Catching what a module's layers put out during one pass."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from layermatch.data.device import full_precision
from layermatch.data.errors import InputError, unknown
from layermatch.networks.network import Network

Reducer = Callable[[Tensor], Any]
Reduce = Reducer | Mapping[str, Reducer] | None


class SeveralParts(InputError):
    """A layer returns a tuple or dict, of which one part has to be named."""


def find_layer(model: nn.Module, layer: str) -> nn.Module:
    """The module behind a layer name, which may end in indices such as `[0]`."""
    modules: dict[str, nn.Module] = dict(model.named_modules(remove_duplicate=False))
    del modules[""]
    name = re.sub(r"(\[\w+\])+$", "", layer)
    if name not in modules and name != "output":
        raise unknown("layer", layer, [*modules, "output"])
    return modules.get(name, model)


class Taps:
    """Runs a model with hooks that exist only for the length of one pass."""

    def __init__(self, model: nn.Module, layers: Sequence[str], reduce: Reduce) -> None:
        if not layers:
            raise InputError("Name at least one layer to record.")
        self.model, self.modules = model, {layer: find_layer(model, layer) for layer in layers}
        self.reducers = reduce if isinstance(reduce, Mapping) else dict.fromkeys(layers, reduce)
        if stray := [name for name in self.reducers if name not in self.modules]:
            raise unknown("layer in `reduce`", stray[0], self.modules)
        self.final = model.feature_layers if isinstance(model, Network) else ()
        """Layers whose output nothing changes afterwards."""
        self.shapes: dict[str, torch.Size] = {}

    def run(self, batch: Tensor, call: Callable[[Tensor], Any] | None = None) -> dict[str, Tensor]:
        """`call` stands in for calling the model, and gives its output."""
        outputs: dict[str, Tensor] = {}
        with ExitStack() as undo, torch.no_grad():
            if batch.is_cuda:
                undo.enter_context(full_precision())
            for module in self.model.modules():
                undo.callback(setattr, module, "training", module.training)
            for layer, module in self.modules.items():
                if module is not self.model:
                    hook = partial(_keep, outputs, layer, layer in self.final)
                    undo.enter_context(module.register_forward_hook(hook))
            self.model.eval()
            result = (call or self.model)(batch)
            for layer, module in self.modules.items():
                if module is self.model:
                    _keep(outputs, layer, False, module, batch, result)
            return {layer: self._finish(layer, outputs, len(batch)) for layer in self.modules}

    def _finish(self, layer: str, outputs: dict[str, Tensor], size: int) -> Tensor:
        if layer not in outputs:
            raise InputError(f"Layer {layer!r} never ran. Name a layer that the model calls.")
        output = _with_samples_first(outputs[layer], size, f"Layer {layer!r}")
        if reducer := self.reducers.get(layer):
            reduced = torch.as_tensor(reducer(output))
            output = _with_samples_first(reduced, size, f"`reduce` of layer {layer!r}")
        if self.shapes.setdefault(layer, output.shape[1:]) != output.shape[1:]:
            raise InputError(
                f"Layer {layer!r} changed shape between batches, "
                f"from {tuple(self.shapes[layer])} to {tuple(output.shape[1:])}."
            )
        return output


def _keep(
    outputs: dict[str, Tensor], layer: str, final: bool, _module: Any, _inputs: Any, output: Any
) -> None:
    if layer in outputs:
        raise InputError(
            f"Layer {layer!r} runs more than once in a pass, so it has no single output. "
            "Name a layer that runs once, such as the block around it."
        )
    for key in re.findall(r"\[(\w+)\]", layer):
        if isinstance(output, Tensor):
            raise InputError(f"Layer {layer!r} is already a tensor before [{key}]. Drop the index.")
        try:
            output = output[int(key) if key.isdecimal() else key]
        except (LookupError, TypeError) as error:
            raise InputError(f"Layer {layer!r} has no part {key!r}.") from error
    if not isinstance(output, Tensor):
        raise SeveralParts(
            f"Layer {layer!r} returns a {type(output).__name__}. Name one part, as in '{layer}[0]'."
        )
    outputs[layer] = output if final else output.clone()  # a later layer may work in place


def _with_samples_first(output: Tensor, size: int, what: str) -> Tensor:
    if output.shape[:1] != (size,):
        raise InputError(
            f"{what} gave shape {tuple(output.shape)} for {size} inputs. Axis 0 must be samples."
        )
    return output
