"""Which filters predict the brain and behaviour, and what they respond to."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd

from layermatch.report import charts, pictures
from layermatch.report.section import Section, file_name
from layermatch.report.style import task_title
from layermatch.study.runs import filter_steps
from layermatch.study.runs.compute import filters
from layermatch.study.runs.datasets import Dataset, Subject
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.runs.sections.behaviour import moves
from layermatch.study.schema import FilterSettings
from layermatch.study.steps import Step
from layermatch.worlds.atari.games import find_game

EXAMPLES = 3


class Result(TypedDict):
    """One dataset's part, once its steps have run."""

    subject: Subject
    neural: Any
    """A `Predictivity`, or None without BOLD."""
    behavioural: filters.PerFilter


def steps(plan: Plan) -> list[Step]:
    if not (settings := plan.study.filters):
        return []
    results = [_of_dataset(plan, dataset, settings) for dataset in plan.datasets]
    games = {task: _of_game(plan, datasets, settings) for task, datasets in plan.by_task().items()}
    return [Step("Drawing filters", section, results, games, settings, plan.look)]


def _of_dataset(plan: Plan, dataset: Dataset, settings: FilterSettings) -> dict[str, Any]:
    filter_steps.count_filters(plan.main(dataset, settings), settings.layer)
    arguments = (
        filter_steps.samples(plan, [dataset], settings),
        settings.layer,
        moves(dataset, settings.every),
        plan.study.device,
    )
    return {
        "subject": dataset.subject,
        "neural": filter_steps.predictivity(plan, dataset, settings),
        "behavioural": plan.step(
            "Decoding from each filter", dataset, filters.behavioural_predictivity, *arguments
        ),
    }


def _of_game(plan: Plan, datasets: list[Dataset], settings: FilterSettings) -> dict[str, Any]:
    game, network = find_game(datasets[0].game), plan.main(datasets[0], settings).network
    plays = [p.step for d in datasets for p in d.plays]
    labels = [n for d in datasets for n in d.labels]
    samples = filter_steps.samples(plan, datasets, settings)
    return {
        "top": Step(
            f"Top frames {game.name}", filters.top_frames, network, samples, plays, labels, settings
        ),
        "objects": {
            group: [
                filter_steps.information(plan, datasets, column, False, settings)
                for column in columns
            ]
            for group, columns in game.objects.items()
        },
    }


def section(
    results: list[Result], games: dict[str, Any], settings: FilterSettings, look: Look
) -> Section:
    out = Section("Filters", simulated=look.simulated)
    table = pd.concat([_filter_table(result) for result in results])
    out.save("filters", table)
    neural = "neural_r" in table
    ranking = "neural_r" if neural else "balanced_percent"
    means = {task: rows.groupby("filter")[ranking].mean() for task, rows in table.groupby("task")}
    out.text(
        f"Each of the {table['filter'].nunique()} filters of {settings.layer} is a model of its "
        "own. Filters of one network are not independent, so correlations over them are given "
        "without tests."
    )
    _objects(out, games, means, "Neural predictivity (r)" if neural else "Balanced accuracy (%)")
    if neural:
        _agreement(out, results, table)
        _against_behaviour(out, table)
    for task, game in games.items():
        _examples(out, task, game["top"], means[task], neural)
    if dead := {task: int(mean.isna().sum()) for task, mean in means.items() if mean.isna().any()}:
        out.notes.append(
            f"Dead filters were left out: {', '.join(f'{n} in {t!s}' for t, n in dead.items())}."
        )
    _describe(out, settings, neural)
    return out


def _filter_table(result: Result) -> pd.DataFrame:
    table = pd.DataFrame({"balanced_percent": 100 * result["behavioural"]})
    if neural := result["neural"]:
        table = table.assign(neural_r=neural.overall).join(neural.by_region.add_prefix("r_"))
    return result["subject"].label(table.rename_axis("filter").reset_index())


def _objects(out: Section, games: dict[str, Any], means: dict[Any, Any], unit: str) -> None:
    tables = {
        f"{task_title(task)}, {group}": pd.DataFrame(
            {
                "task": task,
                "object": group,
                "information_nats": np.mean(found, axis=0),
                "predictivity": means[task],
            }
        ).reset_index()
        for task, game in games.items()
        for group, found in game["objects"].items()
    }
    if tables:
        out.save("filter-information", pd.concat(tables.values()))
        out.figure(
            "filter-information",
            "What each filter says about the objects, against what it predicts",
            charts.scatters(
                tables, "information_nats", "predictivity", "Mutual information (nats)", unit
            ),
            "Each dot is a filter. Predictivity is the mean over participants.",
            table="filter-information",
        )


