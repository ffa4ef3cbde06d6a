"""One GLM over all runs, with effects that they share and nuisance regressors of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from layermatch.analysis.arrays import varies
from layermatch.analysis.cleaning import nuisance_basis, regress_out
from layermatch.analysis.glm.noise import NoiseEstimator, noise_classes
from layermatch.data.device import matmul
from layermatch.data.errors import InputError, unknown
from layermatch.data.progress import track
from layermatch.data.workers import in_threads

# With fewer effective degrees of freedom, false positives were up to twice the nominal rate.
LEAST_FREEDOM = 35
_VOXELS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Statistic:
    """A map of t or F. Dead voxels are NaN."""

    kind: str
    values: NDArray[np.float64]
    p: NDArray[np.float64]
    """Uncorrected. For t it is one-sided, for a positive effect."""
    effect: NDArray[np.float64] | None
    n_regressors: int
    degrees_of_freedom: float


@dataclass(frozen=True, eq=False)
class GlmFit:
    statistics: dict[str, Statistic]
    dropped: list[str]
    """Regressors that never vary."""
    null_fields: NDArray[np.float32]
    """Fields x voxels: standard normal maps with the spatial correlation of the residuals."""


def fit_glm(
    regressors: Sequence[pd.DataFrame],
    bold: Sequence[NDArray[Any]],
    tests: Mapping[str, str | Sequence[str]],
    *,
    nuisance: Sequence[NDArray[np.float64]] | None = None,
    ar_order: int = 5,
    fields: int = 1000,
    seed: int = 0,
) -> GlmFit:
    """Each of `regressors`, `bold` (volumes x voxels) and `nuisance` has one item for each run.

    Regressors are matched by name, and are 0 in a run that lacks them. Every run gets an intercept.
    Each of `tests` is one regressor's name for a t test, or a list of names for an F test.
    """
    from nilearn.glm import ARModel, OLSModel  # slow to import

    if [len(run) for run in regressors] != [len(run) for run in bold] or not 1 <= ar_order <= 10:
        raise InputError("Each run needs regressors for every volume, and `ar_order` is 1 to 10.")
    given = nuisance or [np.zeros((len(run), 0)) for run in bold]
    own = [np.column_stack([np.ones(len(run)), nuisance_basis(run)]) for run in given]
    shared, names, dropped = _shared_design(regressors, given)
    contrasts = {name: _contrast(name, group, names, dropped) for name, group in tests.items()}
    valid = np.flatnonzero(np.all([varies(run) for run in bold], axis=0))
    free = sum(len(run) - run.shape[1] for run in own) - len(names)
    if not valid.size or free < LEAST_FREEDOM:
        raise InputError(f"A GLM needs more data than {valid.size} voxels, {free} free volumes.")

    (rng,) = np.random.default_rng(seed).spawn(1)  # not the stream that simulated the data
    draws = rng.standard_normal((fields, sum(map(len, own))), np.float32)
    null = np.full((fields, bold[0].shape[1]), np.nan, np.float32)
    values, effects = np.full((2, len(tests), bold[0].shape[1]), np.nan)
    noise, freedom = _noise_estimator(shared, own, contrasts, ar_order)
    with np.errstate(invalid="ignore"):  # dead voxels
        classes = noise_classes(noise.autocorrelations(bold)[valid], seed)

    def fit_class(members: NDArray[np.intp], rho: NDArray[np.float64]) -> None:
        whiteners = [ARModel(run, rho) for run in own]
        model = OLSModel(_whitened(whiteners, shared))
        for voxels in np.array_split(valid[members], len(members) // _VOXELS_AT_ONCE + 1):
            result = model.fit(_whitened(whiteners, [run[:, voxels] for run in bold]))
            residuals = result.whitened_residuals
            squares = np.einsum("tv,tv->v", residuals, residuals)
            directions = torch.from_numpy((residuals / np.sqrt(squares)).astype(np.float32))
            null[:, voxels] = matmul(torch.from_numpy(draws), directions).numpy()
            for row, columns in enumerate(contrasts.values()):
                values[row, voxels] = _f(result, columns, squares / free)
                effects[row, voxels] = result.theta[columns[0]]

    with threadpool_limits(1, "blas"):  # the matrices are small, so a class a core is quicker
        done = in_threads(lambda own: fit_class(*own), classes, most=8)
        list(zip(track(classes, "noise classes"), done, strict=True))
    statistics = {}
    for name, f, effect in zip(tests, values, effects, strict=True):
        count, signed = len(contrasts[name]), isinstance(tests[name], str)
        statistics[name] = _statistic(f, effect, count, freedom[name], signed=signed)
    return GlmFit(statistics, dropped, null)


def _shared_design(
    regressors: Sequence[pd.DataFrame], nuisance: Sequence[NDArray[np.float64]]
) -> tuple[list[NDArray[np.float64]], list[str], list[str]]:
    names = list(dict.fromkeys(name for run in regressors for name in run.columns))
    runs = [run.reindex(columns=names, fill_value=0).to_numpy(np.float64) for run in regressors]
    if not all(np.isfinite(run).all() for run in runs):
        raise InputError("A regressor has a missing value.")
    left = np.vstack([regress_out(*run) for run in zip(runs, nuisance, strict=True)])
    alive = varies(left)
    kept, unit = np.array(names)[alive], left[:, alive] / np.linalg.norm(left[:, alive], axis=0)
    if (repeats := np.abs(np.linalg.qr(unit).R.diagonal()) < 1e-6).any():
        raise InputError(f"Regressor {str(kept[repeats][0])!r} is a sum of others. Remove one.")
    return [run[:, alive] for run in runs], kept.tolist(), np.array(names)[~alive].tolist()


def _contrast(test: str, group: Sequence[str], names: list[str], dropped: list[str]) -> list[int]:
    group = [group] if isinstance(group, str) else group
    if absent := [name for name in group if name not in names + dropped]:
        raise unknown("regressor", absent[0], names)
    if not (columns := [names.index(name) for name in group if name in names]):
        raise InputError(f"No regressor of the test {test!r} varies.")
    return columns


def _noise_estimator(
    shared: list[NDArray[np.float64]],
    own: list[NDArray[np.float64]],
    contrasts: dict[str, list[int]],
    order: int,
) -> tuple[NoiseEstimator, dict[str, float]]:
    """With each test's degrees of freedom."""
    design = np.hstack([np.vstack(shared), block_diag(*own)])
    noise = NoiseEstimator(design, list(map(len, own)), order)
    freedom = {name: noise.degrees_of_freedom(columns) for name, columns in contrasts.items()}
    if not min(freedom.values()) >= LEAST_FREEDOM:
        raise InputError(
            f"{design.shape[1]} regressors leave too little of {len(design)} volumes to estimate "
            "the noise. Use fewer regressors, more data or a lower `ar_order`."
        )
    return noise, freedom


def _whitened(whiteners: list[Any], runs: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """Each run whitened on its own and freed of its nuisance, so no lag crosses an edge."""
    centred = [run - run.mean(0, dtype=np.float64) for run in runs]
    return np.vstack(
        [w.fit(run).whitened_residuals for w, run in zip(whiteners, centred, strict=True)]
    )


def _f(result: Any, columns: list[int], variance: NDArray[np.float64]) -> NDArray[np.float64]:
    theta, covariance = result.theta[columns], result.cov[np.ix_(columns, columns)]
    return np.asarray(
        np.sum(theta * np.linalg.solve(covariance, theta), 0) / len(columns) / variance
    )


def _statistic(
    f: NDArray[np.float64], effect: NDArray[np.float64], count: int, df: float, *, signed: bool
) -> Statistic:
    if signed:
        t = np.sign(effect) * np.sqrt(f)
        return Statistic("t", t, scipy.stats.t.sf(t, df), effect, 1, df)
    return Statistic("F", f, scipy.stats.f.sf(f, count, df), None, count, df)
