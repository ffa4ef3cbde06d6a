"""Symmetric matrix products, of which only one triangle has to be computed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.data.device import matmul

_STRIP = 256
_ROWS_AT_ONCE = 2048


def centred_blocks(matrix: NDArray[Any], device: torch.device) -> Iterator[Tensor]:
    """Its rows in float64, a block at a time, less the mean of all rows."""
    mean = matrix.mean(0, dtype=np.float64)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        yield torch.from_numpy(matrix[start : start + _ROWS_AT_ONCE] - mean).to(device)


def add_products(total: Tensor, rows: Tensor) -> Tensor:
    """Add the inner products of `rows` with each other to the upper triangle of `total`."""
    for start in range(0, len(rows), _STRIP):
        strip = slice(start, start + _STRIP)
        total[strip, start:] += matmul(rows[strip], rows[start:].T)
    return total


def mirror(upper: Tensor) -> Tensor:
    """Copy the upper triangle into the lower one, in place."""
    for start in range(0, len(upper), _STRIP):
        strip, after = slice(start, start + _STRIP), slice(start + _STRIP, None)
        upper[strip, strip] = upper[strip, strip].triu() + upper[strip, strip].triu(1).T
        upper[after, strip] = upper[strip, after].T
    return upper
