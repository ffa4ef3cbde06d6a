"""Operations on the voxels of a grid."""

from typing import Any

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import find_objects, gaussian_filter

from layermatch.data.bold import Grid

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


def smooth(maps: NDArray[Any], grid: Grid, fwhm_mm: float) -> NDArray[np.float32]:
    """Maps x voxels under a Gaussian kernel. Values outside the mask count as 0."""
    mask = grid.mask[find_objects(grid.mask.astype(np.int8))[0]]
    sigmas = fwhm_mm / FWHM_PER_SIGMA / voxel_sizes(grid.affine)
    smoothed, volume = np.empty(maps.shape, np.float32), np.zeros(mask.shape, np.float32)
    for result, values in zip(smoothed, maps, strict=True):
        volume[mask] = values
        result[:] = gaussian_filter(volume, sigmas, mode="constant")[mask]
    return smoothed


def spheres(grid: Grid, centres_mm: ArrayLike, radius_mm: float) -> NDArray[np.bool_]:
    """Which voxels of the grid lie within `radius_mm` of a centre."""
    world = apply_affine(grid.affine, np.argwhere(grid.mask))
    distances = [np.linalg.norm(world - centre, axis=1) for centre in np.atleast_2d(centres_mm)]
    return np.asarray(np.min(distances, axis=0) <= radius_mm)
