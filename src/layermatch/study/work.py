"""From a study file to checked steps, with an estimate of what they will take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from layermatch.data.errors import InputError, Problems
from layermatch.study import estimates
from layermatch.study.estimates import Estimate
from layermatch.study.images import sections as image_sections
from layermatch.study.images.gallery import Gallery
from layermatch.study.loading import load_study
from layermatch.study.outputs import Outputs
from layermatch.study.runs import sections as run_sections
from layermatch.study.runs.inputs import read_inputs
from layermatch.study.runs.methods import describe_inputs
from layermatch.study.runs.plan import Plan
from layermatch.study.schema import Study
from layermatch.study.steps import Step

T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    study: Study
    outputs: Outputs
    steps: list[Step]
    """Each gives a section of the report."""
    estimate: Estimate
    summary: list[str]
    """What was found: a line for each participant and task, or for the images."""
    methods: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False


def check_study(path: str | Path) -> Work:
    """Check all inputs without computing or writing. The error lists every problem found."""
    path = Path(path)
    study = load_study(path)
    outputs = Outputs(path.parent / Path(study.output or f"{path.stem}_results").expanduser(), path)
    work = (_of_images if study.images else _of_runs)(study, path.parent, outputs)
    if not work.steps:
        raise InputError(
            f"{path} asks for no analysis. Add a section such as [rsa] or [behaviour]."
        )
    return work


def _of_runs(study: Study, root: Path, outputs: Outputs) -> Work:
    inputs = read_inputs(study, root)
    plan, problems = Plan(inputs), inputs.problems
    problems.attempt(outputs.check_all)
    steps = _steps(run_sections.SECTIONS, plan, problems)
    summary = [dataset.summary for dataset in plan.datasets]
    notes, methods = list(dict.fromkeys(inputs.notes)), describe_inputs(plan)
    estimate = estimates.of_runs(plan)
    return Work(study, outputs, steps, estimate, summary, methods, notes, inputs.simulated)


def _of_images(study: Study, root: Path, outputs: Outputs) -> Work:
    problems = Problems()
    problems.attempt(outputs.check_all)
    gallery = Gallery(study, root, problems)
    steps = _steps(image_sections.SECTIONS, gallery, problems)
    summary = [f"{gallery.shown.description}; networks: {len(gallery.members)}"]
    return Work(study, outputs, steps, estimates.of_images(gallery), summary, notes=gallery.notes)


def _steps(
    sections: Sequence[Callable[[T], list[Step]]], plan: T, problems: Problems
) -> list[Step]:
    """Sections look for their own problems only once the inputs have none."""
    problems.raise_any()
    steps = [step for section in sections for step in problems.attempt(section, plan) or ()]
    problems.raise_any()
    return steps
