"""Representational dissimilarity matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.analysis.rsa.distances import find_distance
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError


@dataclass(frozen=True, eq=False)
class RDM:
    """`np.asarray` of it is square, with NaN for the pairs that `groups` leaves out."""

    distances: NDArray[np.float32]
    labels: NDArray[Any]
    groups: NDArray[Any] | None = None
    distance: str = "correlation"

    def __len__(self) -> int:
        return len(self.distances)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        pairs = self.pairs
        shown = pairs | pairs.T | np.eye(len(self), dtype=bool)
        return np.asarray(np.where(shown, self.distances, np.nan), dtype)

    @property
    def pairs(self) -> NDArray[np.bool_]:
        """Items x items: the pairs in use, each once."""
        codes = np.arange(len(self)) if self.groups is None else pd.factorize(self.groups)[0]
        return np.asarray(np.triu(codes[:, None] != codes))

    @property
    def vector(self) -> NDArray[np.float32]:
        return self.distances[self.pairs]

    def subset(self, labels: ArrayLike) -> "RDM":
        """The RDM of some of its items, in the order of `labels`."""
        wanted = np.asarray(labels)
        if np.array_equal(wanted, self.labels):
            return self
        order = pd.Index(self.labels).get_indexer(pd.Index(wanted))
        if (order < 0).any():
            raise InputError(f"The RDM has no item {wanted[order < 0].tolist()[0]!r}.")
        groups = None if self.groups is None else self.groups[order]
        return RDM(self.distances[order][:, order], wanted, groups, self.distance)


def rdm(
    x: ArrayLike,
    distance: str = "correlation",
    *,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    device: Device = None,
) -> RDM:
    """Distances between the rows of `x`: one minus Pearson's r, or plain Euclidean.

    `labels` names the items, so that RDMs can be aligned. Pairs within one of `groups`, such as a
    day, are left out. The result is in float32, and distances that are equal in theory are tied.
    """
    kind, patterns = find_distance(distance), finite_matrix(x, "x")
    if kind.needs_spread and not (spread := varies(patterns.T)).all():
        raise InputError(
            f"The pattern in row {spread.argmin()} is constant, so it has no {distance} distance "
            'to the others. Leave it out, or use distance="euclidean".'
        )
    names = item_labels(labels, len(patterns))
    sets = None if groups is None else _per_item(groups, len(patterns), "groups")
    if len(pd.unique(names if sets is None else sets)) < 2:
        raise InputError("An RDM needs a pair of items, from different groups if there are any.")
    square = kind.compute(patterns, choose_device(device))
    return RDM(square.float().cpu().numpy(), names, sets, distance)


def item_labels(labels: ArrayLike | None, count: int) -> NDArray[Any]:
    names = np.arange(count) if labels is None else _per_item(labels, count, "labels")
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"`labels` has {names[repeated].tolist()[0]!r} twice.")
    return names


def _per_item(values: ArrayLike, count: int, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (count,) or pd.isna(array).any():
        raise InputError(f"`{name}` needs one value for each of the {count} rows.")
    return array
