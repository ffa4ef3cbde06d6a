"""Steps that clean BOLD and fit encoding models to it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import cleaning, encoding
from layermatch.analysis.arrays import varies
from layermatch.data.bold import Grid
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.io.nifti import Scan, read_bold
from layermatch.study.features import Design
from layermatch.study.schema import EncodingSettings

SWEEP_S, SWEEP_STEP_S = 12, 2
SWEEP_VOXELS, SWEEP_COLUMNS = 4000, 20


@dataclass(frozen=True, eq=False)
class CleanBold:
    data: NDArray[np.float32]
    """Analysed volumes of all runs x voxels, NaN in a run where the voxel is dead."""
    mean: NDArray[np.float32]
    """The raw mean of each voxel, as a background for figures."""


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's results for each voxel."""

    r: NDArray[np.float64]
    run_r: NDArray[np.float64]
    p: NDArray[np.float64]
    p_fdr: NDArray[np.float64]
    alpha: NDArray[np.float64]
    """The geometric mean over folds."""
    alpha_grid: NDArray[np.float64]
    n_features: int
    n_null: int
    smallest_p: float
    notes: list[str]


def clean_bold(
    scans: list[Scan],
    grid: Grid,
    volumes: list[NDArray[np.intp]],
    nuisances: list[NDArray[np.float64]],
) -> CleanBold:
    edges = np.cumsum([0, *map(len, volumes)])
    data = np.empty((edges[-1], int(grid.mask.sum())), np.float32)
    mean = np.zeros(data.shape[1], np.float32)
    for run, scan in enumerate(track(scans, "runs")):
        raw = read_bold(scan, grid).data[volumes[run]]
        if not varies(raw).any():
            raise InputError(f"every voxel of {scan.path} inside the mask is constant or missing.")
        mean += np.nan_to_num(raw, posinf=0, neginf=0).mean(0) / len(scans)
        data[edges[run] : edges[run + 1]] = cleaning.clean(raw, nuisances[run])
    return CleanBold(data, mean)


def fit_and_test(
    design: Design, bold: CleanBold, settings: EncodingSettings, seed: int, device: str
) -> Scores:
    fit = encoding.ridge(
        design.values, bold.data, runs=design.runs + 1, alphas=settings.alphas, device=device
    )
    test = encoding.significance(
        fit, seed=seed, method=settings.test, block=settings.block, resamples=settings.resamples
    )
    return Scores(
        r=fit.scores,
        run_r=fit.run_scores,
        p=test.p,
        p_fdr=test.p_fdr,
        alpha=np.exp(np.log(fit.alphas).mean(0)),
        alpha_grid=fit.alpha_grid,
        n_features=design.values.shape[1],
        n_null=test.null.size,
        smallest_p=test.smallest_p,
        notes=design.notes,
    )


def fit_layers(
    design: Design, bold: CleanBold, alphas: list[float] | None, device: str
) -> dict[str, NDArray[np.float64]]:
    """The scores of each layer on its own."""
    return {
        layer: encoding.ridge(
            design.of_layer(layer), bold.data, runs=design.runs + 1, alphas=alphas, device=device
        ).scores
        for layer in track(list(dict.fromkeys(design.layers)), "layers")
    }


def sweep_offsets(design: Design, bold: CleanBold, tr_s: float, seed: int) -> pd.DataFrame:
    """The score of the best 1% of voxels when the features are moved earlier or later.

    Each offset is fitted afresh and picks its own best voxels, so nothing favours an offset of 0.
    A few features of each layer, one alpha and a sample of voxels keep it quick.
    """
    rank = pd.DataFrame({"layer": design.layers, "name": design.names}).groupby("layer")["name"]
    leading = rank.transform(lambda names: pd.factorize(names)[0]).to_numpy() < SWEEP_COLUMNS
    voxels = np.random.default_rng(seed).permutation(np.flatnonzero(varies(bold.data)))
    x, y = design.values[:, leading], bold.data[:, np.sort(voxels[:SWEEP_VOXELS])]
    step = max(1, round(SWEEP_STEP_S / tr_s))
    reach = min(round(SWEEP_S / tr_s), np.bincount(design.runs).min() // 4) // step * step
    inner = np.arange(reach, len(x) - reach)
    inner = inner[design.runs[inner - reach] == design.runs[inner + reach]]
    rows = []
    for shift in track(range(-reach, reach + 1, step), "offsets"):
        moved, runs = x[inner - shift], design.runs[inner]
        if not all(varies(moved[runs == run]).any() for run in np.unique(runs)):
            continue
        scores = encoding.ridge(moved, y[inner], runs=runs, alphas=[len(x)], device="cpu").scores
        rows.append((shift * tr_s, scores[scores >= np.nanquantile(scores, 0.99)].mean()))
    return pd.DataFrame(rows, columns=["offset_s", "top_r"])
