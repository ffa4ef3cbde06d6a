"""The main job: check, compute what is not cached, and write the results."""

import json
import logging
from functools import partial
from pathlib import Path

from layermatch.io.locks import claimed, sweep
from layermatch.report.page import render_page
from layermatch.report.section import Section
from layermatch.study.cluster import Cluster
from layermatch.study.digests import versions
from layermatch.study.jobs import Runner, run_here
from layermatch.study.outputs import REPORT, STATE
from layermatch.study.steps import Cache
from layermatch.study.work import Work, check_study

log = logging.getLogger(__name__)


def run_study(path: str | Path, cluster: Cluster | None = None) -> Path:
    """Run the study in a TOML file, here or on a `cluster`, and return the path of its report."""
    work = check_study(Path(path).absolute() if cluster else path)
    outputs, state = work.outputs, work.outputs.folder / STATE
    runner: Runner = run_here
    if cluster:
        cluster.check(work.study.slurm)
        runner = partial(cluster.run, work.study.slurm, state)
    for note in work.notes:
        log.warning("%s", note)
    with claimed(state / "steps"):
        outputs.check_all()
        sweep(state / "steps")
        cache = Cache(state)
        files = _files(work, cache.run(work.steps, runner), Path(path).stem)
        outputs.replace_all(files, keep=cache.inputs)
    return outputs.folder / REPORT


def _files(work: Work, sections: list[Section], name: str) -> dict[str, bytes]:
    study = work.study
    found = list(dict.fromkeys(note for section in sections for note in section.notes))
    for note in found:
        log.warning("%s", note)
    settings = {"simulated": work.simulated, "versions": versions(), "study": study.model_dump()}
    analyses = dict.fromkeys(text for section in sections for text in section.methods)
    software = f"The analysis ran in layermatch {versions()['layermatch']}, seed {study.seed}."
    page = render_page(
        title=study.title or name,
        description=study.description,
        sections=sections,
        methods=[*work.methods, *analyses, software],
        notes=work.notes + found,
        settings=settings,
        simulated=work.simulated,
    )
    files = {name: content for section in sections for name, content in section.files.items()}
    return files | {"settings.json": json.dumps(settings, indent=2).encode(), REPORT: page.encode()}
