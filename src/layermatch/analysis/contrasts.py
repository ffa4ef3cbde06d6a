"""Tests of differences between scores, over participants or over held-out runs."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike


class Contrast(NamedTuple):
    difference: float
    t: float
    p: float
    """Two-sided. NaN where there are too few values, or they do not vary."""


def over_runs(differences: ArrayLike) -> Contrast:
    """Whether the mean of one difference for each held-out run is 0. It needs three runs.

    Each run also trains the other folds, so a run's score is a sum of terms that it shares with
    each other run. Where models predict little, the mean of n such scores varies 2(n - 1)/(n - 2)
    times as much as their spread suggests. Where they predict well, that factor is too cautious.
    """
    n = np.size(differences)
    return _t_test(differences, 2 * (n - 1) / max(n - 2, 1), least=3)


def over_independent(differences: ArrayLike) -> Contrast:
    """A plain one-sample t test, as for one difference from each participant."""
    return _t_test(differences, 1, least=2)


def _t_test(differences: ArrayLike, inflation: float, least: int) -> Contrast:
    values = np.asarray(differences, np.float64)
    if len(values) < least or np.ptp(values) == 0:
        return Contrast(float(values.mean()), np.nan, np.nan)
    t = float(values.mean() / np.sqrt(inflation * values.var(ddof=1) / len(values)))
    return Contrast(float(values.mean()), t, float(2 * scipy.stats.t.sf(abs(t), len(values) - 1)))
