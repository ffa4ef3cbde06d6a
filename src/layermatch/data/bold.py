"""Brain data: the voxels in use, and named sets of them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels are. Flat arrays of voxels are in the order of `volume[mask]`."""

    mask: NDArray[np.bool_]
    affine: NDArray[np.float64]
    space: str | None = None
    """A BIDS space label such as MNI152NLin2009cAsym or T1w, if it is known."""
    files: tuple[Path, ...] = ()
    """For a surface or a plain array, one run of it. Then `mask` is its columns x 1 x 1."""


Regions = dict[str, NDArray[np.bool_]]
"""Region name to a flag for each voxel of a grid. Regions may overlap."""


@dataclass(frozen=True, eq=False)
class RegionSet:
    """Regions without a voxel in the mask are left out, and named in `empty`."""

    regions: Regions
    groups: Regions
    streams: Regions
    empty: list[str]


def is_mni(space: str | None) -> bool:
    """The adult templates lie within a voxel of each other. MNI305 and the children's do not."""
    return bool(re.match(r"MNI(152|COLIN|$)", (space or "").upper()))
