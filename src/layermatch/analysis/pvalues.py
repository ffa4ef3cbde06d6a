"""P-values from a null distribution, and their corrections."""

import numpy as np
import scipy
from numpy.typing import NDArray

TAIL_SHARE = 0.02
SMALLEST_TAIL_P = 1e-10
_AMPLE_COUNT = 20


def counted_p(observed: NDArray[np.floating], null: NDArray[np.floating]) -> NDArray[np.float64]:
    """One-sided (b + 1) / (m + 1), where b of the m null values reach the observed one."""
    reached = null.size - np.searchsorted(np.sort(null, axis=None), observed, side="left")
    return np.where(np.isnan(observed), np.nan, (reached + 1) / (null.size + 1))


def tail_p(observed: NDArray[np.floating], null: NDArray[np.floating]) -> NDArray[np.float64]:
    """Like `counted_p`, with an exponential fitted to the top 2% of the null.

    Standardised scores have tails no heavier than that, so far out the fit errs on the safe side.
    Nearer in, where counting is precise, it may not undercut the count.
    """
    top = np.sort(null, axis=None)[-int(TAIL_SHARE * null.size) - 1 :]
    threshold, scale = top[0], float(np.mean(top[1:] - top[0]))
    counted = counted_p(observed, null)
    if scale == 0:
        return counted
    excess = np.maximum(observed - threshold, 0) / scale
    fitted = np.maximum(len(top) / (null.size + 1) * np.exp(-excess), SMALLEST_TAIL_P)
    well_counted = counted * (null.size + 1) > _AMPLE_COUNT
    return np.where(observed > threshold, np.maximum(fitted, counted * well_counted), counted)


def fdr(p: NDArray[np.floating], n_null: int | None = None) -> NDArray[np.float64]:
    """Benjamini and Hochberg's adjustment. NaN stays NaN and is not counted.

    If every p was counted against one null of `n_null` values, that null's sampling error is common
    to them all and does not average out. So each is first raised by its count's standard error.
    """
    known, adjusted = np.isfinite(p), np.full(len(p), np.nan)
    margin = np.maximum(p[known] * (n_null + 1), _AMPLE_COUNT) ** -0.5 if n_null else 0
    adjusted[known] = scipy.stats.false_discovery_control(np.minimum(p[known] * (1 + margin), 1))
    return adjusted


def holm(p: NDArray[np.floating]) -> NDArray[np.float64]:
    """P-values adjusted to hold the family-wise error rate. NaN stays NaN and is not counted."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
