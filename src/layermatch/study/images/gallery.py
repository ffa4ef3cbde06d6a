"""A study's networks, checked against its images, and the steps that its sections share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from layermatch.data.device import choose_device
from layermatch.data.errors import InputError, located
from layermatch.networks import external, load_network, record
from layermatch.networks.network import Network
from layermatch.networks.weights import identity
from layermatch.report.style import colour
from layermatch.study.images import layers
from layermatch.study.images.shown import choose_images, matching
from layermatch.study.schema import ModelSettings, Study
from layermatch.study.steps import Step
from layermatch.worlds.rodent.agents import AGENT

MAX_ACTIVATION_BYTES = 8 * 2**30


@dataclass(frozen=True, eq=False)
class Member:
    """One network. A model has several where its pattern matches several files, such as seeds."""

    name: str
    model: str
    source: str
    network: Step
    layers: list[str]
    described: Step
    """Gives a `Layer` for each of `layers`."""
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Roster:
    """What a section needs to know in order to name and draw things."""

    models: dict[str, str]
    """Each network's model."""
    layers: list[str]
    colours: dict[str, str]


class Gallery:
    """Building it shows each network one image, so that a mistake ends the run at once."""

    def __init__(self, study: Study, root: Path) -> None:
        assert study.images
        choose_device(study.device)
        self.study, self.root = study, root
        self.shown = choose_images(study.images, root, study.seed)
        self.members = [m for name in study.models for m in self._members(name)]
        if len(models := {m.name: m.model for m in self.members}) < len(self.members):
            raise InputError("One model is named like a numbered network of another. Rename it.")
        colours = {name: colour(number) for number, name in enumerate(study.models)}
        self.roster = Roster(models, self._layer_names(), colours)

    def layer(self, member: Member, depth: int) -> Step:
        return Step(None, layers.pick, member.described, depth)

    @property
    def described(self) -> dict[str, Step]:
        return {member.name: member.described for member in self.members}

    @property
    def spaces(self) -> Step:
        """The `Layer` of the pixels, and of the actions where there are any."""
        arguments = self.shown.step, self.study.device
        return Step("Describing pixels and actions", layers.describe_spaces, *arguments)

    def _members(self, model: str) -> list[Member]:
        settings = self.study.models[model]
        name = str(settings.network)
        with located(f"Model {model!r}"):
            if settings.is_built:
                arguments = name, str(self.root.absolute()), self.study.seed
                network, files = external.build(*arguments)
                step = Step(None, layers.build, *arguments, [identity(network), files])
                return [self._member(model, model, name, step, network)]
            paths = [AGENT] if name == "rodent" else matching([name], self.root)
            steps = [Step(None, load_network, path) for path in paths]
            names = [f"{model} {n + 1}" for n in range(len(paths))] if paths[1:] else [model]
            return [
                self._member(own, model, path.name, step, step.call())
                for own, path, step in zip(names, paths, steps, strict=True)
            ]

    def _member(self, name: str, model: str, source: str, step: Step, network: nn.Module) -> Member:
        settings, sample = self.study.models[model], self.shown.sample
        ours = network if isinstance(network, Network) else None
        if not (
            names := list(dict.fromkeys(settings.layers or (ours and ours.feature_layers) or ()))
        ):
            choices = ", ".join(name for name, _ in network.named_children())
            raise InputError(f"set `layers`. Its outermost ones are: {choices}.")
        view = None if ours else _view(settings)
        try:
            first = record(network, sample.recordings[0], names, samples=[0], preprocess=view)
        except RuntimeError as error:
            raise InputError(f"it cannot take the images. Check `size`. ({error})") from error
        if (size := len(sample) * sum(a.nbytes for a in first.values())) > MAX_ACTIVATION_BYTES:
            raise InputError(
                f"its layers would take {size / 2**30:.0f} GB, and the limit is 8. "
                "Name fewer or smaller `layers`, or lower `count`."
            )
        arguments = step, names, view, self.shown.step, self.study.device
        described = Step(f"Describing {name}", layers.describe_network, *arguments)
        return Member(name, model, source, step, names, described, ours.provenance if ours else {})

    def _layer_names(self) -> list[str]:
        """Layers are compared by their place in each network's list."""
        first = self.members[0]
        for other in self.members:
            if len(other.layers) != len(first.layers):
                raise InputError(
                    f"Layers are compared in order, but {first.name!r} has {len(first.layers)} "
                    f"and {other.name!r} has {len(other.layers)}. Set `layers` to lists as long."
                )
        alike = all(member.layers == first.layers for member in self.members)
        return first.layers if alike else [f"Layer {n + 1}" for n in range(len(first.layers))]


def _view(settings: ModelSettings) -> external.Normalised:
    return external.Normalised(settings.size, tuple(settings.mean), tuple(settings.std))