def _agreement(out: Section, results: list[Result], table: pd.DataFrame) -> None:
    by_task = {task_title(str(task)): rows for task, rows in table.groupby("task", sort=False)}
    across: dict[str, dict[str, pd.DataFrame]] = {"regions": {}, "participants": {}}
    for title, rows in by_task.items():
        own = [
            r["neural"].by_region.corr()
            for r in results
            if r["subject"].task == rows["task"].iloc[0]
        ]
        across["regions"][title] = pd.concat(own).groupby(level=0, sort=False).mean()
        across["participants"][title] = rows.pivot(
            index="filter", columns="participant", values="neural_r"
        ).corr()
    for what, matrices in across.items():
        if max(map(len, matrices.values())) > 1:
            long = pd.concat(
                {task: pd.DataFrame(m.stack()) for task, m in matrices.items()},
                names=["task", "first", "second"],
            )
            out.save(f"filter-{what}", long.set_axis(["r"], axis=1).reset_index())
            out.figure(
                f"filter-{what}",
                f"Whether {what} favour the same filters",
                charts.heatmaps(
                    matrices, "Correlation over filters (r)", what.title(), what.title()
                ),
                f"Each cell correlates the filters' neural predictivity in two {what}.",
                table=f"filter-{what}",
            )


def _against_behaviour(out: Section, table: pd.DataFrame) -> None:
    scores = ["balanced_percent", "neural_r"]
    by_task = {task_title(str(task)): rows for task, rows in table.groupby("task", sort=False)}
    scaled = {
        title: rows.groupby("participant")[scores].transform(
            lambda x: (x - x.min()) / (x.max() - x.min())
        )
        for title, rows in by_task.items()
    }
    out.figure(
        "filter-behaviour",
        "Filters that predict behaviour against filters that predict the brain",
        charts.scatters(
            scaled,
            scores[0],
            scores[1],
            "Behavioural predictivity (scaled)",
            "Neural predictivity (scaled)",
        ),
        "Each dot is one filter in one participant, scaled so that the worst is 0 and the best 1.",
        table="filters",
    )


def _examples(
    out: Section, task: str, top: filters.TopFrames, means: "pd.Series[float]", neural: bool
) -> None:
    stem = f"filter-frames-{file_name(task, keep='_')}"
    out.save(stem, top.table)
    ranked = means.dropna().sort_values(ascending=False).index.to_numpy()
    picked = np.concatenate([ranked[:EXAMPLES], ranked[-EXAMPLES:]])
    titles = [f"Filter {n}: {means[n]:.3g}{'' if neural else '%'}" for n in picked]
    what = "neural predictivity (r)" if neural else "decoding accuracy"
    out.figure(
        stem,
        f"{task_title(task)}: the best filters (top) and the worst, by {what}",
        pictures.frames_with_gradients(titles, top.frames[picked], top.gradients[picked], EXAMPLES),
        "On the right of each pair is the frame that drives the filter most, and on the left the "
        "pixels that do so, by guided backpropagation. Colour marks change over the frame stack. "
        f"Every filter is in figures/{stem}-all.png.",
        table=stem,
    )
    out.files[f"figures/{stem}-all.png"] = pictures.contact_sheet(top.frames, top.gradients)


def _describe(out: Section, settings: FilterSettings, neural: bool) -> None:
    encoding = (
        " Its neural predictivity was the mean held-out r of its own encoding model, over the "
        f"{settings.voxel_share:.0%} of each region's voxels (at most {settings.max_voxels}) that "
        "the whole model fitted best in the other runs."
    )
    out.methods.append(
        f"Each filter of {settings.layer} decoded left against right from all its units, on one "
        f"frame in {settings.every}.{encoding if neural else ''} Mutual information was estimated "
        f"for each unit from nearest neighbours among at most {settings.max_frames:,} of those "
        "frames, with 0 as a class of its own, and averaged over the units that ever varied."
    )
