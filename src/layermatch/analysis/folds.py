"""Cross-validation by run."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from layermatch.data.errors import InputError

MIN_RUN_LENGTH = 3
INNER_BLOCKS = 5


@dataclass(frozen=True)
class Runs:
    """Samples grouped by run: `order` sorts them, and `slices` index the sorted samples."""

    labels: list[Any]
    order: NDArray[np.intp]
    slices: list[slice]


@dataclass(frozen=True)
class InnerSplit:
    """A training set, given by what it leaves out.

    The error on `held_out[i]` helps to tune outer fold `tunes[i]`, or none.
    """

    held_out: tuple[slice, ...]
    tunes: tuple[int | None, ...]


def group_runs(runs: ArrayLike, n_samples: int) -> Runs:
    """Group samples by their run label, with runs in order of first appearance."""
    labels = np.asarray(runs)
    if labels.shape != (n_samples,):
        raise InputError(
            f"`runs` needs one label for each of the {n_samples} samples, "
            f"but has shape {labels.shape}."
        )
    codes, names = pd.factorize(labels)
    if (codes < 0).any():
        raise InputError(f"`runs` has no label for sample {np.argmin(codes)}.")
    if len(names) < 2:
        raise InputError(f"Validation by run needs at least 2 runs, but there is {len(names)}.")
    counts = np.bincount(codes)
    if counts.min() < MIN_RUN_LENGTH:
        raise InputError(
            f"Run {names[counts.argmin()]} has {counts.min()} samples, "
            f"but a held-out score needs at least {MIN_RUN_LENGTH}."
        )
    slices = [slice(int(a), int(b)) for a, b in pairwise([0, *np.cumsum(counts)])]
    return Runs(names.tolist(), np.argsort(codes, kind="stable"), slices)


def inner_splits(runs: list[slice]) -> list[InnerSplit]:
    """The distinct inner training sets of nested leave-one-run-out validation.

    Leaving out runs a and b serves two outer folds at once. With only two runs, the inner folds
    are contiguous blocks of the training run.
    """
    if len(runs) > 2:
        pairs = combinations(range(len(runs)), 2)
        return [InnerSplit((runs[a], runs[b]), (b, a)) for a, b in pairs]
    splits = []
    for fold, (test, train) in enumerate([runs, runs[::-1]]):
        edges = np.unique(np.linspace(train.start, train.stop, INNER_BLOCKS + 1).astype(int))
        splits += [InnerSplit((test, slice(a, b)), (None, fold)) for a, b in pairwise(edges)]
    return splits
