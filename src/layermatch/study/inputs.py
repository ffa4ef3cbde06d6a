"""A study's runs, read and checked before any long work starts."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import cleaning, timing
from layermatch.data.bold import Grid
from layermatch.data.errors import InputError, located
from layermatch.data.recording import Recording
from layermatch.io import entities, nifti
from layermatch.io.confounds import has_own_drift, read_confounds
from layermatch.io.entities import RunFile
from layermatch.io.recordings import SUFFIXES, read_recording
from layermatch.study.alignment import Alignment, align
from layermatch.study.finder import Finder
from layermatch.study.schema import DEFAULT_DELAYS_S, Study
from layermatch.study.steps import Step


@dataclass(frozen=True, eq=False)
class Play:
    """A recording as the checks read it, and as the step that gives it to other steps."""

    recording: Recording
    step: Step


@dataclass(frozen=True, eq=False)
class Run:
    file: RunFile
    scan: nifti.Scan
    confounds: pd.DataFrame
    mask: Path | None
    high_pass_s: float
    play: Play | None
    alignment: Alignment | None
    sources: dict[str, Path]
    """The events table or array of each model that has one."""

    @property
    def volumes(self) -> NDArray[np.intp]:
        """The volumes that are analysed."""
        return self.alignment.volumes if self.alignment else np.arange(len(self.scan.times_s))

    @property
    def drift(self) -> NDArray[np.float64]:
        """Analysed volumes x slow cosines: fMRIPrep's own if they are among the confounds."""
        if has_own_drift(self.confounds):
            return self.confounds.filter(regex="^cosine").to_numpy(np.float64)[self.volumes]
        return cleaning.drift_basis(len(self.volumes), self.scan.tr_s, self.high_pass_s)

    @property
    def trends(self) -> NDArray[np.float64]:
        """What is regressed out of the features too: drift, and the start of the game."""
        if not self.alignment:
            return self.drift
        start = _start_response(self.alignment, self.scan.times_s[self.volumes])
        return np.hstack([self.drift, start])

    @property
    def nuisance(self) -> NDArray[np.float64]:
        """All that is regressed out of the BOLD.

        Taking confounds out of the features as well would confine both to one smaller space, where
        chance correlations are larger than the test's surrogates can show.
        """
        return np.hstack([self.trends, self.confounds.to_numpy(np.float64)[self.volumes]])


@dataclass(frozen=True, eq=False)
class Dataset:
    """The runs of one participant at one game or task, which are fitted together."""

    name: str
    participant: str
    game: str | None
    runs: list[Run]
    grid: Grid


@dataclass(frozen=True, eq=False)
class Inputs:
    study: Study
    root: Path
    datasets: list[Dataset]
    reference: list[Play]
    notes: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[Run]:
        return [run for dataset in self.datasets for run in dataset.runs]

    @property
    def simulated(self) -> bool:
        return any(run.scan.simulated for run in self.runs)

    def path(self, name: str) -> Path:
        return self.root / Path(name).expanduser()


def read_inputs(study: Study, root: Path) -> Inputs:
    """Pair each scan with its other files, and refuse whatever does not fit."""
    finder = Finder(study, root)
    files = finder.scans()
    recordings = study.recordings
    plays = finder.paired(recordings.files if recordings else None, "recording", complete=True)
    confounds, masks = finder.confounds(), finder.masks()
    sources = {
        name: finder.paired(patterns, f"model {name!r}", shared=True, complete=True)
        for name, model in study.models.items()
        if (patterns := model.events or model.arrays)
    }
    finder.check_exclusions()
    runs = []
    for number, file in enumerate(files):
        own = {name: path for name, paths in sources.items() if (path := paths[number])}
        with located(file.label):
            runs.append(
                _read_run(study, file, plays[number], confounds[number], masks[number], own)
            )
    reference = entities.find_files(recordings.reference or [], root) if recordings else []
    notes = list(dict.fromkeys(note for run in runs for note in run.scan.notes))
    return Inputs(study, root, _group(runs), [open_play(f.path, 0) for f in reference], notes)


def open_play(path: Path, offset_s: float) -> Play:
    """Other layouts are converted once, because reading PNGs is ten times slower."""
    label = None if path.suffix.lower() in SUFFIXES else f"Importing {path.name}"
    step = Step(None, shifted, Step(label, read_recording, path), offset_s)
    return Play(shifted(read_recording(path), offset_s), step)


def shifted(play: Recording, offset_s: float) -> Recording:
    return replace(play, times_s=play.times_s + offset_s, pulses_s=play.pulses_s + offset_s)


def _read_run(
    study: Study,
    file: RunFile,
    play_path: Path | None,
    confounds_path: Path | None,
    mask: Path | None,
    sources: dict[str, Path],
) -> Run:
    bold = study.bold
    space = None if bold.fmriprep else bold.space
    scan = nifti.inspect_scan(
        file.path, tr_s=bold.tr_s, start_time_s=bold.start_time_s, space=space
    )
    confounds = pd.DataFrame(index=range(len(scan.times_s)))
    if confounds_path:
        confounds = read_confounds(confounds_path, len(scan.times_s), bold.confound_columns)
    play = alignment = None
    if play_path and study.recordings:
        play = open_play(play_path, study.recordings.offset_s)
        delays = [delay for model in study.models.values() for delay in model.lags_s]
        alignment = align(play.recording, scan, study.recordings, max(*DEFAULT_DELAYS_S, *delays))
    run = Run(file, scan, confounds, mask, bold.high_pass_s, play, alignment, sources)
    cleaning.nuisance_basis(run.nuisance)  # refuses a run that its confounds would use up
    return run


def _group(runs: list[Run]) -> list[Dataset]:
    groups: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        game = run.play.recording.game if run.play else None
        names = run.file.entities.get("sub", ""), game or run.file.entities.get("task", "")
        groups.setdefault(tuple(map(entities.canonical, names)), []).append(run)
    return [_dataset(members) for members in groups.values()]


def _dataset(runs: list[Run]) -> Dataset:
    first = runs[0]
    game = first.play.recording.game if first.play else None
    participant = first.file.entities.get("sub", "")
    task = entities.canonical(game) if game else first.file.entities.get("task", "")
    name = entities.label({k: v for k, v in (("sub", participant), ("task", task)) if v})
    if len(runs) < 2:
        raise InputError(
            f"{first.file.label} is the only run of its participant and task. "
            "Scores on held-out runs need at least 2."
        )
    grid = nifti.common_grid([run.scan for run in runs], [run.mask for run in runs if run.mask])
    return Dataset(name, participant, game, runs, grid)


def _start_response(alignment: Alignment, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """The response to the game's start, which outlasts the dropped volumes, early and late."""
    starts = alignment.play_start_s + np.array([-2.0, 0.0, 2.0])
    return timing.hrf().integral(times_s[:, None] - starts)
