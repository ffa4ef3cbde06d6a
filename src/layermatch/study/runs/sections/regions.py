"""The encoding models' results by region."""

import numpy as np
import pandas as pd

from layermatch.data.bold import RegionSet
from layermatch.report import charts
from layermatch.report.section import Section
from layermatch.study.runs.compute.fits import Scores
from layermatch.study.runs.datasets import Subject
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.steps import Step


def steps(plan: Plan) -> list[Step]:
    results = [
        [dataset.subject, regions, {n: plan.scores(dataset, m) for n, m in models.items()}]
        for dataset, models in plan.models.items()
        if (regions := plan.regions[dataset]) and models
    ]
    return (
        [Step("Drawing regions", section, results, plan.study.encoding.q, plan.look)]
        if results
        else []
    )


def section(
    results: list[tuple[Subject, RegionSet, dict[str, Scores]]], q: float, look: Look
) -> Section:
    out = Section("Regions", simulated=look.simulated)
    rows = [
        subject.columns
        | {
            "model": name,
            "region": region,
            "voxels": int(inside.sum()),
            "mean_r": scores.r[inside].mean(),
        }
        | {"significant_percent": 100 * np.mean(scores.p_fdr[inside] <= q)}
        for subject, regions, models in results
        for name, scores in models.items()
        for region, voxels in regions.regions.items()
        if (inside := voxels & np.isfinite(scores.r)).any()
    ]
    out.save("regions", table := pd.DataFrame(rows))
    first = table["model"].iloc[0]
    out.figure(
        "regions",
        f"Share of each region's voxels that {first} predicts",
        charts.bars(
            table[table["model"] == first],
            "region",
            "significant_percent",
            "Significant voxels (%)",
        ),
        f"Significance is at a false discovery rate of {q:g} over the whole mask. Dots are "
        "participants. The table has every model.",
        table="regions",
    )
    if empty := list(dict.fromkeys(name for _, regions, _ in results for name in regions.empty)):
        out.notes.append(f"Regions without a voxel in some mask: {', '.join(empty)}.")
    return out
