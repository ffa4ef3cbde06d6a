"""BIDS events tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.io.tables import is_missing, numbers, read_table


@dataclass(frozen=True)
class Events:
    onsets_s: NDArray[np.float64]
    durations_s: NDArray[np.float64]
    amplitudes: pd.DataFrame
    """Events x regressors."""
    untyped: int
    """How many rows have no trial type, and so belong to no condition."""


def read_events(path: Path, modulators: Sequence[str] = ()) -> Events:
    """One regressor for each `trial_type`, and one for each numeric column in `modulators`.

    A `modulation` column scales the conditions. Modulators are centred, and 0 where missing.
    """
    table = read_table(path)
    onsets, durations = numbers(table, "onset", path), numbers(table, "duration", path)
    if table.empty:
        raise InputError(f"{path} has no events.")
    if (durations < 0).any():
        raise InputError(f"{path}, line {table.index[durations < 0][0]}: the duration is negative.")
    types = _trial_types(table, path)
    untyped = is_missing(types)
    scale = numbers(table, "modulation", path) if "modulation" in table else 1.0
    amplitudes = {name: (types == name).to_numpy() * scale for name in sorted(set(types[~untyped]))}
    for name in modulators:
        values = pd.Series(numbers(table, name, path, allow_missing=True))
        amplitudes[f"by {name}"] = (values - values.mean()).fillna(0).to_numpy()
    if not amplitudes:
        raise InputError(f"{path}: no row has a trial_type.")
    return Events(onsets, durations, pd.DataFrame(amplitudes), int(untyped.sum()))


def _trial_types(table: pd.DataFrame, path: Path) -> "pd.Series[str]":
    if "trial_type" in table:
        return table["trial_type"]
    # Merging all conditions because of a misspelt header would go unnoticed.
    raise InputError(
        f"{path} has no trial_type column, only {', '.join(table.columns)}. "
        "Add one that names each event's condition."
    )
