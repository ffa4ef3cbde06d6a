"""BOLD runs, masks and maps as NIfTI."""

import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from layermatch.data.bold import Bold, Grid, is_mni
from layermatch.data.errors import InputError, reading
from layermatch.io.bids import read_sidecar
from layermatch.io.entities import parse_entities

SIMULATED = "SIMULATED by layermatch"
SAME_PLACE_MM = 1e-3
LONGEST_TR_S = 30
_SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}
_ALIGNED_CODE, _MNI_CODE = 2, 4
_CHUNK_VALUES = 2**24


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

    @property
    def duration_s(self) -> float:
        return len(self.times_s) * self.tr_s


def readable(path: Path) -> AbstractContextManager[None]:
    return reading(path, "a NIfTI image", ImageFileError, HeaderDataError, zlib.error)


def open_image(path: Path) -> nib.Nifti1Image:
    """The image with its data unread. Reading forward never decompresses anything twice."""
    with readable(path):
        path.stat()
        image = nib.load(path, keep_file_open=True)
    if not isinstance(image, nib.Nifti1Image):
        raise InputError(f"{path} is not a NIfTI volume.")
    return image


def space_of(path: Path, image: nib.Nifti1Image) -> str | None:
    codes = image.header["sform_code"], image.header["qform_code"]
    return parse_entities(path.name).get("space") or ("MNI152" if _MNI_CODE in codes else None)


def inspect_scan(
    path: Path,
    *,
    tr_s: float | None = None,
    start_time_s: float | None = None,
    space: str | None = None,
) -> Scan:
    """Read a run's header. The arguments overrule its sidecar, which overrules its header."""
    image, sidecar = open_image(path), read_sidecar(path)
    if len(image.shape) != 4 or image.shape[3] < 2:
        raise InputError(f"{path} should be a series of volumes, but its shape is {image.shape}.")
    tr_s, notes = _repetition_time(path, image, sidecar, tr_s)
    if start_time_s is None:
        start_time_s = _number(sidecar, "StartTime", path) or 0.0
    named = parse_entities(path.name).get("space")
    if space and named and space != named:
        raise InputError(f"{path} is in space {named}, but `space` says {space}.")
    times_s = start_time_s + tr_s * np.arange(image.shape[3])
    simulated = SIMULATED.encode() in image.header["descrip"].item()
    space = space or space_of(path, image)
    return Scan(path, image.shape[:3], affine_of(image), space, times_s, tr_s, simulated, notes)


def affine_of(image: nib.Nifti1Image) -> NDArray[np.float64]:
    return np.asarray(image.affine, np.float64)


def common_grid(
    scans: Sequence[Scan], masks: Sequence[Path] = (), notes: list[str] | None = None
) -> Grid:
    """The grid that all `scans` share, with the voxels that are inside every mask.

    A mask that has to be resampled is reported in `notes`.
    """
    first = scans[0]
    for scan in scans[1:]:
        if scan.space != first.space or not _same_grid(scan.shape, scan.affine, first):
            raise InputError(
                f"{scan.path} is not on the grid of {first.path}. Realign and resample the runs "
                "to one grid first, with fMRIPrep or FSL."
            )
    inside = np.ones(first.shape, bool)
    for path in dict.fromkeys(masks):
        inside &= _read_mask(path, first, [] if notes is None else notes)
        if not inside.any():
            raise InputError(f"{path} leaves no voxel of {first.path}. Are they in one space?")
    return Grid(inside, first.affine, first.space)


def check_space(path: Path, space: str | None, data_space: str | None, what: str) -> None:
    """Refuse an image that is known to be in another space than the data."""
    if space and data_space and space != data_space and not (is_mni(space) and is_mni(data_space)):
        raise InputError(
            f"{path} is in space {space}, but the BOLD is in {data_space}. "
            f"Give {what} in {data_space}."
        )


