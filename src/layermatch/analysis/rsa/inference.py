"""Tests of brain RDMs against model RDMs, for items that are time series.

Shuffling blocks within runs moves whole tiles of an RDM and keeps both its ranks and the pairs in
use. So the inner products between tiles are found once, and a permutation is a sum of look-ups.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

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
    differences: str = "jackknife",
    seed: int = 0,
) -> RsaTest:
    """Compare each region with each model, and test by shuffling blocks of volumes within runs.

    Make the RDMs from the volumes that `whole_blocks` keeps, with runs or days as their `groups`.
    Two models are compared by a jackknife over blocks. With `differences="paper"` they are compared
    under the shuffles, whose null is that neither model fits rather than that both fit equally.
    """
    if differences not in ("jackknife", "paper") or permutations < 1:
        raise InputError('`differences` is "jackknife" or "paper", and `permutations` at least 1.')
    named = {(side, n): r for side, rdms in enumerate((brain, models)) for n, r in rdms.items()}
    aligned, pairs = align(named)
    blocks = _blocks(runs, pairs, block)
    squares = np.zeros((len(aligned), *pairs.shape), np.float32)
    for square, ((_, name), rdm) in zip(squares, aligned.items(), strict=True):
        square[pairs] = embed(name, rdm, pairs, method)
    tiles = _Tiles(squares, len(brain), pairs, blocks, permutations, np.random.default_rng(seed))
    index = pd.MultiIndex.from_product([list(brain), list(models)], names=["region", "model"])
    scores = _corrected(tiles.observed.ravel(), tiles.null.reshape(permutations, -1), "score")
    table = _differences(tiles, list(brain), list(models), differences)
    return RsaTest(scores.set_index(index).reset_index(), table, tiles.null)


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


class _Tiles:
    """Sums over the tiles that lie between two blocks of different runs."""

    def __init__(
        self,
        squares: NDArray[np.float32],
        n_regions: int,
        pairs: NDArray[np.bool_],
        blocks: list[NDArray[np.intp]],
        permutations: int,
        rng: np.random.Generator,
    ) -> None:
        shape = n_regions, len(squares) - n_regions
        edges = np.cumsum([0, *map(len, blocks)])
        orders = [resampling.block_orders(len(run), 1, permutations, rng) for run in blocks]
        self.null = np.zeros((permutations, *shape))
        # For each block, the products of [1, RDMs] with themselves over the pairs that it is in.
        self.moments = np.zeros((edges[-1], len(squares) + 1, len(squares) + 1))
        for a, b in track(list(combinations(range(len(blocks)), 2)), "pairs of runs"):
            if pairs[blocks[a][0, 0], blocks[b][0, 0]]:
                tiles = _cut(squares, blocks[a], blocks[b])
                self._add_null(tiles, n_regions, orders[a], orders[b])
                padded = np.concatenate([np.ones_like(tiles[:1]), tiles]).transpose(1, 2, 0, 3)
                products = padded @ padded.swapaxes(-1, -2)
                self.moments[edges[a] : edges[a + 1]] += products.sum(1, dtype=np.float64)
                self.moments[edges[b] : edges[b + 1]] += products.sum(0, dtype=np.float64)
        self.total = self.moments.sum(0) / 2
        self.observed = self.total[1 : n_regions + 1, n_regions + 1 :]

    def without_each_block(self) -> NDArray[np.float64]:
        """Blocks x regions x models: the scores from the other blocks, with ranks held fixed."""
        rest, n_regions = self.total - self.moments, len(self.observed)
        scatter = rest[:, 1:, 1:] - rest[:, 1:, :1] * rest[:, :1, 1:] / rest[:, :1, :1]
        spread = np.einsum("bii->bi", scatter) / self.total.diagonal()[1:].clip(1e-30)
        scale = np.sqrt(spread[:, :n_regions, None] * spread[:, None, n_regions:]).clip(1e-30)
        return np.asarray(scatter[:, :n_regions, n_regions:] / scale)

    def _add_null(
        self,
        tiles: NDArray[np.float32],
        n_regions: int,
        rows: NDArray[np.intp],
        columns: NDArray[np.intp],
    ) -> None:
        count, flat = tiles.shape[1] * tiles.shape[2], tiles.reshape(-1, tiles.shape[3])
        products = flat[: n_regions * count] @ flat[n_regions * count :].T
        table = products.reshape(n_regions, count, -1, count).transpose(3, 1, 0, 2).copy()
        moved = (rows[:, :, None] * tiles.shape[2] + columns[:, None, :]).reshape(len(rows), count)
        for place in range(count):
            self.null += table[place, moved[:, place]]


def _cut(
    squares: NDArray[np.float32], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.float32]:
    """RDMs x row blocks x column blocks x pairs in a tile."""
    part = squares[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    tiles = part.reshape(len(squares), *rows.shape, *columns.shape).swapaxes(2, 3)
    return tiles.reshape(len(squares), len(rows), len(columns), -1)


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


def _differences(tiles: _Tiles, regions: list[str], models: list[str], method: str) -> pd.DataFrame:
    first, second = np.triu_indices(len(models), 1)
    rows = [(r, models[a], models[b]) for r in regions for a, b in zip(first, second, strict=True)]
    names = pd.DataFrame(rows, columns=["region", "model", "against"])
    if not rows:
        return names.assign(difference=[], p=[], p_fwe=[])

    def contrast(scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return (scores[..., first] - scores[..., second]).reshape(*scores.shape[:-2], -1)

    observed = contrast(tiles.observed)
    if method == "paper":
        return names.join(_corrected(observed, contrast(tiles.null), "difference", two_sided=True))
    left_out = contrast(tiles.without_each_block())
    error = left_out.std(0) * np.sqrt(len(left_out) - 1)
    p = 2 * stats.t.sf(np.abs(observed) / error.clip(1e-12), len(left_out) - 1)
    return names.assign(difference=observed, p=p, p_fwe=resampling.holm(p))
