"""The main job: check, compute what is not cached, and write the results."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.report.page import render_page
from layermatch.report.section import Section
from layermatch.study import images
from layermatch.study.digests import versions
from layermatch.study.images.gallery import Gallery
from layermatch.study.inputs import read_inputs
from layermatch.study.methods import describe_inputs, describe_methods
from layermatch.study.outputs import STATE, Outputs
from layermatch.study.plan import Plan
from layermatch.study.schema import Study, load_study
from layermatch.study.sections import SECTIONS
from layermatch.study.steps import Cache, Step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Work:
    steps: list[Step]
    """Each gives a section of the report."""
    methods: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False


def run_study(path: str | Path) -> Path:
    """Run the study in a TOML file, and return the path of its report."""
    path = Path(path)
    study = load_study(path)
    work = (_plan_images if study.images else _plan_runs)(study, path.parent)
    if not work.steps:
        raise InputError(
            f"{path} asks for no analysis. Add a section such as [rsa] or [behaviour]."
        )
    folder = path.parent / Path(study.output or f"{path.stem}_results").expanduser()
    outputs = Outputs(folder, path)
    outputs.check_all()
    notes = list(dict.fromkeys(work.notes))
    for note in notes:
        log.warning("%s", note)
    cache = Cache(outputs.folder / STATE)
    sections: list[Section] = cache.run(work.steps)
    found = list(dict.fromkeys(note for section in sections for note in section.notes))
    for note in found:
        log.warning("%s", note)
    settings = {"simulated": work.simulated, "versions": versions(), "study": study.model_dump()}
    page = render_page(
        title=study.title or path.stem,
        description=study.description,
        sections=sections,
        methods=describe_methods(work.methods, sections, study.seed),
        notes=notes + found,
        settings=settings,
        simulated=work.simulated,
    )
    files = {name: content for section in sections for name, content in section.files.items()}
    files["settings.json"] = json.dumps(settings, indent=2).encode()
    outputs.replace_all(files | {"report.html": page.encode()}, keep=cache.inputs)
    return outputs.folder / "report.html"


def _plan_runs(study: Study, root: Path) -> _Work:
    inputs = read_inputs(study, root)
    plan = Plan(inputs)
    steps = [step for section in SECTIONS for step in section(plan)]
    return _Work(steps, describe_inputs(plan), inputs.notes, inputs.simulated)


def _plan_images(study: Study, root: Path) -> _Work:
    gallery = Gallery(study, root)
    return _Work([step for section in images.SECTIONS for step in section(gallery)])