def resample_nearest(volume: NDArray[Any], affine: NDArray[np.float64], grid: Grid) -> NDArray[Any]:
    """The value of `volume` at each voxel of `grid`, matched in world space. Outside it is 0."""
    places = nib.affines.apply_affine(np.linalg.inv(affine) @ grid.affine, np.argwhere(grid.mask))
    # The nudge sends every voxel that lies exactly between two to the same side.
    nearest = np.floor(places + 0.5 + 1e-4).astype(int)
    inside = ((nearest >= 0) & (nearest < volume.shape)).all(1)
    values = np.zeros(len(nearest), volume.dtype)
    values[inside] = volume[tuple(nearest[inside].T)]
    return values


def read_volume(path: Path, image: nib.Nifti1Image) -> NDArray[Any]:
    if np.prod(image.shape[3:]) != 1:
        raise InputError(f"{path} should be one volume, but its shape is {image.shape}.")
    with readable(path):
        volume = np.asanyarray(image.dataobj)
    return np.asarray(np.nan_to_num(volume)).reshape((*image.shape, 1)[:3])


def read_bold(scan: Scan, grid: Grid) -> Bold:
    """A run's voxels, read a few volumes at a time."""
    image = open_image(scan.path)
    places = np.ravel_multi_index(np.nonzero(grid.mask), grid.mask.shape, order="F")
    data = np.empty((len(scan.times_s), len(places)), np.float32)
    step = max(1, _CHUNK_VALUES // grid.mask.size)
    with readable(scan.path):
        for start in range(0, len(data), step):
            volumes = np.asarray(image.dataobj[..., start : start + step])
            data[start : start + step] = volumes.T.reshape(volumes.shape[3], -1)[:, places]
    return Bold(data, scan.times_s, grid)


def to_image(
    values: NDArray[Any], grid: Grid, *, simulated: bool = False, tr_s: float | None = None
) -> nib.Nifti1Image:
    """Voxels, or volumes x voxels, on their grid. Outside the mask the image is 0."""
    dtype = np.float32 if values.dtype.kind == "f" else np.int16
    volume = np.zeros((*grid.mask.shape, *values.shape[:-1]), dtype, order="F")
    volume[grid.mask] = values.T
    image = nib.Nifti1Image(volume, grid.affine)
    image.set_sform(grid.affine, _MNI_CODE if is_mni(grid.space) else _ALIGNED_CODE)
    image.header.set_xyzt_units("mm", "sec")
    image.header["descrip"] = SIMULATED if simulated else ""
    if tr_s is not None:
        image.header["pixdim"][4] = tr_s
    return image


def _same_grid(shape: tuple[int, ...], affine: NDArray[np.float64], scan: Scan) -> bool:
    return shape == scan.shape and np.allclose(affine, scan.affine, rtol=0, atol=SAME_PLACE_MM)


def _read_mask(path: Path, scan: Scan, notes: list[str]) -> NDArray[np.bool_]:
    image = open_image(path)
    check_space(path, space_of(path, image), scan.space, "a mask")
    volume = read_volume(path, image)
    if not np.allclose(volume, np.round(volume), atol=1e-3):
        raise InputError(f"{path} has fractional values. Threshold it to 0 and 1 first.")
    inside = np.round(volume) != 0
    if _same_grid(inside.shape, affine_of(image), scan):
        return np.asarray(inside)
    if inside.shape == scan.shape and np.allclose(np.abs(affine_of(image)), np.eye(4)):
        raise InputError(f"{path} has the BOLD's shape but no affine. Save it with the BOLD's.")
    everywhere = Grid(np.ones(scan.shape, bool), scan.affine)
    resampled = resample_nearest(inside, affine_of(image), everywhere).reshape(scan.shape)
    notes.append(
        f"{path.name} is on another grid than the BOLD. Resampled in world space, its "
        f"{inside.sum():,} voxels became {resampled.sum():,}."
    )
    return resampled


def _repetition_time(
    path: Path, image: nib.Nifti1Image, sidecar: dict[str, Any], given: float | None
) -> tuple[float, tuple[str, ...]]:
    stored, unit = float(str(image.header["pixdim"][4])), image.header.get_xyzt_units()[1]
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
