"""Running a network that has a state through episodes, one step at a time."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.networks.taps import Taps

Indices = NDArray[np.intp]


def is_recurrent(model: nn.Module) -> bool:
    step = getattr(model, "step", None)
    return inspect.ismethod(step) and len(inspect.signature(step).parameters) >= 2


class Stepper:
    """Calls a model's `step`, and keeps its state."""

    def __init__(self, model: Any) -> None:
        self.model, self.state = model, None

    def __call__(self, batch: Tensor) -> Any:
        result = self.model.step(batch, self.state)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise InputError("`step` must return two things: its output and its new state.")
        output, self.state = result
        return output


def unrolled(
    taps: Taps,
    load: Callable[[Indices], Tensor],
    starts: Indices,
    chosen: Indices,
    spacing: int,
    batch_size: int,
) -> Iterator[dict[str, Tensor]]:
    """The layers at the `chosen` frames, each of which `starts` gives its episode's first frame.

    A frame's state comes from the frame `spacing` before it, so a network that was trained on every
    fourth frame runs as four interleaved copies, each at the pace it knows.
    """
    if (np.diff(chosen) <= 0).any():
        raise InputError("For a network with a state, `samples` must be in rising order.")
    if spacing > 1:
        twice = taps.run(load(chosen[[0, 0]]), Stepper(taps.model))
        if not all(torch.allclose(a, b, rtol=1e-3, atol=1e-5) for a, b in twice.values()):
            raise InputError(
                "`step` gives two copies of one frame different responses. It must treat axis 0 as "
                "a batch, not as time, and add no noise."
            )
    ends = dict(zip(starts[chosen].tolist(), chosen.tolist(), strict=True))
    span = spacing * max(1, batch_size // spacing)
    blocks = [(first, at) for first, last in ends.items() for at in range(first, last + 1, span)]
    stepper = Stepper(taps.model)
    for first, at in track(blocks, "frames"):
        stepper = Stepper(taps.model) if at == first else stepper
        frames = np.arange(at, min(at + span, ends[first] + 1))
        # The last step is filled up with its last frame, since the state's size is fixed.
        inputs = load(np.pad(frames, (0, -len(frames) % spacing), "edge"))
        steps = [taps.run(part, stepper) for part in inputs.split(spacing)]
        if (kept := np.flatnonzero(np.isin(frames, chosen))).size:
            yield {layer: torch.cat([step[layer] for step in steps])[kept] for layer in steps[0]}
