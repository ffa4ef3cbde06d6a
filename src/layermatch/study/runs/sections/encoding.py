"""Where each model predicts the brain."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis.pvalues import TAIL_SHARE
from layermatch.report import brains, charts
from layermatch.report.section import Section, file_name
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.compute.fits import Scores
from layermatch.study.runs.datasets import Subject
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.schema import EncodingSettings
from layermatch.study.steps import Step

LayerScores = dict[str, NDArray[np.float64]]


def steps(plan: Plan) -> list[Step]:
    return [
        Step(
            f"Drawing encoding maps {dataset.name}".strip(),
            section,
            dataset.subject,
            plan.bold(dataset),
            {name: plan.scores(dataset, model) for name, model in models.items()},
            {name: plan.layer_scores(dataset, model) for name, model in models.items()},
            plan.study.encoding,
            plan.look,
        )
        for dataset, models in plan.models.items()
        if plan.study.bold and models
    ]


def section(
    subject: Subject,
    bold: CleanBold,
    scores: dict[str, Scores],
    layers: dict[str, LayerScores | None],
    settings: EncodingSettings,
    look: Look,
) -> Section:
    out = Section("Encoding models", subject.name, look.simulated, folded=look.many)
    significant = {name: result.p_fdr <= settings.q for name, result in scores.items()}
    out.text(
        "Each model predicts every voxel in runs that it was not fitted on. The score is the "
        "Pearson r between prediction and BOLD, averaged over those runs. Voxels are significant "
        f"at a false discovery rate of {settings.q:g}."
    )
    if subject.grid.files:
        out.text(
            "The data is not a volume, so its maps are not drawn. They are in the maps folder."
        )
    summary = pd.DataFrame([_summary(name, scores[name], significant[name]) for name in scores])
    out.table("encoding", "Scores by model", summary)
    for number, (name, result) in enumerate(scores.items()):
        voxels = _voxel_files(out, subject, name, result, layers[name], significant[name])
        if not subject.grid.files and (number == 0 or (significant[name].any() and not look.many)):
            _score_map(out, subject, bold, name, result, significant[name], voxels)
        where = f" in {subject.task}" if look.many and subject.task else ""
        out.notes += [f"Model {name!r}{where}. {note}" for note in result.notes]
    out.figure(
        "distributions",
        "Distribution of scores over voxels",
        charts.score_histograms(
            {n: result.r for n, result in scores.items()}, significant, look.colours
        ),
        "Grey is every voxel and colour the significant ones. Voxels that a model does not "
        "predict scatter around 0. The count is on a log scale.",
        table="encoding",
    )
    for name, by_layer in layers.items():
        if by_layer and significant[name].any():
            _layer_figure(out, name, by_layer, significant[name], look)
    out.save("run-scores", _by_run(subject, scores))
    _describe(out, subject, scores, settings)
    return out


def _summary(name: str, result: Scores, significant: NDArray[np.bool_]) -> dict[str, Any]:
    r = result.r[np.isfinite(result.r)]
    return {
        "model": name,
        "features": result.n_features,
        "voxels": len(r),
        "significant": int(significant.sum()),
        "significant_percent": 100 * significant.sum() / len(r),
        "median_r": np.median(r),
        "percentile_90_r": np.percentile(r, 90),
        "best_r": r.max(),
    }


def _by_run(subject: Subject, scores: dict[str, Scores]) -> pd.DataFrame:
    rows = [
        (name, run, np.nanmedian(r), np.nanpercentile(r, 90), np.nanmax(r))
        for name, result in scores.items()
        for run, r in zip(subject.labels, result.run_r, strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "run", "median_r", "percentile_90_r", "best_r"])


def _voxel_files(
    out: Section,
    subject: Subject,
    name: str,
    result: Scores,
    layers: LayerScores | None,
    significant: NDArray[np.bool_],
) -> str:
    """Write one model's maps and its table of voxels, and return the table's name."""
    model, grid = f"model-{file_name(name)}", subject.grid
    maps = {
        "r": result.r,
        "logp": -np.log10(result.p),
        "logpfdr": -np.log10(result.p_fdr),
        "significant": significant,
    }
    for kind, values in maps.items():
        out.map(f"{model}_{kind}", values, grid)
    columns = {"r": result.r, "p": result.p, "p_fdr": result.p_fdr, "significant": significant}
    columns["alpha"] = result.alpha
    for layer, r in (layers or {}).items():
        out.map(f"{model}_layer-{file_name(layer)}_r", r, grid)
        columns[f"r_{layer}"] = r
    table = pd.concat([brains.voxel_places(grid), pd.DataFrame(columns)], axis=1)
    out.save(f"{model}_voxels", table)
    return f"{model}_voxels"


def _score_map(
    out: Section,
    subject: Subject,
    bold: CleanBold,
    name: str,
    result: Scores,
    significant: NDArray[np.bool_],
    table: str,
) -> None:
    found = significant.any()
    shown = significant if found else np.isfinite(result.r)
    which = (
        f"The {significant.sum():,} significant voxels are shown."
        if found
        else "No voxel is significant, so all scores are shown."
    )
    out.figure(
        f"model-{file_name(name)}_map",
        f"Where {name} predicts BOLD" if found else f"Scores of {name}: none is significant",
        brains.score_map(result.r, shown, subject.grid, bold.mean, "Held-out r"),
        f"{which} Colours are smoothed among them by {brains.DISPLAY_FWHM_MM} mm for display. "
        "The test and the NIfTI maps are unsmoothed.",
        table=table,
    )


def _layer_figure(
    out: Section, name: str, layers: LayerScores, significant: NDArray[np.bool_], look: Look
) -> None:
    scores = pd.DataFrame(layers)[significant]
    best = scores.idxmax(axis=1).value_counts().reindex(scores.columns, fill_value=0)
    table = pd.DataFrame({"mean_r": scores.mean(), "best_in_voxels": best})
    stem = f"model-{file_name(name)}_layers"
    out.save(stem, table.rename_axis("layer").reset_index())
    out.figure(
        stem,
        f"Each layer of {name} on its own",
        charts.layer_summary(scores, best, list(look.of_layers(name, list(layers)).values())),
        "A separate model was fitted for each layer. Both panels cover the voxels that are "
        "significant for all layers together, and describe them without a test. Boxes span the "
        "quartiles and whiskers the 5th to 95th percentiles.",
        table=stem,
    )


def _describe(
    out: Section, subject: Subject, scores: dict[str, Scores], settings: EncodingSettings
) -> None:
    first = next(iter(scores.values()))
    if dead := int(np.isnan(first.r).sum()):
        out.notes.append(
            f"{subject.name} {dead:,} voxels are constant or missing in a run. They were left out, "
            "and are NaN in the maps.".strip()
        )
    grid, inner = first.alpha_grid, "each training run left out in turn"
    if len(subject.labels) == 2:
        inner = "five contiguous blocks of the training run"
    unit = "" if settings.alphas else " times a feature's sum of squares"
    low, high = grid[[0, -1]] / (1 if settings.alphas else np.sqrt(grid[0] * grid[-1]))
    alpha = (
        f"The penalty was chosen for each voxel and fold from {len(grid)} values ({low:g} to "
        f"{high:g}{unit}), by mean squared error on {inner}."
        if len(grid) > 1
        else f"The penalty was fixed at {grid[0]:g}."
    )
    out.methods.append(
        "Each voxel was predicted by ridge regression with an intercept, leaving out one run at a "
        f"time, and scored by the mean held-out Pearson r. {alpha} {_test(first, settings)} The "
        f"false discovery rate was held at {settings.q:g} over voxels, for each model, by "
        "Benjamini and Hochberg's method."
    )
    if settings.test == "paper":
        out.notes.append(
            "These p-values come from Cross et al.'s test, which gives too many false positives. "
            'Remove `test = "paper"` for calibrated ones.'
        )


def _test(result: Scores, settings: EncodingSettings) -> str:
    if settings.test == "paper":
        return (
            f"As in Cross et al., one-sided p-values came from {result.n_null:,} shuffles of "
            f"held-out BOLD in blocks of {settings.block} volumes against fixed predictions, "
            "pooled over voxels from the top decile. The smallest possible p is "
            f"{result.smallest_p:.1e}."
        )
    return (
        "Scores were divided by their standard deviation under the null, from the spectra of "
        f"prediction and BOLD, and compared, one-sided, with those of {result.n_null:,} surrogate "
        "voxels that went through the same nested fit. A surrogate was a voxel shifted circularly "
        f"within each run, with the signs of cosines slower than {settings.block} volumes drawn at "
        f"random. Counting reaches p = {1 / (result.n_null + 1):.1e}; below p = {TAIL_SHARE:g} an "
        f"exponential fitted to the null's tail was used, down to {result.smallest_p:.0e}. "
        "Before correction, each p was raised by one standard error of its count."
    )
