"""Where action value is found, and what each model explains beyond the others."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd

from layermatch.analysis.timing import Seconds
from layermatch.data.bold import RegionSet
from layermatch.data.errors import InputError
from layermatch.report import brains, charts, timelines
from layermatch.report.section import Section, file_name
from layermatch.study.runs.compute import glm
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.datasets import Dataset, Subject
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.schema import GlmSettings
from layermatch.study.steps import Step

TITLE = "General linear models"


class Result(TypedDict):
    """One dataset's part, once its steps have run."""

    subject: Subject
    regions: RegionSet | None
    example: glm.Regressors
    glms: glm.Glms


def steps(plan: Plan) -> list[Step]:
    if not ((settings := plan.study.glm) and plan.study.bold):
        return []
    results = [_results(plan, dataset, settings) for dataset in plan.datasets]
    maps = [
        plan.step(
            "Drawing GLM maps",
            d,
            map_section,
            r["subject"],
            r["glms"],
            plan.bold(d),
            settings,
            plan.look,
        )
        for d, r in zip(plan.datasets, results, strict=True)
    ]
    return [Step("Drawing GLMs", section, results, settings, plan.look), *maps]


def regressors(
    plan: Plan, dataset: Dataset, times_s: list[Seconds], settings: GlmSettings
) -> list[Step]:
    runs = zip(dataset.plays, plan.q_values(plan.agent(dataset, settings)), times_s, strict=True)
    return [
        Step(
            f"Regressors {play.path.name}",
            glm.game_regressors,
            play.step,
            play.signals,
            q,
            times,
            settings.smoothing,
        )
        for play, q, times in runs
    ]


def _results(plan: Plan, dataset: Dataset, settings: GlmSettings) -> dict[str, Any]:
    competitors = plan.named(dataset, settings.competing)
    if blind := [model.name for model in competitors if not model.network]:
        raise InputError(
            f"Model {blind[0]!r} sees no frames, so it has no components to compete with."
        )
    scans, nuisance = [r.scan for r in dataset.imaging], [r.glm_nuisance for r in dataset.imaging]
    own = regressors(plan, dataset, [scan.times_s for scan in scans], settings)
    fixed = settings.model_copy(update={"alpha": 0.05})  # the level does not change the fit
    arguments = (
        own,
        {m.name: m.features for m in competitors},
        scans,
        plan.volume_grid(dataset, "[glm]"),
        nuisance,
    )
    return {
        "subject": dataset.subject,
        "regions": plan.regions[dataset],
        "example": own[0],
        "glms": plan.step("GLMs", dataset, glm.fit_glms, *arguments, fixed, plan.study.seed),
    }


def section(results: list[Result], settings: GlmSettings, look: Look) -> Section:
    out, first = Section(TITLE, simulated=look.simulated), results[0]
    out.save("glm-regressors", first["example"].table)
    out.figure(
        "glm-regressor",
        f"The action-value regressor ({first['subject'].labels[0]}, first minute)",
        timelines.regressor_trace(*first["example"].example),
        "The DQN's advantage for the better of moving left and right, on the player's frames.",
        table="glm-regressors",
    )
    rows = [row for result in results for row in _by_region(result, settings.alpha)]
    out.save("glm-regions", table := pd.DataFrame(rows))
    value, unit = table["model"] == glm.VALUE, "Voxels in significant clusters (%)"
    out.figure(
        "glm-value",
        "Where action value is found",
        charts.bars(table[value], "region", "significant_percent", unit),
        "Movement, reward and the game being on are controlled for. Dots are participants.",
        table="glm-regions",
    )
    if not value.all():
        out.figure(
            "glm-competing",
            "What each model explains beyond all the others",
            charts.bars(
                table[~value],
                "region",
                "significant_percent",
                unit,
                hue="model",
                colours=look.colours,
            ),
            "F tests of each model's components, in one GLM that holds them all and the game's "
            "events. Dots are participants.",
            table="glm-regions",
        )
    _describe(out, results, settings)
    return out


def _by_region(result: Result, alpha: float) -> list[dict[str, Any]]:
    regions, glms, rows = result["regions"], result["glms"], []
    for name, test in ({glm.VALUE: glms.value} | glms.competing).items():
        found = test.clusters.significant(alpha)
        areas = regions.regions if regions else {"whole mask": np.ones_like(found)}
        for region, voxels in areas.items():
            row = {
                "region": region,
                "model": name,
                "significant_percent": 100 * found[voxels].mean(),
            }
            rows.append(result["subject"].columns | row)
    return rows


def map_section(
    subject: Subject, glms: glm.Glms, bold: CleanBold, settings: GlmSettings, look: Look
) -> Section:
    out = Section(TITLE, subject.name, look.simulated, folded=look.many)
    tables = []
    for name, result in ({glm.VALUE: glms.value} | glms.competing).items():
        stem, statistic = f"glm-{file_name(name, keep='_')}", result.statistic
        significant = result.clusters.significant(settings.alpha)
        out.map(f"{stem}_{statistic.kind}", statistic.values, subject.grid)
        out.map(f"{stem}_clusters", result.clusters.labels * significant, subject.grid)
        tables.append(result.clusters.table.assign(test=name))
    out.save("clusters", pd.concat(tables))
    found, clusters = glms.value.clusters.significant(settings.alpha), glms.value.clusters.table
    if not found.any():
        out.text("No cluster of action value is significant.")
        return out
    out.figure(
        "glm-value-map",
        "Where BOLD rises with the DQN's action value",
        brains.score_map(
            glms.value.statistic.values,
            found,
            subject.grid,
            bold.mean,
            "t",
            compact=look.many,
            smoothing=False,
        ),
        f"Clusters of voxels with p below {settings.threshold_p:g} whose size is significant at a "
        f"family-wise {settings.alpha:g}. This places the effect somewhere in a cluster, not in "
        "each voxel.",
        table="clusters",
    )
    out.table(
        "value-clusters",
        "Significant clusters of action value",
        clusters[clusters["p_fwe"] <= settings.alpha],
    )
    return out


def _describe(out: Section, results: list[Result], settings: GlmSettings) -> None:
    used = {r["subject"].task: ", ".join(r["glms"].regressors).replace("_", " ") for r in results}
    lists = "; ".join(f"{names} in {task}" for task, names in used.items())
    competing = list(dict.fromkeys(name for r in results for name in r["glms"].competing))
    control = (
        f" A second GLM added up to {settings.components} components of "
        f"{', '.join(competing)}, with an F test for each."
    )
    out.methods.append(
        f"GLMs used all volumes, smoothed by {settings.fwhm_mm:g} mm, with an "
        f"AR({settings.ar_order}) noise model and each run's own intercept, drift and confounds. "
        f"The regressors, convolved with SPM's HRF, were {lists}. Action value was the larger "
        f"advantage of left and right, smoothed by LOWESS over {settings.smoothing:g} of a run, "
        f"and was tested one-sided.{control if competing else ''} Clusters formed at p < "
        f"{settings.threshold_p:g}, and their size was compared with the largest in each of "
        f"{settings.resamples:,} Gaussian fields with the residuals' spatial correlation (smallest "
        f"possible p {1 / (settings.resamples + 1):.1e})."
    )
    if dropped := sorted(
        {f"{name} in {r['subject'].task}" for r in results for name in r["glms"].dropped}
    ):
        out.notes.append(f"GLM regressors dropped because they never vary: {', '.join(dropped)}.")
