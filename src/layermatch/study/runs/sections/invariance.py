"""Whether regions prefer the filters that ignore a game's nuisance."""

from typing import Any, TypedDict

import pandas as pd

from layermatch.analysis.invariance import invariance_scores
from layermatch.data.errors import InputError
from layermatch.report import charts
from layermatch.report.section import Section
from layermatch.report.style import task_title
from layermatch.study.runs.compute import filters
from layermatch.study.runs.datasets import Dataset, Subject
from layermatch.study.runs.filter_steps import information, predictivity
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.schema import FilterSettings
from layermatch.study.steps import Step
from layermatch.worlds.atari.games import GAMES, find_game

MIN_VOXELS = 5


class Result(TypedDict):
    """One dataset's part, once its steps have run."""

    subject: Subject
    nuisance: str
    information: filters.PerFilter
    checks: dict[str, float]
    neural: filters.Predictivity | None


def steps(plan: Plan) -> list[Step]:
    if not (plan.study.invariance and (settings := plan.study.filters)):
        return []
    results = [
        {
            "subject": dataset.subject,
            "nuisance": nuisance,
            "information": information(plan, datasets, nuisance, True, settings),
            "checks": _checks(plan, dataset, settings),
            "neural": predictivity(plan, dataset, settings) if plan.regions[dataset] else None,
        }
        for datasets in plan.by_task().values()
        if (nuisance := find_game(datasets[0].game).nuisance)
        for dataset in datasets
    ]
    if not results:
        games = " or ".join(name for name, game in GAMES.items() if game.nuisance)
        raise InputError(f"[invariance] needs a game with a nuisance: {games}.")
    return [Step("Drawing invariance", section, results, plan.study.encoding.q, plan.look)]


def _checks(plan: Plan, dataset: Dataset, settings: FilterSettings) -> Step:
    pixels = [m for m in plan.models[dataset].values() if m.settings.pixels]
    samples = plan.sampled(pixels[0], settings.every) if pixels else None
    plays, signals = [p.step for p in dataset.plays], [p.signals for p in dataset.plays]
    return plan.step(
        "Checking the nuisance",
        dataset,
        filters.nuisance_checks,
        plays,
        signals,
        samples,
        settings.every,
        plan.study.seed,
    )


def section(results: list[Result], q: float, look: Look) -> Section:
    out = Section("Nuisance invariance", simulated=look.simulated)
    out.text("A nuisance should say much about the pixels, and next to nothing about the moves.")
    checks = [r["subject"].columns | {"nuisance": r["nuisance"]} | r["checks"] for r in results]
    out.table("nuisances", "Information in each nuisance", pd.DataFrame(checks))
    found = {r["subject"].task: pd.Series(r["information"]) for r in results}
    by_filter = pd.concat(found, names=["task", "filter"]).reset_index(name="information_nats")
    out.save("filter-nuisance", by_filter)
    named = dict.fromkeys(f"{r['nuisance']} in {task_title(r['subject'].task)}" for r in results)
    out.methods.append(
        f"A filter's invariance was minus its mutual information with {' and '.join(named)}."
    )
    if rows := [row for result in results for row in _by_region(result, q)]:
        out.save("invariance", table := pd.DataFrame(rows))
        out.figure(
            "invariance",
            "Nuisance invariance by region",
            charts.bars(table, "region", "invariance_z", "Invariance score (z)"),
            "A region scores higher the more it is predicted by filters that ignore the nuisance. "
            "0 is the participant's average voxel. Dots are participants. A region needs "
            f"{MIN_VOXELS} significant voxels to be shown.",
            table="invariance",
        )
        out.methods[-1] += (
            " A voxel's score was the correlation, over filters, of that with their predictivity "
            "for the voxel, z-scored over the participant's chosen voxels that were significant."
        )
    return out


def _by_region(result: Result, q: float) -> list[dict[str, Any]]:
    """Only where the whole model is significant: noise has no preference among filters."""
    neural = result["neural"]
    if neural is None or (found := neural.p_fdr <= q).sum() < MIN_VOXELS:
        return []
    scores = invariance_scores(neural.by_voxel, result["information"])
    z = (scores - scores[found].mean()) / (scores[found].std() or 1)
    return [
        result["subject"].columns
        | {"region": region, "voxels": int(own.sum())}
        | {"invariance_r": scores[own].mean(), "invariance_z": z[own].mean()}
        for region, members in neural.members.items()
        if (own := members & found).sum() >= MIN_VOXELS
    ]
