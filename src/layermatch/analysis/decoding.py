"""Decoding one of two classes by L1 logistic regression, holding out one run at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis import resampling
from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.analysis.folds import group_runs, inner_splits
from layermatch.analysis.logistic import L1Logistic
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError, unknown
from layermatch.data.progress import track

# Per sample, on standardised features. At 0.5 or more no feature would be used.
PENALTIES = (0.1, 0.03, 0.01, 0.003, 0.001)
_BATCH_VALUES = 2**22


@dataclass(frozen=True)
class _Problem:
    model: L1Logistic
    labels: Tensor
    runs: list[slice]

    def fit(self, labels: Tensor, held_out: Sequence[tuple[slice, ...]], penalties: Any) -> Tensor:
        """One decoder for each row of `labels`, with the two classes weighted equally."""
        used = torch.ones_like(labels)
        for row, parts in zip(used, held_out, strict=True):
            for rows in parts:
                row[rows] = 0
        weights = _balanced(labels, used)
        strengths = torch.as_tensor(penalties).to(labels).expand(len(labels))
        size = max(16, _BATCH_VALUES // labels.shape[1])
        batches = zip(*(part.split(size) for part in (labels, weights, strengths)), strict=True)
        return torch.cat([self.model.fit(*batch) for batch in batches])

    def held_out_predictions(self, labels: Tensor, penalties: Any) -> Tensor:
        """For sets x samples of labels, each sample's class by the fold that held it out."""
        folds = [(rows,) for rows in self.runs] * len(labels)
        repeated = labels.repeat_interleave(len(self.runs), 0)
        decided = self.model.decide(self.fit(repeated, folds, penalties))
        by_fold = decided.unflatten(0, (len(labels), -1))
        return torch.hstack([by_fold[:, fold, rows] for fold, rows in enumerate(self.runs)])

    def accuracies(self, predicted: Tensor, labels: Tensor) -> Tensor:
        """Sets x runs of balanced accuracy."""
        return torch.stack([_accuracy(predicted[:, r], labels[:, r]) for r in self.runs], 1)


@dataclass(frozen=True)
class Decoding:
    accuracy: float
    """Balanced accuracy: the mean over held-out runs. Chance is 0.5."""
    run_accuracies: NDArray[np.float64]
    plain_accuracy: float
    """The share of all held-out samples that were classified correctly."""
    penalties: NDArray[np.float64]
    """The one chosen for each held-out run."""
    weights: NDArray[np.float64]
    """For each standardised feature, from a fit to all runs."""
    problem: _Problem = field(repr=False)
    predicted: Tensor = field(repr=False)


@dataclass(frozen=True)
class DecodingTest:
    p: float
    statistic: float
    """The balanced accuracy that was compared with `null`."""
    null: NDArray[np.float64]


def decode(
    features: ArrayLike,
    labels: ArrayLike,
    *,
    runs: ArrayLike,
    penalties: ArrayLike = PENALTIES,
    device: Device = None,
) -> Decoding:
    """Classify samples x features. The penalty is chosen on the training runs, each left out."""
    problem = _problem(features, labels, runs, choose_device(device))
    grid = np.sort(np.asarray(penalties, np.float64).ravel())[::-1].copy()
    if not (grid.size and grid[-1] > 0):
        raise InputError(f"`penalties` must be positive, but is {grid}.")
    chosen = grid[_inner_accuracies(problem, grid).argmax(1)]  # ties go to the sparser decoder
    y = problem.labels[None]
    predicted = problem.held_out_predictions(y, chosen)
    scores = problem.accuracies(predicted, y)[0].double().cpu().numpy()
    weights = problem.fit(y, [()], np.exp(np.log(chosen).mean()))[0, :-1].double().cpu().numpy()
    plain = float((predicted == y).float().mean())
    return Decoding(float(scores.mean()), scores, plain, chosen, weights, problem, predicted)


