"""Representational similarity among models, and between models and the brain."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd

from layermatch.analysis.resampling import check_block
from layermatch.analysis.rsa.distances import find_distance
from layermatch.data.errors import InputError
from layermatch.report import charts, pictures
from layermatch.report.section import Section
from layermatch.report.style import task_title
from layermatch.study.runs.compute import rsa
from layermatch.study.runs.datasets import Dataset, Subject
from layermatch.study.runs.models import Model
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.schema import RsaSettings
from layermatch.study.steps import Step

MAX_BYTES = 12 * 10**9


class Result(TypedDict):
    """One dataset's part, once its steps have run."""

    subject: Subject
    frames: Any
    """What `rsa.compare_models` gives, or None."""
    brain: Any
    """An `RsaTest`, or None."""
    by_day: bool


def steps(plan: Plan) -> list[Step]:
    if not (settings := plan.study.rsa):
        return []
    find_distance(settings.distance)
    results: list[dict[str, Any]] = []
    for dataset in plan.datasets:
        usual = [name for name, model in plan.study.models.items() if not model.motor]
        models = plan.named(dataset, settings.models or usual)
        frames = _at_frames(plan, dataset, models, settings)
        brain = _at_volumes(plan, dataset, models, settings)
        by_day = dataset.days != dataset.labels
        results.append(
            {"subject": dataset.subject, "frames": frames, "brain": brain, "by_day": by_day}
        )
    if not any(result["frames"] or result["brain"] for result in results):
        raise InputError("[rsa] needs a model of frames, or BOLD with a [regions] section.")
    return [Step("Drawing RSA", section, results, settings, plan.look)]


def _at_frames(
    plan: Plan, dataset: Dataset, models: list[Model], settings: RsaSettings
) -> Step | None:
    if not (models := [model for model in models if model.network or model.columns]):
        return None
    plays, device = [play.step for play in dataset.plays], plan.study.device
    columns = list(dict.fromkeys(column for model in models for column in model.columns))
    signals = [play.signals for play in dataset.plays] if columns else []
    items = Step(None, rsa.choose_items, plays, signals, columns, dataset.days, settings)
    rdms = [
        Step(None, rsa.annotation_rdms, m.name, signals, m.columns, items, device)
        if m.columns
        else Step(
            None,
            rsa.layer_rdms,
            m.name,
            m.network,
            m.layers,
            m.bases if m.settings.pixels else None,
            plays,
            items,
            settings.distance,
            device,
        )
        for m in models
    ]
    return plan.step("RDMs at frames", dataset, rsa.compare_models, rdms, items)


def _at_volumes(
    plan: Plan, dataset: Dataset, models: list[Model], settings: RsaSettings
) -> Step | None:
    if not ((regions := plan.regions[dataset]) and models):
        return None
    check_block(min(len(run.volumes) for run in dataset.imaging), settings.block)
    _check_size(dataset, plan.region_names[dataset], sum(len(m.layers) or 1 for m in models))
    kernels = {}
    for model in models:
        lags = model.settings.lags_s
        if lags and settings.delay_s not in lags:
            raise InputError(
                f"[rsa] needs a delay of {settings.delay_s:g} s among the `delays_s` of "
                f"{model.name!r}."
            )
        kernels[model.name] = lags.index(settings.delay_s) if lags else 0
    graded = [m.name for m in models if m.columns or m.settings.events]
    days = dict(zip(dataset.labels, dataset.days, strict=True))
    arguments = (
        {m.name: m.design for m in models},
        kernels,
        graded,
        plan.bold(dataset),
        regions,
        days,
    )
    return plan.step(
        "RSA of regions",
        dataset,
        rsa.compare_with_brain,
        *arguments,
        settings,
        plan.study.seed,
        plan.study.device,
    )


def _check_size(dataset: Dataset, regions: list[str], n_models: int) -> None:
    volumes = sum(len(run.volumes) for run in dataset.imaging)
    if (needed := 8 * (len(regions) + n_models) * volumes**2) > MAX_BYTES:
        raise InputError(
            f"RDMs of {volumes:,} volumes for {len(regions)} regions and {n_models} layers need "
            f"{needed / 1e9:.0f} GB, past the limit of {MAX_BYTES / 1e9:.0f}. Name a few `groups` "
            "in [regions], or fewer `models` in [rsa]."
        )


