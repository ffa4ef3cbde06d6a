"""Reading a dataset's scans, and cleaning them."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layermatch.analysis import cleaning
from layermatch.analysis.arrays import varies
from layermatch.data.bold import Grid
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.workers import in_threads
from layermatch.io.scans import Scan, read_bold

RUNS_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class CleanBold:
    data: NDArray[np.float32]
    """Analysed volumes of all runs x voxels, NaN in a run where the voxel is dead."""
    mean: NDArray[np.float32]
    """The raw mean of each voxel, as a background for figures."""


def clean_bold(
    scans: list[Scan],
    grid: Grid,
    volumes: list[NDArray[np.intp]],
    nuisances: list[NDArray[np.float64]],
    may_be_blank: bool = False,
) -> CleanBold:
    edges = np.cumsum([0, *map(len, volumes)])
    data = np.empty((edges[-1], int(grid.mask.sum())), np.float32)
    mean = np.zeros(data.shape[1], np.float32)
    seen: dict[bytes, Scan] = {}

    def read(run: int) -> tuple[bytes | None, NDArray[np.float32]]:
        whole = read_bold(scans[run], grid)
        raw = whole[volumes[run]]
        data[edges[run] : edges[run + 1]] = cleaning.clean(raw, nuisances[run])
        mark = _fingerprint(whole) if varies(raw).any() else None
        return mark, np.nan_to_num(raw, copy=False, posinf=0, neginf=0).mean(0)

    results = in_threads(read, range(len(scans)), RUNS_AT_ONCE)
    for scan, (mark, own) in zip(track(scans, "runs"), results, strict=True):
        if not (mark or may_be_blank):
            raise InputError(f"every voxel of {scan.path} inside the mask is constant or missing.")
        if mark and (earlier := seen.setdefault(mark, scan)) is not scan:
            raise InputError(
                f"{scan.path} holds the same data as {earlier.path}, so each would predict the "
                "other."
            )
        mean += own / len(scans)
    return CleanBold(data, mean)


def _fingerprint(run: NDArray[np.float32]) -> bytes:
    return hashlib.sha256(run[:10].tobytes()).digest()
