"""The steps that several sections of a report share."""

from dataclasses import dataclass

from layermatch.analysis.resampling import check_block
from layermatch.data.bold import Grid
from layermatch.data.device import choose_device
from layermatch.study import fits
from layermatch.study.inputs import Dataset, Inputs
from layermatch.study.models import Model, plan_model
from layermatch.study.steps import Step


@dataclass(frozen=True, eq=False)
class Subject:
    """What a section needs to know of a dataset in order to draw and name things."""

    name: str
    grid: Grid
    runs: list[str]


class Plan:
    """Building it checks every model against every dataset."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.study, self.datasets = inputs, inputs.study, inputs.datasets
        choose_device(self.study.device)
        if self.study.encoding.test == "paper":
            check_block(min(len(run.volumes) for run in inputs.runs), self.study.encoding.block)
        self.models = {
            dataset: {name: plan_model(inputs, dataset, name) for name in self.study.models}
            for dataset in self.datasets
        }

    def subject(self, dataset: Dataset) -> Subject:
        return Subject(dataset.name, dataset.grid, [run.file.label for run in dataset.runs])

    def bold(self, dataset: Dataset) -> Step:
        scans = [run.scan for run in dataset.runs]
        kept, nuisances = [r.volumes for r in dataset.runs], [r.nuisance for r in dataset.runs]
        label = f"Cleaning BOLD {dataset.name}".strip()
        return Step(label, fits.clean_bold, scans, dataset.grid, kept, nuisances)

    def scores(self, dataset: Dataset, model: Model) -> Step:
        study, label = self.study, f"Encoding model {model.name} {dataset.name}".strip()
        # The level and the choice of figures do not change a fit, so they stay out of its key.
        settings = study.encoding.model_copy(update={"q": 0.05, "by_layer": True})
        data = model.design, self.bold(dataset)
        return Step(label, fits.fit_and_test, *data, settings, study.seed, study.device)

    def layer_scores(self, dataset: Dataset, model: Model) -> Step | None:
        if not self.study.encoding.by_layer or len(model.layers) < 2:
            return None
        label = f"Each layer of {model.name} alone {dataset.name}".strip()
        data = model.design, self.bold(dataset)
        return Step(label, fits.fit_layers, *data, self.study.encoding.alphas, self.study.device)
