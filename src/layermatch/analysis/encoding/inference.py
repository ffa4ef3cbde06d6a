"""P-values for held-out scores. docs/methods.md gives the reasons and the calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.analysis import pvalues, resampling
from layermatch.analysis.cleaning import nuisance_basis
from layermatch.analysis.encoding.fit import CHUNK_BYTES, EncodingFit
from layermatch.analysis.encoding.solver import Problem
from layermatch.data.device import matmul
from layermatch.data.errors import InputError

DEFAULT_RESAMPLES = {"calibrated": 20_000, "paper": 100_000}
MIN_RESAMPLES = 1_000
PAPER_VOXELS = 14


@dataclass(frozen=True)
class Significance:
    """Per-voxel results, NaN where the fit is not valid."""

    p: NDArray[np.float64]
    """One-sided and uncorrected."""
    p_fdr: NDArray[np.float64]
    """Adjusted by Benjamini and Hochberg's method: significant at level q where at most q."""
    statistic: NDArray[np.float64]
    """What was compared with `null`: a standardised score, or r itself for `paper`."""
    null: NDArray[np.float64]
    method: str
    smallest_p: float
    """The least p that this test can give."""


def significance(
    fit: EncodingFit,
    *,
    seed: int = 0,
    method: str = "calibrated",
    block: int = 40,
    resamples: int | None = None,
    removed: Sequence[NDArray[np.float64]] | None = None,
) -> Significance:
    """Test whether each voxel's held-out score is above chance.

    `calibrated` repeats the whole nested fit on `resamples` surrogate voxels. Fluctuations with
    periods of `block` volumes or more are treated as drift. If a few slow trends were taken out of
    both the features and the BOLD, give each run's (volumes x trends) as `removed`, so that the
    surrogates lack them too. Take confounds out of the BOLD alone: out of both, they make p too
    small.
    `paper` shuffles blocks of `block` volumes against fixed predictions, as Cross et al. did.
    It gives too many false positives, and is there to reproduce their numbers.
    """
    paper = resampling.is_paper(method)
    count = DEFAULT_RESAMPLES[method] if resamples is None else resamples
    if block < 1 or count < MIN_RESAMPLES:
        raise InputError(
            f"`block` must be at least 1 and `resamples` at least {MIN_RESAMPLES}, "
            f"but they are {block} and {count}."
        )
    if removed and list(map(len, removed)) != [r.stop - r.start for r in fit.inputs.runs.slices]:
        raise InputError("`removed` needs a matrix for each run, with a row for each volume.")
    rng = np.random.default_rng(seed)
    if not paper:
        statistic, null = _observed(fit), _refitted_null(fit, block, count, removed, rng)
        p, smallest = pvalues.tail_p(statistic, null), pvalues.SMALLEST_TAIL_P
    else:
        statistic, null = fit.scores, _shuffled_null(fit, block, count, rng)
        p, smallest = pvalues.counted_p(statistic, null), 1 / (null.size + 1)
    p_fdr = pvalues.fdr(p, None if paper else null.size)
    return Significance(p, p_fdr, statistic, null, method, smallest)


def _observed(fit: EncodingFit) -> NDArray[np.float64]:
    statistic = np.full_like(fit.scores, np.nan)
    for voxels in fit.inputs.chunks(np.flatnonzero(fit.valid)):
        targets = fit.inputs.targets(voxels)
        scores, statistic[voxels] = _standardise(fit.inputs.problem(targets), fit.alphas[:, voxels])
        if not np.allclose(scores, fit.scores[voxels], atol=1e-3):
            raise InputError("`bold` has changed since it was fitted. Call `ridge` again.")
    return statistic


def _refitted_null(
    fit: EncodingFit,
    block: int,
    count: int,
    removed: Sequence[NDArray[np.float64]] | None,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """Every surrogate has its own shifts, so they are independent however alike the voxels are."""
    null, drawn = [], np.sort(rng.choice(np.flatnonzero(fit.valid), count))
    for voxels in fit.inputs.chunks(drawn, CHUNK_BYTES):  # the same draws on any device
        targets = fit.inputs.targets(voxels)
        for run, rows in enumerate(fit.inputs.runs.slices):
            targets[:, rows] = resampling.surrogates(targets[:, rows], block, rng)
            if removed:
                basis = nuisance_basis(removed[run]).astype(np.float32)
                targets[:, rows] -= targets[:, rows] @ basis @ basis.T
        for part in fit.inputs.chunks(np.arange(len(voxels))):
            problem = fit.inputs.problem(targets[part[0] : part[-1] + 1])
            null.append(_standardise(problem, problem.choose_alphas(fit.alpha_grid).alphas)[1])
    return np.concatenate(null)


def _standardise(
    problem: Problem, alphas: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each voxel's score, and that score over its spread when the series are unrelated.

    The variance is the overlap of the two spectra, which puts weakly and strongly autocorrelated
    voxels on one scale.
    """
    total, variance = problem.targets.new_zeros((2, len(problem.targets)), dtype=torch.float64)
    for _, batch, predicted, observed in problem.predictions(alphas):
        cosines, smoother = _spectral_operators(observed.shape[1], observed.device)
        power = matmul(matmul(observed, cosines).square_(), smoother)
        total[batch] += (predicted * observed).sum(1)
        variance[batch] += matmul(predicted, cosines).square_().mul_(power).sum(1)
    standardised = total / variance.sqrt().clamp(min=1e-30)
    return (total / len(alphas)).cpu().numpy(), standardised.cpu().numpy()


@lru_cache(maxsize=2)
def _spectral_operators(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The cosine transform, and a mean over frequencies within a third of each one.

    The slowest cosines are left unsmoothed, because drift is confined to them.
    """
    k = np.arange(length)
    near = np.abs(k[:, None] - k) <= k // 3
    cosines, smoother = resampling.cosine_basis(length), near / near.sum(0)
    return torch.tensor(cosines).float().to(device), torch.tensor(smoother).float().to(device)


def _shuffled_null(
    fit: EncodingFit, block: int, count: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Mean r of block shuffles, pooled over a few voxels from the top tenth of the scores."""
    top = np.flatnonzero(fit.scores >= np.nanpercentile(fit.scores, 90))
    voxels = rng.choice(top, min(PAPER_VOXELS, len(top)), replace=False)
    problem = fit.inputs.problem(fit.inputs.targets(voxels))
    null = np.zeros((len(voxels), count))
    for _, batch, predicted, observed in problem.predictions(fit.alphas[:, voxels]):
        orders = resampling.block_orders(observed.shape[1], block, count, rng)
        left, right = (x.unfold(1, block, block) for x in (predicted, observed))
        products = (left @ right.mT).cpu().numpy()
        for place in range(orders.shape[1]):
            null[batch] += products[:, place, orders[:, place]]
    return null.ravel() / len(fit.runs)
