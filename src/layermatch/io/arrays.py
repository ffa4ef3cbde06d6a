"""Arrays that users computed themselves: NumPy and MATLAB files, and tables."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from layermatch.data.errors import InputError, reading, unknown
from layermatch.io.hdf5 import open_hdf5
from layermatch.io.tables import numbers, read_table

SUFFIXES = (".npy", ".npz", ".mat")
MAX_UNPACKED_BYTES = 32 * 10**9
_FAILURES = (zipfile.BadZipFile, zlib.error, MatReadError, KeyError, IndexError, TypeError)


def variables(path: Path) -> dict[str, int]:
    """The arrays in a file, each with the bytes that reading it takes. A `.npy` has one, ""."""
    with reading(path, "a NumPy or MATLAB array", *_FAILURES):
        if (suffix := path.suffix.lower()) == ".npz":
            with zipfile.ZipFile(path) as archive:
                return {m.filename.removesuffix(".npy"): m.file_size for m in archive.infolist()}
        if suffix != ".mat":
            return {"": 0}
        if not h5py.is_hdf5(path):
            return {name: 8 * int(np.prod(shape)) for name, shape, _ in whosmat(path)}
        with open_hdf5(path) as file:
            return {name: v.nbytes for name, v in file.items() if isinstance(v, h5py.Dataset)}


def read_array(path: Path, variable: str | None = None) -> NDArray[Any]:
    """Real numbers, with MATLAB's axes in MATLAB's order. A `.npy` is mapped, not read."""
    sizes = variables(path)
    if variable and "" in sizes:
        raise InputError(f"{path} is one array, so it has no variable {variable!r}. Use a .npz.")
    if variable and variable not in sizes:
        raise InputError(f"{path}: {unknown('variable', variable, sizes)}")
    if not variable and len(sizes) != 1:
        raise InputError(f"{path} holds {', '.join(sizes) or 'nothing'}. Set `variable` to one.")
    name = variable or next(iter(sizes))
    if sizes[name] > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES / 1e9:.0f} GB. Use .npy.")
    with reading(path, "a NumPy or MATLAB array", *_FAILURES):
        array = _load(path, name)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise InputError(
            f"{path} should hold numbers with samples on axis 0, "
            f"but has type {array.dtype} and shape {array.shape}."
        )
    return array


def read_features(path: Path, variable: str | None = None) -> pd.DataFrame:
    """Samples x features from an array file, or from a table with a header."""
    if path.suffix.lower() not in SUFFIXES:
        table = read_table(path)
        return pd.DataFrame({name: numbers(table, name, path) for name in table.columns})
    array = read_array(path, variable)
    matrix = array.reshape(len(array), -1)
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row = np.argmin(np.isfinite(matrix).all(1))
        raise InputError(f"{path} has a missing or infinite value in row {row}.")
    names = [f"column{number}" for number in range(1, matrix.shape[1] + 1)]
    return pd.DataFrame(matrix, columns=names, copy=False)


def _load(path: Path, name: str) -> NDArray[Any]:
    if (suffix := path.suffix.lower()) == ".npz":
        with np.load(path, allow_pickle=False) as archive:
            return np.asarray(archive[name])
    if suffix != ".mat":
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    if not h5py.is_hdf5(path):
        return np.asarray(loadmat(path, variable_names=[name])[name])
    with open_hdf5(path) as file:
        return np.asarray(file[name]).T
