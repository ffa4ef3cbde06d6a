"""Squared Euclidean distances between all rows, from one symmetric matrix product."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.analysis.arrays import row_blocks
from layermatch.analysis.products import add_products, mirror

# A squared distance below this share of the patterns' squared lengths is rounding error.
_SAME = 1e-13
# Float32 products leave errors of 2e-7 of those lengths, so closer pairs than this need float64.
_CLOSE = 0.1
_COLUMNS_AT_ONCE = 2048


def squared_distances(x: NDArray[Any], moves: NDArray[np.float64], device: torch.device) -> Tensor:
    """`moves` holds a shift and a scale for each row, which are applied first.

    Float32 serves for the pairs that are far apart, unless the values are such as to tie.
    """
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