def section(results: list[Result], settings: RsaSettings, look: Look) -> Section:
    out = Section("Representational similarity", simulated=look.simulated)
    within = " or ".join(sorted({"day" if result["by_day"] else "run" for result in results}))
    sentences = [
        f"RDMs held {settings.distance} distances, or Euclidean ones between z-scored annotations, "
        f"conditions or fewer than three features, without pairs from one {within}."
    ]
    if at_frames := [result for result in results if result["frames"]]:
        _models(out, at_frames)
        sentences.append(
            f"Models were compared by Spearman's rho on one frame in {settings.every} in which all "
            f"annotated objects were visible, thinned to at most {settings.max_frames:,} frames."
        )
    if at_volumes := [result for result in results if result["brain"]]:
        _brain(out, at_volumes, settings, look)
        sentences.append(_brain_methods(settings))
    out.methods.append(" ".join(sentences))
    return out


def _models(out: Section, results: list[Result]) -> None:
    long = pd.concat(
        [
            r["subject"].label(
                r["frames"]["rho"].stack().rename_axis(["model", "against"]).reset_index(name="rho")
            )
            for r in results
        ]
    )
    out.save("rsa-models", long)
    example = max(results, key=lambda result: len(result["frames"]["examples"]))
    squares = {name: pd.DataFrame(ranks) for name, ranks in example["frames"]["examples"].items()}
    out.save("rdms", pd.concat(squares, names=["model", "frame"]).round(1).reset_index())
    out.figure(
        "rdms",
        f"The first frames of each model's RDM ({example['subject'].name or 'first run'})",
        pictures.rdm_images(example["frames"]["examples"]),
        "Each cell is the distance between two frames. Models that represent the game alike show "
        "the same pattern.",
        table="rdms",
    )
    means = {
        task_title(str(task)): rows.pivot_table("rho", "model", "against", sort=False)
        for task, rows in long.groupby("task", sort=False)
    }
    out.figure(
        "rsa-models",
        "Similarity between the models' RDMs",
        charts.heatmaps(means, "Spearman's rho", "Model", "Model", columns=2),
        "Bright cells are models that find the same frames alike. They are means over "
        "participants, whose own values are in the table.",
        table="rsa-models",
    )


def _brain(out: Section, results: list[Result], settings: RsaSettings, look: Look) -> None:
    scores = pd.concat([r["subject"].label(r["brain"].scores) for r in results])
    differences = pd.concat([r["subject"].label(r["brain"].differences) for r in results])
    for table in (scores, differences):
        table["significant"] = table["p_fwe"] <= settings.alpha
    out.save("rsa-brain", scores)
    out.save("rsa-differences", differences)
    unit = {"rho_a": "rho-a", "spearman": "Spearman's rho", "pearson": "Pearson's r"}[
        settings.method
    ]
    out.figure(
        "rsa-brain",
        "Similarity between each region's RDM and each model's",
        charts.bars(
            scores, "region", "score", unit, hue="model", colours=look.colours, marked="significant"
        ),
        "Dots are participants. A star marks a model that is significant in every participant, at "
        f"a family-wise {settings.alpha:g}.",
        table="rsa-brain",
    )
    keys, sign = ["task", "region", "model", "against"], np.sign(differences["difference"])
    signed = differences.assign(sign=sign * differences["significant"]).groupby(keys, sort=False)
    agreed = signed.agg(difference=("difference", "mean"), sign=("sign", "mean")).reset_index()
    agreed = agreed[agreed["sign"].abs() == 1].drop(columns="sign")
    if agreed.empty:
        out.text("No difference between two models is significant in every participant.")
    else:
        out.table(
            "rsa-agreed",
            "Differences between models that are significant in every participant",
            agreed,
        )
    if settings.test == "paper":
        out.notes.append("The RSA tests are Cross et al.'s, which give too many false positives.")


def _brain_methods(settings: RsaSettings) -> str:
    blocks = f"blocks of {settings.block} volumes or a few more"
    moves = "random sign flips of each run's cosines"
    differences = f"by a jackknife over {blocks}, with Holm's correction"
    if settings.test == "paper":
        moves, differences = f"shuffles of {blocks} within runs", "under the same shuffles"
    return (
        f"Regions were compared with the models' features at a delay of {settings.delay_s:g} s, or "
        f"through the HRF where a model used that, by {settings.method.replace('_', '-')}. Scores "
        f"were tested, one-sided, against {settings.permutations:,} {moves} (smallest possible p "
        f"{1 / (settings.permutations + 1):.1e}), and corrected over regions and models by the "
        f"largest standardised score. Differences between models were tested {differences}."
    )
