"""One model against its controls, and its layers and streams against each other."""

from functools import partial
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import contrasts
from layermatch.analysis.pvalues import holm
from layermatch.analysis.spatial import spheres
from layermatch.data.bold import Grid, RegionSet, is_mni
from layermatch.data.errors import InputError
from layermatch.report import charts
from layermatch.report.section import Section
from layermatch.study.runs.compute import fits
from layermatch.study.runs.compute.fits import Scores
from layermatch.study.runs.datasets import Dataset, Subject
from layermatch.study.runs.models import Model
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.schema import ComparisonSettings
from layermatch.study.steps import Step

# In the air, in front of and above the forehead.
MNI_CONTROL_CENTRES_MM = [[-56.0, 64.0, 56.0], [56.0, 64.0, 56.0]]
ALPHA = 0.05


class Result(TypedDict):
    """One dataset's part, once its steps have run."""

    subject: Subject
    main: str
    scores: dict[str, Scores]
    regions: RegionSet | None
    without: dict[str, NDArray[np.float64]] | None
    outside: Scores | None


def steps(plan: Plan) -> list[Step]:
    if not ((settings := plan.study.comparison) and plan.study.bold):
        return []
    results = [_results(plan, dataset, settings) for dataset in plan.datasets]
    return [
        Step("Drawing comparisons", section, results, settings, plan.study.encoding.q, plan.look)
    ]


def _results(plan: Plan, dataset: Dataset, settings: ComparisonSettings) -> dict[str, Any]:
    main, regions, without = plan.main(dataset, settings), plan.regions[dataset], None
    if settings.layers and regions and len(main.layers) > 1:
        arguments = (
            main.design,
            plan.bold(dataset),
            regions,
            plan.study.encoding.alphas,
            plan.study.device,
        )
        without = plan.step(
            f"{main.name} without each layer", dataset, fits.fit_without_layers, *arguments
        )
    return {
        "subject": dataset.subject,
        "main": main.name,
        "scores": {name: plan.scores(dataset, m) for name, m in plan.models[dataset].items()},
        "regions": regions,
        "without": without,
        "outside": _control_region(plan, dataset, main, settings),
    }


def _control_region(
    plan: Plan, dataset: Dataset, model: Model, settings: ComparisonSettings
) -> Step | None:
    grid, centres = dataset.grid, settings.control_centres_mm
    if centres is None and is_mni(grid.space) and not grid.files:
        centres = MNI_CONTROL_CENTRES_MM
    if not centres:
        return None
    plan.volume_grid(dataset, "`control_centres_mm`")
    box = Grid(np.ones_like(grid.mask), grid.affine)
    inside = spheres(box, centres, settings.control_radius_mm).reshape(grid.mask.shape)
    if not inside.any():
        if settings.control_centres_mm:
            raise InputError("`control_centres_mm` lie outside the scans' field of view.")
        return None
    arguments = model.design, plan.bold(dataset, Grid(inside, grid.affine)), *plan.fit_settings()
    return plan.step("Control region", dataset, fits.fit_control_region, *arguments)


def section(results: list[Result], settings: ComparisonSettings, q: float, look: Look) -> Section:
    out = Section("Comparisons", simulated=look.simulated)
    _percentiles(out, results, look)
    if differences := [row for result in results for row in _against_controls(result, settings)]:
        table = _with_tests(out, "controls", pd.DataFrame(differences), ["region", "control"])
        _control_figures(out, table, results[0]["main"], look)
    if few := [r["subject"].name or "The study" for r in results if len(r["subject"].labels) < 3]:
        out.notes.append(
            f"{', '.join(few)}: two runs are too few to test differences over runs, so those are "
            "given without tests."
        )
    _streams(out, results)
    _layers(out, results, look)
    _outside(out, results, q)
    _describe(out, settings)
    return out


def _percentiles(out: Section, results: list[Result], look: Look) -> None:
    rows = [
        r["subject"].columns | {"model": name, "percentile_90_r": np.nanpercentile(scores.r, 90)}
        for r in results
        for name, scores in r["scores"].items()
    ]
    out.save("percentiles", table := pd.DataFrame(rows))
    out.figure(
        "percentiles",
        "Each model's score at the 90th percentile of voxels",
        charts.bars(table, "model", "percentile_90_r", "Held-out r", colours=look.colours),
        "All models went through the same fit, and each is judged on its own best voxels. Dots are "
        "participants.",
        table="percentiles",
    )


def _control_figures(out: Section, table: pd.DataFrame, main: str, look: Look) -> None:
    draw = partial(charts.bars, table, "region", hue="control", colours=look.colours)
    out.figure(
        "controls",
        f"How much better {main} predicts each region than its controls do",
        draw("difference", "Difference in mean r", marked="significant"),
        "Dots are participants. A star marks a difference that is significant in every "
        "participant, corrected over regions and controls.",
        table="controls",
    )
    if table["t"].notna().any():
        title = f"The lead of {main} over each control, as a t score"
        caption = "The differences above over their standard errors. Dots are participants."
        out.figure("controls-t", title, draw("t", "t score"), caption, table="controls")


def _against_controls(result: Result, settings: ComparisonSettings) -> list[dict[str, Any]]:
    main = result["scores"][result["main"]]
    valid, rows = np.isfinite(main.r), []
    regions = result["regions"].regions if result["regions"] else {"whole mask": valid}
    for region, voxels in regions.items():
        for name, control in result["scores"].items():
            if name != result["main"] and (voxels & valid).any():
                gaps = (main.run_r - control.run_r)[:, voxels & valid]
                paper = settings.test == "paper"
                test = (
                    contrasts.over_independent(gaps.mean(0))
                    if paper
                    else contrasts.over_runs(gaps.mean(1))
                )
                rows.append(
                    result["subject"].columns | {"region": region, "control": name} | test._asdict()
                )
    return rows


