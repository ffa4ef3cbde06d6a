"""Label images and probabilistic atlases, resampled to the data's grid."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.bold import Grid, Regions
from layermatch.data.errors import InputError, reading
from layermatch.data.progress import track
from layermatch.io import nifti, surfaces, tables

_BACKGROUND = ("", "n/a", "background", "unknown", "none", "clear label", "unclassified", "???")
_FETCHED = {"harvard_oxford": "cort-maxprob-thr25-2mm", "juelich": "maxprob-thr25-2mm"}


@dataclass(frozen=True)
class Atlas:
    image: Path
    names: dict[int, str]
    """By voxel value in a label image, and by volume from 0 in a probabilistic atlas."""
    space: str | None
    loaded: tuple[NDArray[Any], NDArray[np.float64]] | None = None
    """A volume of labels and its affine, to use in place of the file's."""


def open_atlas(image: Path, labels: Path | None, space: str | None) -> Atlas:
    """`labels` is a table with the columns `index` and `name`. GIFTI and CIFTI have their own."""
    kind = surfaces.kind_of(image)
    if labels is None:
        if kind not in ("gifti", "cifti") or not (own := surfaces.label_names(image)):
            raise InputError(f"{image} does not name its regions. Give a table as `labels`.")
        return Atlas(image, {key: name for key, name in own.items() if key}, space)
    header, table = None if kind else nifti.open_image(image), tables.read_table(labels)
    index = tables.numbers(table, "index", labels)
    if (index % 1).any() or len(set(index)) < len(index) or not len(index):
        raise InputError(f"{labels} needs a different whole number as each row's index.")
    if (n_maps := int(np.prod(header.shape[3:])) if header else 1) > 1:
        if len(index) != n_maps or index.min() not in (0, 1) or np.ptp(index) != n_maps - 1:
            raise InputError(f"{labels} must number all {n_maps} maps of {image}, from 0 or 1.")
        index -= index.min()
    rows = zip(index.astype(int).tolist(), tables.column(table, "name", labels), strict=True)
    names = dict(rows)
    if n_maps == 1 and (first := names.pop(0, "")).lower() not in _BACKGROUND:
        raise InputError(
            f"{labels} gives index 0 to {first!r}, but 0 is the background of a label image. "
            "Each index must be its region's value in the image: for FSL's lists, add 1."
        )
    named = nifti.space_of(image, header) if header else None
    nifti.check_space(image, named, space, "the right `space`")
    return Atlas(image, names, space or named)


def fetch_atlases() -> list[Atlas]:
    """Harvard-Oxford and Juelich at 25%, which nilearn downloads once into its data folder."""
    from nilearn import datasets

    atlases = []
    for name, variant in _FETCHED.items():
        with reading(f"The {name} atlas", "a download (name local files in `atlases`)"):
            found = getattr(datasets, f"fetch_atlas_{name}")(variant, verbose=0)
        # nilearn renumbers the labels, so they fit its image and not the file it came from.
        image, names = found.maps, dict(enumerate(found.labels[1:], 1))
        loaded = np.asanyarray(image.dataobj), nifti.affine_of(image)
        atlases.append(Atlas(Path(found.filename), names, "MNI152", loaded))
    return atlases


def check_atlas(atlas: Atlas, grid: Grid) -> None:
    """Refuse an atlas unless it is known to be in the data's space, or on its mesh."""
    if bool(surfaces.kind_of(atlas.image)) != bool(grid.files):
        raise InputError(
            f"Only one of {atlas.image} and the BOLD is a volume. Give labels like it."
        )
    if grid.files:
        nifti.check_space(atlas.image, atlas.space, grid.space, "labels")
        surfaces.values_on(atlas.image, surfaces.places(grid.files))
        return
    if (space := grid.space) is None:
        raise InputError(
            "The BOLD's files do not give its space, which regions need. Set `space` in [bold]."
        )
    if atlas.space is None:
        raise InputError(
            f"{atlas.image} does not say which space it is in. Set its `space`. "
            f"The BOLD is in {space}, so the labels must be too."
        )
    nifti.check_space(atlas.image, atlas.space, space, "labels")


def read_regions(atlas: Atlas, grid: Grid, threshold_percent: float) -> Regions:
    """In a probabilistic atlas, a voxel goes to its likeliest map if that reaches the threshold."""
    check_atlas(atlas, grid)
    if grid.files:
        labels = surfaces.values_on(atlas.image, surfaces.places(grid.files))[grid.mask.ravel()]
    elif atlas.loaded:
        labels = nifti.resample_nearest(*atlas.loaded, grid)
    elif np.prod((image := nifti.open_image(atlas.image)).shape[3:]) > 1:
        labels = _likeliest(atlas.image, grid, threshold_percent)
    else:
        volume = nifti.read_volume(atlas.image, image)
        if not np.allclose(volume, np.round(volume), atol=1e-3):
            raise InputError(f"{atlas.image} has fractional labels. Resample it by nearest voxel.")
        labels = nifti.resample_nearest(np.round(volume), nifti.affine_of(image), grid)
    regions: Regions = {}
    for number, name in atlas.names.items():
        regions[name] = regions.get(name, False) | (labels == number)
    return regions


def _likeliest(path: Path, grid: Grid, threshold_percent: float) -> NDArray[np.intp]:
    """One map is in memory at a time."""
    image = nifti.open_image(path)
    numbered = np.arange(1, np.prod(image.shape[:3]) + 1).reshape(image.shape[:3], order="F")
    places = nifti.resample_nearest(numbered, nifti.affine_of(image), grid)
    best, labels, highest = np.zeros(len(places)), np.zeros(len(places), np.intp), 0.0
    for number in track(range(image.shape[3]), "maps"):
        with nifti.readable(path):
            volume = np.nan_to_num(np.asarray(image.dataobj[..., number])).ravel("F")
        values, highest = volume[places - 1] * (places > 0), max(highest, float(volume.max()))
        labels[values > best], best = number, np.maximum(best, values)
    percent = best * (100 if highest <= 1.001 else 1)
    return np.where(percent >= threshold_percent, labels, -1)
