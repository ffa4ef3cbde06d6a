"""Each kind of model: its checks, and the steps that give its features."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from layermatch.data.device import choose_device
from layermatch.data.errors import InputError, located
from layermatch.io.arrays import read_features
from layermatch.io.bases import read_bases
from layermatch.io.events import read_events
from layermatch.networks import load_network, record
from layermatch.networks.dqn import DQN
from layermatch.networks.network import Network
from layermatch.networks.pixels import Pixels
from layermatch.networks.weights import seeded
from layermatch.study import features
from layermatch.study.features import Sampling
from layermatch.study.inputs import Dataset, Inputs, Run
from layermatch.study.schema import DEFAULT_COMPONENTS, ModelSettings
from layermatch.study.steps import Step
from layermatch.worlds.atari.agents import agent_path
from layermatch.worlds.atari.games import GAMES, find_game


@dataclass(frozen=True, eq=False)
class Model:
    """One model, as it applies to one dataset."""

    name: str
    description: str
    """What the features are, as a phrase for the methods paragraph."""
    features: list[Step]
    """A `Features` for each run."""
    design: Step
    layers: list[str] = field(default_factory=list)
    bases: Step | None = None
    source: str = ""
    """The identity of the network that `bases` belong to."""


def plan_model(inputs: Inputs, dataset: Dataset, name: str) -> Model:
    """Check one model against one dataset, and lay out its steps."""
    settings = inputs.study.models[name]
    planner = _Planner(inputs, dataset, name, settings)
    with located(f"Model {name!r}"):
        if settings.sees_frames:
            return planner.frames()
        return planner.events() if settings.events else planner.arrays()


def untrained(n_actions: int, seed: int) -> Network:
    with seeded(seed):
        return DQN(n_actions)


@dataclass(frozen=True)
class _Planner:
    inputs: Inputs
    dataset: Dataset
    name: str
    settings: ModelSettings

    def frames(self) -> Model:
        step, what = self._network()
        network, device = step.function(*step.arguments[0]), self.inputs.study.device
        layers = list(dict.fromkeys(self.settings.layers or network.feature_layers))
        plays = [run.play for run in self.dataset.runs if run.play]
        record(network, plays[0].recording, layers, samples=[0], device=choose_device(device))
        source = _identity(network)
        bases, fitted = self._bases(step, layers, source)
        steps = [
            Step(self._label(run), features.layer_features, step, bases, play.step, at, device)
            for run, play, at in zip(self.dataset.runs, plays, self._samplings(), strict=True)
        ]
        stack = network.preprocessing
        shown = f"stacks of {stack.history} grey screens {stack.spacing} frames apart"
        part = f"layers {', '.join(layers)} of {what}, shown {shown}" if what else shown
        return self._model(f"{part}, {fitted}", steps, layers, bases, source)

    def events(self) -> Model:
        steps = []
        for run, sampling in zip(self.dataset.runs, self._samplings(), strict=True):
            path = run.sources[self.name]
            events = read_events(path, self.settings.modulators, self.settings.conditions)
            if (last := events.onsets_s.max()) > run.scan.duration_s:
                raise InputError(
                    f"{path} has an event at {last:g} s, but the scans end at "
                    f"{run.scan.duration_s:g} s. Check the TR, and that onsets are in seconds."
                )
            self.inputs.notes.extend(events.notes)
            steps.append(Step(None, features.event_features, events, sampling))
        return self._model("a regressor for each condition of the events tables", steps)

    def arrays(self) -> Model:
        paths = [run.sources[self.name] for run in self.dataset.runs]
        names = list(read_features(paths[0]).columns)
        for run, path in zip(self.dataset.runs, paths, strict=True):
            _check_array(path, run, names, paths[0])
        tables = [Step(None, read_features, path) for path in paths]
        what, bases = f"{len(names)} supplied features", None
        if count := self.settings.components:
            bases = Step(f"Components of {self.name}", features.fit_array_basis, tables, count)
            what += f", reduced to at most {count} principal components"
        steps = [
            Step(self._label(run), features.array_features, table, names, bases, play, sampling)
            for run, table, sampling in zip(
                self.dataset.runs, tables, self._samplings(), strict=True
            )
            for play in [run.play and run.play.step]
        ]
        return self._model(what, steps)

    def _model(
        self,
        what: str,
        steps: list[Step],
        layers: list[str] | None = None,
        bases: Step | None = None,
        source: str = "",
    ) -> Model:
        runs, lags = self.dataset.runs, " and ".join(f"{s:g}" for s in self.settings.lags_s)
        timed = (
            f"averaged over one TR at delays of {lags} s" if lags else "convolved with SPM's HRF"
        )
        volumes, trends = [run.volumes for run in runs], [run.trends for run in runs]
        label = f"Design of {self.name} {self.dataset.name}".strip()
        design = Step(label, features.make_design, steps, volumes, trends)
        return Model(self.name, f"{what}, {timed}", steps, design, layers or [], bases, source)

    def _network(self) -> tuple[Step, str]:
        name, game = self.settings.network, self.dataset.game
        if name is None:
            return Step(None, Pixels), ""
        if not game and (name in ("agent", "untrained") or "{game}" in name):
            raise InputError(
                f"{name!r} needs recordings that name their game. Give a weights file."
            )
        if name == "untrained":
            n_actions = len(find_game(game or "").actions)
            return Step(None, untrained, n_actions, self.inputs.study.seed), "an untrained DQN"
        if name == "agent" or name in GAMES:
            own = name if name in GAMES else game or ""
            return Step(None, load_network, agent_path(own)), f"layermatch's {own} DQN"
        path = self.inputs.path(name.replace("{game}", game or ""))
        if not path.exists() and not path.suffix:
            raise InputError(
                f"`network` is {name!r}. Give a weights file, or one of: agent, untrained, "
                f"{', '.join(GAMES)}."
            )
        return Step(None, load_network, path), f"the network in {path.name}"

    def _bases(self, network: Step, layers: list[str], source: str) -> tuple[Step, str]:
        settings, study, game = self.settings, self.inputs.study, self.dataset.game
        if settings.basis:
            path = self.inputs.path(settings.basis.replace("{game}", game or ""))
            read_bases(path, layers, source)
            return Step(None, read_bases, path, layers, source), f"projected on {path.name}"
        pool = self.inputs.reference or [run.play for run in self.inputs.runs if run.play]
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

    def _samplings(self) -> list[Sampling]:
        scans = [run.scan for run in self.dataset.runs]
        return [Sampling(scan.times_s, scan.tr_s, self.settings.lags_s) for scan in scans]

    def _label(self, run: Run) -> str:
        return f"Features of {self.name} {run.file.label}"


def _identity(network: Network) -> str:
    content = hashlib.sha256(repr(network.preprocessing).encode())
    for tensor in network.state_dict().values():
        content.update(tensor.cpu().numpy().tobytes())
    return content.hexdigest()


def _check_array(path: Path, run: Run, names: list[str], first: Path) -> None:
    table = read_features(path)
    if odd := sorted(set(names) ^ set(table.columns)):
        raise InputError(f"{path} and {first} must have the same columns, but one lacks {odd[0]}.")
    rows = {"volumes": len(run.scan.times_s)}
    if run.play:
        rows["frames"] = len(run.play.recording)
    if len(table) not in rows.values():
        expected = " and ".join(f"{count} {kind}" for kind, count in rows.items())
        raise InputError(f"{path} has {len(table)} rows, but {run.file.label} has {expected}.")
