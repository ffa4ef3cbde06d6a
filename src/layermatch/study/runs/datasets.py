"""Runs, and the sets of them that are analysed together."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from layermatch.data.bold import Grid
from layermatch.data.recording import Recording
from layermatch.io.entities import RunFile
from layermatch.study.runs.imaging import Imaging
from layermatch.study.steps import Step
from layermatch.worlds.atari.signals import signals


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
class Subject:
    """What a section needs to know of a dataset in order to draw and name things."""

    name: str
    participant: str
    task: str
    labels: list[str]
    """Of its runs."""
    mask_grid: Grid | None

    @property
    def grid(self) -> Grid:
        assert self.mask_grid, "only a study with BOLD has a grid"
        return self.mask_grid

    @property
    def columns(self) -> dict[str, str]:
        """The first columns of a table over datasets."""
        return {"task": self.task, "participant": self.participant}

    def label(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**self.columns)[[*self.columns, *table.columns]]


@dataclass(frozen=True, eq=False)
class Dataset(Subject):
    """The runs of one participant at one game or task, which are analysed together."""

    game: str | None
    runs: list[Run]

    @property
    def subject(self) -> Subject:
        return Subject(self.name, self.participant, self.task, self.labels, self.mask_grid)

    @property
    def plays(self) -> list[Play]:
        return [run.play for run in self.runs if run.play]

    @property
    def imaging(self) -> list[Imaging]:
        return [run.imaging for run in self.runs if run.imaging]

    @property
    def summary(self) -> str:
        counts = {
            "runs": len(self.runs),
            "frames": sum(len(play.recording) for play in self.plays),
            "volumes": sum(len(run.scan.times_s) for run in self.imaging),
            "voxels": int(self.mask_grid.mask.sum()) if self.mask_grid else 0,
        }
        listed = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        return f"{self.name}: {listed}" if self.name else listed

    @property
    def days(self) -> list[str]:
        """Each run's day, or where there is only one day, the run itself."""
        days = [run.about("ses", "day") for run in self.runs]
        return days if len(set(days)) > 1 else self.labels
