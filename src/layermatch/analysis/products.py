"""Symmetric matrix products, of which only one triangle has to be computed."""

from torch import Tensor

_STRIP = 256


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
