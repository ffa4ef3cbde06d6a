"""Removing drift and confounds from one run, and scaling it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from layermatch.analysis.arrays import varies
from layermatch.analysis.resampling import cosine_basis
from layermatch.data.errors import InputError

MIN_DEGREES_OF_FREEDOM = 5
# Less than this share of a series' spread, left after regression, is rounding error.
_RESIDUE = 1e-5


def drift_basis(n_volumes: int, tr_s: float, high_pass_s: float) -> NDArray[np.float64]:
    """Volumes x cosines with periods of `high_pass_s` or more, as in SPM. 0 turns it off."""
    order = int(2 * n_volumes * tr_s / high_pass_s) if high_pass_s else 0
    return cosine_basis(n_volumes)[:, 1 : order + 1]


def nuisance_basis(nuisance: NDArray[np.float64]) -> NDArray[np.float64]:
    """An orthonormal basis of the centred regressors, whatever their units or overlap."""
    centred = (nuisance - nuisance.mean(0))[:, varies(nuisance)]
    basis = orth(centred / np.linalg.norm(centred, axis=0), rcond=1e-8) if centred.size else centred
    if len(basis) - 1 - basis.shape[1] < MIN_DEGREES_OF_FREEDOM:
        raise InputError(
            f"{basis.shape[1]} drift and confound regressors leave almost nothing of {len(basis)} "
            "volumes. Use fewer confounds, or a longer `high_pass_s`."
        )
    return np.asarray(basis)


def regress_out(series: NDArray[Any], nuisance: NDArray[np.float64]) -> NDArray[np.float64]:
    """Volumes x series, less their mean and their fit to `nuisance`. Nothing left is exactly 0."""
    basis, residual = nuisance_basis(nuisance), series - series.mean(0, dtype=np.float64)
    spread = np.linalg.norm(residual, axis=0)
    residual -= basis @ (basis.T @ residual)
    residual[:, ~varies(series) | (np.linalg.norm(residual, axis=0) <= _RESIDUE * spread)] = 0
    return np.asarray(residual)


def clean(series: NDArray[Any], nuisance: NDArray[np.float64]) -> NDArray[np.float32]:
    """Regress out `nuisance` and z-score. A series that is dead, or only nuisance, becomes NaN."""
    cleaned = np.full(series.shape, np.nan, np.float32)
    alive = np.flatnonzero(varies(series))
    for start in range(0, len(alive), 8192):
        columns = alive[start : start + 8192]
        residual = regress_out(series[:, columns], nuisance)
        spread = residual.std(0)
        cleaned[:, columns] = residual / np.where(spread > 0, spread, np.nan)
    return cleaned
