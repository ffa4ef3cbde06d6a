"""Confound tables: fMRIPrep's, or any table with a row for each volume."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from layermatch.data.errors import InputError, unknown
from layermatch.io.tables import numbers, read_table

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
COSINES = "cosine*"
# A run has these only if it has such volumes, or is long enough.
OPTIONAL = ("non_steady_state_outlier*", "motion_outlier*", COSINES)


def read_confounds(path: Path, n_volumes: int, columns: Sequence[str] | None) -> pd.DataFrame:
    """Volumes x confounds. `columns` may hold wildcards.

    The default is every column, or in an fMRIPrep table the six motion parameters. The flags of
    non-steady volumes always come along, and CompCor columns bring the cosines that they assume.
    """
    table = read_table(path)
    if len(table) != n_volumes:
        raise InputError(f"{path} has {len(table)} rows, but its run has {n_volumes} volumes.")
    if columns is None:
        columns = _default_columns(table)
    chosen = [name for pattern in columns for name in _matches(table, pattern.lower(), path)]
    chosen += _matches(table, "non_steady_state_outlier*", path)
    if any("comp_cor" in name for name in chosen):
        chosen += _matches(table, COSINES, path)
    return pd.DataFrame({name: _values(table, name, path) for name in chosen}, range(n_volumes))


def has_own_drift(confounds: pd.DataFrame) -> bool:
    """Whether fMRIPrep's cosines are among the confounds, in place of a high-pass filter."""
    return any(fnmatchcase(name, COSINES) for name in confounds.columns)


def _default_columns(table: pd.DataFrame) -> Sequence[str]:
    from_fmriprep = {"framewisedisplacement", "framewise_displacement", "std_dvars"} & set(table)
    return MOTION if from_fmriprep else ["*"]


def _matches(table: pd.DataFrame, pattern: str, path: Path) -> list[str]:
    names = [name for name in table.columns if fnmatchcase(name, pattern)]
    if not names and pattern not in OPTIONAL:
        error = unknown("confound", pattern, table.columns)
        raise InputError(f"{path}: {error} A * stands for any ending.")
    return names


def _values(table: pd.DataFrame, name: str, path: Path) -> np.ndarray:
    """Differences between volumes are undefined for the first one, which gets their mean."""
    first = numbers(table.iloc[:1], name, path, allow_missing=True)
    rest = numbers(table.iloc[1:], name, path)
    return np.append(np.nan_to_num(first, nan=rest.mean()), rest)
