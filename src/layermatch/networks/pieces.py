"""Sending a long recording through a network on all cores."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from layermatch.data.device import Device, choose_device, matmul
from layermatch.data.progress import track
from layermatch.data.workers import in_threads
from layermatch.networks.network import Network

T = TypeVar("T")
_LEAST_FRAMES, _MOST_FRAMES = 256, 2048


def in_pieces(
    work: Callable[[nn.Module, NDArray[np.intp]], T],
    model: nn.Module,
    frames: NDArray[np.intp],
    device: Device = None,
) -> Iterator[T]:
    """`work(model, piece)` for consecutive pieces of `frames`, in order, on `device`.

    Our own networks are small, so on a CPU each core does best to read frames and run a copy of the
    network by itself. Any other gets all frames as one piece.
    """
    model.to(place := choose_device(device))
    if not isinstance(model, Network) or place.type != "cpu" or len(frames) < _LEAST_FRAMES:
        yield work(model, frames)
        return
    # The pieces do not depend on the number of cores, so neither does the rounding.
    pairs = max(-(-len(frames) // (2 * _MOST_FRAMES)), min(8, len(frames) // (2 * _LEAST_FRAMES)))
    pieces = np.array_split(frames, 2 * pairs)
    results = in_threads(lambda piece: work(_quick_copy(model), piece), pieces)
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        for _, result in zip(track(pieces, "pieces"), results, strict=True):
            yield result
    finally:
        cv2.setNumThreads(threads)


def _quick_copy(model: nn.Module) -> nn.Module:
    model = copy.deepcopy(model)
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            vars(layer)["forward"] = partial(_linear, layer.weight, layer.bias)
    return model


def _linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    outputs: Tensor = matmul(inputs.flatten(0, -2), weight.T).unflatten(0, inputs.shape[:-1])
    return outputs if bias is None else outputs.add_(bias)
