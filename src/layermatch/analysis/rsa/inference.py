"""Tests of brain RDMs against model RDMs, for items that are time series.

No RDM is ever rebuilt or ranked again. The pairs between two runs are a rectangle of it, and each
null is a cheap function of those rectangles.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import fft, stats

from layermatch.analysis import resampling
from layermatch.analysis.folds import group_runs
from layermatch.analysis.rsa.comparing import align, embed
from layermatch.analysis.rsa.matrices import RDM
from layermatch.data.errors import InputError
from layermatch.data.progress import track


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
) -> RsaTest:
    """Compare each region with each model, and test the scores and their differences.

    Make the RDMs from the volumes that `whole_blocks` keeps, with runs or days as their `groups`.
    `calibrated` gives random signs to the cosines of each run in the region's RDM, which keeps the
    spectrum, and compares two models by a jackknife over blocks of `block` volumes.
    `paper` shuffles those blocks within runs, for scores and differences alike. That is too liberal
    for slow, filtered series, and for two models that both fit.
    """
    if test not in ("calibrated", "paper") or permutations < 1:
        raise InputError('`test` is "calibrated" or "paper", and `permutations` at least 1.')
    named = {(side, n): r for side, rdms in enumerate((brain, models)) for n, r in rdms.items()}
    aligned, pairs = align(named)
    blocks = _blocks(runs, pairs, block)
    squares = np.zeros((len(aligned), *pairs.shape), np.float32)
    for square, ((_, name), rdm) in zip(squares, aligned.items(), strict=True):
        square[pairs] = embed(name, rdm, pairs, method)
    sums = _Sums(squares, len(brain), pairs, blocks)
    rng = np.random.default_rng(seed)
    null = sums.shuffled(permutations, rng) if test == "paper" else sums.flipped(permutations, rng)
    index = pd.MultiIndex.from_product([list(brain), list(models)], names=["region", "model"])
    scores = _corrected(sums.observed.ravel(), null.reshape(permutations, -1), "score")
    table = _differences(sums, list(brain), list(models), null if test == "paper" else None)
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


class _Sums:
    """Sums of products of RDMs, the regions' first, over the pairs that lie between two runs."""

    def __init__(
        self,
        squares: NDArray[np.float32],
        n_regions: int,
        pairs: NDArray[np.bool_],
        blocks: list[NDArray[np.intp]],
    ) -> None:
        self.squares, self.n_regions, self.blocks = squares, n_regions, blocks
        self.run_pairs = [
            (a, b)
            for a, b in combinations(range(len(blocks)), 2)
            if pairs[blocks[a][0, 0], blocks[b][0, 0]]
        ]
        # For each block, the products of [1, RDMs] with themselves over the pairs that it is in.
        by_run = [np.zeros((len(run), len(squares) + 1, len(squares) + 1)) for run in blocks]
        for a, b in self.run_pairs:
            tiles = self._tiles(a, b)
            padded = np.concatenate([np.ones_like(tiles[:1]), tiles]).transpose(1, 2, 0, 3)
            products = padded @ padded.swapaxes(-1, -2)
            by_run[a] += products.sum(1, dtype=np.float64)
            by_run[b] += products.sum(0, dtype=np.float64)
        self.moments = np.concatenate(by_run)
        self.total = self.moments.sum(0) / 2
        self.observed = self.total[1 : n_regions + 1, n_regions + 1 :]

    def without_each_block(self) -> NDArray[np.float64]:
        """Blocks x regions x models: the scores from the other blocks, with ranks held fixed."""
        rest, n_regions = self.total - self.moments, self.n_regions
        scatter = rest[:, 1:, 1:] - rest[:, 1:, :1] * rest[:, :1, 1:] / rest[:, :1, :1]
        spread = np.einsum("bii->bi", scatter) / self.total.diagonal()[1:].clip(1e-30)
        scale = np.sqrt(spread[:, :n_regions, None] * spread[:, None, n_regions:]).clip(1e-30)
        return np.asarray(scatter[:, :n_regions, n_regions:] / scale)

    def flipped(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Count x regions x models. In each run's cosines, a score is a sum of signed terms."""
        signs = [
            rng.choice(np.array([-1, 1], np.float32), (count, run.size)) for run in self.blocks
        ]
        for run in signs:
            run[:, 0] = 1  # the mean
        null = np.zeros((count, *self.observed.shape))
        for a, b in track(self.run_pairs, "pairs of runs"):
            spectra = fft.dctn(self._between(a, b), axes=(1, 2), norm="ortho")
            for region, spectrum in enumerate(spectra[: self.n_regions]):
                terms = signs[a] @ (spectrum * spectra[self.n_regions :])
                null[:, region] += np.einsum("mck,ck->cm", terms, signs[b])
        return null

    def shuffled(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Count x regions x models. Shuffling blocks moves whole tiles of an RDM."""
        orders = [resampling.block_orders(len(run), 1, count, rng) for run in self.blocks]
        null = np.zeros((count, *self.observed.shape))
        for a, b in track(self.run_pairs, "pairs of runs"):
            tiles = self._tiles(a, b)
            n_tiles, flat = tiles.shape[1] * tiles.shape[2], tiles.reshape(-1, tiles.shape[3])
            products = flat[: self.n_regions * n_tiles] @ flat[self.n_regions * n_tiles :].T
            table = products.reshape(self.n_regions, n_tiles, -1, n_tiles).transpose(3, 1, 0, 2)
            moved = (orders[a][:, :, None] * tiles.shape[2] + orders[b][:, None]).reshape(count, -1)
            for place in range(n_tiles):
                null += table[place, moved[:, place]]
        return null

    def _between(self, a: int, b: int) -> NDArray[np.float32]:
        rows, columns = (
            slice(run.min(), run.max() + 1) for run in (self.blocks[a], self.blocks[b])
        )
        return self.squares[:, rows, columns]

    def _tiles(self, a: int, b: int) -> NDArray[np.float32]:
        """RDMs x blocks of run a x blocks of run b x pairs in a tile."""
        rows, columns = self.blocks[a].shape, self.blocks[b].shape
        tiles = self._between(a, b).reshape(-1, *rows, *columns).swapaxes(2, 3)
        return tiles.reshape(len(tiles), rows[0], columns[0], -1)


def _corrected(
    observed: NDArray[np.float64], null: NDArray[np.float64], name: str, *, two_sided: bool = False
) -> pd.DataFrame:
    """Family-wise p from the largest standardised score of each permutation."""
    every = np.vstack([observed, null])
    z = (every - every.mean(0)) / every.std(0).clip(1e-30)
    z = np.abs(z) if two_sided else z
    reach = z[0] - 1e-4  # a permutation that changes nothing must count, whatever the rounding
    p_fwe = resampling.counted_p(reach, z[1:].max(1))
    return pd.DataFrame({name: observed, "p": (z >= reach).mean(0), "p_fwe": p_fwe})


def _differences(
    sums: _Sums, regions: list[str], models: list[str], null: NDArray[np.float64] | None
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
    p = 2 * stats.t.sf(np.abs(observed) / error.clip(1e-12), len(left_out) - 1)
    return names.assign(difference=observed, p=p, p_fwe=resampling.holm(p))
