"""Autoregressive models of each voxel's noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.linalg import orth, solve_toeplitz, toeplitz

CLASSES, EXTRA_LAGS = 64, 8
_VOXELS_AT_ONCE = 512


class NoiseEstimator:
    """Autocorrelations from the residuals of one design (volumes x columns) over several runs.

    Regression takes slow noise out with the signal, so residuals look whiter than the noise is.
    Their expected lagged products are linear in the true ones, which is solved for here
    (Worsley et al., 2002). Further lags are solved for too, since taking them for 0 biases these.
    """

    def __init__(self, design: NDArray[np.float64], lengths: list[int], order: int) -> None:
        self.design = design / np.linalg.norm(design, axis=0)
        self.lengths = lengths
        self.order = order
        count = order + 1 + min(EXTRA_LAGS, min(lengths) // 10)
        self.shifts = [_shift(lengths, lag) for lag in range(count)]
        self.basis = orth(self.design, rcond=1e-10)
        self.estimator = np.linalg.pinv(self.design, rcond=1e-10)
        self.unmixing = np.linalg.inv(_mixing(self.shifts, self.basis))

    def autocorrelations(self, bold: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        """Voxels x lags 1 to `order`."""
        products = np.zeros((len(self.shifts), bold[0].shape[1]))
        for start in range(0, products.shape[1], _VOXELS_AT_ONCE):
            part = slice(start, start + _VOXELS_AT_ONCE)
            residual = np.vstack([run[:, part] for run in bold], dtype=np.float64)
            residual -= self.basis @ (self.basis.T @ residual)
            for run in np.split(residual, np.cumsum(self.lengths)[:-1]):
                for lag in range(len(products)):
                    pairs = np.einsum("tv,tv->v", run[lag:], run[: len(run) - lag])
                    products[lag, part] += 2 * pairs if lag else pairs
        covariances = self.unmixing[: self.order + 1] @ products
        return np.asarray((covariances[1:] / covariances[0].clip(1e-30)).T.clip(-0.99, 0.99))

    def degrees_of_freedom(self, columns: list[int]) -> float:
        """Of a test of some columns, given that its variance rests on estimated autocorrelations.

        This is Satterthwaite's number. It falls as the columns get slower, and as the rest of the
        design leaves less noise at their frequencies to estimate from.
        """
        directions = orth(self.estimator[columns].T)
        shifts = self.shifts[: self.order + 1]
        weights = np.array([np.sum(directions * (s @ directions)) for s in shifts]) / len(columns)
        return float(1 / (weights @ self.unmixing[: len(shifts), : len(shifts)] @ weights))


def _shift(lengths: list[int], lag: int) -> Any:
    """Ones for the pairs of volumes in one run that are `lag` apart."""
    offsets = sorted({-lag, lag})
    return sparse.block_diag(
        [sum(sparse.eye_array(n, k=k) for k in offsets) for n in lengths], "csr"
    )


def _mixing(shifts: list[Any], basis: NDArray[np.float64]) -> NDArray[np.float64]:
    """The trace of S_a R S_b R, for shifts S and R = I - basis basis'."""
    moved = np.array([shift @ basis for shift in shifts])
    outer, inner = moved.reshape(len(shifts), -1), (basis.T @ moved).reshape(len(shifts), -1)
    return np.asarray(np.diag([s.sum() for s in shifts]) - 2 * outer @ outer.T + inner @ inner.T)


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
