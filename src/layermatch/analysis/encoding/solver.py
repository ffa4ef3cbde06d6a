"""The ridge solver: every training set by subtraction, and every alpha for the price of one.

Targets are voxels x volumes here, so that a batch of voxels is contiguous, and have zero mean.

In the eigenbasis of a training set's Gram matrix, with eigenvalues l, the weights are d * z, where
d = 1 / (l + alpha) and z holds the cross-products. With held-out features A and M = A'A, the
held-out squared error is |y|^2 - 2 sum_j d_j z_j (A'y)_j + sum_jk d_j d_k z_j z_k M_jk.
Partial fractions give d_j d_k = (d_j - d_k) / (l_k - l_j), so the last sum is

    sum_j d_j^2 z_j^2 M_jj + 2 sum_j d_j z_j (N z)_j,   where N_jk = M_jk / (l_k - l_j), N_jj = 0.

N z does not depend on alpha, so one matrix product serves the whole grid.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.analysis.folds import INNER_BLOCKS, inner_splits
from layermatch.data.device import batch_values, matmul
from layermatch.data.progress import track

# Directions below this share of the largest eigenvalue hold rounding error, not data.
RANK_TOLERANCE = 1e-12
# Equal eigenvalues are moved apart by this share, so that the partial fractions exist.
SEPARATION = 1e-9
# Close eigenvalues make N large and its terms cancel. Past this ratio that needs float64.
FLOAT32_CANCELLATION = 10


class Design:
    """Centred features (volumes x features, float64) and the rows of each run."""

    def __init__(self, features: Tensor, runs: list[slice]) -> None:
        self.runs = runs
        centred = features - features.mean(0)
        self.sum_of_squares = float(centred.square().sum())
        self.features = centred / self.sum_of_squares**0.5  # keeps float32 in range at any unit
        self._rotation = None
        if features.shape[1] > len(features):
            # Ridge is blind to rotation, so the span of the rows is all that is needed.
            values, vectors = _spectrum(self.features @ self.features.T)
            self._rotation = self.features, vectors / values.sqrt()
            self.features = vectors * values.sqrt()
        self.gram = self.features.T @ self.features

    def is_tall(self, rows: slice) -> bool:
        """Whether these rows' products with the features are fewer than the rows themselves."""
        return len(self.gram) < len(self.features[rows])

    def to_features(self, weights: Tensor) -> Tensor:
        """Weights on the rotated and rescaled features, as weights on the original ones."""
        if self._rotation:
            weights = (self._rotation[0].T @ (self._rotation[1] @ weights.double())).float()
        return torch.div(weights, self.sum_of_squares**0.5)

    def penalties(self, alphas: NDArray[np.float64]) -> Tensor:
        """Alphas in the unit of the rescaled features."""
        return torch.from_numpy(alphas / self.sum_of_squares).to(self.features.device)

    def batches(self, n_voxels: int) -> list[slice]:
        """Voxel batches small enough for a CPU's cache, or large enough to keep a GPU busy."""
        width = max(self.features.shape[1], len(self.features) // len(self.runs))
        size = max(512, batch_values(self.features.device) // (2 * width))
        return [slice(start, start + size) for start in range(0, n_voxels, size)]


class TrainingSet:
    """All volumes but `held_out`, in the eigenbasis of their centred Gram matrix."""

    def __init__(self, design: Design, held_out: tuple[slice, ...]) -> None:
        left_out = torch.cat([design.features[rows] for rows in held_out])
        self.held_out, self.size = held_out, len(design.features) - len(left_out)
        mean = -left_out.sum(0) / self.size
        gram = design.gram - left_out.T @ left_out - self.size * mean.outer(mean)
        values, vectors = _spectrum(gram, float(design.gram.diagonal().max()))
        ranks = torch.arange(len(values), device=values.device)
        self.values, self.vectors = values * (1 + SEPARATION * ranks.double()), vectors.float()
        self.features = [((design.features[rows] - mean) @ vectors).float() for rows in held_out]

        self.readouts = [
            torch.vstack([vectors, -mean @ vectors]).float() if design.is_tall(rows) else features
            for rows, features in zip(held_out, self.features, strict=True)
        ]
        """From what `Problem` keeps of each held-out part to its products with `features`."""


class _ErrorCurve:
    """Held-out mean squared error at every alpha, less that of predicting the training mean."""

    def __init__(self, features: Tensor, eigenvalues: Tensor, alphas: Tensor) -> None:
        moments = matmul(features.T, features).double()
        gaps = (eigenvalues[:, None] - eigenvalues).fill_diagonal_(torch.inf)
        coupling = (moments + moments.T) / (2 * gaps)
        shrink = 1 / (eigenvalues[:, None] + alphas)
        # For targets of pure noise z_j^2 is l_j, which gives the size of the terms and their sum.
        terms = ((coupling**2 @ eigenvalues) * eigenvalues @ shrink**2).sqrt()
        total = eigenvalues @ shrink + (moments.diagonal() * eigenvalues) @ shrink**2
        dtype = torch.float32 if (terms <= FLOAT32_CANCELLATION * total).all() else torch.float64
        self.coupling, self.sums = coupling.to(dtype), features.sum(0).to(dtype)
        self.linear = (2 * shrink / len(features)).to(dtype)
        self.quadratic = (shrink**2 * moments.diagonal()[:, None] / len(features)).to(dtype)

    def __call__(self, training: Tensor, held_out: Tensor, intercept: Tensor) -> Tensor:
        """Voxels x alphas."""
        z, terms, intercept = (x.to(self.sums.dtype) for x in (training, held_out, intercept))
        terms = matmul(z, self.coupling).sub_(terms).addr_(intercept, self.sums).mul_(z)
        return matmul(terms, self.linear).add_(matmul(z * z, self.quadratic))


class Choice(NamedTuple):
    """Outer folds x voxels."""

    alphas: NDArray[np.float64]
    explained: NDArray[np.float64]
    """The share of variance that the inner folds explain at that alpha."""


class Problem:
    """A design and float32 targets (voxels x volumes) on one device."""

    def __init__(self, design: Design, targets: Tensor) -> None:
        self.design, self.targets = design, targets
        self.batches = design.batches(len(targets))
        self._cross = matmul(targets, design.features.float())
        self._parts: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}

    def inner_errors(self, grid: NDArray[np.float64]) -> Tensor:
        """Outer folds x voxels x alphas: inner error summed over folds, up to a constant."""
        alphas = self.design.penalties(grid)
        errors: Tensor = alphas.new_zeros(len(self.design.runs), len(self.targets), len(alphas))
        for split in track(inner_splits(self.design.runs), "inner folds"):
            training = TrainingSet(self.design, split.held_out)
            curves = [
                (part, fold, _ErrorCurve(training.features[part], training.values, alphas))
                for part, fold in enumerate(split.tunes)
                if fold is not None
            ]
            for batch in self.batches:
                z, parts = self._project(training, batch)
                intercept = self._intercept(training, batch)
                for part, fold, curve in curves:
                    errors[fold, batch] += curve(z, parts[part], intercept)
        return errors

    def choose_alphas(self, grid: NDArray[np.float64]) -> Choice:
        """The alpha with the least inner error. A grid of one alpha needs no inner folds."""
        shape = len(self.design.runs), len(self.targets)
        if len(grid) == 1:
            return Choice(np.full(shape, grid[0]), np.full(shape, np.nan))
        errors, best = self.inner_errors(grid).min(2)
        variances = torch.stack([self.targets[:, rows].var(1) for rows in self.design.runs])
        others = (variances.sum(0) - variances) * (INNER_BLOCKS if shape[0] == 2 else 1)
        return Choice(grid[best.cpu().numpy()], (-errors / others).cpu().numpy())

    def weights(self, alphas: NDArray[np.float64]) -> Iterator[tuple[slice, Tensor]]:
        """Yield (voxels, voxels x features) from a fit to all runs, in the features' own unit."""
        training = TrainingSet(self.design, (slice(0, 0),))
        penalties = self.design.penalties(alphas)
        back = self.design.to_features(training.vectors).T
        for batch in self.batches:
            z, _ = self._project(training, batch)
            yield batch, matmul((z / (training.values + penalties[batch, None])).float(), back)

    def predictions(
        self, alphas: NDArray[np.float64]
    ) -> Iterator[tuple[int, slice, Tensor, Tensor]]:
        """Yield (run, voxels, predicted, observed), each row centred and of unit length."""
        penalties = self.design.penalties(alphas).float()
        for fold, rows in enumerate(track(self.design.runs, "held-out runs")):
            training = TrainingSet(self.design, (rows,))
            features = training.features[0] - training.features[0].mean(0)
            for batch in self.batches:
                z, _ = self._project(training, batch)
                weights = z.div_(training.values.float() + penalties[fold, batch, None])
                observed = self.targets[batch, rows]
                observed = observed - observed.mean(1, keepdim=True)
                yield fold, batch, _unit(matmul(weights, features.T)), _unit(observed)

    def predict(self, held_out: tuple[slice, ...], grid: NDArray[np.float64]) -> Tensor:
        """Alphas x voxels x the rows of `held_out[0]`, from a fit to all rows not held out."""
        training, every = TrainingSet(self.design, held_out), slice(None)
        shrunk = training.values + self.design.penalties(grid)[:, None, None]
        weights = torch.div(self._project(training, every)[0], shrunk).float()
        return weights.matmul(training.features[0].T) + self._intercept(training, every)[:, None]

    def _intercept(self, training: TrainingSet, batch: slice) -> Tensor:
        sums = torch.stack([self._part(rows)[1][batch] for rows in training.held_out])
        return sums.sum(0).div_(-training.size)

    def _project(self, training: TrainingSet, batch: slice) -> tuple[Tensor, list[Tensor]]:
        """Cross-products with the training set, and with each held-out part."""
        kept = [self._part(rows)[0][batch] for rows in training.held_out]
        parts = list(map(matmul, kept, training.readouts))
        z = matmul(self._cross[batch], training.vectors)
        for part in parts:
            z -= part
        return z, parts

    def _part(self, rows: slice) -> tuple[Tensor, Tensor]:
        """Each voxel's values in `rows`, or their products with the features and 1; and its sum."""
        if (key := (rows.start, rows.stop)) not in self._parts:
            kept, sums = self.targets[:, rows], self.targets[:, rows].sum(1)
            if self.design.is_tall(rows):
                kept = torch.column_stack([matmul(kept, self.design.features[rows].float()), sums])
            self._parts[key] = kept, sums
        return self._parts[key]


def _unit(rows: Tensor) -> Tensor:
    return rows.div_(rows.norm(dim=1, keepdim=True).clamp_(min=torch.finfo(rows.dtype).tiny))


def _spectrum(gram: Tensor, scale: float = 0) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(gram)
    keep = values > RANK_TOLERANCE * max(scale, float(values[-1]))
    return values[keep], vectors[:, keep]
