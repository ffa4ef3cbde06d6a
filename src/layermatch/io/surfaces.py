"""BOLD whose columns are not the voxels of a volume: GIFTI, CIFTI and plain arrays."""

import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.cifti2.cifti2 import Cifti2Image
from nibabel.cifti2.cifti2_axes import BrainModelAxis, ScalarAxis, SeriesAxis
from nibabel.filebasedimages import ImageFileError
from nibabel.gifti.gifti import GiftiDataArray, GiftiImage, GiftiMetaData
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from layermatch.data.bold import Grid
from layermatch.data.errors import InputError, reading
from layermatch.io import arrays
from layermatch.io.entities import parse_entities

_CIFTI = (".dtseries.nii", ".dscalar.nii", ".dlabel.nii")
_CORTEX = {"L": "CortexLeft", "R": "CortexRight"}
_FAILURES = (ImageFileError, HeaderDataError, ExpatError, zlib.error, IndexError, KeyError)


def kind_of(path: Path) -> str | None:
    """`gifti`, `cifti` or `array`, or None for what should be a NIfTI volume."""
    name = path.name.lower()
    endings = {"gifti": (".gii",), "cifti": _CIFTI, "array": arrays.SUFFIXES}
    return next((kind for kind, own in endings.items() if name.endswith(own)), None)


def read_rows(files: Sequence[Path]) -> NDArray[Any]:
    """Volumes or maps x columns. Two hemispheres' files stand side by side."""
    parts = [_rows(path) for path in files]
    if len({len(part) for part in parts}) > 1:
        raise InputError(f"{files[0]} and {files[1]} have different numbers of volumes.")
    return np.hstack(parts) if parts[1:] else parts[0]


def count_rows(files: Sequence[Path]) -> int:
    if kind_of(files[0]) != "cifti":
        return len(read_rows(files))
    image = _open(files[0])
    with _readable(files[0]):
        image.dataobj[-1, -1]  # fails if the file is cut short
    return int(image.shape[0])


def timing_of(path: Path) -> tuple[float, float]:
    """The step and start in seconds that a CIFTI series gives. Other files give zeros."""
    axis = _open(path).header.get_axis(0) if kind_of(path) == "cifti" else None
    timed = isinstance(axis, SeriesAxis) and axis.unit == "SECOND"
    return (float(axis.step), float(axis.start)) if axis and timed else (0.0, 0.0)


def places(files: Sequence[Path]) -> pd.DataFrame:
    """For each column its `structure`, its `index` there, and the size `of` its mesh or grid."""
    return pd.concat(map(_places, files), ignore_index=True)


def values_on(path: Path, target: pd.DataFrame) -> NDArray[Any]:
    """A mask's or an atlas's value at each of the `target` places, and NaN where it has none."""
    if kind_of(path) == "array":
        rows = arrays.read_array(path).reshape(1, -1)
        own = _numbered("", rows.size)
    else:
        own, rows = _places(path), _rows(path)
    if len(rows) > 1 or not np.allclose(rows, np.round(rows), atol=1e-3):
        raise InputError(f"{path} should be one map of whole numbers.")
    ours, theirs = (dict(zip(t["structure"], t["of"], strict=True)) for t in (own, target))
    if not (shared := ours.keys() & theirs.keys()) or any(ours[s] != theirs[s] for s in shared):
        raise InputError(
            f"{path} is on another mesh or grid. It has {ours}, and the BOLD {theirs}."
        )
    joined = target.merge(own.assign(value=np.round(rows[0])), "left", ["structure", "index"])
    return joined["value"].to_numpy(np.float64)


def read_mask(path: Path, target: pd.DataFrame) -> NDArray[np.bool_]:
    """A GIFTI mask speaks of its own hemisphere only."""
    return np.asarray(np.nan_to_num(values_on(path, target), nan=kind_of(path) == "gifti"), bool)


