"""A study's runs, read and checked before any long work starts."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from layermatch.data.bold import Grid
from layermatch.data.errors import InputError, Problems, located
from layermatch.data.recording import Recording
from layermatch.io import entities, images, scans, videos
from layermatch.io.recordings import SUFFIXES, read_recording
from layermatch.study.runs.datasets import Dataset, Play, Run
from layermatch.study.runs.finder import Finder
from layermatch.study.runs.imaging import Imaging, read_imaging
from layermatch.study.schema import RecordingSettings, Study
from layermatch.study.steps import Step
from layermatch.worlds.atari.signals import freeze_scoreboard

MAX_BOLD_BYTES = 200 * 10**9


@dataclass(frozen=True, eq=False)
class Inputs:
    study: Study
    root: Path
    datasets: list[Dataset]
    reference: list[Play]
    notes: list[str]
    problems: Problems

    @property
    def imaging(self) -> list[Imaging]:
        return [run for dataset in self.datasets for run in dataset.imaging]

    @property
    def simulated(self) -> bool:
        return any(run.scan.simulated for run in self.imaging)

    def path(self, name: str) -> Path:
        return self.root / Path(name).expanduser()


def read_inputs(study: Study, root: Path) -> Inputs:
    """Pair each run's files. Whatever does not fit is left out, and noted in their `problems`."""
    problems = Problems()
    finder, recordings = problems.attempt(Finder, study, root, problems), study.recordings
    if not finder:
        raise problems.error()
    plays = finder.sources(
        recordings.patterns if recordings else None,
        "recording",
        shared=bool(recordings and recordings.events),
    )
    confounds, masks = finder.confounds(), finder.masks()
    sources = {
        name: finder.sources(patterns, f"model {name!r}", shared=True)
        for name, model in study.models.items()
        if (patterns := model.events or model.arrays)
    }
    problems.attempt(finder.check_exclusions)
    runs, notes = [], finder.notes
    for n, (file, path) in enumerate(zip(finder.runs, plays, strict=True)):
        play = (
            problems.attempt(_open_run, path, recordings, root, problems)
            if path and recordings
            else None
        )
        imaging, seen = None, play.recording if play else None
        with problems.noting(), located(file.label):
            if study.bold:
                imaging = read_imaging(study, file, confounds[n], masks[n], seen, problems)
                notes += imaging.scan.notes
        own = {name: source for name, paths in sources.items() if (source := paths[n])}
        runs.append(Run(file, play, imaging, own))
    notes += [f"[{name}] is left out, because the study has no BOLD." for name in study.idle]
    reference = []
    with problems.noting():
        files = entities.find_files(recordings.reference or [], root) if recordings else []
        reference = [open_play(file.path, 0) for file in files]
    return Inputs(study, root, _group(runs, notes, problems), reference, notes, problems)


def _open_run(
    path: Path, settings: RecordingSettings, root: Path, problems: Problems
) -> Play | None:
    if not settings.events:
        return open_play(path, settings.offset_s)
    stimuli = root / Path(settings.stimuli).expanduser() if settings.stimuli else None
    clips = videos.read_clips(path, stimuli)
    shapes = {clip.path: problems.attempt(videos.frame_shape, clip) for clip in clips}
    images.check_shapes(shapes, settings.size)
    if not all(shapes.values()):
        return None
    shown = Step(None, videos.present, clips, settings.size)
    with located(path):
        recording = _shifted(shown.call(), settings.offset_s)
    return Play(path, recording, Step(None, prepared, shown, settings.offset_s))


def open_play(path: Path, offset_s: float) -> Play:
    """Other layouts are converted once, because reading PNGs is ten times slower."""
    label = None if path.suffix.lower() in SUFFIXES else f"Importing {path.name}"
    step = Step(None, prepared, Step(label, read_recording, path), offset_s)
    return Play(path, _shifted(read_recording(path), offset_s), step)


def prepared(play: Recording, offset_s: float) -> Recording:
    return freeze_scoreboard(_shifted(play, offset_s))


def _shifted(play: Recording, offset_s: float) -> Recording:
    return replace(play, times_s=play.times_s + offset_s, pulses_s=play.pulses_s + offset_s)


def _group(runs: list[Run], notes: list[str], problems: Problems) -> list[Dataset]:
    groups: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        names = run.game or run.file.entities.get("task", ""), run.about("sub", "participant")
        groups.setdefault(tuple(map(entities.canonical, names)), []).append(run)
    by_task = sorted(groups, key=lambda key: key[0])
    for key in by_task if not problems.found else ():  # an unread run may be in the wrong group
        problems.attempt(_check_runs, groups[key])
    return [_dataset(groups[key], notes, problems) for key in by_task]


def _dataset(runs: list[Run], notes: list[str], problems: Problems) -> Dataset:
    first, grid = runs[0], None
    if imaging := [run.imaging for run in runs if run.imaging]:
        masks = [mask for run in imaging for mask in run.masks]
        grid = problems.attempt(_grid, [run.scan for run in imaging], masks, notes)
    participant, task = first.about("sub", "participant"), first.game or first.about("task", "")
    parts = {"sub": entities.plain(participant), "task": entities.plain(task)}
    name = entities.label({key: value for key, value in parts.items() if value})
    labels = [run.file.label for run in runs]
    return Dataset(name, participant, task, labels, grid, first.game, runs)


def _grid(runs: list[scans.Scan], masks: list[Path], notes: list[str]) -> Grid:
    grid = scans.common_grid(runs, masks, notes)
    if (size := 4 * int(grid.mask.sum()) * sum(len(run.times_s) for run in runs)) > MAX_BOLD_BYTES:
        raise InputError(
            f"{runs[0].path} and the runs with it hold {size / 1e9:.0f} GB inside the mask, past "
            f"the limit of {MAX_BOLD_BYTES / 1e9:.0f}. Give a smaller `mask`."
        )
    return grid


def _check_runs(runs: list[Run]) -> None:
    if len(runs) < 2:
        raise InputError(
            f"{runs[0].file.label} is the only run of its participant and task. "
            "Scores on held-out runs need at least 2."
        )
    # With BOLD, showing one game twice is a fair design.
    for a, b in combinations([run.play for run in runs if run.play and not run.imaging], 2):
        actions = a.recording.actions
        if np.ptp(actions) > 0 and np.array_equal(actions, b.recording.actions):
            raise InputError(f"{a.path} and {b.path} hold the same play. Leave one out.")
