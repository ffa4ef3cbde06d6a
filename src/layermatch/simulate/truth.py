"""What is planted where."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis.spatial import spheres
from layermatch.data.bold import Grid
from layermatch.data.errors import InputError
from layermatch.io import nifti, tables
from layermatch.io.atomic import atomic

SPACE = "MNI152NLin2009aAsym"
_BOX_MM = np.array([[-72, -106, -60], [72, 74, 82]])


@dataclass(frozen=True)
class Plant:
    """A source of signal in a pair of spheres, at `centre_mm` and its mirror image."""

    region: str
    source: str
    centre_mm: tuple[float, float, float]
    radius_mm: float = 16


@dataclass(frozen=True, eq=False)
class Truth:
    labels: NDArray[np.intp]
    """For each voxel its row of `table`, counted from 1, or 0 where there is only noise."""
    table: pd.DataFrame
    """Columns name, source and r: the correlation of the planted signal with signal plus noise."""


def mni_grid(voxel_mm: float = 4) -> Grid:
    """The grey matter of the MNI template that comes with nilearn."""
    from nilearn.datasets import load_mni152_gm_template  # slow to import

    affine = nib.affines.from_matvec(voxel_mm * np.eye(3), _BOX_MM[0])
    box = Grid(np.ones((np.ptp(_BOX_MM, axis=0) // voxel_mm + 1).astype(int), bool), affine)
    grey = load_mni152_gm_template(resolution=1)
    share = nifti.resample_nearest(grey.get_fdata(dtype=np.float32), grey.affine, box)
    return Grid(share.reshape(box.mask.shape) > 0.3, affine, SPACE)


def plant(plants: Sequence[Plant], grid: Grid, r: float) -> Truth:
    if not 0 <= r < 1:
        raise InputError(f"The planted r must be at least 0 and below 1, but is {r}.")
    labels = np.zeros(grid.mask.sum(), np.intp)
    for label, item in enumerate(plants, 1):
        labels[
            spheres(grid, np.multiply(item.centre_mm, [[1, 1, 1], [-1, 1, 1]]), item.radius_mm)
        ] = label
    rows = [(item.region, item.source, r) for item in plants]
    return Truth(labels, pd.DataFrame(rows, columns=["name", "source", "r"]))


def write_truth(truth: Truth, grid: Grid, path: Path) -> None:
    """A label image, and beside it the table as TSV."""
    table = truth.table.set_axis(range(1, len(truth.table) + 1)).reset_index()
    with atomic(_table_path(path)) as scratch:
        scratch.write_bytes(tables.table_to_bytes(table))
    with atomic(path) as scratch:
        nifti.to_image(truth.labels, grid, simulated=True).to_filename(scratch)


def read_truth(path: Path, grid: Grid) -> Truth:
    image, where = nifti.open_image(path), _table_path(path)
    volume = nifti.read_volume(path, image).astype(np.intp)
    labels = nifti.resample_nearest(volume, nifti.affine_of(image), grid)
    table = tables.read_table(where)
    if not 0 < labels.max() <= len(table):
        raise InputError(f"{path} needs labels from 1 to {len(table)} inside the mask.")
    columns = {name: tables.column(table, name, where).tolist() for name in ("name", "source")}
    return Truth(labels, pd.DataFrame(columns).assign(r=tables.numbers(table, "r", where)))


def _table_path(image: Path) -> Path:
    return image.with_name(image.name.partition(".")[0] + ".tsv")
