"""From anything that holds a value for a while to regressors at the times of volumes.

Frames, events and per-volume features are all step functions of time. A lagged mean over a volume
and a convolution with the HRF are both integrals of that function against a kernel, so each is one
exact weighted sum, at any frame rate and any TR.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import factorial
from torch import Tensor

from layermatch.data.basis import Basis
from layermatch.data.device import matmul

Seconds = NDArray[np.float64]
HRF_LENGTH_S = 32.0
_IMPULSE_S = 1e-3


@dataclass(frozen=True)
class Kernel:
    """A response to a brief stimulus, with unit area, that lies between two delays."""

    integral: Callable[[Seconds], NDArray[np.float64]]
    earliest_s: float
    latest_s: float


def lag(delay_s: float, tr_s: float) -> Kernel:
    """The mean over one TR, centred `delay_s` before the volume's time."""
    earliest = delay_s - tr_s / 2
    return Kernel(lambda t: np.clip((t - earliest) / tr_s, 0, 1), earliest, earliest + tr_s)


def hrf() -> Kernel:
    """SPM's canonical response: a gamma of shape 6, less a sixth of one of shape 16."""

    # With a whole shape n, a gamma's area beyond t is the first n terms of e^t, over e^t.
    terms = (((np.arange(16) < 6) - 1 / 6) / factorial(np.arange(16)))[::-1]

    def area(t: Any) -> Any:
        return terms[-1] - np.exp(-t) * np.polyval(terms, t)

    return Kernel(lambda t: area(np.clip(t, 0, HRF_LENGTH_S)) / area(HRF_LENGTH_S), 0, HRF_LENGTH_S)


class VolumeSampler:
    """Sums batches of one run's steps into volumes, so that no batch has to be kept.

    Step i lasts from `starts_s[i]` to `ends_s[i]`. Where no step lasts, the value is 0, or with a
    basis its mean. Each batch is averaged first and projected after, which is the cheaper order.
    """

    def __init__(
        self, starts_s: Seconds, ends_s: Seconds, times_s: Seconds, kernels: Sequence[Kernel]
    ) -> None:
        self.starts_s, self.ends_s, self.times_s, self.kernels = starts_s, ends_s, times_s, kernels
        self._done = 0
        self._totals: dict[str, Tensor] = {}

    def add(self, batch: dict[str, Tensor], bases: dict[str, Basis] | None = None) -> None:
        """Take in the next steps: a tensor of steps x anything for each name."""
        steps = slice(self._done, self._done + len(next(iter(batch.values()))))
        rows, weights = self._weights(self.starts_s[steps], self.ends_s[steps])
        self._done = steps.stop
        mixing, few = _factored(weights) if bases else (weights, weights)
        for name, values in batch.items():
            values = values.to(torch.promote_types(values.dtype, torch.float32))
            if bases and name in bases:
                matrix = few.to(values)
                sums = _weighted_sums(matrix, values)
                sums = bases[name].project(sums, matrix.sum(1, keepdim=True))
                sums = mixing.to(sums) @ sums
            else:
                sums = _weighted_sums(weights.to(values), values)
            if name not in self._totals:
                size = len(self.kernels) * len(self.times_s)
                self._totals[name] = sums.new_zeros(size, sums.shape[1])
            self._totals[name][rows] += sums

    def result(self) -> dict[str, NDArray[np.floating]]:
        """Volumes x kernels x features for each name."""
        shape = (len(self.kernels), len(self.times_s))
        return {
            name: total.unflatten(0, shape).transpose(0, 1).cpu().numpy()
            for name, total in self._totals.items()
        }

    def _weights(self, starts: Seconds, ends: Seconds) -> tuple[Tensor, Tensor]:
        rows, weights = [], []
        for number, kernel in enumerate(self.kernels):
            reach = [starts.min() + kernel.earliest_s, ends.max() + kernel.latest_s]
            volumes = np.arange(*np.searchsorted(self.times_s, reach))
            times = self.times_s[volumes, None]
            rows.append(number * len(self.times_s) + volumes)
            weights.append(kernel.integral(times - starts) - kernel.integral(times - ends))
        return torch.from_numpy(np.concatenate(rows)), torch.from_numpy(np.concatenate(weights))


def to_volumes(
    values: NDArray[Any],
    starts_s: Seconds,
    ends_s: Seconds,
    times_s: Seconds,
    kernels: Sequence[Kernel],
) -> NDArray[np.floating]:
    """Volumes x kernels x features, from steps x features that are already in memory."""
    sampler = VolumeSampler(starts_s, ends_s, times_s, kernels)
    for start in range(0, len(values), 1024):
        sampler.add({"": torch.from_numpy(np.array(values[start : start + 1024], np.float64))})
    return sampler.result()[""]


def events_to_volumes(
    amplitudes: NDArray[Any],
    onsets_s: Seconds,
    durations_s: Seconds,
    times_s: Seconds,
    kernels: Sequence[Kernel],
) -> NDArray[np.floating]:
    """Like `to_volumes`. An event of no duration is an impulse with the area of a 1 s event."""
    brief = durations_s == 0
    heights = amplitudes * np.where(brief, 1 / _IMPULSE_S, 1)[:, None]
    return to_volumes(
        heights, onsets_s, onsets_s + durations_s + brief * _IMPULSE_S, times_s, kernels
    )


def _factored(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Two matrices with this product. The HRF is smooth, so the second has far fewer rows."""
    left, sizes, right = torch.linalg.svd(weights, full_matrices=False)
    kept = sizes > 1e-9 * sizes[:1]
    return left[:, kept] * sizes[kept], right[kept]


def _weighted_sums(weights: Tensor, values: Tensor) -> Tensor:
    """Rows x flattened units. Channels-last input is summed as it lies in memory."""
    if values.ndim == 4 and not values.is_contiguous():
        moved = values.movedim(1, -1)
        sums = _weighted_sums(weights, moved.contiguous()).reshape(len(weights), *moved.shape[1:])
        return sums.movedim(-1, 1).flatten(1)
    return matmul(weights, values.reshape(len(values), -1))
