"""Scores of RDMs under resampling, without ever rebuilding or ranking one again.

The pairs between two runs are a rectangle of an RDM, and each null is a cheap function of those.
"""

from itertools import combinations
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.analysis import resampling
from layermatch.data.device import matmul
from layermatch.data.progress import track


class Sums:
    """Sums of products of RDMs, the regions' first, over the pairs that lie between two runs."""

    def __init__(
        self,
        squares: NDArray[np.float32],
        n_regions: int,
        pairs: NDArray[np.bool_],
        blocks: list[NDArray[np.intp]],
        device: torch.device,
    ) -> None:
        self.device = device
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
            padded = torch.cat([torch.ones_like(tiles[:1]), tiles]).permute(1, 2, 0, 3).double()
            products = (padded @ padded.mT).cpu().numpy()
            by_run[a] += products.sum(1)
            by_run[b] += products.sum(0)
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
        signs = [self._placed(resampling.cosine_signs(count, run.size, rng)) for run in self.blocks]
        cosines = [self._placed(resampling.cosine_basis(run.size)).float() for run in self.blocks]
        null = self._placed(np.zeros((count, *self.observed.shape)))
        for a, b in track(self.run_pairs, "pairs of runs"):
            spectra = [matmul(cosines[a].T, matmul(x, cosines[b])) for x in self._between(a, b)]
            for region, model in np.ndindex(self.observed.shape):
                terms = matmul(signs[a], spectra[region] * spectra[self.n_regions + model])
                null[:, region, model] += terms.mul_(signs[b]).sum(1)
        return null.cpu().numpy()

    def shuffled(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Count x regions x models. Shuffling blocks moves whole tiles of an RDM."""
        orders = [self._placed(resampling.block_orders(len(r), 1, count, rng)) for r in self.blocks]
        null = self._placed(np.zeros((count, *self.observed.shape)))
        for a, b in track(self.run_pairs, "pairs of runs"):
            tiles = self._tiles(a, b)
            n_tiles, flat = tiles.shape[1] * tiles.shape[2], tiles.flatten(0, 2)
            products = matmul(flat[: self.n_regions * n_tiles], flat[self.n_regions * n_tiles :].T)
            table = products.reshape(self.n_regions, n_tiles, -1, n_tiles).permute(3, 1, 0, 2)
            moved = (orders[a][:, :, None] * tiles.shape[2] + orders[b][:, None]).flatten(1)
            for place in range(n_tiles):
                null += table[place][moved[:, place]]
        return null.cpu().numpy()

    def _placed(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _between(self, a: int, b: int) -> Tensor:
        """Only this much of the RDMs is on the device at a time."""
        rows, columns = (slice(self.blocks[n].min(), self.blocks[n].max() + 1) for n in (a, b))
        return self._placed(self.squares[:, rows, columns]).contiguous()

    def _tiles(self, a: int, b: int) -> Tensor:
        """RDMs x blocks of run a x blocks of run b x pairs in a tile."""
        rows, columns = self.blocks[a].shape, self.blocks[b].shape
        return self._between(a, b).reshape(-1, *rows, *columns).transpose(2, 3).flatten(3)