def _with_tests(out: Section, name: str, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Correct each participant's tests, add a test over participants, and store both."""
    table["p_fwe"] = table.groupby(["task", "participant"])["p"].transform(
        lambda p: holm(p.to_numpy())
    )
    table["significant"] = (table["p_fwe"] <= ALPHA).astype("boolean").mask(table["p"].isna())
    out.save(name, table)
    if table["participant"].nunique() > 1:
        groups = table.groupby(["task", *keys], sort=False)["difference"]
        rows = [(*key, len(own), *contrasts.over_independent(own)) for key, own in groups]
        group = pd.DataFrame(
            rows, columns=["task", *keys, "participants", *contrasts.Contrast._fields]
        )
        group["p_fwe"] = group.groupby("task")["p"].transform(lambda p: holm(p.to_numpy()))
        if keys:
            out.save(f"{name}-group", group)
        else:
            out.table(f"{name}-group", "Tests over participants", group)
    return table


def _streams(out: Section, results: list[Result]) -> None:
    means, tests = [], []
    for result in results:
        if result["regions"] and len(streams := result["regions"].streams) == 2:
            scores, who = result["scores"][result["main"]], result["subject"].columns
            by_run = {name: np.nanmean(scores.run_r[:, v], axis=1) for name, v in streams.items()}
            means += [who | {"stream": name, "mean_r": r.mean()} for name, r in by_run.items()]
            tests.append(who | contrasts.over_runs(by_run["dorsal"] - by_run["ventral"])._asdict())
    if means:
        out.save("streams", table := pd.DataFrame(means))
        out.figure(
            "streams",
            "How well the dorsal and the ventral stream are predicted",
            charts.bars(table, "stream", "mean_r", "Mean held-out r"),
            "Dots are participants. Regions also differ in noise, which this does not correct for.",
            table="streams",
        )
        _with_tests(out, "stream-tests", pd.DataFrame(tests), [])


def _layers(out: Section, results: list[Result], look: Look) -> None:
    def variance(r: NDArray[np.float64]) -> NDArray[np.float64]:
        return 100 * r * np.abs(r)

    rows = [
        r["subject"].columns
        | {"region": region, "layer": layer, "mean_weight": np.nanmean(main.weights[layer][voxels])}
        | {"added_percent": np.nanmean((variance(main.r) - variance(without))[voxels])}
        for r in results
        if r["regions"]
        for main in [r["scores"][r["main"]]]
        for layer, without in (r["without"] or {}).items()
        for region, voxels in r["regions"].regions.items()
        if np.isfinite(main.r[voxels]).any()
    ]
    if not rows:
        return
    out.save("layer-contributions", table := pd.DataFrame(rows))
    colours = look.of_layers(results[0]["main"], list(table["layer"].unique()))
    draw = partial(charts.bars, table, "region", hue="layer", colours=colours)
    out.figure(
        "layer-weights",
        "Weight of each layer by region",
        draw("mean_weight", "Mean absolute weight"),
        "From a fit to all runs. Weights grow with a region's signal, so compare layers within a "
        "region. Dots are participants.",
        table="layer-contributions",
    )
    out.figure(
        "layer-variance",
        "Held-out variance that each layer alone adds",
        draw("added_percent", "Variance added (%)"),
        "Squared r with all layers, less that without this one. A layer that only repeats the "
        "others can lower the score.",
        table="layer-contributions",
    )


def _outside(out: Section, results: list[Result], q: float) -> None:
    rows = [
        r["subject"].columns
        | {
            "voxels": place,
            "count": int(np.isfinite(s.r).sum()),
            "significant": int((s.p_fdr <= q).sum()),
        }
        | {"mean_r": np.nanmean(s.r), "percentile_90_r": np.nanpercentile(s.r, 90)}
        for r in results
        if r["outside"]
        for place, s in (
            ("inside the mask", r["scores"][r["main"]]),
            ("outside the head", r["outside"]),
        )
    ]
    if not rows:
        out.text(
            "There is no control region outside the head: the scans hold no signal there, or none "
            "was named."
        )
        return
    out.save("control-region", table := pd.DataFrame(rows))
    found = table[table["voxels"] == "outside the head"]
    out.figure(
        "control-region",
        "Scores in the air outside the head",
        charts.bars(table, "voxels", "mean_r", "Mean held-out r"),
        "A model that predicts the air has picked up an artefact such as head motion. Of "
        f"{found['count'].sum():,} voxels there, {found['significant'].sum():,} are significant. "
        "Dots are participants.",
        table="control-region",
    )


def _describe(out: Section, settings: ComparisonSettings) -> None:
    test = (
        "Within a participant with three or more runs, models were compared by a t test of their "
        "mean r in a region over the n held-out runs, with the variance multiplied by 2(n - 1)/(n "
        "- 2) because the folds share training data."
    )
    if settings.test == "paper":
        test = "As in Cross et al., models were compared by a paired t test over a region's voxels."
        out.notes.append(
            "Models are compared over voxels, which are not independent, so p is far too small."
        )
    out.methods.append(
        f"{test} Any dorsal and ventral streams were compared over runs, allowing for shared "
        "training data. Over participants, a one-sample t test was used. Tests were two-sided, "
        "and corrected over regions and controls by Holm's method."
    )
