"""Time series: a planted signal in noise that is autocorrelated, spatially smooth and drifting."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter1d

from layermatch.analysis.cleaning import drift_basis, regress_out
from layermatch.analysis.spatial import FWHM_PER_SIGMA
from layermatch.data.bold import Grid
from layermatch.io import nifti
from layermatch.io.atomic import atomic
from layermatch.simulate.truth import Truth

Series = NDArray[np.float32]
BASELINE, NOISE_SD = 1000, 10
NOISE_FWHM_MM, TUNING_FWHM_MM = 5, 10
AUTOCORRELATION = (0.1, 0.6)
DRIFT_PERIOD_S = 128
_HIGH_PASS_S = 100


def simulate_bold(
    sources: Sequence[Mapping[str, NDArray[np.floating]]],
    truth: Truth,
    grid: Grid,
    tr_s: float,
    *,
    active: Sequence[NDArray[np.bool_]] | None = None,
    shared: Sequence[Mapping[str, NDArray[np.floating]]] | None = None,
    seed: int = 0,
) -> Iterator[Series]:
    """Yield each run as volumes x voxels.

    `sources` has, for each run, volumes x features under each source's name, already convolved
    with the HRF. A planted voxel is a random mix of its source's features that varies smoothly in
    space. It is scaled so that, over the `active` volumes and above 0.01 Hz, its correlation with
    itself plus the noise is the planted r. `shared` may give, for each run and some sources, one
    series that all their voxels follow with the same sign, and that is 3/4 of their signal.
    """
    rng = np.random.default_rng(seed)
    planted = truth.table.iloc[truth.labels[truth.labels > 0] - 1]
    signals = _unit_variance(_mixes(sources, truth, grid, rng), active, tr_s)
    if shared:
        kinds = planted["source"].to_numpy()
        common = [
            sum(np.outer(values, kinds == name) for name, values in run.items()) for run in shared
        ]
        both = [
            a + np.sqrt(3) * b
            for a, b in zip(signals, _unit_variance(common, active, tr_s), strict=True)
        ]
        signals = _unit_variance(both, active, tr_s)
    r = planted["r"].to_numpy()
    level = smooth_noise(1, grid, 4 * TUNING_FWHM_MM, rng)[0]
    memory = np.interp(level, (-2, 2), AUTOCORRELATION).astype(np.float32)
    for signal in signals:
        series = smooth_noise(len(signal), grid, NOISE_FWHM_MM, rng)
        for volume in range(1, len(series)):
            series[volume] = memory * series[volume - 1] + np.sqrt(1 - memory**2) * series[volume]
        series[:, truth.labels > 0] += signal * r / np.sqrt(1 - r**2)
        yield BASELINE + NOISE_SD * (series + _drift(len(series), tr_s, grid, rng))


def distinctive(
    sources: Sequence[Mapping[str, NDArray[np.floating]]],
    tr_s: float,
    active: Sequence[NDArray[np.bool_]],
    count: int = 4,
) -> list[dict[str, NDArray[np.floating]]]:
    """For each source, `count` mixes of its features that are strong and that the others lack.

    Once blurred by the HRF, random mixes of a network's layers are too alike to tell apart.
    """
    pooled = {name: _filtered([run[name] for run in sources], active, tr_s) for name in sources[0]}
    mixes = {}
    for name, own in pooled.items():
        others = np.hstack([values for other, values in pooled.items() if other != name])
        if others.shape[1] > (most := len(others) // 2):
            # They would fit anything, and leave only rounding error to choose the mixes by.
            others = np.linalg.svd(others, full_matrices=False).U[:, :most]
        unique, scatter = own - others @ np.linalg.lstsq(others, own)[0], own.T @ own
        weak = np.trace(scatter) / len(scatter) * np.eye(len(scatter))  # discounts faint mixes
        mixes[name] = eigh(unique.T @ unique, scatter + weak)[1][:, -count:]
    return [{name: run[name] @ mix for name, mix in mixes.items()} for run in sources]


def blend(
    sources: Sequence[Mapping[str, NDArray[np.floating]]],
    mixes: Mapping[str, Sequence[str]],
    tr_s: float,
    active: Sequence[NDArray[np.bool_]],
) -> list[dict[str, NDArray[np.floating]]]:
    """New sources, each with the features of several, scaled to equal total variance."""
    sizes = {
        name: np.linalg.norm(_filtered([run[name] for run in sources], active, tr_s))
        for name in sources[0]
    }
    return [
        {
            mix: np.hstack([run[name] / sizes[name] for name in names])
            for mix, names in mixes.items()
        }
        for run in sources
    ]


def smooth_noise(count: int, grid: Grid, fwhm_mm: float, rng: np.random.Generator) -> Series:
    """`count` Gaussian fields x voxels, each voxel with unit variance."""
    sigmas = fwhm_mm / FWHM_PER_SIGMA / voxel_sizes(grid.affine)
    sized = zip(grid.mask.shape, sigmas, strict=True)
    blurs = [gaussian_filter1d(np.eye(n, dtype=np.float32), s, mode="constant") for n, s in sized]
    x, y, z = (blur / np.linalg.norm(blur, axis=1, keepdims=True) for blur in blurs)
    fields = np.empty((count, int(grid.mask.sum())), np.float32)
    for field in fields:
        white = rng.standard_normal(grid.mask.shape, np.float32)
        field[:] = np.tensordot(x, y @ white @ z.T, 1)[grid.mask]
    return fields


def write_bold(series: Series, grid: Grid, tr_s: float, path: Path) -> None:
    """Write a run as whole numbers, like a scanner, marked as simulated in header and sidecar."""
    with atomic(path.with_name(path.name.partition(".")[0] + ".json")) as scratch:
        scratch.write_text(json.dumps({"RepetitionTime": tr_s, "Description": nifti.SIMULATED}))
    image = nifti.to_image(np.rint(series).astype(np.int16), grid, simulated=True, tr_s=tr_s)
    with atomic(path) as scratch:
        image.to_filename(scratch)


def _mixes(
    sources: Sequence[Mapping[str, NDArray[np.floating]]],
    truth: Truth,
    grid: Grid,
    rng: np.random.Generator,
) -> list[Series]:
    """For each run, volumes x planted voxels."""
    labels = truth.labels[truth.labels > 0]
    signals = [
        np.zeros((len(next(iter(run.values()))), len(labels)), np.float32) for run in sources
    ]
    for label, source in enumerate(truth.table["source"], 1):
        fields = smooth_noise(sources[0][source].shape[1], grid, TUNING_FWHM_MM, rng)
        for signal, run in zip(signals, sources, strict=True):
            signal[:, labels == label] = run[source] @ fields[:, truth.labels == label]
    return signals


def _unit_variance(
    runs: Sequence[Any], active: Sequence[NDArray[np.bool_]] | None, tr_s: float
) -> list[Series]:
    spread = _filtered(runs, active, tr_s).std(0)
    return [(run / np.where(spread > 0, spread, np.inf)).astype(np.float32) for run in runs]


def _filtered(
    runs: Sequence[NDArray[np.floating]], active: Sequence[NDArray[np.bool_]] | None, tr_s: float
) -> NDArray[np.float64]:
    """The active volumes of all runs, high-pass filtered."""
    parts = [run[on] for run, on in zip(runs, active, strict=True)] if active else runs
    return np.concatenate([regress_out(p, drift_basis(len(p), tr_s, _HIGH_PASS_S)) for p in parts])


def _drift(length: int, tr_s: float, grid: Grid, rng: np.random.Generator) -> Series:
    """A linear trend and slow cosines, about twice as large as the noise."""
    cosines = drift_basis(length, tr_s, DRIFT_PERIOD_S) * np.sqrt(length)
    shapes = np.column_stack(
        [np.linspace(-2, 2, length), cosines / np.arange(1, cosines.shape[1] + 1)]
    )
    return shapes.astype(np.float32) @ smooth_noise(shapes.shape[1], grid, TUNING_FWHM_MM, rng)
