"""Activations, responses and RDMs that a user already has for the images."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.analysis import rsa
from layermatch.analysis.arrays import as_matrix
from layermatch.data.errors import InputError, located
from layermatch.io.arrays import read_array
from layermatch.study.images.layers import Layer, describe
from layermatch.study.images.shown import Rows


def read_patterns(path: Path, variable: str | None, rows: Rows) -> tuple[NDArray[Any], int]:
    """Shown images x units, and how many units were left out for their missing values."""
    array = read_array(path, variable)
    if len(array) != rows.total:
        raise InputError(
            f"{path} has shape {array.shape}, but needs a row for each of {rows.total} images."
        )
    with located(path):
        matrix = as_matrix(array[rows.shown], variable or "the array")
    if not (whole := np.isfinite(matrix).all(0)).any():
        raise InputError(f"{path} has a missing value in every unit. Leave those images out.")
    return (matrix, 0) if whole.all() else (matrix[:, whole], int((~whole).sum()))


def read_rdm(path: Path, variable: str | None, rows: Rows) -> rsa.RDM:
    with located(path):
        rdm = rsa.as_rdm(read_array(path, variable))
        if len(rdm) != rows.total or rdm.groups is not None:
            raise InputError(f"it needs every pair of the {rows.total} images, without NaN.")
    return rsa.RDM(rdm.subset(rows.shown).distances, np.arange(len(rows.shown)), None, rdm.distance)


def describe_given(
    path: Path, variables: list[str | None], rows: Rows, are_rdms: bool, distance: str, device: str
) -> list[Layer]:
    if are_rdms:
        return [
            Layer(0, 0, read_rdm(path, name, rows), None, None, None, None) for name in variables
        ]
    patterns = ((read_patterns(path, name, rows)[0], name == variables[-1]) for name in variables)
    return [describe(x, distance, device, last=last) for x, last in patterns]
