"""Series, masks and maps as NIfTI volumes."""

import math
import os
import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from layermatch.data.bold import Grid, is_mni
from layermatch.data.errors import InputError, reading
from layermatch.io.entities import parse_entities

SIMULATED = "SIMULATED by layermatch"
SAME_PLACE_MM = 1e-3
MAX_VOXELS = 200_000_000
_ALIGNED_CODE, _MNI_CODE = 2, 4
_CHUNK_VALUES = 2**24


def readable(path: Path) -> AbstractContextManager[None]:
    return reading(path, "a NIfTI image", ImageFileError, HeaderDataError, zlib.error)


def open_image(path: Path) -> nib.Nifti1Image:
    """The image with its data unread. Reading forward never decompresses anything twice."""
    with readable(path):
        path.stat()
        image = nib.load(path, keep_file_open=True)
    if not isinstance(image, nib.Nifti1Image):
        raise InputError(f"{path} is not a NIfTI volume.")
    if math.prod(image.shape[:3]) > MAX_VOXELS or min(image.shape) < 1:
        raise InputError(f"{path} has the shape {image.shape}. The limit is {MAX_VOXELS:,} voxels.")
    return image


def space_of(path: Path, image: nib.Nifti1Image) -> str | None:
    codes = image.header["sform_code"], image.header["qform_code"]
    return parse_entities(path.name).get("space") or ("MNI152" if _MNI_CODE in codes else None)


def affine_of(image: nib.Nifti1Image) -> NDArray[np.float64]:
    return np.asarray(image.affine, np.float64)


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


def read_series(path: Path, mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Volumes x voxels, read a few volumes at a time."""
    image = open_image(path)
    places = np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")
    data = np.empty((image.shape[3], len(places)), np.float32)
    step = max(1, _CHUNK_VALUES // mask.size)
    with readable(path):
        for start in range(0, len(data), step):
            volumes = np.asarray(image.dataobj[..., start : start + step])
            data[start : start + step] = volumes.T.reshape(volumes.shape[3], -1)[:, places]
    return data


def check_whole(path: Path, image: nib.Nifti1Image) -> None:
    """Refuse a file that is cut short. A gzip file ends with its size, so most need no reading."""
    proxy: Any = image.dataobj
    expected = proxy.offset + math.prod(image.shape) * proxy.dtype.itemsize
    with readable(path):
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            packed = path.suffix.lower() == ".gz"
            if packed and int.from_bytes(file.read(), "little") == expected % 2**32:
                return
        proxy[(-1,) * len(image.shape)]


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


def same_grid(shape: tuple[int, ...], affine: NDArray[np.float64], grid: Grid) -> bool:
    return shape == grid.mask.shape and np.allclose(affine, grid.affine, rtol=0, atol=SAME_PLACE_MM)


def read_mask(path: Path, everywhere: Grid, notes: list[str]) -> NDArray[np.bool_]:
    """On a grid whose own mask is all true."""
    image = open_image(path)
    check_space(path, space_of(path, image), everywhere.space, "a mask")
    volume = read_volume(path, image)
    if not np.allclose(volume, np.round(volume), atol=1e-3):
        raise InputError(f"{path} has fractional values. Threshold it to 0 and 1 first.")
    inside = np.round(volume) != 0
    if same_grid(inside.shape, affine_of(image), everywhere):
        return np.asarray(inside)
    if inside.shape == everywhere.mask.shape and np.allclose(np.abs(affine_of(image)), np.eye(4)):
        raise InputError(f"{path} has the BOLD's shape but no affine. Save it with the BOLD's.")
    resampled = resample_nearest(inside, affine_of(image), everywhere).reshape(
        everywhere.mask.shape
    )
    notes.append(
        f"{path.name} is on another grid than the BOLD. Resampled in world space, its "
        f"{inside.sum():,} voxels became {resampled.sum():,}."
    )
    return resampled
