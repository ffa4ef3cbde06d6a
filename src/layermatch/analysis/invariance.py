"""Whether voxels prefer the filters that ignore a nuisance."""

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from layermatch.data.errors import InputError


def invariance_scores(predictivity: ArrayLike, information: ArrayLike) -> NDArray[np.float64]:
    """For each voxel, how far it is better predicted by filters that say less about the nuisance.

    `predictivity` is filters x voxels, and `information` has a value for each filter. The score is
    minus their correlation over filters. Filters that are NaN in either are dead and left out.
    """
    scores, nuisance = np.asarray(predictivity, np.float64), np.asarray(information, np.float64)
    if scores.ndim != 2 or nuisance.shape != scores.shape[:1]:
        raise InputError(
            "`predictivity` must be filters x voxels, with `information` for each filter."
        )
    alive = np.isfinite(nuisance) & np.isfinite(scores).all(1)
    if alive.sum() < 3 or np.ptp(nuisance[alive]) == 0:
        return np.full(scores.shape[1], np.nan)
    return np.asarray(-scipy.stats.pearsonr(scores[alive], nuisance[alive, None]).statistic)
