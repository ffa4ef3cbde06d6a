"""BIDS events tables."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.io.tables import is_missing, near_duplicates, numbers, read_table


@dataclass(frozen=True)
class Events:
    onsets_s: NDArray[np.float64]
    durations_s: NDArray[np.float64]
    amplitudes: pd.DataFrame
    """Events x regressors."""
    notes: Sequence[str] = ()


def read_events(
    path: Path, modulators: Sequence[str] = (), conditions: str = "trial_type"
) -> Events:
    """One regressor for each value in the column `conditions`, and one for each of `modulators`.

    A `modulation` column scales the conditions. Modulators are centred, and 0 where missing.
    """
    table = read_table(path)
    onsets, durations = numbers(table, "onset", path), numbers(table, "duration", path)
    if table.empty:
        raise InputError(f"{path} has no events.")
    if (durations < 0).any():
        raise InputError(f"{path}, line {table.index[durations < 0][0]}: the duration is negative.")
    types = _conditions(table, conditions, modulators, path)
    names = sorted(set(types[~is_missing(types)]))
    if not names:
        raise InputError(f"{path}: no row has a {conditions}.")
    scale = numbers(table, "modulation", path) if "modulation" in table else 1.0
    amplitudes = {name: (types == name).to_numpy() * scale for name in names}
    for name in modulators:
        values = pd.Series(numbers(table, name, path, allow_missing=True))
        amplitudes[f"by {name}"] = (values - values.mean()).fillna(0).to_numpy()
    notes = [f"{path.name}: {note}" for note in _notes(types, names)]
    return Events(onsets, durations, pd.DataFrame(amplitudes), notes)


def _conditions(
    table: pd.DataFrame, name: str, modulators: Sequence[str], path: Path
) -> "pd.Series[str]":
    if name.lower() in table:
        return table[name.lower()].map(lambda cell: unicodedata.normalize("NFKC", cell))
    # Any other column might be the one meant, and merging conditions would go unnoticed.
    if set(table) - {"onset", "duration", "modulation", *map(str.lower, modulators)}:
        raise InputError(
            f"{path} has no {name} column, only {', '.join(table.columns)}. "
            "Set `conditions` to the column that names each event's condition."
        )
    return pd.Series("event", index=table.index)


def _notes(types: "pd.Series[str]", names: list[str]) -> list[str]:
    notes = [f"{group} are taken as different conditions." for group in near_duplicates(names)]
    if untyped := is_missing(types).sum():
        notes.append(f"{untyped} rows belong to no condition.")
    return notes
