"""Compiled loops that count near neighbours, for estimates of mutual information.

Each takes `psi`, the digamma function of 0, 1, 2 and so on, and an `x` in rising order.
"""

import numba
import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
_STEPS = 32


@numba.njit(cache=True, nogil=True)
def ross(x: Values, classes: NDArray[np.intp], k: int, psi: Values) -> float:
    """Ross's estimate, for a continuous variable and classes of two or more samples."""
    edges = np.append(0, np.cumsum(np.bincount(classes)))
    places, filled, total = np.empty(len(x), np.intp), edges.copy(), 0.0
    for place, label in enumerate(classes):
        places[filled[label]] = place
        filled[label] += 1
    for label in range(len(edges) - 1):
        members = places[edges[label] : edges[label + 1]]
        own, rank, low, high = x[members], min(k, len(members) - 1), 0, 0
        for at, value in enumerate(own):
            # The nearest neighbours lie side by side, so the best window around a point holds them.
            radius = np.inf
            for left in range(max(0, at - rank), min(at, len(own) - 1 - rank) + 1):
                radius = min(radius, max(value - own[left], own[left + rank] - value))
            low, high = _within(x, members[at], radius, low, high)
            total += psi[rank] - psi[len(own)] - psi[high - low + 1]
    return float(psi[len(x)] + total / len(x))


@numba.njit(cache=True, nogil=True)
def kraskov(x: Values, y: Values, by_y: NDArray[np.intp], k: int, psi: Values) -> float:
    """Kraskov et al.'s first estimate. `by_y` is the order that sorts `y`."""
    radii, nearest = np.empty(len(x)), np.empty(k)
    for at in range(len(x)):
        nearest[:] = np.inf
        bound, up, down = np.inf, at + 1, at - 1
        while up < len(x) or down >= 0:
            # A few steps outwards on each side in turn, until neither can hold a nearer point.
            for side in range(2):
                step, other = (1, up) if side else (-1, down)
                for _ in range(_STEPS):
                    if not 0 <= other < len(x):
                        break
                    across = abs(x[other] - x[at])
                    if across >= bound:
                        other = len(x) if side else -1
                        break
                    distance = max(across, abs(y[other] - y[at]))
                    if distance < bound:
                        for rank in range(k):
                            smaller = min(distance, nearest[rank])
                            distance, nearest[rank] = max(distance, nearest[rank]), smaller
                        bound = nearest[k - 1]
                    other += step
                up, down = (other, down) if side else (up, other)
        radii[at] = bound
    total = 0.0
    for ordered, reach in ((x, radii), (y[by_y], radii[by_y])):
        for at in range(len(x)):
            low = np.searchsorted(ordered, ordered[at] - reach[at])
            high = np.searchsorted(ordered, ordered[at] + reach[at]) - 1
            low, high = _within(ordered, at, reach[at], low, high)
            total += psi[high - low + 1]
    return float(psi[len(x)] + psi[k] - total / len(x))


@numba.njit(inline="always")
def _within(x: Values, at: int, radius: float, low: int, high: int) -> tuple[int, int]:
    """The first and last value strictly within `radius` of `x[at]`, from a guess at both."""
    low, high = min(low, at), max(high, at)
    while low > 0 and x[at] - x[low - 1] < radius:
        low -= 1
    while low < at and x[at] - x[low] >= radius:
        low += 1
    while high + 1 < len(x) and x[high + 1] - x[at] < radius:
        high += 1
    while high > at and x[high] - x[at] >= radius:
        high -= 1
    return low, high
