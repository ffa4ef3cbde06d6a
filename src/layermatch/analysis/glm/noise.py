"""Autoregressive models of each voxel's noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.linalg import orth, solve_toeplitz, toeplitz

CLASSES, EXTRA_LAGS = 64, 8
_VOXELS_AT_ONCE = 4096


def autocorrelations(
    bold: Sequence[NDArray[Any]], designs: Sequence[NDArray[np.float64]], order: int
) -> NDArray[np.float64]:
    """Voxels x lags 1 to `order`, pooled over runs.

    Regression takes slow noise out with the signal, so residuals look whiter than the noise is.
    Their expected lagged products are linear in the true ones, which is solved for here
    (Worsley et al., 2002). Further lags are solved for too, since taking them for 0 biases these.
    """
    kept, order = order, order + min(EXTRA_LAGS, min(map(len, bold)) // 10)
    products, mixing = np.zeros((order + 1, bold[0].shape[1])), np.zeros((order + 1, order + 1))
    for run, design in zip(bold, designs, strict=True):
        basis, n = orth(design, rcond=1e-10), len(run)
        leave = np.eye(n) - basis @ basis.T
        for lag in range(order + 1):
            expected = leave @ toeplitz(np.eye(n)[lag]) @ leave
            mixing[:, lag] += [np.trace(expected, offset) for offset in range(order + 1)]
        for start in range(0, run.shape[1], _VOXELS_AT_ONCE):
            part = slice(start, start + _VOXELS_AT_ONCE)
            residual = run[:, part] - basis @ (basis.T @ run[:, part])
            for lag in range(order + 1):
                products[lag, part] += np.einsum("tv,tv->v", residual[lag:], residual[: n - lag])
    covariances = np.linalg.solve(mixing, products)
    return np.asarray((covariances[1 : kept + 1] / covariances[0].clip(1e-30)).T.clip(-0.99, 0.99))


def noise_classes(
    correlations: NDArray[np.float64], seed: int
) -> list[tuple[NDArray[np.intp], NDArray[np.float64]]]:
    """Voxels with like noise, which can be whitened together, and their AR coefficients."""
    count = min(CLASSES, len(np.unique(correlations, axis=0)))
    _, labels = kmeans2(correlations, count, minit="++", missing="warn", seed=seed)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return [(voxels, _yule_walker(correlations[voxels].mean(0))) for voxels in groups]


def _yule_walker(correlations: NDArray[np.float64]) -> NDArray[np.float64]:
    """Estimates that no stationary series could have are drawn toward white noise."""
    while np.linalg.eigvalsh(toeplitz(np.append(1, correlations)))[0] < 1e-3:
        correlations = 0.99 * correlations
    return np.asarray(solve_toeplitz(np.append(1, correlations[:-1]), correlations))
