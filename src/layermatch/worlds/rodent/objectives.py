"""The paper's objectives for the ResNet, and the presets that train them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from layermatch.data.rodent import ACTUATORS, PROPRIOCEPTION, TASKS
from layermatch.networks.heads import Autoencoder, Cloner, Contrastive, Predictor
from layermatch.networks.network import Network
from layermatch.networks.resnet import ResNet
from layermatch.training import fitting
from layermatch.training.fitting import Schedule
from layermatch.training.objectives import (
    negative_elbo,
    pairing_error,
    prediction_error,
    reconstruction_error,
)

_OUTPUTS = {"task": (len(TASKS), "linear"), "reward": (1, "sigmoid"), "orientation": (3, "tanh")}


@dataclass(frozen=True)
class Objective:
    build: Callable[[], Network]
    loss: fitting.Objective | None
    initialisation: str = "glorot"
    following: bool = False
    """Whether the loss needs each image's next frame in its batch."""


def _supervised(*targets: str) -> Objective:
    outputs = {name: _OUTPUTS[name] for name in targets}
    return Objective(partial(Predictor, outputs), prediction_error, "truncated_normal")


def _cloning(vision: bool, senses: int) -> Objective:
    build = partial(Cloner, len(ACTUATORS), vision, senses)
    return Objective(build, prediction_error, "truncated_normal")


OBJECTIVES = {
    "vae": Objective(partial(Autoencoder, variational=True), negative_elbo),
    "autoencoder": Objective(Autoencoder, reconstruction_error),
    "contrastive": Objective(Contrastive, pairing_error, following=True),
    "task": _supervised("task"),
    "reward": _supervised("reward"),
    "orientation": _supervised("orientation"),
    "all": _supervised(*_OUTPUTS),
    "clone_vision": _cloning(True, 0),
    "clone_both": _cloning(True, PROPRIOCEPTION),
    "clone_proprioception": _cloning(False, PROPRIOCEPTION),
    "untrained": Objective(ResNet, None),
}


@dataclass(frozen=True)
class Preset:
    schedule: Schedule
    frames: int
    """The most training frames, over all tasks."""
    seeds: int = 3


_APPENDIX = partial(Schedule, learning_rate=1e-3, l2=1e-3, drops=(0.6, 0.8, 0.9))
PRESETS = {
    "small": Preset(_APPENDIX(epochs=0, steps=900, batch_size=128, mixed_precision=True), 32_000),
    # The paper gives neither the number of frames nor when and how far the rate drops.
    "paper": Preset(_APPENDIX(epochs=75, batch_size=128, mixed_precision=False), 200_000),
    "brief": Preset(_APPENDIX(epochs=2, batch_size=32, mixed_precision=True), 1600, seeds=2),
}
