"""A run of BOLD in any format: its timing, its grid and its data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.bold import Grid
from layermatch.data.errors import InputError
from layermatch.io import nifti, surfaces
from layermatch.io.bids import read_sidecar
from layermatch.io.entities import parse_entities

LONGEST_TR_S = 30
MAX_VOLUMES = 100_000
_SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}


@dataclass(frozen=True, eq=False)
class Scan:
    """What a run's header and sidecar say."""

    path: Path
    shape: tuple[int, ...]
    affine: NDArray[np.float64]
    space: str | None
    times_s: NDArray[np.float64]
    """When each volume was sampled."""
    tr_s: float
    simulated: bool
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """For data that is not a volume: its file, or one for each hemisphere."""

    @property
    def duration_s(self) -> float:
        return len(self.times_s) * self.tr_s


def inspect_scan(
    path: Path,
    *others: Path,
    tr_s: float | None = None,
    start_time_s: float | None = None,
    space: str | None = None,
) -> Scan:
    """Read a run's header. The arguments overrule its sidecar, which overrules its header.

    `others` is the other hemisphere's file.
    """
    named, sidecar, start_s = parse_entities(path.name).get("space"), read_sidecar(path), 0.0
    if space and named and space != named:
        raise InputError(f"{path} is in space {named}, but `space` says {space}.")
    shape: tuple[int, ...]
    if files := (path, *others) if surfaces.kind_of(path) else ():
        shape = (len(surfaces.places(files)), 1, 1, surfaces.count_rows(files))
        (stored, start_s), unit = surfaces.timing_of(path), "sec"
        affine, simulated, space = np.eye(4), False, space or named
    else:
        image = nifti.open_image(path)
        shape, affine, header = image.shape, nifti.affine_of(image), image.header
        stored, unit = float(str(header["pixdim"][4])), header.get_xyzt_units()[1]
        simulated = nifti.SIMULATED.encode() in header["descrip"].item()
        space = space or nifti.space_of(path, image)
        nifti.check_whole(path, image)
    if len(shape) != 4 or not 2 <= shape[3] <= MAX_VOLUMES:
        raise InputError(
            f"{path} should be a series of 2 to {MAX_VOLUMES:,} volumes, but its shape is {shape}."
        )
    tr_s, notes = _repetition_time(path, stored, unit, sidecar, tr_s)
    if surfaces.kind_of(path) == "array":
        notes += (f"{path.name} is read as {shape[3]:,} volumes of {shape[0]:,} voxels.",)
    starts = (start_time_s, _number(sidecar, "StartTime", path), start_s)
    times_s = next(start for start in starts if start is not None) + tr_s * np.arange(shape[3])
    return Scan(path, shape[:3], affine, space, times_s, tr_s, simulated, notes, files)


def common_grid(
    scans: Sequence[Scan], masks: Sequence[Path] = (), notes: list[str] | None = None
) -> Grid:
    """The grid that all `scans` share, with the voxels that are inside every mask.

    A mask that has to be resampled is reported in `notes`.
    """
    first = scans[0]
    grid = Grid(np.ones(first.shape, bool), first.affine, first.space, first.files)
    places = surfaces.places(first.files) if first.files else None
    for scan in scans[1:]:
        alike = scan.space == first.space and nifti.same_grid(scan.shape, scan.affine, grid)
        if not (alike and (places is None or places.equals(surfaces.places(scan.files)))):
            raise InputError(
                f"{scan.path} is not on the grid of {first.path}. Realign and resample the runs "
                "to one grid first, with fMRIPrep or FSL."
            )
    inside = grid.mask.copy()
    for path in dict.fromkeys(masks):
        if places is None:
            inside &= nifti.read_mask(path, grid, [] if notes is None else notes)
        else:
            inside &= surfaces.read_mask(path, places).reshape(first.shape)
        if not inside.any():
            raise InputError(f"{path} leaves no voxel of {first.path}. Are they in one space?")
    return replace(grid, mask=inside)


def read_bold(scan: Scan, grid: Grid) -> NDArray[np.float32]:
    """Volumes x voxels."""
    if scan.files:
        return np.asarray(surfaces.read_rows(scan.files)[:, grid.mask.ravel()], np.float32)
    return nifti.read_series(scan.path, grid.mask)


def _repetition_time(
    path: Path, stored: float, unit: str, sidecar: dict[str, Any], given: float | None
) -> tuple[float, tuple[str, ...]]:
    # A 1 with no unit is what software writes when nobody told it the TR.
    header = 0.0 if unit == "unknown" and stored == 1 else stored * _SECONDS.get(unit, 1)
    sources = {
        "the study": given,
        "the sidecar": _number(sidecar, "RepetitionTime", path),
        "the header": header,
    }
    (source, tr_s), *others = [(name, tr) for name, tr in sources.items() if tr is not None]
    if not 0 < tr_s <= LONGEST_TR_S:
        said = f"{stored:g}, with unit {unit}" if source == "the header" else f"{tr_s:g}"
        raise InputError(
            f"{path} has no usable repetition time: {source} says {said}. Set `tr_s` in the "
            "study's [bold] section, or RepetitionTime in a sidecar, in seconds."
        )
    overruled = [(name, tr) for name, tr in others if tr and abs(tr - tr_s) > 1e-4]
    notes = [f"TR is {tr_s:g} s, from {source}; {name} says {tr:g} s." for name, tr in overruled]
    return tr_s, tuple(notes)


def _number(sidecar: dict[str, Any], key: str, path: Path) -> float | None:
    value = sidecar.get(key)
    if value is not None and not (isinstance(value, int | float) and np.isfinite(value)):
        raise InputError(f"The sidecar of {path} has {key} {value!r}, which is not a number.")
    return value
