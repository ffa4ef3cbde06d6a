"""Mutual information, in nats, that stays right when many values are exactly 0."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from scipy.special import digamma, entr

from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.data.errors import InputError
from layermatch.data.progress import track

Values = NDArray[np.float64]
Codes = NDArray[np.intp]
_JITTER = 1e-10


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
    result = np.full(units.shape[1], np.nan)
    for unit in track(np.flatnonzero(varies(units)).tolist(), "units"):
        result[unit] = max(0, _of_unit(units[:, unit], y, noise[0], neighbours))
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


def _of_unit(x: NDArray[Any], y: NDArray[Any], noise: Values, k: int) -> float:
    """By the chain rule: whether the unit is at rest, and then its value when it is not."""
    values, counts = np.unique(x, return_counts=True)
    discrete, total = y.dtype.kind == "i", 0.0
    active = x != values[counts.argmax()] if counts.max() > k else np.ones(len(x), bool)
    if not active.all():
        total = label_information(active, y) if discrete else _ross(y, active.astype(np.intp), k)
    if active.sum() > k:
        spread = _spread(x[active], noise[active])
        total += active.mean() * (_ross if discrete else _kraskov)(spread, y[active], k)
    return total


def _ross(x: Values, classes: Codes, k: int) -> float:
    """One continuous variable and one of classes. A class of one sample is left out."""
    sizes = np.bincount(classes)
    x, classes = x[sizes[classes] > 1], classes[sizes[classes] > 1]
    if not len(x):
        return 0.0
    everything, total = np.sort(x), 0.0
    for label in np.flatnonzero(sizes > 1):
        own, rank = np.sort(x[classes == label]), min(k, sizes[label] - 1)
        padded, n = np.pad(own, rank, constant_values=(-np.inf, np.inf)), len(own)
        # The nearest neighbours lie side by side, so the best window around a point holds them.
        reaches = [
            np.maximum(own - padded[left : left + n], padded[left + rank : left + rank + n] - own)
            for left in range(rank + 1)
        ]
        closer = _closer(everything, own, np.min(reaches, axis=0))
        total += n * (digamma(rank) - digamma(n)) - digamma(closer).sum()
    return float(digamma(len(x)) + total / len(x))


def _kraskov(x: Values, y: Values, k: int) -> float:
    points = np.column_stack([x, y / y.std()])
    radius = KDTree(points, balanced_tree=False).query(points, [k + 1], p=np.inf)[0][:, 0]
    counts = [_closer(np.sort(axis), axis, radius) for axis in points.T]
    return float(digamma(len(x)) + digamma(k) - digamma(counts).sum() / len(x))


def _closer(ordered: Values, centres: Values, radius: Values) -> NDArray[np.intp]:
    """How many values lie strictly within `radius` of each centre, the centre included."""
    inside = radius - 4 * np.spacing(np.abs(centres) + radius)
    above = np.searchsorted(ordered, centres + inside, side="right")
    return np.asarray(np.maximum(1, above - np.searchsorted(ordered, centres - inside)))


def _spread(values: NDArray[Any], noise: Values) -> Values:
    """Standardised, with any remaining ties broken at random."""
    centred = values - values.mean(dtype=np.float64)
    return np.asarray(centred / (centred.std() or 1) + noise, np.float64)


def _codes(labels: ArrayLike) -> Codes:
    codes = pd.factorize(np.asarray(labels))[0]
    if (codes < 0).any():
        raise InputError(f"Sample {codes.argmin()} has no label. Leave such samples out.")
    return codes
