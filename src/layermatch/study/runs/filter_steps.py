"""The steps on single filters, which two sections and the full demo share."""

from layermatch.data.errors import InputError, located
from layermatch.networks import record
from layermatch.networks.recurrent import is_recurrent
from layermatch.study.runs.compute import features, filters
from layermatch.study.runs.compute.features import Sampling
from layermatch.study.runs.datasets import Dataset
from layermatch.study.runs.models import Model
from layermatch.study.runs.plan import Plan
from layermatch.study.schema import FilterSettings
from layermatch.study.steps import Step


def predictivity(plan: Plan, dataset: Dataset, settings: FilterSettings) -> Step | None:
    if not dataset.imaging:
        return None
    model, device = plan.main(dataset, settings), plan.study.device
    design = model.design_of(units(plan, model, model.samplings, settings), settings.layer)
    # Choosing voxels needs inner folds, which a fit at one fixed alpha does not have.
    alphas = plan.study.encoding.alphas
    whole = plan.scores(dataset, model, alphas=alphas if len(set(alphas or ())) > 1 else None)
    arguments = (
        design,
        count_filters(model, settings.layer),
        plan.bold(dataset),
        whole,
        plan.regions[dataset],
    )
    return plan.step(
        "Encoding each filter",
        dataset,
        filters.neural_predictivity,
        *arguments,
        settings,
        alphas,
        device,
    )


def units(
    plan: Plan, model: Model, samplings: list[Sampling], settings: FilterSettings
) -> list[Step]:
    layer = model.network, settings.layer, count_filters(model, settings.layer)
    return [
        Step(
            f"Units of {settings.layer} {play.path.name}",
            features.unit_features,
            *layer,
            play.step,
            sampling,
            plan.study.device,
        )
        for play, sampling in zip(model.dataset.plays, samplings, strict=True)
    ]


def information(
    plan: Plan, datasets: list[Dataset], column: str, discrete: bool, settings: FilterSettings
) -> Step:
    """Over all participants' frames of one game."""
    plays = [play for dataset in datasets for play in dataset.plays]
    arguments = (
        samples(plan, datasets, settings),
        [p.step for p in plays],
        [p.signals for p in plays],
    )
    return Step(
        f"Information about {column}",
        filters.filter_information,
        *arguments,
        column,
        discrete,
        settings,
        plan.study.seed,
    )


def count_filters(model: Model, layer: str) -> int:
    with located(f"Model {model.name!r}"):
        if not model.network:
            raise InputError("[filters] needs a network. Set `model` to one.")
        if is_recurrent(network := model.network.call()):
            raise InputError("[filters] needs a network without a state.")
        shape = record(network, model.dataset.plays[0].recording, [layer], samples=[0])[layer].shape
        if len(shape) != 4:
            raise InputError(f"layer {layer!r} is not convolutional, so it has no filters.")
    return int(shape[1])


def samples(plan: Plan, datasets: list[Dataset], settings: FilterSettings) -> list[Step]:
    models = [plan.main(dataset, settings) for dataset in datasets]
    return [
        step for model in models for step in plan.sampled(model, settings.every, settings.layer)
    ]