def label_names(path: Path) -> dict[int, str]:
    """The label table inside a GIFTI or CIFTI atlas."""
    with _readable(path):
        if kind_of(path) == "gifti":
            return {int(k): str(v) for k, v in _open(path).labeltable.get_labels_as_dict().items()}
        labels = getattr(_open(path).header.get_axis(0), "label", [{}])[0]
        return {int(key): str(name) for key, (name, _) in labels.items()}


def map_files(values: NDArray[Any], grid: Grid, name: str) -> dict[str, bytes]:
    """One map in the BOLD's own format, by each file name's ending. Outside the mask it is 0."""
    full, first = np.zeros(grid.mask.size, np.float32), grid.files[0]
    full[grid.mask.ravel()] = values
    if kind_of(first) == "array":
        np.save(buffer := io.BytesIO(), full)
        return {".npy": buffer.getvalue()}
    if kind_of(first) == "cifti":
        image = Cifti2Image(full[None], (ScalarAxis([name]), _open(first).header.get_axis(1)))
        image.nifti_header.set_intent("ConnDenseScalar")
        return {".dscalar.nii": image.to_bytes()}
    files = {}
    for structure, rows in places(grid.files).groupby("structure", sort=False):
        hemisphere = {v: f"_hemi-{k}" for k, v in _CORTEX.items()}.get(str(structure), "")
        data = GiftiDataArray(full[rows.index], meta=GiftiMetaData(Name=name))
        meta = GiftiMetaData({"AnatomicalStructurePrimary": structure} if structure else {})
        files[f"{hemisphere}.func.gii"] = GiftiImage(darrays=[data], meta=meta).to_bytes()
    return files


def _readable(path: Path) -> Any:
    return reading(path, "a GIFTI or CIFTI file", *_FAILURES)


def _open(path: Path) -> Any:
    with _readable(path):
        path.stat()
        image = nib.load(path)
    if not isinstance(image, GiftiImage | Cifti2Image):
        raise InputError(f"{path} is named like a CIFTI file, but is a plain volume.")
    return image


def _rows(path: Path) -> NDArray[Any]:
    if kind_of(path) == "array":
        if (array := arrays.read_array(path)).ndim != 2:
            raise InputError(f"{path} should be volumes x voxels, but its shape is {array.shape}.")
        return array
    image = _open(path)
    with _readable(path):
        if isinstance(image, Cifti2Image):
            return np.asarray(image.dataobj)
        return np.column_stack([part.data for part in image.darrays]).T


def _places(path: Path) -> pd.DataFrame:
    if kind_of(path) != "cifti":
        return _numbered(_structure(path), _rows(path).shape[1])
    axis = _open(path).header.get_axis(1)
    if not isinstance(axis, BrainModelAxis):
        raise InputError(f"{path} is not a dense CIFTI file.")
    index, shape = axis.vertex.copy(), axis.volume_shape or (1, 1, 1)
    index[axis.volume_mask] = np.ravel_multi_index(axis.voxel[axis.volume_mask].T, shape)
    names = pd.Series(axis.name)
    box = (
        f"{shape} voxels at {(np.round(axis.affine[:3], 2) + 0).tolist()}"
        if axis.volume_shape
        else ""
    )
    sizes = names.map(lambda name: axis.nvertices.get(name, box))
    structures = names.str.removeprefix("CIFTI_STRUCTURE_").str.title().str.replace("_", "")
    return pd.DataFrame({"structure": structures, "index": index, "of": sizes})


def _numbered(structure: str, count: int) -> pd.DataFrame:
    return pd.DataFrame({"structure": structure, "index": range(count), "of": count})


def _structure(path: Path) -> str:
    """As CIFTI names it, from a GIFTI file's name or else its metadata."""
    if kind_of(path) == "array":
        return ""
    named = _CORTEX.get(parse_entities(path.name).get("hemi", ""))
    return named or str(_open(path).meta.get("AnatomicalStructurePrimary", ""))
