"""Linear read-outs of a layer, scored on episodes that they were not fitted or tuned on."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import finite_matrix, standardised, varies
from layermatch.analysis.classifier import Classifier
from layermatch.analysis.encoding.solver import Design, Problem
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError

TRAIN, TUNE, TEST = range(3)
MIN_EPISODES = 3
PENALTIES = (0.03, 0.005, 0.001)
RIDGES = np.logspace(3, -4, 8)
"""Both are per sample, on standardised features."""

Splits = NDArray[np.int8]


def split_episodes(
    episodes: ArrayLike, strata: ArrayLike | None = None, *, count: int = 20, seed: int = 0
) -> Splits:
    """Splits x samples of `TRAIN`, `TUNE` or `TEST`. No episode is divided.

    In each of `strata`, a quarter of the episodes test, and a quarter of the others tune.
    """
    codes = pd.factorize(np.asarray(episodes))[0]
    layers = np.zeros(len(codes), int) if strata is None else np.asarray(strata)
    roles, rng = np.zeros((count, codes.max() + 1), np.int8), np.random.default_rng(seed)
    for stratum in np.unique(layers):
        own = np.unique(codes[layers == stratum])
        if len(own) < MIN_EPISODES:
            raise InputError(
                f"A probe needs {MIN_EPISODES} episodes or images of each kind, to fit, tune and "
                f"test on, but {str(stratum)!r} has {len(own)} among those drawn."
            )
        testing = max(1, round(len(own) / 4))
        tuning = max(1, round((len(own) - testing) / 4))
        dealt = np.repeat([TEST, TUNE, TRAIN], [testing, tuning, len(own) - testing - tuning])
        roles[:, own] = rng.permuted(np.tile(dealt, (count, 1)), axis=1)
    return roles[:, codes]


def classify(
    features: ArrayLike,
    labels: ArrayLike,
    splits: Splits,
    *,
    by_unit: bool = True,
    device: Device = None,
) -> NDArray[np.float64]:
    """Each split's balanced accuracy, by L1 logistic regression of each class against the rest."""
    x = _standardised(features, splits, by_unit, device)
    codes = torch.from_numpy(pd.factorize(np.asarray(labels))[0]).to(x.device)
    if len(codes) != len(x) or codes.min() < 0 or codes.max() < 1:
        raise InputError(f"`labels` must put each of the {len(x)} samples in one of 2+ classes.")
    model, roles = Classifier(x, int(codes.max()) + 1), torch.from_numpy(splits).to(x.device)
    each = codes.expand(len(roles), -1)

    def accuracy(fitted: Tensor, scored: Tensor, penalties: Tensor) -> Tensor:
        return model.accuracy(model.predict(model.fit(each, fitted, penalties)), each, scored)

    grid = x.new_tensor(PENALTIES)
    tried = [accuracy(roles == TRAIN, roles == TUNE, penalty) for penalty in grid]
    chosen = grid[torch.stack(tried).argmax(0)]
    return accuracy(roles != TEST, roles == TEST, chosen).double().cpu().numpy()


def regress(
    features: ArrayLike,
    targets: ArrayLike,
    splits: Splits,
    *,
    by_unit: bool = True,
    device: Device = None,
) -> NDArray[np.float64]:
    """Each split's r-squared by ridge regression: the mean over the columns of `targets`.

    Principal components must keep their sizes, so give them with `by_unit=False`.
    """
    x = _standardised(features, splits, by_unit, device)
    y = standardised(finite_matrix(targets, "targets"))
    if len(y) != len(x):
        raise InputError(f"`features` has {len(x)} samples but `targets` has {len(y)}.")
    return np.array([_held_out_r_squared(x, y, roles).mean() for roles in splits])


def r_squared(predicted: ArrayLike, observed: ArrayLike) -> NDArray[np.float64]:
    """For each column, one less the error over the variance, and NaN where there is none."""
    guess, truth = np.asarray(predicted, np.float64), np.asarray(observed, np.float64)
    variance = np.where(varies(truth), truth.var(0), np.nan)
    return np.asarray(1 - ((guess - truth) ** 2).mean(0) / variance)


def _held_out_r_squared(x: Tensor, y: NDArray[np.float64], roles: Splits) -> NDArray[np.float64]:
    order, (train, tune, _) = np.argsort(roles, kind="stable"), np.bincount(roles).cumsum()
    tuning, testing, y = slice(train, tune), slice(tune, len(x)), y[order]
    problem = Problem(Design(x[order], [tuning, testing]), torch.from_numpy(y.T).to(x).float())
    tried = problem.predict((tuning, testing), RIDGES * train) - problem.targets[:, tuning]
    best = tried.square().sum(2).argmin(0)
    predicted = problem.predict((testing,), RIDGES * tune).take_along_dim(best[None, :, None], 0)
    return r_squared(predicted[0].T.cpu(), y[testing])


def _standardised(features: ArrayLike, splits: Splits, by_unit: bool, device: Device) -> Tensor:
    x = finite_matrix(features, "features")
    if splits.shape[1:] != (len(x),):
        raise InputError(f"`splits` must be splits x {len(x)} samples, but is {splits.shape}.")
    if not varies(x).any():
        raise InputError("No feature varies, so there is nothing to read out.")
    return torch.from_numpy(standardised(x, by_unit=by_unit)).to(choose_device(device))
