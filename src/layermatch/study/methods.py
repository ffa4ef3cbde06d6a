"""The methods text, from the settings that were really used."""

from collections.abc import Iterable

from layermatch.io.confounds import has_own_drift
from layermatch.report.section import Section
from layermatch.study.digests import versions
from layermatch.study.plan import Plan


def describe_methods(plan: Plan, sections: list[Section]) -> list[str]:
    """Paragraphs on the data and the models, and then each analysis's own."""
    models = {
        f"The features of model “{model.name}” were {model.description}.": None
        for models in plan.models.values()
        for model in models.values()
    }
    scaling = (
        "Features were filtered like the BOLD, but for confounds, and scaled to unit variance."
    )
    analyses = dict.fromkeys(text for section in sections for text in section.methods)
    software = f"The analysis ran in layermatch {versions()['layermatch']}, seed {plan.study.seed}."
    return [_describe_bold(plan), " ".join([*models, scaling]), *analyses, software]


def _describe_bold(plan: Plan) -> str:
    runs, study = plan.inputs.runs, plan.study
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
        if study.recordings.offset_s:
            sentences.append(f"Frame times were shifted by {study.recordings.offset_s:+g} s.")
    if any(has_own_drift(run.confounds) for run in runs):
        sentences.append("Drift was removed with fMRIPrep's cosine regressors where a run had any.")
    elif study.bold.high_pass_s:
        sentences.append(f"Drift was removed with cosines down to {study.bold.high_pass_s:g} s.")
    if names := list(dict.fromkeys(name for run in runs for name in run.confounds.columns)):
        sentences.append(f"These confounds were regressed out: {', '.join(names)}.")
    return " ".join([*sentences, "Each voxel was z-scored within each run."])


def _span(ordered: Iterable[str]) -> str:
    first, *rest = ordered
    return f"{first} to {rest[-1]}" if rest else first
