"""LOWESS for evenly spaced samples, where each local fit is a convolution."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from layermatch.analysis.arrays import finite_matrix

Series = NDArray[np.float64]


def lowess(series: ArrayLike, fraction: float = 0.005, iterations: int = 3) -> Series:
    """Robust local linear regression on the sample number, as in statsmodels.

    Each fit uses the nearest `fraction` of the series. `iterations` rounds discount outliers.
    """
    y = finite_matrix(series, "series")[:, 0].astype(np.float64)
    window = min(len(y), int(fraction * len(y) + 1e-10))
    if window < 4:
        return y  # the ends of a window have no weight, so the fit passes through each sample
    fitted = _local_lines(y, np.ones(len(y)), window)
    for _ in range(iterations):
        residual = np.abs(y - fitted)
        scale = 6 * np.median(residual)
        relative = np.minimum(residual / scale, 1) if scale else (residual > 0) * 1.0
        fitted = _local_lines(y, (1 - relative**2) ** 2, window)
    return fitted


def _local_lines(y: Series, trust: Series, window: int) -> Series:
    total, first, second, level, slope, usable = (
        _window_sums(values, power, window)
        for values, power in (
            (trust, 0),
            (trust, 1),
            (trust, 2),
            (trust * y, 0),
            (trust * y, 1),
            ((trust > 1e-12) * 1.0, None),
        )
    )
    total = np.where(usable > 1.5, total, np.nan)
    centre = first / total
    spread = np.maximum(second / total - centre**2, 1e-12)
    fitted = (level - centre * (slope - centre * level) / spread) / total
    return np.where(usable > 1.5, fitted, y)


def _window_sums(values: NDArray[np.floating], power: int | None, window: int) -> Series:
    """Around each sample, the sum of values x tricube weight x offset^power.

    With no power, the sum of the values that have any weight.
    """

    def kernel(offsets: NDArray[np.int64]) -> Series:
        weight = (1 - (np.abs(offsets) / np.abs(offsets).max(-1, keepdims=True)) ** 3) ** 3
        return np.asarray((weight > 0) * 1.0 if power is None else weight * offsets**power)

    before, places = window // 2, np.arange(window)
    head = kernel(places - places[:before, None]) @ values[:window]
    tail = kernel(places - places[before + 1 :, None]) @ values[-window:]
    return np.concatenate([head, np.correlate(values, kernel(places - before), "valid"), tail])
