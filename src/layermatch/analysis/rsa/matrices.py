"""Representational dissimilarity matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import finite_matrix
from layermatch.analysis.products import add_products, symmetric
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError, unknown

# A squared distance below this share of the patterns' squared lengths is rounding error.
_SAME = 1e-13
_COLUMNS_AT_ONCE = 2048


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

    def ordered(self, labels: NDArray[Any]) -> "RDM":
        """The same RDM with its items in the order of `labels`."""
        if np.array_equal(labels, self.labels):
            return self
        if odd := set(labels.tolist()) ^ set(self.labels.tolist()):
            raise InputError(
                f"The RDMs are of different items: only one has {min(odd, key=str)!r}."
            )
        return self.subset(labels)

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


def _standardising(x: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if (flat := np.flatnonzero(x.min(1) == x.max(1))).size:
        raise InputError(
            f"The pattern in row {flat[0]} is constant, so it has no correlation with the others. "
            'Leave it out, or use distance="euclidean".'
        )
    parts = np.array_split(x, x.size // 2**18 + 1)
    spread = np.concatenate([part.std(1, dtype=np.float64) for part in parts])
    return x.mean(1, dtype=np.float64), spread * np.sqrt(2 * x.shape[1])


def _as_given(x: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return np.zeros(len(x)), np.ones(len(x))


# Each distance is a function of the squared Euclidean one, after rows are shifted and scaled.
DISTANCES: dict[str, tuple[Callable[..., Any], Callable[[Tensor], Tensor]]] = {
    "correlation": (_standardising, lambda squared: squared),
    "euclidean": (_as_given, torch.sqrt),
}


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
    day, are left out. The work is in float64 and the result in float32, so distances that are equal
    in theory come out tied.
    """
    if distance not in DISTANCES:
        raise unknown("distance", distance, DISTANCES)
    patterns, (prepare, finish) = finite_matrix(x, "x"), DISTANCES[distance]
    names = item_labels(labels, len(patterns))
    sets = None if groups is None else _per_item(groups, len(patterns), "groups")
    if len(pd.unique(names if sets is None else sets)) < 2:
        raise InputError("An RDM needs a pair of items, from different groups if there are any.")
    shift, scale = prepare(patterns)
    squared = _squared_distances(patterns, shift, scale, choose_device(device))
    return RDM(finish(squared).float().cpu().numpy(), names, sets, distance)


def item_labels(labels: ArrayLike | None, count: int) -> NDArray[Any]:
    names = np.arange(count) if labels is None else _per_item(labels, count, "labels")
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"`labels` has {names[repeated].tolist()[0]!r} twice.")
    return names


def _squared_distances(
    x: NDArray[Any], shift: NDArray[np.float64], scale: NDArray[np.float64], device: torch.device
) -> Tensor:
    products = torch.zeros(len(x), len(x), dtype=torch.float64, device=device)
    for start in range(0, x.shape[1], _COLUMNS_AT_ONCE):
        block = x[:, start : start + _COLUMNS_AT_ONCE] - shift[:, None]
        block /= scale[:, None]
        block -= block.mean(0)  # distances stay the same, and no large offset is left to cancel
        add_products(products, torch.from_numpy(block).to(device).T)
    squared = symmetric(products)
    lengths = squared.diagonal()[:, None] + squared.diagonal()
    same = squared.mul_(-2).add_(lengths) <= lengths.mul_(_SAME)
    squared.masked_fill_(same, 0)
    if same.sum() > len(x):
        first = same.byte().argmax(1)  # repeats take their distances from their first occurrence
        return squared[first][:, first]
    return squared


def _per_item(values: ArrayLike, count: int, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (count,) or pd.isna(array).any():
        raise InputError(f"`{name}` needs one value for each of the {count} rows.")
    return array
