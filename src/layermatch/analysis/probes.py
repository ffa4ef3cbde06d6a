"""Linear read-outs of a layer, scored on episodes that they were not fitted or tuned on."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.analysis.logistic import L1Logistic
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
    x = _standardised(features, splits, by_unit, device).float()
    codes = torch.from_numpy(pd.factorize(np.asarray(labels))[0]).to(x.device)
    if len(codes) != len(x) or codes.min() < 0 or codes.max() < 1:
        raise InputError(f"`labels` must put each of the {len(x)} samples in one of 2+ classes.")
    classes, model = torch.nn.functional.one_hot(codes).T.to(x), L1Logistic(x)
    roles = torch.from_numpy(splits).to(x.device)

    def accuracy(fitted: Tensor, scored: Tensor, penalties: Tensor) -> Tensor:
        weights = _class_weights(fitted, classes).repeat_interleave(len(classes), 0)
        strengths = penalties.repeat_interleave(len(classes))
        coefficients = model.fit(classes.repeat(len(roles), 1), weights, strengths)
        predicted = (coefficients @ model.features.T).unflatten(0, (len(roles), -1)).argmax(1)
        return torch.sum((predicted == codes) * _class_weights(scored, classes), 1)

    grid = x.new_tensor(PENALTIES)
    tried = [accuracy(roles == TRAIN, roles == TUNE, p.expand(len(roles))) for p in grid]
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
    y = torch.tensor(finite_matrix(targets, "targets")).to(x)
    if len(y) != len(x):
        raise InputError(f"`features` has {len(x)} samples but `targets` has {len(y)}.")
    scores = []
    for roles in torch.from_numpy(splits).to(x.device):
        errors = _ridge(x, y, roles == TRAIN, roles == TUNE) - y[roles == TUNE]
        best = errors.square().sum(1).argmin(0)
        predicted = _ridge(x, y, roles != TEST, roles == TEST).take_along_dim(best[None, None], 0)
        scores.append(r_squared(predicted[0].cpu(), y[roles == TEST].cpu()).mean())
    return np.array(scores)


def r_squared(predicted: ArrayLike, observed: ArrayLike) -> NDArray[np.float64]:
    """For each column, one less the error over the variance, and NaN where there is none."""
    guess, truth = np.asarray(predicted, np.float64), np.asarray(observed, np.float64)
    variance = np.where(varies(truth), truth.var(0), np.nan)
    return np.asarray(1 - ((guess - truth) ** 2).mean(0) / variance)


def _ridge(x: Tensor, y: Tensor, fitted: Tensor, scored: Tensor) -> Tensor:
    """Ridges x scored samples x targets."""
    centre, offset = x[fitted].mean(0), y[fitted].mean(0)
    own = x[fitted] - centre
    variances, axes = torch.linalg.eigh(own.T @ own / len(own))
    along = axes.T @ (own.T @ (y[fitted] - offset)) / len(own)
    weights = axes @ (along / (variances[:, None] + x.new_tensor(RIDGES)[:, None, None]))
    predicted: Tensor = (x[scored] - centre) @ weights + offset
    return predicted


def _class_weights(used: Tensor, classes: Tensor) -> Tensor:
    """Splits x samples: the used samples of each class weigh the same, and all sum to 1."""
    weights = used * ((1 / (used.to(classes) @ classes.T).clamp(min=1)) @ classes)
    return torch.div(weights, weights.sum(1, keepdim=True))


def _standardised(features: ArrayLike, splits: Splits, by_unit: bool, device: Device) -> Tensor:
    x: NDArray[Any] = finite_matrix(features, "features")
    if splits.shape[1:] != (len(x),):
        raise InputError(f"`splits` must be splits x {len(x)} samples, but is {splits.shape}.")
    varying = x[:, varies(x)].astype(np.float64)
    scaled = (varying - varying.mean(0)) / np.sqrt(
        varying.var(0) if by_unit else varying.var(0).mean()
    )
    return torch.from_numpy(scaled).to(choose_device(device))
