"""A network's action values against the choices that a player made."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from layermatch.analysis import pvalues, resampling
from layermatch.analysis.arrays import finite_matrix
from layermatch.analysis.folds import group_runs
from layermatch.data.errors import InputError


@dataclass(frozen=True)
class Interaction:
    means: NDArray[np.float64]
    """Choice made x option valued."""
    effect: float
    """How much more option 1 is valued over option 0 when it is chosen than when it is not."""
    p: float
    """One-sided, or two-sided for `paper`."""


def advantages(q_values: ArrayLike) -> NDArray[np.float64]:
    """Samples x actions: each action's value less the mean over actions."""
    values = finite_matrix(q_values, "q_values").astype(np.float64)
    return np.asarray(values - values.mean(1, keepdims=True))


def interaction(
    values: ArrayLike,
    choices: ArrayLike,
    *,
    runs: ArrayLike,
    method: str = "calibrated",
    block: int = 40,
    permutations: int = 1000,
    seed: int = 0,
) -> Interaction:
    """Test whether two options' values (samples x 2) depend on which was chosen (0 or 1).

    `calibrated` shuffles the choices in blocks within runs. `paper` is the interaction term of a
    linear model, which takes neighbouring frames for independent and so is far too liberal.
    """
    paper = resampling.is_paper(method)
    x, chosen = finite_matrix(values, "values"), np.asarray(choices)
    if x.shape[1] != 2 or chosen.shape != (len(x),) or set(np.unique(chosen)) != {0, 1}:
        raise InputError("`values` must be samples x 2, and `choices` must have both 0 and 1.")
    grouped = group_runs(runs, len(x))
    x, chosen = x[grouped.order].astype(np.float64), chosen[grouped.order].astype(int)
    means, counts = np.array([x[chosen == c].mean(0) for c in (0, 1)]), np.bincount(chosen)
    contrast, preference = np.where(chosen, 1 / counts[1], -1 / counts[0]), x[:, 1] - x[:, 0]
    effect = float(contrast @ preference)
    if paper:
        variance = np.sum((x - means[chosen]) ** 2) / (x.size - 4) * np.sum(2 / counts)
        return Interaction(
            means, effect, 2 * scipy.stats.t.sf(abs(effect) / variance**0.5, x.size - 4)
        )
    rng = np.random.default_rng(seed)
    null = (
        contrast[resampling.block_shuffles(grouped.slices, block, permutations, rng)] @ preference
    )
    return Interaction(means, effect, float(pvalues.counted_p(np.array(effect - 1e-12), null)))
