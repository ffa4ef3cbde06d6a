"""The methods text on the data and the models, from the settings that were really used."""

from collections.abc import Iterable

from layermatch.io.confounds import has_own_drift
from layermatch.report.style import task_title
from layermatch.study.runs.plan import Plan
from layermatch.study.schema import BoldSettings
from layermatch.worlds.atari.games import GAMES


def describe_inputs(plan: Plan) -> list[str]:
    """A paragraph on the data, and one on the models."""
    uses: dict[tuple[str, str], set[str]] = {}
    for dataset, models in plan.models.items():
        for model in models.values():
            uses.setdefault((model.name, model.description), set()).add(dataset.task)
    everywhere, sentences = {dataset.task for dataset in plan.datasets}, []
    for (name, description), tasks in uses.items():
        where = "" if tasks == everywhere else f" in {' and '.join(sorted(tasks))}"
        sentences.append(f"The features of model “{name}”{where} were {description}.")
    for game in dict.fromkeys(dataset.game for dataset in plan.datasets):
        if game in GAMES and GAMES[game].scoreboard:
            sentences.append(f"{task_title(game)}'s scoreboard was replaced by one fixed image.")
    excluded = f" These were excluded: {', '.join(plan.study.exclude)}." * bool(plan.study.exclude)
    data = _describe_bold(plan, plan.study.bold) if plan.study.bold else _describe_play(plan)
    return [data + excluded, " ".join(sentences)]


def _describe_play(plan: Plan) -> str:
    plays = [play.recording for dataset in plan.datasets for play in dataset.plays]
    return f"We analysed {len(plays)} recordings with {sum(map(len, plays)):,} frames."


def _describe_bold(plan: Plan, bold: BoldSettings) -> str:
    runs, study = plan.inputs.imaging, plan.study
    kind = "simulated BOLD" if plan.inputs.simulated else "BOLD"
    voxels = _span(f"{n:,}" for n in sorted({int(d.grid.mask.sum()) for d in plan.datasets}))
    sentences = [
        f"We analysed {len(runs)} runs of {kind} "
        f"(TR {_span(f'{tr:g}' for tr in sorted({run.scan.tr_s for run in runs}))} s; "
        f"first volume at {_span(f'{t:g}' for t in sorted({r.scan.times_s[0] for r in runs}))} s; "
        f"{voxels} voxels; {sum(len(run.volumes) for run in runs):,} volumes), without smoothing."
    ]
    if study.recordings:
        sentences.append(
            "Volumes outside play, and those whose delayed features would precede it, were "
            "dropped, and the response to the start of play was regressed out."
        )
        if any(run.gaps.size for run in runs):
            sentences.append("So was the response to the gaps between stimuli.")
        if study.recordings.offset_s:
            sentences.append(f"Frame times were shifted by {study.recordings.offset_s:+g} s.")
    if any(has_own_drift(run.confounds) for run in runs):
        sentences.append("Drift was removed with fMRIPrep's cosine regressors where a run had any.")
    elif bold.high_pass_s:
        sentences.append(f"Drift was removed with cosines down to {bold.high_pass_s:g} s.")
    if names := list(dict.fromkeys(name for run in runs for name in run.confounds.columns)):
        sentences.append(f"These confounds were regressed out: {', '.join(names)}.")
    sentences.append(
        "Each voxel was z-scored within each run. Features were filtered alike, but for the "
        "confounds, and scaled to unit variance."
    )
    return " ".join(sentences)


def _span(ordered: Iterable[str]) -> str:
    first, *rest = ordered
    return f"{first} to {rest[-1]}" if rest else first
