"""A study's runs, read and checked before any long work starts."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from layermatch.data.bold import Grid
from layermatch.data.errors import InputError, located
from layermatch.data.recording import Recording
from layermatch.io import entities, nifti
from layermatch.io.entities import RunFile
from layermatch.io.recordings import SUFFIXES, read_recording
from layermatch.study.finder import Finder
from layermatch.study.imaging import Imaging, read_imaging
from layermatch.study.schema import Study
from layermatch.study.steps import Step
from layermatch.worlds.atari.signals import freeze_scoreboard, signals


@dataclass(frozen=True, eq=False)
class Play:
    """A recording as the checks read it, and as the step that gives it to other steps."""

    path: Path
    recording: Recording
    step: Step

    @property
    def signals(self) -> Step:
        return Step(f"Annotating {self.path.name}", signals, self.step)


@dataclass(frozen=True, eq=False)
class Run:
    file: RunFile
    play: Play | None
    imaging: Imaging | None
    sources: dict[str, Path]
    """The events table or array of each model that has one."""

    def about(self, entity: str, label: str) -> str:
        """An entity of the run's name, or else a label that its recording carries."""
        info = self.play.recording.info if self.play else {}
        return self.file.entities.get(entity) or str(info.get(label, ""))

    @property
    def game(self) -> str | None:
        return self.play.recording.game if self.play else None


@dataclass(frozen=True, eq=False)
class Dataset:
    """The runs of one participant at one game or task, which are analysed together."""

    name: str
    participant: str
    task: str
    game: str | None
    runs: list[Run]
    mask_grid: Grid | None

    @property
    def labels(self) -> list[str]:
        return [run.file.label for run in self.runs]

    @property
    def plays(self) -> list[Play]:
        return [run.play for run in self.runs if run.play]

    @property
    def imaging(self) -> list[Imaging]:
        return [run.imaging for run in self.runs if run.imaging]

    @property
    def grid(self) -> Grid:
        assert self.mask_grid, "only a study with BOLD has a grid"
        return self.mask_grid

    @property
    def days(self) -> list[str]:
        """Each run's day, or where there is only one day, the run itself."""
        days = [run.about("ses", "day") for run in self.runs]
        return days if len(set(days)) > 1 else self.labels


@dataclass(frozen=True, eq=False)
class Inputs:
    study: Study
    root: Path
    datasets: list[Dataset]
    reference: list[Play]
    notes: list[str]

    @property
    def imaging(self) -> list[Imaging]:
        return [run for dataset in self.datasets for run in dataset.imaging]

    @property
    def simulated(self) -> bool:
        return any(run.scan.simulated for run in self.imaging)

    def path(self, name: str) -> Path:
        return self.root / Path(name).expanduser()


def read_inputs(study: Study, root: Path) -> Inputs:
    """Pair each run's files, and refuse whatever does not fit."""
    finder, recordings = Finder(study, root), study.recordings
    plays = finder.sources(recordings.files if recordings else None, "recording", shared=False)
    confounds, masks = finder.confounds(), finder.masks()
    sources = {
        name: finder.sources(patterns, f"model {name!r}", shared=True)
        for name, model in study.models.items()
        if (patterns := model.events or model.arrays)
    }
    finder.check_exclusions()
    runs, notes = [], finder.notes
    for n, (file, path) in enumerate(zip(finder.runs, plays, strict=True)):
        play, imaging = open_play(path, recordings.offset_s) if path and recordings else None, None
        if study.bold:
            with located(file.label):
                seen = play.recording if play else None
                imaging = read_imaging(study, study.bold, file.path, confounds[n], masks[n], seen)
            notes += imaging.scan.notes
        own = {name: source for name, paths in sources.items() if (source := paths[n])}
        runs.append(Run(file, play, imaging, own))
    notes += [f"[{name}] is left out, because the study has no BOLD." for name in study.idle]
    reference = entities.find_files(recordings.reference or [], root) if recordings else []
    datasets = _group(runs, notes)
    return Inputs(study, root, datasets, [open_play(f.path, 0) for f in reference], notes)


def open_play(path: Path, offset_s: float) -> Play:
    """Other layouts are converted once, because reading PNGs is ten times slower."""
    label = None if path.suffix.lower() in SUFFIXES else f"Importing {path.name}"
    step = Step(None, prepared, Step(label, read_recording, path), offset_s)
    return Play(path, _shifted(read_recording(path), offset_s), step)


def prepared(play: Recording, offset_s: float) -> Recording:
    return freeze_scoreboard(_shifted(play, offset_s))


def _shifted(play: Recording, offset_s: float) -> Recording:
    return replace(play, times_s=play.times_s + offset_s, pulses_s=play.pulses_s + offset_s)


def _group(runs: list[Run], notes: list[str]) -> list[Dataset]:
    groups: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        names = run.game or run.file.entities.get("task", ""), run.about("sub", "participant")
        groups.setdefault(tuple(map(entities.canonical, names)), []).append(run)
    by_task = sorted(groups, key=lambda key: key[0])
    return [_dataset(groups[key], notes) for key in by_task]


def _dataset(runs: list[Run], notes: list[str]) -> Dataset:
    first, grid = runs[0], None
    if len(runs) < 2:
        raise InputError(
            f"{first.file.label} is the only run of its participant and task. "
            "Scores on held-out runs need at least 2."
        )
    if not first.imaging:  # with BOLD, showing one game twice is a fair design
        _check_distinct([run.play for run in runs if run.play])
    if imaging := [run.imaging for run in runs if run.imaging]:
        masks = [run.mask for run in imaging if run.mask]
        grid = nifti.common_grid([run.scan for run in imaging], masks, notes)
    participant, task = first.about("sub", "participant"), first.game or first.about("task", "")
    parts = {"sub": entities.plain(participant), "task": entities.plain(task)}
    name = entities.label({key: value for key, value in parts.items() if value})
    return Dataset(name, participant, task, first.game, runs, grid)


def _check_distinct(plays: list[Play]) -> None:
    for a, b in combinations(plays, 2):
        actions = a.recording.actions
        if np.ptp(actions) > 0 and np.array_equal(actions, b.recording.actions):
            raise InputError(f"{a.path} and {b.path} hold the same play. Leave one out.")
