"""The main job: check, compute what is not cached, and write the results."""

import json
import logging
from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.report.page import render_page
from layermatch.report.section import Section
from layermatch.study.digests import versions
from layermatch.study.inputs import read_inputs
from layermatch.study.methods import describe_methods
from layermatch.study.outputs import STATE, Outputs
from layermatch.study.plan import Plan
from layermatch.study.schema import load_study
from layermatch.study.sections import SECTIONS
from layermatch.study.steps import Cache

log = logging.getLogger(__name__)


def run_study(path: str | Path) -> Path:
    """Run the study in a TOML file, and return the path of its report."""
    path = Path(path)
    study = load_study(path)
    inputs = read_inputs(study, path.parent)
    plan = Plan(inputs)
    steps = [step for section in SECTIONS for step in section(plan)]
    if not steps:
        raise InputError(
            f"{path} asks for no analysis. Add a section such as [rsa] or [behaviour]."
        )
    outputs = Outputs(inputs.path(study.output or f"{path.stem}_results"), path)
    outputs.check_all()
    notes = list(dict.fromkeys(inputs.notes))
    for note in notes:
        log.warning("%s", note)
    cache = Cache(outputs.folder / STATE)
    sections: list[Section] = cache.run(steps)
    found = list(dict.fromkeys(note for section in sections for note in section.notes))
    for note in found:
        log.warning("%s", note)
    settings = {"simulated": inputs.simulated, "versions": versions(), "study": study.model_dump()}
    page = render_page(
        title=study.title or path.stem,
        description=study.description,
        sections=sections,
        methods=describe_methods(plan, sections),
        notes=notes + found,
        settings=settings,
        simulated=inputs.simulated,
    )
    files = {name: content for section in sections for name, content in section.files.items()}
    files["settings.json"] = json.dumps(settings, indent=2).encode()
    outputs.replace_all(files | {"report.html": page.encode()}, keep=cache.inputs)
    return outputs.folder / "report.html"
