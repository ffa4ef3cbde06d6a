"""Steps that fit encoding models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import encoding
from layermatch.analysis.arrays import varies
from layermatch.data.bold import RegionSet
from layermatch.data.progress import track
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.compute.design import Design
from layermatch.study.schema import EncodingSettings

SWEEP_S, SWEEP_STEP_S = 12, 2
SWEEP_VOXELS, SWEEP_COLUMNS = 4000, 20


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
    inner: NDArray[np.float64]
    """Runs x voxels: how well the voxel is predicted among the other runs."""
    weights: dict[str, NDArray[np.float64]]
    """For each layer of a model that has several, the mean absolute weight."""
    n_features: int
    n_null: int
    smallest_p: float
    notes: list[str]


def fit_and_test(
    design: Design, bold: CleanBold, settings: EncodingSettings, seed: int, device: str
) -> Scores:
    fit = encoding.ridge(
        design.values, bold.data, runs=design.runs, alphas=settings.alphas, device=device
    )
    test = encoding.significance(
        fit,
        seed=seed,
        method=settings.test,
        block=settings.block,
        resamples=settings.resamples,
        removed=design.trends,
    )
    layered = len(set(design.layers)) > 1
    return Scores(
        r=fit.scores,
        run_r=fit.run_scores,
        p=test.p,
        p_fdr=test.p_fdr,
        alpha=np.exp(np.log(fit.alphas).mean(0)),
        alpha_grid=fit.alpha_grid,
        inner=fit.inner_scores,
        weights=encoding.mean_absolute_weights(fit, design.layers) if layered else {},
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
            design.of_layer(layer), bold.data, runs=design.runs, alphas=alphas, device=device
        ).scores
        for layer in track(list(dict.fromkeys(design.layers)), "layers")
    }


def fit_without_layers(
    design: Design, bold: CleanBold, regions: RegionSet, alphas: list[float] | None, device: str
) -> dict[str, NDArray[np.float64]]:
    """The scores of the model without each layer, within the regions and NaN elsewhere."""
    inside, layers = np.any(list(regions.regions.values()), axis=0), np.array(design.layers)
    y, scores = bold.data[:, inside], {}
    for layer in track(list(dict.fromkeys(design.layers)), "layers"):
        x, scores[layer] = design.values[:, layers != layer], np.full(len(inside), np.nan)
        fit = encoding.ridge(x, y, runs=design.runs, alphas=alphas, device=device)
        scores[layer][inside] = fit.scores
    return scores


def fit_control_region(
    design: Design, bold: CleanBold, settings: EncodingSettings, seed: int, device: str
) -> Scores | None:
    """None if the scans hold nothing there, as after skull stripping."""
    alive = varies(bold.data).any()
    return fit_and_test(design, bold, settings, seed, device) if alive else None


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
    reach = (
        min(round(SWEEP_S / tr_s), np.unique_counts(design.runs).counts.min() // 4) // step * step
    )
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
