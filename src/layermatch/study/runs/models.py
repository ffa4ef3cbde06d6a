"""Each kind of model: its checks, and the steps that give its features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from layermatch.analysis.arrays import varies
from layermatch.data.errors import InputError, located, unknown
from layermatch.io.arrays import read_features
from layermatch.io.bases import read_bases
from layermatch.io.events import Events, read_events
from layermatch.networks.recording import view_of
from layermatch.networks.weights import identity
from layermatch.study.networks import Opened, open_network
from layermatch.study.runs.compute import features
from layermatch.study.runs.compute.design import make_design
from layermatch.study.runs.compute.features import Sampling
from layermatch.study.runs.datasets import Dataset, Run
from layermatch.study.runs.imaging import Imaging
from layermatch.study.runs.inputs import Inputs
from layermatch.study.schema import DEFAULT_COMPONENTS, ModelSettings
from layermatch.study.steps import Step
from layermatch.worlds.atari.games import find_game
from layermatch.worlds.atari.signals import IMPULSES, MOTOR, annotate, signals


@dataclass(frozen=True, eq=False)
class Model:
    """One model, as it applies to one dataset."""

    name: str
    settings: ModelSettings
    dataset: Dataset
    description: str
    """What the features are, as a phrase for the methods text."""
    features_of: Callable[[Run, Sampling], Step]
    layers: list[str] = field(default_factory=list)
    network: Step | None = None
    bases: Step | None = None
    source: str = ""
    """The identity of the network that `bases` belong to."""
    sample_bytes: int = 0
    """The activations that `bases` are fitted on."""
    columns: list[str] = field(default_factory=list)
    """The signals that a model of annotations uses."""

    @property
    def samplings(self) -> list[Sampling]:
        scans = [run.scan for run in self.dataset.imaging]
        return [Sampling(scan.times_s, scan.tr_s, self.settings.lags_s) for scan in scans]

    @property
    def features(self) -> list[Step]:
        """A `Features` for each run."""
        pairs = zip(self.dataset.runs, self.samplings, strict=True)
        return [self.features_of(run, sampling) for run, sampling in pairs]

    @property
    def design(self) -> Step:
        return self.design_of(self.features, self.name)

    def design_of(self, steps: list[Step], what: str) -> Step:
        runs = self.dataset.imaging
        arguments = steps, [r.volumes for r in runs], [r.trends for r in runs], self.dataset.labels
        return Step(f"Design of {what} {self.dataset.name}".strip(), make_design, *arguments)


def plan_model(inputs: Inputs, dataset: Dataset, name: str) -> Model:
    """Check one model against one dataset, and lay out its steps."""
    settings = inputs.study.models[name]
    planner = _Planner(inputs, dataset, name, settings)
    with located(f"Model {name!r}"):
        if settings.sees_frames:
            model = planner.frames()
        elif settings.annotations or settings.motor:
            model = planner.annotations()
        else:
            model = planner.events() if settings.events else planner.arrays()
    lags = " and ".join(f"{delay:g}" for delay in settings.lags_s)
    timed = f"averaged over one TR at delays of {lags} s" if lags else "convolved with SPM's HRF"
    return replace(model, description=f"{model.description}, {timed}") if dataset.imaging else model


@dataclass(frozen=True)
class _Planner:
    inputs: Inputs
    dataset: Dataset
    name: str
    settings: ModelSettings

    def frames(self) -> Model:
        opened, device = self._network(), self.inputs.study.device
        step, network, layers, what = opened.step, opened.network, opened.layers, opened.description
        frames = sum(len(play.recording) for play in self.dataset.plays)
        size = opened.size_for(min(self.settings.basis_frames, frames), "basis_frames")
        source = identity(network)
        bases, fitted = self._bases(step, layers, source)

        def features_of(run: Run, sampling: Sampling) -> Step:
            play = run.play and run.play.step
            return Step(
                self._label(run), features.layer_features, step, bases, play, sampling, device
            )

        shown = view_of(network).description
        part = f"layers {', '.join(layers)} of {what}, shown {shown}" if what else shown
        model = self._model(f"{part}, {fitted}", features_of)
        return replace(
            model, layers=layers, network=step, bases=bases, source=source, sample_bytes=size
        )

    def annotations(self) -> Model:
        start = self.dataset.plays[0].recording.part(slice(2))
        wanted, game = self.settings.annotations, find_game(self.dataset.game)
        usual = [name for group in game.objects.values() for name in group] or list(
            annotate(start).columns
        )
        names = (
            wanted if isinstance(wanted, list) else list(MOTOR if self.settings.motor else usual)
        )
        known = [name for name in signals(start).columns if name not in IMPULSES]
        if absent := [name for name in names if name not in known]:
            raise unknown(f"annotation of {game.name}", absent[0], known)

        def features_of(run: Run, sampling: Sampling) -> Step:
            assert run.play
            return Step(
                None, features.annotation_features, run.play.signals, names, run.play.step, sampling
            )

        return replace(self._model(f"the signals {', '.join(names)}", features_of), columns=names)

    def events(self) -> Model:
        tables = {}
        for run, path in self._sources().items():
            with self.inputs.problems.noting(), located(f"Model {self.name!r}"):
                tables[run] = _read_events(path, self.settings, run.imaging)
                self.inputs.notes.extend(tables[run].notes)
        return self._model(
            "a regressor for each condition of the events tables",
            lambda run, sampling: Step(None, features.event_features, tables[run], sampling),
        )

    def arrays(self) -> Model:
        paths, variable = self._sources(), self.settings.variable
        columns: dict[Path, list[str]] = {}
        for run, path in paths.items():
            with self.inputs.problems.noting(), located(f"Model {self.name!r}"):
                table = read_features(path, variable)
                unread = self.inputs.study.bold and not run.imaging
                _check_array(path, table, replace(run, play=None) if unread else run, columns)
        names = next(iter(columns.values()), [])
        tables = {run: Step(None, read_features, path, variable) for run, path in paths.items()}
        what, bases = f"{len(names)} supplied features", None
        if count := self.settings.components:
            label = f"Components of {self.name}"
            bases = Step(label, features.fit_array_basis, list(tables.values()), count)
            what += f", reduced to at most {count} principal components"

        def features_of(run: Run, sampling: Sampling) -> Step:
            arguments = tables[run], names, bases, run.play and run.play.step, sampling
            return Step(self._label(run), features.array_features, *arguments)

        return self._model(what, features_of)

    def _sources(self) -> dict[Run, Path]:
        return {
            run: run.sources[self.name] for run in self.dataset.runs if self.name in run.sources
        }

    def _model(self, what: str, features_of: Callable[[Run, Sampling], Step]) -> Model:
        return Model(self.name, self.settings, self.dataset, what, features_of)

    def _network(self) -> Opened:
        name, game = self.settings.network, self.dataset.game
        if isinstance(name, dict):
            if game not in name:
                raise InputError(f"`network` names none for {game}.")
            name = name[game]
        first, inputs = self.dataset.plays[0].recording, self.inputs
        return open_network(name, self.settings, inputs.root, inputs.study.seed, first)

    def _bases(self, network: Step, layers: list[str], source: str) -> tuple[Step, str]:
        settings, study, game = self.settings, self.inputs.study, self.dataset.game
        if settings.basis:
            path = self.inputs.path(settings.basis.replace("{game}", game or ""))
            read_bases(path, layers, source)
            return Step(None, read_bases, path, layers, source), f"projected on {path.name}"
        pool = self.inputs.reference or [p for data in self.inputs.datasets for p in data.plays]
        if not (plays := [play for play in pool if play.recording.game == game]):
            raise InputError(f"`reference` has no recording of {game}.")
        count = settings.components or DEFAULT_COMPONENTS
        n_frames = min(settings.basis_frames, sum(len(play.recording) for play in plays))
        arguments = (network, layers, [play.step for play in plays], count, n_frames)
        label = f"Components of {self.name} {game or ''}".strip()
        origin = "reference play" if self.inputs.reference else "the recordings"
        return (
            Step(label, features.fit_bases, *arguments, study.seed, study.device),
            f"reduced to at most {count} principal components a layer, which were fitted on "
            f"{n_frames:,} frames drawn from {origin}",
        )

    def _label(self, run: Run) -> str:
        return f"Features of {self.name} {run.file.label}"


def _read_events(path: Path, settings: ModelSettings, imaging: Imaging | None) -> Events:
    events = read_events(path, settings.modulators, settings.conditions)
    if imaging and (last := events.onsets_s.max()) > imaging.scan.duration_s:
        raise InputError(
            f"{path} has an event at {last:g} s, but the scans end at "
            f"{imaging.scan.duration_s:g} s. Check the TR, and that onsets are in seconds."
        )
    return events


def _check_array(path: Path, table: pd.DataFrame, run: Run, seen: dict[Path, list[str]]) -> None:
    """`seen` collects the columns of each file."""
    seen[path] = list(table.columns)
    if odd := sorted(set(seen[first := next(iter(seen))]) ^ set(table.columns)):
        raise InputError(f"{path} and {first} must have the same columns, but one lacks {odd[0]}.")
    rows = {"volumes": len(run.imaging.scan.times_s)} if run.imaging else {}
    rows |= {"frames": len(run.play.recording)} if run.play else {}
    if rows and len(table) not in rows.values():
        expected = " and ".join(f"{count} {kind}" for kind, count in rows.items())
        raise InputError(f"{path} has {len(table)} rows, but its run has {expected}.")
    if not varies(table.to_numpy()).any():
        raise InputError(f"No feature varies in {path}.")
