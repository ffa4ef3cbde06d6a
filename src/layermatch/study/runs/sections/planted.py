"""For simulated BOLD: what was planted against what was recovered."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.report import brains, charts
from layermatch.report.section import Section
from layermatch.simulate.truth import Truth, read_truth
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.compute.fits import Scores
from layermatch.study.runs.datasets import Subject
from layermatch.study.runs.plan import Plan
from layermatch.study.runs.sections.encoding import LayerScores
from layermatch.study.steps import Step


def steps(plan: Plan) -> list[Step]:
    """The study's first model is the one that is held against the truth."""
    if not (plan.study.planted and plan.study.bold):
        return []
    return [
        Step(
            f"Comparing with the planted truth {dataset.name}".strip(),
            section,
            dataset.subject,
            read_truth(
                plan.inputs.path(plan.study.planted.image), plan.volume_grid(dataset, "[planted]")
            ),
            plan.bold(dataset),
            plan.scores(dataset, model),
            plan.layer_scores(dataset, model),
            plan.study.encoding.q,
            plan.look.many,
        )
        for dataset, models in plan.models.items()
        for model in list(models.values())[:1]
    ]


def section(
    subject: Subject,
    truth: Truth,
    bold: CleanBold,
    scores: Scores,
    layers: LayerScores | None,
    q: float,
    folded: bool,
) -> Section:
    out = Section("Planted against recovered", subject.name, simulated=True, folded=folded)
    significant, planted = scores.p_fdr <= q, np.append(0, truth.table["r"])[truth.labels] > 0
    found, false = (significant & planted).sum(), (significant & ~planted).sum()
    out.text(
        f"The simulation put a signal in {planted.sum():,} voxels and only noise in the other "
        f"{(~planted).sum():,}. The test found {found / planted.sum():.1%} of the planted voxels. "
        f"Of its {found + false:,} discoveries, {false:,} ({false / max(found + false, 1):.1%}) "
        f"are false; over many simulations that share should average at most {q:.1%}."
    )
    if not set(layers or {}) & set(truth.table["source"]):
        layers = None  # something other than layers was planted
    table = _recovery(truth, scores, significant, layers or {})
    out.table("planted", "Recovery by region", table)
    if layers:
        _layer_figures(out, subject, truth, bold, significant, layers, table)
    return out


def _recovery(
    truth: Truth, scores: Scores, significant: NDArray[np.bool_], layers: LayerScores
) -> pd.DataFrame:
    rows = []
    regions = dict(enumerate(truth.table.to_numpy().tolist(), 1)) | {0: ("elsewhere", "noise", 0.0)}
    for label, (name, source, r) in regions.items():
        inside = (truth.labels == label) & np.isfinite(scores.r)
        if not inside.any():
            continue
        means = {layer: values[inside].mean() for layer, values in layers.items()}
        row = {"region": name, "planted": source, "planted_r": r, "voxels": int(inside.sum())}
        row |= {
            "significant_percent": 100 * significant[inside].mean(),
            "r": scores.r[inside].mean(),
        }
        if means:
            row["best_layer"] = max(means, key=means.__getitem__) if label else None
        rows.append(row | {f"r_{layer}": mean for layer, mean in means.items()})
    return pd.DataFrame(rows)


def _layer_figures(
    out: Section,
    subject: Subject,
    truth: Truth,
    bold: CleanBold,
    significant: NDArray[np.bool_],
    layers: LayerScores,
    table: pd.DataFrame,
) -> None:
    names = list(dict.fromkeys([*layers, *truth.table["source"]]))
    planted = np.array([0, *(names.index(s) + 1 for s in truth.table["source"])])[truth.labels]
    best = np.where(significant, np.argmax(list(layers.values()), axis=0) + 1, 0)
    maps = {"Planted": planted, "Recovered": best}
    out.figure(
        "planted_map",
        "The planted layers, and the best layer in each significant voxel",
        brains.label_maps(maps, names, subject.grid, bold.mean),
        "The rows match as far as the layers can be told apart. Lone voxels elsewhere are the "
        "false discoveries that the test allows. Neither row is smoothed.",
        table="planted",
    )
    means = table[[f"r_{layer}" for layer in layers]].set_axis(list(layers), axis=1)
    means.index = pd.Index(table["region"] + " (" + table["planted"] + ")")
    out.figure(
        "planted_layers",
        "How well each layer alone predicts each region",
        charts.heatmaps(
            {"": means}, "Mean held-out r", "Layer fitted", "Region (what was planted)"
        ),
        "The planted layer should lead its row. The others score above 0 too, because the layers "
        "of one network are correlated. Scores stay below the planted r, which only the true "
        "weights and the true haemodynamic response would reach.",
        table="planted",
    )
