"""Symmetric matrix products, of which only one triangle has to be computed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_STRIP = 256
_ROWS_AT_ONCE = 2048


def centred_blocks(matrix: NDArray[Any], device: torch.device) -> Iterator[Tensor]:
    """Its rows in float64, a block at a time, less the mean of all rows."""
    mean = matrix.mean(0, dtype=np.float64)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        yield torch.from_numpy(matrix[start : start + _ROWS_AT_ONCE] - mean).to(device)


def add_products(total: Tensor, rows: Tensor) -> Tensor:
    """Add rows'rows to the upper triangle of `total`."""
    for start in range(0, rows.shape[1], _STRIP):
        strip = slice(start, start + _STRIP)
        total[strip, start:] += rows[:, strip].T @ rows[:, start:]
    return total


def symmetric(upper: Tensor) -> Tensor:
    full = upper.triu()
    for start in range(0, len(full), _STRIP):
        strip = slice(start, start + _STRIP)
        full[start:, strip] += upper[strip, start:].triu(1).T
    return full