def significance(
    fit: Decoding,
    *,
    seed: int = 0,
    method: str = "refit",
    block: int = 40,
    permutations: int = 1000,
) -> DecodingTest:
    """Test against chance by shuffling the labels in blocks within each run.

    `refit` trains again on every shuffle. To be quick it sets the penalty by the number of samples,
    for the true labels too. `paper` shuffles against fixed predictions, which is too liberal
    because each run also trains the other folds.
    """
    if method not in ("refit", "paper"):
        raise unknown("method", method, ("refit", "paper"))
    problem = fit.problem
    shuffles = resampling.block_shuffles(
        problem.runs, block, permutations, np.random.default_rng(seed)
    )
    labels = torch.vstack([problem.labels, problem.labels[shuffles]])
    size, scores = max(1, _BATCH_VALUES // (labels.shape[1] * len(problem.runs))), []
    penalty = 0.5 / labels.shape[1] ** 0.5  # the gradient that an unrelated feature has by chance
    for batch in track(labels.split(size), "permutations"):
        refit = method == "refit"
        predicted = problem.held_out_predictions(batch, penalty) if refit else fit.predicted
        scores.append(problem.accuracies(predicted, batch).mean(1))
    observed, *null = torch.cat(scores).tolist()
    p = resampling.counted_p(np.array(observed - 1e-6), np.array(null))
    return DecodingTest(float(p), observed, np.array(null))


def _problem(features: ArrayLike, labels: ArrayLike, runs: ArrayLike, device: Any) -> _Problem:
    x, classes = finite_matrix(features, "features"), np.unique(np.asarray(labels))
    if np.shape(labels) != (len(x),) or len(classes) != 2:
        raise InputError(f"`labels` must put each of the {len(x)} samples in one of two classes.")
    grouped = group_runs(runs, len(x))
    y = (np.asarray(labels) == classes[1])[grouped.order]
    for name, rows in zip(grouped.labels, grouped.slices, strict=True):
        if y[rows].all() or not y[rows].any():
            raise InputError(f"Run {name} has only one class, so it has no balanced accuracy.")
    centred = (x - x.mean(0, dtype=np.float64))[grouped.order] * varies(x)
    scaled = torch.from_numpy(centred / np.where(varies(x), centred.std(0), 1)).float().to(device)
    return _Problem(L1Logistic(scaled), torch.from_numpy(y).to(scaled), grouped.slices)


def _inner_accuracies(problem: _Problem, grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """Outer folds x penalties: balanced accuracy over all that the inner folds held out."""
    if len(grid) == 1:
        return np.zeros((len(problem.runs), 1))
    splits, y = inner_splits(problem.runs), problem.labels
    held_out = [split.held_out for split in splits for _ in grid]
    fitted = problem.fit(y.expand(len(held_out), -1), held_out, np.tile(grid, len(splits)))
    correct = y.new_zeros(len(problem.runs), len(grid), len(y))
    for split, coefficients in zip(splits, fitted.split(len(grid)), strict=True):
        decided = problem.model.decide(coefficients)
        for rows, fold in zip(split.held_out, split.tunes, strict=True):
            if fold is not None:
                correct[fold, :, rows] = (decided[:, rows] == y[rows]).float()
    weights = torch.cat([_balanced(y[rows], torch.ones_like(y[rows])) for rows in problem.runs])
    return (correct.double() @ weights.double()).round(decimals=9).cpu().numpy()


def _balanced(labels: Tensor, used: Tensor) -> Tensor:
    """Weights that give each class of the used samples a total of one half."""
    ones, zeros = labels * used, (1 - labels) * used
    return torch.add(
        *(part / (2 * part.sum(-1, keepdim=True).clamp(min=1)) for part in (ones, zeros))
    )


def _accuracy(predicted: Tensor, labels: Tensor) -> Tensor:
    return ((predicted == labels) * _balanced(labels, torch.ones_like(labels))).sum(1)
