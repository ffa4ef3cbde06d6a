"""Maps on slices: over the MNI template in MNI space, and over the mean BOLD otherwise."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from nibabel.affines import apply_affine, voxel_sizes
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from layermatch.analysis.spatial import smooth
from layermatch.data.bold import Grid, is_mni
from layermatch.io import surfaces
from layermatch.io.nifti import to_image
from layermatch.report.style import MUTED, WIDTH, legend, other_colours, styled

DISPLAY_FWHM_MM = 5
_SLICES_A_ROW = 6
_SCORE_COLOURS = ListedColormap(colormaps["inferno"](np.linspace(0.3, 0.97, 256)))


def voxel_places(grid: Grid) -> pd.DataFrame:
    """Each voxel's indices and world coordinates, or each column's structure and number."""
    if grid.files:
        columns = surfaces.places(grid.files)[grid.mask.ravel()]
        return columns[["structure", "index"]].reset_index(drop=True)
    indices = np.argwhere(grid.mask)
    world = pd.DataFrame(apply_affine(grid.affine, indices), columns=["x_mm", "y_mm", "z_mm"])
    return pd.concat([pd.DataFrame(indices, columns=["i", "j", "k"]), world], axis=1)


def smooth_for_display(values: NDArray[Any], shown: NDArray[np.bool_], grid: Grid) -> NDArray[Any]:
    """A Gaussian mean over the shown voxels alone, so that edges do not fade. Others are NaN."""
    total, weight = smooth(np.stack([np.where(shown, values, 0), shown]), grid, DISPLAY_FWHM_MM)
    return np.asarray(total / np.where(shown, weight, np.nan))


@styled
def score_map(
    values: NDArray[Any],
    shown: NDArray[np.bool_],
    grid: Grid,
    mean: NDArray[Any],
    unit: str,
    *,
    compact: bool = False,
    smoothing: bool = True,
) -> Figure:
    """Axial and sagittal slices, or only axial ones if `compact`."""
    smoothed = (
        smooth_for_display(values, shown, grid) if smoothing else np.where(shown, values, np.nan)
    )
    scale = Normalize(min(0, np.nanmin(smoothed)), max(0.01, np.nanmax(smoothed)))
    rows = [_slices(grid, mean, shown, axis) for axis in _axes(grid)[: 1 if compact else 2]]
    figure, axes = _draw([("", row, smoothed) for row in rows], grid, _SCORE_COLOURS, scale)
    bar = figure.colorbar(
        ScalarMappable(scale, _SCORE_COLOURS),
        ax=axes,
        label=unit,
        shrink=0.7,
        pad=0.01,
        fraction=0.02,
    )
    bar.outline.set_visible(False)
    return figure


@styled
def label_maps(
    maps: dict[str, NDArray[np.intp]], names: list[str], grid: Grid, mean: NDArray[Any]
) -> Figure:
    """A row for each map, cut where the first one has labels. Label n is `names[n - 1]`."""
    slices = _slices(grid, mean, next(iter(maps.values())) > 0, _axes(grid)[0])
    colours = other_colours(names)
    rows = [(title, slices, np.where(m > 0, m, np.nan)) for title, m in maps.items()]
    figure, _ = _draw(
        rows, grid, ListedColormap(list(colours.values())), Normalize(0.5, len(names) + 0.5)
    )
    legend(figure, colours)
    return figure


@dataclass(frozen=True)
class _Slice:
    """A plane of world coordinates (rows x columns x 3), and the anatomy on it."""

    axis: int
    points: NDArray[np.float64]
    anatomy: NDArray[np.float64]

    @property
    def label(self) -> str:
        return f"{'xyz'[self.axis]} = {round(self.points[0, 0, self.axis])} mm"


def _axes(grid: Grid) -> list[int]:
    """Axial and sagittal rows, or for a slab just the plane that it lies in."""
    extent = np.ptp(apply_affine(grid.affine, np.argwhere(grid.mask)), axis=0)
    return [int(extent.argmin())] if extent.min() < extent.max() / 4 else [2, 0]


def _slices(grid: Grid, mean: NDArray[Any], shown: NDArray[np.bool_], axis: int) -> list[_Slice]:
    """Slices at even quantiles of the shown voxels, so that they go where the results are."""
    world = apply_affine(grid.affine, np.argwhere(grid.mask))
    levels = (np.arange(_SLICES_A_ROW) + 0.5) / _SLICES_A_ROW
    cuts = np.unique(
        np.quantile(world[shown if shown.any() else ...][:, axis], levels, method="lower")
    )
    size = voxel_sizes(grid.affine)
    low, high = world.min(0) - size.max(), world.max(0) + size.max()
    if is_mni(grid.space):
        (anatomy, affine), order = _template(), 1
        low, high = np.minimum(low, (-76, -110, -62)), np.maximum(high, (76, 78, 84))
    else:
        anatomy, affine, order = to_image(mean, grid).get_fdata(), grid.affine, 0
    slices = []
    for cut in cuts:
        ranges = [np.arange(a, b, min(1, size.min() / 3)) for a, b in zip(low, high, strict=True)]
        ranges[axis] = np.array([cut])
        points = np.stack(np.meshgrid(*ranges, indexing="ij"), -1).squeeze(axis).swapaxes(0, 1)
        slices.append(_Slice(axis, points, _sample(anatomy, affine, points, order)))
    return slices


def _draw(
    rows: list[tuple[str, list[_Slice], NDArray[Any]]], grid: Grid, colours: Any, scale: Normalize
) -> tuple[Figure, list[Any]]:
    columns = max(len(slices) for _, slices, _ in rows)
    cell = min(3.6, (WIDTH - 0.9) / columns)
    shapes = [slices[0].anatomy.shape for _, slices, _ in rows]
    heights = [cell * min(1.5, height / width) + 0.25 for height, width in shapes]
    figure = Figure(figsize=(cell * columns + 0.9, sum(heights)), layout="constrained")
    places, axes = figure.add_gridspec(len(rows), columns, height_ratios=heights, wspace=0), []
    for row, (title, slices, values) in enumerate(rows):
        volume = np.full(grid.mask.shape, np.nan)
        volume[grid.mask] = values
        for column, plane in enumerate(slices):
            axes.append(ax := figure.add_subplot(places[row, column]))
            _draw_anatomy(ax, plane, title if column == 0 else None)
            overlay = _sample(volume, grid.affine, plane.points, 0)
            ax.imshow(overlay, cmap=colours, norm=scale, origin="lower", interpolation="nearest")
    return figure, axes


def _draw_anatomy(ax: Any, plane: _Slice, title: str | None) -> None:
    anatomy = np.nan_to_num(plane.anatomy)
    brightest = max(np.abs(anatomy).max(), 1e-30)
    opacity = np.clip(np.abs(anatomy) / (0.3 * brightest), 0, 1) ** 2
    ax.imshow(anatomy, cmap="gray", vmin=0, vmax=1.05 * brightest, alpha=opacity, origin="lower")
    ax.set(xticks=[], yticks=[], ylabel=title)
    ax.set_xlabel(plane.label, color=MUTED, size=8, labelpad=1)
    ax.spines[:].set_visible(False)
    if title is not None:
        for x, side, align in zip(
            (0, 1), "PA" if plane.axis == 0 else "LR", ("left", "right"), strict=True
        ):
            ax.text(x, 1, side, transform=ax.transAxes, ha=align, va="top", color=MUTED, size=8)


def _sample(volume: NDArray[Any], affine: NDArray[Any], points: NDArray[Any], order: int) -> Any:
    indices = np.moveaxis(apply_affine(np.linalg.inv(affine), points), -1, 0)
    return map_coordinates(volume, indices, order=order, mode="grid-constant", cval=np.nan)


@cache
def _template() -> tuple[NDArray[Any], NDArray[Any]]:
    from nilearn.datasets import load_mni152_template  # slow to import

    image: nib.Nifti1Image = load_mni152_template(resolution=1)
    return image.get_fdata(dtype=np.float32), np.asarray(image.affine)
