"""Mutual information, in nats, that stays right when many values are exactly 0."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma, entr

from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.workers import in_threads

Values = NDArray[np.float64]
Codes = NDArray[np.intp]
_JITTER = 1e-10
_UNITS_AT_ONCE = 256


def mutual_information(
    x: ArrayLike, target: ArrayLike, *, discrete: bool = True, neighbours: int = 3, seed: int = 0
) -> Values:
    """What each unit of `x` (samples x units) says about `target`. `discrete` describes the target.

    Without ties these are the nearest-neighbour estimates of Ross and of Kraskov et al., as in
    scikit-learn. A unit's most common value, such as a ReLU's 0, is treated as a class of its own.
    A unit that never varies is NaN, since it would pass for perfectly invariant.
    """
    units = finite_matrix(x, "x")
    if np.shape(target) != (len(units),):
        raise InputError(f"`target` needs {len(units)} values, but has shape {np.shape(target)}.")
    if not 1 <= neighbours < len(units):
        raise InputError(f"`neighbours` must be from 1 to {len(units) - 1}, but is {neighbours}.")
    noise = _JITTER * np.random.default_rng(seed).standard_normal((2, len(units)))
    y = _codes(target) if discrete else _spread(finite_matrix(target, "target")[:, 0], noise[1])
    result, alive = np.full(units.shape[1], np.nan), np.flatnonzero(varies(units))
    psi = digamma(np.arange(len(units) + 1))

    def estimate(unit: int) -> float:
        return max(0, _of_unit(np.ascontiguousarray(units[:, unit]), y, noise[0], neighbours, psi))

    for start in track(range(0, len(alive), _UNITS_AT_ONCE), "units"):
        batch = alive[start : start + _UNITS_AT_ONCE]
        result[batch] = list(in_threads(estimate, batch.tolist()))
    return result


def entropy(labels: ArrayLike) -> float:
    codes = _codes(labels)
    return float(entr(np.bincount(codes) / len(codes)).sum())


def label_information(a: ArrayLike, b: ArrayLike) -> float:
    """Mutual information between two sets of labels, less the bias that counting gives it."""
    first, second = _codes(a), _codes(b)
    joint = _codes(first * (second.max() + 1) + second)
    bias = (joint.max() - first.max() - second.max()) / (2 * len(joint))
    return entropy(first) + entropy(second) - entropy(joint) - float(bias)


def _of_unit(x: NDArray[Any], y: NDArray[Any], noise: Values, k: int, psi: Values) -> float:
    """By the chain rule: whether the unit is at rest, and then its value when it is not."""
    ordered, discrete, total, share = np.sort(x), y.dtype.kind == "i", 0.0, 1.0
    if (ordered[k:] == ordered[:-k]).any():
        values, counts = np.unique(ordered, return_counts=True)
        active = x != values[counts.argmax()]
        total = label_information(active, y) if discrete else _ross(y, active * 1, k, psi)
        x, y, noise, share = x[active], y[active], noise[active], active.mean()
    if len(x) > k:
        total += share * (_ross if discrete else _kraskov)(_spread(x, noise), y, k, psi)
    return total


def _ross(x: Values, classes: Codes, k: int, psi: Values) -> float:
    """One continuous variable and one of classes. A class of one sample is left out."""
    from layermatch.analysis.neighbours import ross  # numba is slow to import

    order = np.argsort(x)
    if 1 in (sizes := np.bincount(classes)):
        order = order[sizes[classes[order]] > 1]
    return ross(x[order], classes[order], k, psi) if len(order) else 0.0


def _kraskov(x: Values, y: Values, k: int, psi: Values) -> float:
    from layermatch.analysis.neighbours import kraskov

    order = np.argsort(x)
    scaled = y[order] / y.std()
    return kraskov(x[order], scaled, np.argsort(scaled), k, psi)


def _spread(values: NDArray[Any], noise: Values) -> Values:
    """Standardised, with any remaining ties broken at random."""
    centred = values - values.mean(dtype=np.float64)
    return np.asarray(centred / (centred.std() or 1) + noise, np.float64)


def _codes(labels: ArrayLike) -> Codes:
    codes = pd.factorize(np.asarray(labels))[0]
    if (codes < 0).any():
        raise InputError(f"Sample {codes.argmin()} has no label. Leave such samples out.")
    return codes
