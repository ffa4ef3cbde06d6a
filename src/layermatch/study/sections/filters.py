"""Which filters predict the brain and behaviour, and what they respond to."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd

from layermatch.data.errors import InputError, located
from layermatch.networks import record
from layermatch.networks.recurrent import is_recurrent
from layermatch.report import charts, pictures
from layermatch.report.section import Section, file_name
from layermatch.report.style import task_title
from layermatch.study import features
from layermatch.study.compute import filters
from layermatch.study.features import Sampling
from layermatch.study.inputs import Dataset
from layermatch.study.models import Model
from layermatch.study.plan import Look, Plan, Subject
from layermatch.study.schema import FilterSettings
from layermatch.study.sections.behaviour import moves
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


def predictivity(plan: Plan, dataset: Dataset, settings: FilterSettings) -> Step | None:
    if not dataset.imaging:
        return None
    model, device = plan.main(dataset, settings), plan.study.device
    design = model.design_of(units(plan, model, model.samplings, settings), settings.layer)
    # Choosing voxels needs inner folds, which a fit at one fixed alpha does not have.
    alphas = plan.study.encoding.alphas
    whole = plan.scores(dataset, model, alphas=alphas if len(set(alphas or ())) > 1 else None)
    arguments = (
        design,
        _count_filters(model, settings.layer),
        plan.bold(dataset),
        whole,
        plan.regions[dataset],
    )
    return plan.step(
        "Encoding each filter", dataset, filters.neural_predictivity, *arguments, settings, device
    )


def units(
    plan: Plan, model: Model, samplings: list[Sampling], settings: FilterSettings
) -> list[Step]:
    layer = model.network, settings.layer, _count_filters(model, settings.layer)
    return [
        Step(
            f"Units of {settings.layer} {play.path.name}",
            features.unit_features,
            *layer,
            play.step,
            sampling,
            plan.study.device,
        )
        for play, sampling in zip(model.dataset.plays, samplings, strict=True)
    ]


def information(
    plan: Plan, datasets: list[Dataset], column: str, discrete: bool, settings: FilterSettings
) -> Step:
    """Over all participants' frames of one game."""
    plays = [play for dataset in datasets for play in dataset.plays]
    arguments = (
        _samples(plan, datasets, settings),
        [p.step for p in plays],
        [p.signals for p in plays],
    )
    return Step(
        f"Information about {column}",
        filters.filter_information,
        *arguments,
        column,
        discrete,
        settings,
        plan.study.seed,
    )


def _count_filters(model: Model, layer: str) -> int:
    with located(f"Model {model.name!r}"):
        if not model.network:
            raise InputError("[filters] needs a network. Set `model` to one.")
        if is_recurrent(network := model.network.call()):
            raise InputError("[filters] needs a network without a state.")
        shape = record(network, model.dataset.plays[0].recording, [layer], samples=[0])[layer].shape
        if len(shape) != 4:
            raise InputError(f"layer {layer!r} is not convolutional, so it has no filters.")
    return int(shape[1])


def _samples(plan: Plan, datasets: list[Dataset], settings: FilterSettings) -> list[Step]:
    models = [plan.main(dataset, settings) for dataset in datasets]
    return [
        step for model in models for step in plan.sampled(model, settings.every, settings.layer)
    ]


def _of_dataset(plan: Plan, dataset: Dataset, settings: FilterSettings) -> dict[str, Any]:
    _count_filters(plan.main(dataset, settings), settings.layer)
    arguments = (
        _samples(plan, [dataset], settings),
        settings.layer,
        moves(dataset, settings.every),
        plan.study.device,
    )
    return {
        "subject": plan.subject(dataset),
        "neural": predictivity(plan, dataset, settings),
        "behavioural": plan.step(
            "Decoding from each filter", dataset, filters.behavioural_predictivity, *arguments
        ),
    }


def _of_game(plan: Plan, datasets: list[Dataset], settings: FilterSettings) -> dict[str, Any]:
    game, network = find_game(datasets[0].game), plan.main(datasets[0], settings).network
    plays = [p.step for d in datasets for p in d.plays]
    labels = [n for d in datasets for n in d.labels]
    samples = _samples(plan, datasets, settings)
    return {
        "top": Step(
            f"Top frames {game.name}", filters.top_frames, network, samples, plays, labels, settings
        ),
        "objects": {
            group: [information(plan, datasets, column, False, settings) for column in columns]
            for group, columns in game.objects.items()
        },
    }


def section(
    results: list[Result], games: dict[str, Any], settings: FilterSettings, look: Look
) -> Section:
    out = Section("Filters", simulated=look.simulated)
    table = pd.concat([_filter_table(result) for result in results])
    out.table("filters", "Filters", table, shown=False)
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
        out.table("filter-information", "Information", pd.concat(tables.values()), shown=False)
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
            out.table(
                f"filter-{what}",
                "Correlations",
                long.set_axis(["r"], axis=1).reset_index(),
                shown=False,
            )
            out.figure(
                f"filter-{what}",
                f"Whether {what} favour the same filters",
                charts.heatmaps(matrices, "Correlation over filters"),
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
            scaled, scores[0], scores[1], "Behavioural predictivity", "Neural predictivity"
        ),
        "Each dot is one filter in one participant, scaled so that the worst is 0 and the best 1.",
        table="filters",
    )


def _examples(
    out: Section, task: str, top: filters.TopFrames, means: "pd.Series[float]", neural: bool
) -> None:
    stem = f"filter-frames-{file_name(task, keep='_')}"
    out.table(stem, "Top frames", top.table, shown=False)
    ranked = means.dropna().sort_values(ascending=False).index.to_numpy()
    picked = np.concatenate([ranked[:EXAMPLES], ranked[-EXAMPLES:]])
    titles = [f"Filter {n}: {means[n]:.3g}" for n in picked]
    what = "neural predictivity" if neural else "decoding accuracy"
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
