"""The ways to resample an autocorrelated series within its runs, which all tests share."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from layermatch.data.errors import InputError, unknown

METHODS = ("calibrated", "paper")


def is_paper(method: str) -> bool:
    """Every test comes in two forms: one that holds its level, and that of Cross et al."""
    if method not in METHODS:
        raise unknown("kind of test", method, METHODS)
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
