"""Decoding one of two classes by L1 logistic regression, holding out one run at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis import pvalues, resampling
from layermatch.analysis.arrays import finite_matrix, standardised
from layermatch.analysis.classifier import Classifier
from layermatch.analysis.folds import group_runs, inner_splits
from layermatch.data.device import Device, batch_values, choose_device
from layermatch.data.errors import InputError
from layermatch.data.progress import track

# Per sample, on standardised features. At 0.5 or more no feature would be used.
PENALTIES = (0.1, 0.03, 0.01, 0.003, 0.001)


@dataclass(frozen=True)
class _Problem:
    model: Classifier
    labels: Tensor
    runs: list[slice]

    def fit(self, labels: Tensor, held_out: Sequence[tuple[slice, ...]], penalties: Any) -> Tensor:
        """Label sets x `held_out` x outputs x coefficients. `penalties` go with `held_out`."""
        used = torch.ones(len(held_out), labels.shape[1], dtype=torch.bool)
        for row, parts in zip(used, held_out, strict=True):
            for rows in parts:
                row[rows] = False
        strengths = torch.as_tensor(penalties).expand(len(used)).repeat(len(labels))
        problems = labels.repeat_interleave(len(used), 0), used.repeat(len(labels), 1), strengths
        fitted = self.model.fit(*(part.to(labels.device) for part in problems))
        return fitted.reshape(len(labels), len(used), *fitted.shape[1:])

    def held_out_predictions(self, labels: Tensor, penalties: Any) -> Tensor:
        """For sets x samples of labels, each sample's class by the fold that held it out."""
        folds = self.fit(labels, [(rows,) for rows in self.runs], penalties).unbind(1)
        return torch.hstack(list(map(self.model.predict, folds, self.runs)))

    def accuracies(self, predicted: Tensor, labels: Tensor) -> Tensor:
        """Sets x runs of balanced accuracy."""
        by_run = [self.model.accuracy(predicted[:, rows], labels[:, rows]) for rows in self.runs]
        return torch.stack(by_run, 1)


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
    typical = np.exp(np.log(chosen).mean())
    weights = problem.fit(y, [()], typical).ravel()[:-1].double().cpu().numpy()
    plain = float((predicted == y).float().mean())
    return Decoding(float(scores.mean()), scores, plain, chosen, weights, problem, predicted)


def significance(
    fit: Decoding,
    *,
    seed: int = 0,
    method: str = "calibrated",
    block: int = 40,
    permutations: int = 1000,
) -> DecodingTest:
    """Test against chance by shuffling the labels in blocks within each run.

    `calibrated` trains again on every shuffle. To be quick it sets the penalty by the number of
    samples, for the true labels too. `paper` shuffles against fixed predictions, which is too
    liberal because each run also trains the other folds.
    """
    paper, problem = resampling.is_paper(method), fit.problem
    shuffles = resampling.block_shuffles(
        problem.runs, block, permutations, np.random.default_rng(seed)
    )
    y, scores = problem.labels, []
    orders = torch.from_numpy(np.vstack([np.arange(len(y)), shuffles]))
    penalty = 0.5 / len(y) ** 0.5  # the gradient that an unrelated feature has by chance
    size = max(1, batch_values(y.device) // (len(y) * len(problem.runs)))
    for batch in track(orders.split(size), "permutations"):
        labels = y[batch.to(y.device)]
        predicted = fit.predicted if paper else problem.held_out_predictions(labels, penalty)
        scores.append(problem.accuracies(predicted, labels).mean(1))
    observed, *null = torch.cat(scores).tolist()
    p = pvalues.counted_p(np.array(observed - 1e-6), np.array(null))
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
    model = Classifier(torch.from_numpy(standardised(x)[grouped.order]).to(device), 2)
    return _Problem(model, torch.from_numpy(y).long().to(device), grouped.slices)


def _inner_accuracies(problem: _Problem, grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """Outer folds x penalties: balanced accuracy over all that the inner folds held out."""
    if len(grid) == 1:
        return np.zeros((len(problem.runs), 1))
    splits, y = inner_splits(problem.runs), problem.labels
    held_out = [split.held_out for split in splits for _ in grid]
    fitted = problem.fit(y[None], held_out, np.tile(grid, len(splits)))[0]
    weights = torch.hstack([problem.model.weights(y[None, r], y.new_ones(1)) for r in problem.runs])
    totals = np.zeros((len(problem.runs), len(grid)))
    for split, coefficients in zip(splits, fitted.split(len(grid)), strict=True):
        for rows, fold in zip(split.held_out, split.tunes, strict=True):
            if fold is not None:
                correct = problem.model.predict(coefficients, rows) == y[rows]
                totals[fold] += (correct * weights[:, rows].double()).sum(1).cpu().numpy()
    return totals.round(9)
