"""Nested leave-one-run-out ridge regression on arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import as_matrix, finite_matrix, varies
from layermatch.analysis.encoding.solver import Design, Problem
from layermatch.analysis.folds import Runs, group_runs
from layermatch.data.device import Device, choose_device, free_bytes
from layermatch.data.errors import InputError

# Times the mean sum of squares of a feature, so that the features' unit does not matter.
RELATIVE_ALPHAS = np.logspace(-4, 4, 17)
CHUNK_BYTES = 2**30


@dataclass(frozen=True)
class Inputs:
    """What a fit was made from. `bold` is the caller's array, not a copy."""

    design: Design
    bold: NDArray[Any]
    runs: Runs

    def targets(self, voxels: NDArray[np.intp]) -> NDArray[np.float32]:
        """Voxels x volumes in run order, each voxel centred and scaled before it is rounded."""
        targets = torch.empty(len(voxels), len(self.bold))
        exact = np.float32 if self.bold.dtype == np.float32 else np.float64
        for start in range(0, len(voxels), 256):
            own, by_rows = voxels[start : start + 256], self.bold.flags.c_contiguous
            # `take` is the quicker, but would first copy the whole of any other layout.
            values = (self.bold.take(own, 1) if by_rows else self.bold[:, own])[self.runs.order]
            block = torch.from_numpy(values.astype(exact, copy=False))
            block -= block[0].clone()  # exact, however large the offset
            block -= block.mean(0)
            targets[start : start + 256] = block.div_(block.abs().amax(0)).T
        return targets.numpy()

    def problem(self, targets: NDArray[np.float32]) -> Problem:
        return Problem(self.design, torch.from_numpy(targets).to(self.design.features.device))

    def chunks(self, voxels: NDArray[np.intp], room: int | None = None) -> list[NDArray[np.intp]]:
        """Split `voxels` so that the working copies of one part take `room` bytes.

        The default is a gigabyte, or half of a GPU's free memory up to four.
        """
        (volumes, features), runs = self.design.features.shape, len(self.runs.slices)
        per_voxel = 4 * (volumes + features + runs * (40 + min(features, volumes // runs)))
        if room is None and (device := self.design.features.device).type != "cpu":
            room = min(free_bytes(device) // 2, 4 * CHUNK_BYTES)
        return np.array_split(voxels, -(-len(voxels) * per_voxel // (room or CHUNK_BYTES)))


@dataclass(frozen=True)
class EncodingFit:
    """Held-out scores. Voxels that are not `valid` are NaN throughout."""

    scores: NDArray[np.float64]
    """Pearson r per voxel: the mean over held-out runs."""
    run_scores: NDArray[np.float64]
    """Runs x voxels, in the order of `runs`."""
    alphas: NDArray[np.float64]
    """Runs x voxels: the alpha that was chosen without that run."""
    inner_scores: NDArray[np.float64]
    """Runs x voxels: variance explained among the other runs, for choosing voxels without bias.

    NaN where there was only one alpha.
    """
    alpha_grid: NDArray[np.float64]
    runs: list[Any]
    valid: NDArray[np.bool_]
    """False for a voxel that is not finite, or is constant within a run."""
    constant_features: NDArray[np.intp]
    """Columns that never vary and were left out."""
    inputs: Inputs = field(repr=False)


def ridge(
    features: ArrayLike,
    bold: ArrayLike,
    *,
    runs: ArrayLike,
    alphas: ArrayLike | None = None,
    device: Device = None,
) -> EncodingFit:
    """Predict each voxel from the features, with an intercept, holding out one run at a time.

    `features` is volumes x features, `bold` is volumes x voxels, and `runs` labels each volume.
    Each voxel's alpha is chosen by mean squared error on the training runs, each left out in turn.
    `alphas` mean what they do in scikit-learn. The default grid follows the features' scale.
    """
    x, y = finite_matrix(features, "features"), as_matrix(bold, "bold")
    if len(x) != len(y):
        raise InputError(f"`features` has {len(x)} volumes but `bold` has {len(y)}.")
    grouped, varying = group_runs(runs, len(x)), varies(x)
    inputs = Inputs(_design(x[:, varying], grouped, choose_device(device)), y, grouped)
    grid = _alpha_grid(alphas, inputs.design.sum_of_squares / varying.sum())
    valid = _valid_voxels(y, grouped)
    run_scores, chosen, inner = np.full((3, len(grouped.slices), y.shape[1]), np.nan)
    for voxels in inputs.chunks(np.flatnonzero(valid)):
        problem = inputs.problem(inputs.targets(voxels))
        best, inner[:, voxels] = problem.choose_alphas(grid)
        chosen[:, voxels] = best
        for run, batch, predicted, observed in problem.predictions(best):
            run_scores[run, voxels[batch]] = _correlation(predicted, observed)
        del problem
    constant = np.flatnonzero(~varying)
    return EncodingFit(
        run_scores.mean(0), run_scores, chosen, inner, grid, grouped.labels, valid, constant, inputs
    )


def mean_absolute_weights(fit: EncodingFit, groups: ArrayLike) -> dict[Any, NDArray[np.float64]]:
    """For each group of features, each voxel's mean absolute weight, with the voxel z-scored.

    `groups` labels each feature. The weights come from all runs, at the voxel's typical alpha.
    """
    labels = np.delete(np.asarray(groups), fit.constant_features)
    means = {name: np.full_like(fit.scores, np.nan) for name in dict.fromkeys(labels.tolist())}
    for voxels in fit.inputs.chunks(np.flatnonzero(fit.valid)):
        targets = fit.inputs.targets(voxels)
        problem = fit.inputs.problem(targets / targets.std(1, keepdims=True))
        for batch, weights in problem.weights(np.exp(np.log(fit.alphas[:, voxels]).mean(0))):
            sizes = weights.abs().cpu().numpy()
            for name, mean in means.items():
                mean[voxels[batch]] = sizes[:, labels == name].mean(1)
    return means


def _correlation(predicted: Tensor, observed: Tensor) -> NDArray[np.float32]:
    return (predicted * observed).sum(1).clamp(-1, 1).cpu().numpy()


def _design(features: NDArray[Any], runs: Runs, device: torch.device) -> Design:
    ordered = features[runs.order].astype(np.float64)
    for label, rows in zip(runs.labels, runs.slices, strict=True):
        if not varies(ordered[rows]).any():
            raise InputError(
                f"No feature varies within run {label}, so a prediction of it has no correlation. "
                "Check that run's features, or leave the run out."
            )
    return Design(torch.from_numpy(ordered).to(device), runs.slices)


def _alpha_grid(alphas: ArrayLike | None, scale: float) -> NDArray[np.float64]:
    if alphas is None:
        return np.asarray(RELATIVE_ALPHAS * scale)
    grid = np.unique(np.asarray(alphas, np.float64))
    if not (grid.size and np.isfinite(grid).all() and grid[0] > 0):
        raise InputError(f"`alphas` must be positive, finite numbers, but is {alphas}.")
    return grid


def _valid_voxels(bold: NDArray[Any], runs: Runs) -> NDArray[np.bool_]:
    valid = np.all([varies(bold[runs.order[rows]]) for rows in runs.slices], axis=0)
    if not valid.any():
        raise InputError("Every voxel of `bold` is constant or missing in at least one run.")
    return np.asarray(valid)
