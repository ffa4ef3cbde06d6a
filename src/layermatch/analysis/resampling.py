"""Null distributions for autocorrelated series, and p-values from them."""

from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.fft import dct

from layermatch.data.errors import InputError, unknown

TAIL_SHARE = 0.02
SMALLEST_TAIL_P = 1e-10
_AMPLE_COUNT = 20
METHODS = ("calibrated", "paper")


def is_paper(method: str) -> bool:
    """Every test comes in two forms: one that holds its level, and that of Cross et al."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return method == "paper"


def cosine_signs(count: int, length: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Count x length random signs for a series' cosines. The mean keeps its own."""
    signs = rng.choice(np.array([-1, 1], np.float32), (count, length))
    signs[:, 0] = 1
    return signs


@lru_cache(maxsize=8)
def cosine_basis(length: int) -> NDArray[np.float64]:
    """Orthonormal cosines, samples x frequencies. Column k has k half-cycles."""
    return np.asarray(dct(np.eye(length), norm="ortho"))


def surrogates(
    series: NDArray[np.float32], block: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Copies of `series` (copies x samples) with the same spectrum and no relation to a design.

    Each row is shifted circularly by its own amount. A shift would break a drift into a sawtooth,
    so cosines with periods of `block` samples or more stay in place and get random signs.
    """
    n_series, length = series.shape
    slow = cosine_basis(length)[:, : min(2 * length // block, length // 4) + 1].astype(np.float32)
    amplitudes = series @ slow
    margin = max(1, min(block, length) // 4)
    shifts = rng.integers(margin, length - margin, size=n_series, endpoint=True)
    fast = np.tile(series - amplitudes @ slow.T, 2)
    windows = np.lib.stride_tricks.sliding_window_view(fast, length, axis=1)
    shifted = windows[np.arange(n_series), shifts]
    signs = cosine_signs(n_series, slow.shape[1], rng)
    return np.asarray(shifted + (signs * amplitudes - shifted @ slow) @ slow.T)


def check_block(length: int, block: int) -> None:
    if length < 2 * block:
        raise InputError(
            f"A run of {length} samples cannot be shuffled in blocks of {block}. "
            f"Use a block of at most {length // 2}."
        )


def block_orders(length: int, block: int, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """`count` random orders (count x blocks) of the whole blocks in `length` samples."""
    check_block(length, block)
    return rng.permuted(np.tile(np.arange(length // block), (count, 1)), axis=1)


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


def block_shuffles(
    runs: list[slice], block: int, count: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """`count` orders of all samples, each with the blocks of every run shuffled within it.

    Blocks have at least `block` samples, and differ by one at most. A run too short for two blocks
    is cut in half.
    """
    shuffles = []
    for rows in runs:
        length = rows.stop - rows.start
        n_blocks = max(2, length // block)
        places = block_orders(n_blocks, 1, count, rng)[:, np.arange(length) * n_blocks // length]
        shuffles.append(rows.start + np.argsort(places.astype(np.int16), axis=1, kind="stable"))
    return np.hstack(shuffles)
