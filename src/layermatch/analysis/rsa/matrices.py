"""Representational dissimilarity matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import finite_matrix, row_blocks
from layermatch.analysis.products import add_products, mirror
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError, unknown

# A squared distance below this share of the patterns' squared lengths is rounding error.
_SAME = 1e-13
# Float32 products leave errors of 2e-7 of those lengths, so closer pairs than this need float64.
_CLOSE = 0.1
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


class Distance(NamedTuple):
    """A function of the squared Euclidean distance, after each row is shifted and scaled."""

    prepare: Callable[[NDArray[Any]], NDArray[np.float64]]
    """From items x units to the shifts and the scales."""
    finish: Callable[[Tensor], Tensor]


def _standardising(x: NDArray[Any]) -> NDArray[np.float64]:
    if (flat := np.flatnonzero(x.min(1) == x.max(1))).size:
        raise InputError(
            f"The pattern in row {flat[0]} is constant, so it has no correlation with the others. "
            'Leave it out, or use distance="euclidean".'
        )
    moments = np.empty((2, len(x)))
    for rows in row_blocks(x):
        block = torch.from_numpy(x[rows].astype(np.float64))
        moments[0, rows] = (mean := block.mean(1)).numpy()
        moments[1, rows] = block.sub_(mean[:, None]).norm(dim=1).numpy() * np.sqrt(2)
    return moments


DISTANCES = {
    "correlation": Distance(_standardising, lambda squared: squared),
    "euclidean": Distance(lambda x: np.outer([0, 1.0], np.ones(len(x))), torch.sqrt_),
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
    day, are left out. The result is in float32, and distances that are equal in theory are tied.
    """
    if distance not in DISTANCES:
        raise unknown("distance", distance, DISTANCES)
    patterns, (prepare, finish) = finite_matrix(x, "x"), DISTANCES[distance]
    names = item_labels(labels, len(patterns))
    sets = None if groups is None else _per_item(groups, len(patterns), "groups")
    if len(pd.unique(names if sets is None else sets)) < 2:
        raise InputError("An RDM needs a pair of items, from different groups if there are any.")
    squared = _squared_distances(patterns, prepare(patterns), choose_device(device))
    return RDM(finish(squared).float().cpu().numpy(), names, sets, distance)


def item_labels(labels: ArrayLike | None, count: int) -> NDArray[Any]:
    names = np.arange(count) if labels is None else _per_item(labels, count, "labels")
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"`labels` has {names[repeated].tolist()[0]!r} twice.")
    return names


def _squared_distances(x: NDArray[Any], moves: NDArray[np.float64], device: torch.device) -> Tensor:
    """Float32 serves for the pairs that are far apart, unless the values are such as to tie."""
    if _has_repeats(x) or x.shape[1] < len(x) // 4:
        return _exact(x, moves, device)
    squared, lengths = _products(x, moves, device, torch.float32)
    close = torch.cat([_settle(squared, lengths, rows, _CLOSE) for rows in row_blocks(squared)])
    in_range = ((lengths > 1e-20) & (lengths < 1e20)).all()
    if (near := np.flatnonzero(close.cpu())).size > len(x) // 2 or not in_range:
        return _exact(x, moves, device)
    if near.size:
        squared[near[:, None], near] = _exact(x[near], moves[:, near], device).float()
        return _with_repeats_tied(squared)
    return squared


def _exact(x: NDArray[Any], moves: NDArray[np.float64], device: torch.device) -> Tensor:
    squared, lengths = _products(x, moves, device, torch.float64)
    same = torch.cat([_settle(squared, lengths, rows, _SAME) for rows in row_blocks(squared)])
    return _with_repeats_tied(squared) if same.any() else squared


def _has_repeats(x: NDArray[Any]) -> bool:
    """As pixels, counts and designs have. A ReLU's zeros do not count."""
    sample = x[:: len(x) // 16 + 1, :: x.shape[1] // 1024 + 1]
    return len(np.unique(sample)) <= 0.9 * int(np.count_nonzero(sample)) + 1


def _products(
    x: NDArray[Any], moves: NDArray[np.float64], device: torch.device, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """Of the rows, once they are shifted and scaled; and their squared lengths."""
    products = torch.zeros(len(x), len(x), dtype=dtype, device=device)
    shift, scale = torch.from_numpy(moves).to(device)[:, :, None]
    for start in range(0, x.shape[1], _COLUMNS_AT_ONCE):
        columns = x[:, start : start + _COLUMNS_AT_ONCE]
        block, centre = products.new_empty(columns.shape), None
        for rows in row_blocks(columns):
            part = torch.from_numpy(columns[rows].astype(np.float64)).to(device)
            part.sub_(shift[rows]).div_(scale[rows])
            # Distances stay the same, and no large offset is left to cancel.
            centre = part.mean(0) if centre is None else centre
            block[rows] = part.sub_(centre)
        add_products(products, block)
    return mirror(products), products.diagonal().clone()


def _settle(products: Tensor, lengths: Tensor, rows: slice, share: float) -> Tensor:
    """Make some rows squared distances, with 0 up to `share` of the pair's lengths.

    It returns which of them have a 0 beside their own.
    """
    both, part = lengths[rows, None] + lengths, products[rows]
    close = part.mul_(-2).add_(both) <= both.mul_(share)
    part.masked_fill_(close, 0)
    close.diagonal(rows.start).fill_(False)
    return close.view(torch.uint8).amax(1) > 0


def _with_repeats_tied(squared: Tensor) -> Tensor:
    """Repeats take their distances from their first occurrence."""
    first = (squared == 0).byte().argmax(1)
    again = torch.nonzero(first != torch.arange(len(first), device=first.device))[:, 0]
    squared[again] = squared[first[again]]
    squared[:, again] = squared[:, first[again]]
    return squared


def _per_item(values: ArrayLike, count: int, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (count,) or pd.isna(array).any():
        raise InputError(f"`{name}` needs one value for each of the {count} rows.")
    return array
