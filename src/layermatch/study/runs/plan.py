"""The steps that several sections of a report share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from layermatch.analysis.resampling import check_block
from layermatch.data.bold import Grid
from layermatch.data.device import choose_device
from layermatch.data.errors import InputError, located, unknown
from layermatch.report.style import colour, shades
from layermatch.study.runs.atlases import plan_regions
from layermatch.study.runs.compute import fits, frames
from layermatch.study.runs.compute.bold import clean_bold
from layermatch.study.runs.compute.features import layer_label
from layermatch.study.runs.datasets import Dataset
from layermatch.study.runs.inputs import Inputs
from layermatch.study.runs.models import Model, plan_model
from layermatch.study.schema import EncodingSettings, OfOneModel
from layermatch.study.steps import Step
from layermatch.worlds.atari.agents import for_game
from layermatch.worlds.atari.games import find_game


@dataclass(frozen=True)
class Look:
    colours: dict[str, str]
    """Each model's colour throughout the report, and a shade of it for each of its layers."""
    simulated: bool
    many: bool
    """Whether there are several datasets."""

    def of_layers(self, model: str, layers: list[str]) -> dict[str, str]:
        return {layer: self.colours[layer_label(model, layer, layers)] for layer in layers}


class Plan:
    """Building it checks every model and atlas against every dataset, noting any problem."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.study, self.datasets = inputs, inputs.study, inputs.datasets
        problems = inputs.problems
        problems.attempt(choose_device, self.study.device)
        if inputs.imaging and self.study.encoding.test == "paper":
            shortest = min(len(run.volumes) for run in inputs.imaging)
            problems.attempt(check_block, shortest, self.study.encoding.block)
        for name, model in self.study.models.items():
            with problems.noting(), located(f"Model {name!r}"):
                for game in [
                    *model.games,
                    *(model.network if isinstance(model.network, dict) else ()),
                ]:
                    find_game(game)
        self.models = {dataset: self._plan_models(dataset) for dataset in self.datasets}
        planned = {dataset: self._plan_regions(dataset) for dataset in self.datasets}
        self.regions = {dataset: step for dataset, (step, _) in planned.items()}
        self.region_names = {dataset: names for dataset, (_, names) in planned.items()}
        colours = {name: colour(number) for number, name in enumerate(self.study.models)}
        for own in (own for models in self.models.values() for own in models.values()):
            labels = [layer_label(own.name, layer, own.layers) for layer in own.layers]
            colours |= dict(zip(labels, shades(colours[own.name], len(labels)), strict=False))
        self.look = Look(colours, inputs.simulated, len(self.datasets) > 1)

    def step(self, what: str, dataset: Dataset, function: Callable[..., Any], *args: Any) -> Step:
        return Step(f"{what} {dataset.name}".strip(), function, *args)

    def by_task(self) -> dict[str, list[Dataset]]:
        tasks = dict.fromkeys(dataset.task for dataset in self.datasets)
        return {task: [d for d in self.datasets if d.task == task] for task in tasks}

    def named(self, dataset: Dataset, names: list[str]) -> list[Model]:
        """Those of the models `names` that apply to the dataset."""
        if absent := [name for name in names if name not in self.study.models]:
            raise unknown("model", absent[0], self.study.models)
        return [self.models[dataset][name] for name in names if name in self.models[dataset]]

    def main(self, dataset: Dataset, settings: OfOneModel) -> Model:
        name = settings.model or next(iter(self.study.models))
        if not (found := self.named(dataset, [name])):
            raise InputError(
                f"Model {name!r} does not apply to {dataset.task}. Set another `model`."
            )
        return found[0]

    def agent(self, dataset: Dataset, settings: OfOneModel) -> Model:
        """The main model, which must be able to play the dataset's game."""
        model = self.main(dataset, settings)
        with located(f"Model {model.name!r}"):
            if not (model.settings.network and model.network):
                raise InputError("this analysis needs a DQN. Set `model` to one.")
            for_game(model.network.call(), find_game(dataset.game).name)
        return model

    def volume_grid(self, dataset: Dataset, what: str) -> Grid:
        if dataset.grid.files:
            raise InputError(f"{what} needs BOLD in NIfTI volumes.")
        return dataset.grid

    def bold(self, dataset: Dataset, grid: Grid | None = None) -> Step:
        """The cleaned BOLD inside the mask, or on another `grid`, where there may be none."""
        runs = dataset.imaging
        scans, kept = [run.scan for run in runs], [run.volumes for run in runs]
        arguments = scans, grid or dataset.grid, kept, [run.nuisance for run in runs], bool(grid)
        return self.step("Cleaning BOLD", dataset, clean_bold, *arguments)

    def fit_settings(self, **changes: Any) -> tuple[EncodingSettings, int, str]:
        """The level and the choice of figures do not change a fit, so they stay out of its key."""
        settings = self.study.encoding.model_copy(update={"q": 0.05, "by_layer": True} | changes)
        return settings, self.study.seed, self.study.device

    def scores(self, dataset: Dataset, model: Model, **changes: Any) -> Step:
        arguments = model.design, self.bold(dataset), *self.fit_settings(**changes)
        return self.step(f"Encoding model {model.name}", dataset, fits.fit_and_test, *arguments)

    def layer_scores(self, dataset: Dataset, model: Model) -> Step | None:
        """For a study with controls, only its first model's layers are fitted alone."""
        control = self.study.comparison and model is not self.main(dataset, self.study.comparison)
        if not self.study.encoding.by_layer or len(model.layers) < 2 or control:
            return None
        arguments = model.design, self.bold(dataset), self.study.encoding.alphas, self.study.device
        return self.step(f"Each layer of {model.name} alone", dataset, fits.fit_layers, *arguments)

    def q_values(self, model: Model) -> list[Step]:
        """Frames x actions, for each run."""
        return [
            Step(
                f"Q-values {play.path.name}",
                frames.q_values,
                Step(None, for_game, model.network, model.dataset.game),
                play.step,
                self.study.device,
            )
            for play in model.dataset.plays
        ]

    def sampled(self, model: Model, every: int, layer: str | None = None) -> list[Step]:
        """For each run, the layers' components at some frames, or else all units of `layer`."""
        kept = [layer] if layer else model.bases
        return [
            Step(
                f"Sampling {model.name} {play.path.name}",
                frames.sample_layers,
                *(model.network, kept, play.step, every, self.study.device),
            )
            for play in model.dataset.plays
        ]

    def _plan_models(self, dataset: Dataset) -> dict[str, Model]:
        own = [n for n, m in self.study.models.items() if not m.games or dataset.game in m.games]
        if self.study.recordings and not dataset.plays:  # none could be read, as `problems` says
            return {}
        models = (self.inputs.problems.attempt(plan_model, self.inputs, dataset, n) for n in own)
        return {model.name: model for model in models if model}

    def _plan_regions(self, dataset: Dataset) -> tuple[Step | None, list[str]]:
        with self.inputs.problems.noting():
            if self.study.regions and dataset.mask_grid:
                return plan_regions(self.inputs, self.study.regions, dataset)
        return None, []
