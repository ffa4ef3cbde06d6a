"""Family-wise inference on cluster extent, from null fields as smooth as the data's own noise."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from layermatch.analysis.glm.model import GlmFit
from layermatch.analysis.pvalues import counted_p
from layermatch.data.bold import Grid
from layermatch.data.progress import track

_FACES_AND_EDGES = scipy.ndimage.generate_binary_structure(3, 2)


@dataclass(frozen=True, eq=False)
class Clusters:
    table: pd.DataFrame
    """Largest first: `cluster`, `voxels`, `p_fwe`, `peak` and the peak's coordinates."""
    labels: NDArray[np.intp]
    """Each voxel's cluster, or 0."""

    def significant(self, alpha: float) -> NDArray[np.bool_]:
        return np.isin(self.labels, self.table["cluster"][self.table["p_fwe"] <= alpha])


def find_clusters(fit: GlmFit, test: str, grid: Grid, threshold_p: float = 0.001) -> Clusters:
    """Join voxels with p below `threshold_p`, and compare their number with each null map's most.

    No shape is assumed for the spatial correlation, nor that it is the same everywhere. A null map
    for an F test sums the squares of as many null fields as it has regressors.
    """
    statistic, label = fit.statistics[test], _Labeller(grid)
    fields, count = fit.null_fields, statistic.n_regressors
    limit = (
        scipy.stats.norm.isf(threshold_p)
        if statistic.kind == "t"
        else scipy.stats.chi2.isf(threshold_p, count)
    )
    rng, largest = np.random.default_rng(0), np.zeros(len(fields))
    for n in track(range(len(fields)), "null maps"):
        field = (
            fields[n]
            if statistic.kind == "t"
            else np.sum(rng.choice(fields, count, replace=False) ** 2, 0)
        )
        largest[n] = np.bincount(label(field > limit))[1:].max(initial=0)
    found = label(statistic.p < threshold_p)
    sizes = np.bincount(found)[1:]
    order = np.argsort(-sizes, kind="stable")
    labels = np.append(0, np.argsort(order) + 1)[found]
    numbers = np.arange(1, len(sizes) + 1)
    peaks = (
        pd.Series(statistic.values)[labels > 0].groupby(labels[labels > 0]).idxmax().to_numpy(int)
    )
    table = pd.DataFrame(
        {
            "cluster": numbers,
            "voxels": sizes[order],
            "p_fwe": counted_p(sizes[order].astype(float), largest),
            "peak": statistic.values[peaks],
        }
    )
    table[["x_mm", "y_mm", "z_mm"]] = apply_affine(grid.affine, np.argwhere(grid.mask)[peaks])
    return Clusters(table, labels)


class _Labeller:
    def __init__(self, grid: Grid) -> None:
        mask = grid.mask[scipy.ndimage.find_objects(grid.mask.astype(np.int8))[0]]
        self.volume, self.places = np.zeros(mask.shape, bool), np.flatnonzero(mask)

    def __call__(self, above: NDArray[np.bool_]) -> NDArray[np.intp]:
        self.volume.ravel()[self.places] = above
        return np.asarray(
            scipy.ndimage.label(self.volume, _FACES_AND_EDGES)[0].ravel()[self.places]
        )
