"""Recording the layers of any torch module."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from layermatch.data.activations import Activations
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError, unknown
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.networks.frames import Preprocess, rgb
from layermatch.networks.network import Network

Inputs = Recording | Tensor | ArrayLike
Reducer = Callable[[Tensor], Any]
Reduce = Reducer | Mapping[str, Reducer] | None


def record(
    model: nn.Module,
    inputs: Inputs,
    layers: Sequence[str],
    *,
    reduce: Reduce = None,
    samples: ArrayLike | slice | None = None,
    preprocess: Preprocess | None = None,
    batch_size: int = 128,
    device: Device = None,
) -> Activations:
    """What `layers` put out for each input, with the model in evaluation mode.

    `layers` are names from `model.named_modules()`. Write `"lstm[0]"` for one part of a tuple.
    `reduce` maps each batch of a layer to what is kept of it: one function, or one per layer.
    `samples` picks some of the inputs. A recording goes through `preprocess`, which defaults to
    the model's own for our networks and to RGB from 0 to 1, channels first, for others.
    The model runs where it is, or as a copy on `device`, and is left as it was found.
    """
    options: dict[str, Any] = {"preprocess": preprocess, "batch_size": batch_size, "device": device}
    chosen = _choose(inputs, samples)
    arrays: dict[str, NDArray[Any]] = {}
    start = 0
    for batch in record_batches(model, inputs, layers, reduce=reduce, samples=chosen, **options):
        for layer, output in batch.items():
            values = (output.float() if output.dtype == torch.bfloat16 else output).cpu().numpy()
            if layer not in arrays:
                arrays[layer] = np.empty((len(chosen), *values.shape[1:]), values.dtype)
            arrays[layer][start : start + len(values)] = values
        start += batch_size
    return Activations(arrays, inputs.times_s[chosen] if isinstance(inputs, Recording) else None)


def record_batches(
    model: nn.Module,
    inputs: Inputs,
    layers: Sequence[str],
    *,
    reduce: Reduce = None,
    samples: ArrayLike | slice | None = None,
    preprocess: Preprocess | None = None,
    batch_size: int = 128,
    device: Device = None,
) -> Iterator[dict[str, Tensor]]:
    """Like `record`, but yields each batch's tensors and keeps nothing."""
    if batch_size < 1:
        raise InputError(f"`batch_size` must be at least 1, but is {batch_size}.")
    if device is not None and _home(model).device != choose_device(device):
        model = copy.deepcopy(model).to(choose_device(device))
    taps = _Taps(model, [layers] if isinstance(layers, str) else layers, reduce)
    chosen, load = _choose(inputs, samples), _loader(model, inputs, preprocess)
    # A batch of another size shows whether axis 0 really counts samples.
    taps.run(load(np.resize(chosen, 3 if min(batch_size, len(chosen)) == 2 else 2)))
    starts = track(range(0, len(chosen), batch_size), "frames")
    return (taps.run(load(chosen[start : start + batch_size])) for start in starts)


def find_layer(model: nn.Module, layer: str) -> nn.Module:
    """The module behind a layer name, which may end in indices such as `[0]`."""
    modules: dict[str, nn.Module] = dict(model.named_modules(remove_duplicate=False))
    del modules[""]
    name = re.sub(r"(\[\w+\])+$", "", layer)
    if name not in modules and name != "output":
        raise unknown("layer", layer, [*modules, "output"])
    return modules.get(name, model)


class _Taps:
    """Runs a model with hooks that exist only for the length of one pass."""

    def __init__(self, model: nn.Module, layers: Sequence[str], reduce: Reduce) -> None:
        if not layers:
            raise InputError("Name at least one layer to record.")
        self.model, self.modules = model, {layer: find_layer(model, layer) for layer in layers}
        self.reducers = reduce if isinstance(reduce, Mapping) else dict.fromkeys(layers, reduce)
        if stray := [name for name in self.reducers if name not in self.modules]:
            raise unknown("layer in `reduce`", stray[0], self.modules)
        self.shapes: dict[str, torch.Size] = {}

    def run(self, batch: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = {}
        with ExitStack() as undo, torch.no_grad():
            for module in self.model.modules():
                undo.callback(setattr, module, "training", module.training)
            for layer, module in self.modules.items():
                undo.enter_context(module.register_forward_hook(partial(_keep, outputs, layer)))
            self.model.eval()(batch)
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


def _keep(outputs: dict[str, Tensor], layer: str, _module: Any, _inputs: Any, output: Any) -> None:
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
        raise InputError(
            f"Layer {layer!r} returns a {type(output).__name__}. Name one part, as in '{layer}[0]'."
        )
    outputs[layer] = output.clone()  # a later layer may work in place


def _with_samples_first(output: Tensor, size: int, what: str) -> Tensor:
    if output.shape[:1] != (size,):
        raise InputError(
            f"{what} gave shape {tuple(output.shape)} for {size} inputs. Axis 0 must be samples."
        )
    return output


def _choose(inputs: Any, samples: Any) -> NDArray[np.intp]:
    chosen = np.arange(len(inputs))[slice(None) if samples is None else samples]
    if chosen.ndim != 1 or not chosen.size:
        raise InputError("There are no inputs to record.")
    return chosen


def _home(model: nn.Module) -> Tensor:
    """A tensor with the device and precision that the model expects."""
    tensors = (*model.parameters(), *model.buffers())
    return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))


def _loader(
    model: nn.Module, inputs: Any, preprocess: Preprocess | None
) -> Callable[[NDArray[np.intp]], Tensor]:
    home = _home(model)
    ours = isinstance(model, Network)
    takes_integers = ours or any(isinstance(m, nn.Embedding) for m in model.modules())
    if not isinstance(inputs, Recording | Tensor):
        inputs = np.asarray(inputs)
    if preprocess is not None and not isinstance(inputs, Recording):
        raise InputError("`preprocess` is for recordings. Apply it to the array yourself.")
    prepare = preprocess or (model.preprocessing if isinstance(model, Network) else rgb)

    def load(indices: NDArray[np.intp]) -> Tensor:
        # Indexing with an array copies, so a model that works in place cannot change the inputs.
        batch = prepare(inputs, indices) if isinstance(inputs, Recording) else inputs[indices]
        tensor = torch.as_tensor(batch, device=home.device)
        return (
            tensor if takes_integers and not tensor.is_floating_point() else tensor.to(home.dtype)
        )

    return load
