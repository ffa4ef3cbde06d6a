"""Recording the layers of any torch module."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from layermatch.data.activations import Activations
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.networks.frames import Normalised, Preprocess
from layermatch.networks.network import Network
from layermatch.networks.recurrent import is_recurrent, unrolled
from layermatch.networks.taps import Reduce, Taps

Inputs = Recording | Tensor | ArrayLike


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
    A model with a method `step(inputs, state)`, which returns its output and its new state, is run
    through each episode in order, starting from a state of None. An array is one episode.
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
        start += len(values)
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
    taps = Taps(model, [layers] if isinstance(layers, str) else layers, reduce)
    chosen, load = _choose(inputs, samples), _loader(model, inputs, preprocess)
    if is_recurrent(model):
        whole = np.zeros(chosen.max() + 1, np.intp)
        starts = inputs.episode_starts if isinstance(inputs, Recording) else whole
        spacing = getattr(preprocess or view_of(model), "spacing", 1)
        return unrolled(taps, load, starts, chosen, spacing, batch_size)
    # A batch of another size shows whether axis 0 really counts samples.
    taps.run(load(np.resize(chosen, 3 if min(batch_size, len(chosen)) == 2 else 2)))
    firsts = track(range(0, len(chosen), batch_size), "frames")
    return (taps.run(load(chosen[first : first + batch_size])) for first in firsts)


def view_of(model: nn.Module) -> Any:
    """How a model is shown a recording, unless the caller says otherwise."""
    if isinstance(model, Network):
        return model.preprocessing
    return vars(model).get("layermatch_view", Normalised())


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
    prepare = preprocess or view_of(model)

    def load(indices: NDArray[np.intp]) -> Tensor:
        # Indexing with an array copies, so a model that works in place cannot change the inputs.
        batch = prepare(inputs, indices) if isinstance(inputs, Recording) else inputs[indices]
        tensor = torch.as_tensor(batch, device=home.device)
        return (
            tensor if takes_integers and not tensor.is_floating_point() else tensor.to(home.dtype)
        )

    return load
