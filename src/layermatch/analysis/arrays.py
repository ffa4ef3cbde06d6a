"""Turning whatever a user passes into samples x units."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from layermatch.data.errors import InputError


def as_matrix(values: Any, name: str) -> NDArray[Any]:
    """A view of `values` with all axes after the first flattened."""
    array = (
        values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else np.asarray(values)
    )
    if array.dtype.kind not in "biuf":
        raise InputError(f"`{name}` must hold real numbers, but its type is {array.dtype}.")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"`{name}` must have samples on axis 0, but its shape is {array.shape}.")
    return array.reshape(len(array), -1)


def finite_matrix(values: Any, name: str) -> NDArray[Any]:
    """Like `as_matrix`, and refuses NaN and infinity."""
    matrix = as_matrix(values, name)
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"`{name}` is {matrix[row, column]} in row {row}, column {column}. "
            "Fill in or remove the missing values."
        )
    return matrix


def standardised(matrix: NDArray[Any], *, by_unit: bool = True) -> NDArray[np.float64]:
    """Centred columns of variance 1: each, or without `by_unit` on average. Dead ones are 0."""
    alive = varies(matrix)
    centred = (matrix - matrix.mean(0, dtype=np.float64)) * alive
    variances = np.einsum("ij,ij->j", centred, centred) / len(matrix)
    variances = variances if by_unit else variances.sum() / max(1, alive.sum())
    return np.asarray(centred / np.sqrt(np.where(alive, variances, 1)))


def row_blocks(matrix: NDArray[Any] | torch.Tensor) -> list[slice]:
    """Slices of its rows, each small enough to stay in a processor's cache."""
    size = max(16, 2**18 // matrix.shape[1])
    return [slice(start, start + size) for start in range(0, len(matrix), size)]


def varies(matrix: NDArray[Any]) -> NDArray[np.bool_]:
    """Which columns are finite throughout and not constant."""
    low, high = matrix.min(0), matrix.max(0)
    return np.asarray((low < high) & np.isfinite(low) & np.isfinite(high))
