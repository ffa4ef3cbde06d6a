"""Features that users computed themselves."""

from pathlib import Path

import numpy as np
import pandas as pd

from layermatch.data.errors import InputError, reading
from layermatch.io.tables import numbers, read_table


def read_features(path: Path) -> pd.DataFrame:
    """Samples x features from a `.npy` file, or from a table with a header."""
    if path.suffix.lower() != ".npy":
        table = read_table(path)
        return pd.DataFrame({name: numbers(table, name, path) for name in table.columns})
    with reading(path, "a NumPy array"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise InputError(
            f"{path} should hold numbers with samples on axis 0, "
            f"but has type {array.dtype} and shape {array.shape}."
        )
    matrix = array.reshape(len(array), -1)
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row = np.argmin(np.isfinite(matrix).all(1))
        raise InputError(f"{path} has a missing or infinite value in row {row}.")
    names = [f"column{number}" for number in range(1, matrix.shape[1] + 1)]
    return pd.DataFrame(matrix, columns=names, copy=False)
