"""Tests of brain RDMs against model RDMs, for items that are time series."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike, NDArray

from layermatch.analysis import pvalues, resampling
from layermatch.analysis.folds import group_runs
from layermatch.analysis.rsa.comparing import align, embed
from layermatch.analysis.rsa.matrices import RDM
from layermatch.analysis.rsa.sums import Sums
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError


@dataclass(frozen=True)
class RsaTest:
    scores: pd.DataFrame
    """For each region and model: `score`, one-sided `p`, and `p_fwe` over all of them."""
    differences: pd.DataFrame
    """For each region and two models: `difference`, two-sided `p`, and `p_fwe` by Holm's method."""
    null: NDArray[np.float64]
    """Permutations x regions x models."""


def whole_blocks(runs: ArrayLike, block: int = 40) -> NDArray[np.bool_]:
    """Which samples to keep, so that each run is equal blocks of `block` samples or a few more."""
    grouped = group_runs(runs, np.size(runs))
    keep = np.zeros(np.size(runs), bool)
    for rows in grouped.slices:
        length = rows.stop - rows.start
        resampling.check_block(length, block)
        keep[grouped.order[rows][: length - length % (length // block)]] = True
    return keep


def permutation_test(
    brain: Mapping[str, RDM],
    models: Mapping[str, RDM],
    *,
    runs: ArrayLike,
    method: str = "rho_a",
    block: int = 40,
    permutations: int = 1000,
    test: str = "calibrated",
    seed: int = 0,
    device: Device = None,
) -> RsaTest:
    """Compare each region with each model, and test the scores and their differences.

    Make the RDMs from the volumes that `whole_blocks` keeps, with runs or days as their `groups`.
    `calibrated` gives random signs to the cosines of each run in the region's RDM, which keeps the
    spectrum, and compares two models by a jackknife over blocks of `block` volumes.
    `paper` shuffles those blocks within runs, for scores and differences alike. That is too liberal
    for slow, filtered series, and for two models that both fit.
    """
    paper = resampling.is_paper(test)
    if permutations < 1:
        raise InputError(f"`permutations` must be at least 1, but is {permutations}.")
    named = {(side, n): r for side, rdms in enumerate((brain, models)) for n, r in rdms.items()}
    aligned, pairs = align(named)
    blocks = _blocks(runs, pairs, block)
    squares = np.zeros((len(aligned), *pairs.shape), np.float32)
    for square, ((_, name), rdm) in zip(squares, aligned.items(), strict=True):
        square[pairs] = embed(name, rdm, pairs, method)
    sums = Sums(squares, len(brain), pairs, blocks, choose_device(device))
    rng = np.random.default_rng(seed)
    null = sums.shuffled(permutations, rng) if paper else sums.flipped(permutations, rng)
    index = pd.MultiIndex.from_product([list(brain), list(models)], names=["region", "model"])
    scores = _corrected(sums.observed.ravel(), null.reshape(permutations, -1), "score")
    table = _differences(sums, list(brain), list(models), null if paper else None)
    return RsaTest(scores.set_index(index).reset_index(), table, null)


def _blocks(runs: ArrayLike, pairs: NDArray[np.bool_], block: int) -> list[NDArray[np.intp]]:
    """For each run, blocks x items."""
    grouped = group_runs(runs, len(pairs))
    if not whole_blocks(runs, block).all():
        raise InputError("Runs must be whole blocks. Keep the volumes that `whole_blocks` marks.")
    if (np.diff(grouped.order) != 1).any():
        raise InputError("Each run's volumes must lie together, in order of time.")
    for a, b in combinations(grouped.slices, 2):
        if pairs[a, b].any() != pairs[a, b].all():
            raise InputError("The RDMs' groups must be whole runs, or sets of runs such as days.")
    if any(pairs[rows, rows].any() for rows in grouped.slices):
        raise InputError(
            "Volumes of one run are alike for reasons of their own. "
            "Make the RDMs with `groups` set to the runs or the days."
        )
    items = [grouped.order[rows] for rows in grouped.slices]
    return [run.reshape(len(run) // block, -1) for run in items]


def _corrected(
    observed: NDArray[np.float64], null: NDArray[np.float64], name: str, *, two_sided: bool = False
) -> pd.DataFrame:
    """Family-wise p from the largest standardised score of each permutation."""
    every = np.vstack([observed, null])
    z = (every - every.mean(0)) / every.std(0).clip(1e-30)
    z = np.abs(z) if two_sided else z
    reach = z[0] - 1e-4  # a permutation that changes nothing must count, whatever the rounding
    p_fwe = pvalues.counted_p(reach, z[1:].max(1))
    p = [float(pvalues.counted_p(*own)) for own in zip(reach, z[1:].T, strict=True)]
    return pd.DataFrame({name: observed, "p": p, "p_fwe": p_fwe})


def _differences(
    sums: Sums, regions: list[str], models: list[str], null: NDArray[np.float64] | None
) -> pd.DataFrame:
    first, second = np.triu_indices(len(models), 1)
    rows = [(r, models[a], models[b]) for r in regions for a, b in zip(first, second, strict=True)]
    names = pd.DataFrame(rows, columns=["region", "model", "against"])
    if not rows:
        return names.assign(difference=[], p=[], p_fwe=[])

    def contrast(scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return (scores[..., first] - scores[..., second]).reshape(*scores.shape[:-2], -1)

    observed = contrast(sums.observed)
    if null is not None:
        return names.join(_corrected(observed, contrast(null), "difference", two_sided=True))
    left_out = contrast(sums.without_each_block())
    error = left_out.std(0) * np.sqrt(len(left_out) - 1)
    p = 2 * scipy.stats.t.sf(np.abs(observed) / error.clip(1e-12), len(left_out) - 1)
    return names.assign(difference=observed, p=p, p_fwe=pvalues.holm(p))
