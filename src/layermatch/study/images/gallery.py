"""A study's networks, checked against its images, and the steps that its sections share."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from layermatch.analysis.rsa.distances import find_distance
from layermatch.data.device import choose_device
from layermatch.data.errors import InputError, Problems, located
from layermatch.networks.network import Network
from layermatch.report.style import colour
from layermatch.study.images import given, layers
from layermatch.study.images.shown import choose_images, matching
from layermatch.study.networks import INCLUDED, open_network
from layermatch.study.schema import Study
from layermatch.study.steps import Step


@dataclass(frozen=True, eq=False)
class Member:
    """One network. A model has several where its pattern matches several files, such as seeds."""

    name: str
    model: str
    source: str
    layers: list[str]
    described: Step
    """Gives a `Layer` for each depth."""
    network: Step | None = None
    """There is none for activations or RDMs that were given."""
    provenance: dict[str, Any] = field(default_factory=dict)
    activation_bytes: int = 0


@dataclass(frozen=True)
class Roster:
    """What a section needs to know in order to name and draw things."""

    models: dict[str, str]
    """Each network's model."""
    layers: list[str]
    colours: dict[str, str]
    distance: str


class Gallery:
    """Building it shows each network one image, so that a mistake ends the run at once."""

    def __init__(self, study: Study, root: Path, problems: Problems) -> None:
        assert study.images
        problems.attempt(choose_device, study.device)
        problems.attempt(find_distance, study.images.distance)
        self.study, self.root = study, root
        self._how = study.images.distance, study.device
        self.notes: list[str] = []
        shown = problems.attempt(choose_images, study.images, root, study.seed)
        if not shown:
            raise problems.error()
        self.shown = shown
        members = [m for name in study.models for m in problems.attempt(self._members, name) or ()]
        problems.raise_any()
        if len(models := {m.name: m.model for m in members}) < len(members):
            raise InputError("One model is named like a numbered network of another. Rename it.")
        colours = {name: colour(number) for number, name in enumerate(study.models)}
        self.roster = Roster(models, _layer_names(members), colours, study.images.distance)
        self.members = [self._at_every_depth(member) for member in members]

    def layer(self, member: Member, depth: int) -> Step:
        return Step(None, layers.pick, member.described, depth)

    @property
    def described(self) -> dict[str, Step]:
        return {member.name: member.described for member in self.members}

    @property
    def spaces(self) -> Step:
        """The `Layer` of the pixels, and of the actions where there are any."""
        arguments = self.shown.step, *self._how
        return Step("Describing pixels and actions", layers.describe_spaces, *arguments)

    def _members(self, model: str) -> list[Member]:
        settings = self.study.models[model]
        sources = settings.arrays or settings.rdms or [str(settings.network)]
        with located(f"Model {model!r}"):
            if not (settings.is_built or settings.network in INCLUDED):
                sources = [str(path.absolute()) for path in matching(sources, self.root)]
            names = [f"{model} {n + 1}" for n in range(len(sources))] if sources[1:] else [model]
            make = self._network if settings.network else self._given
            return [make(name, model, source) for name, source in zip(names, sources, strict=True)]

    def _network(self, name: str, model: str, source: str) -> Member:
        settings, sample = self.study.models[model], self.shown.sample
        opened = open_network(source, settings, self.root, self.study.seed, sample.recordings[0])
        arguments = opened.step, opened.layers, self.shown.step, *self._how
        described = Step(f"Describing {name}", layers.describe_network, *arguments)
        provenance = opened.network.provenance if isinstance(opened.network, Network) else {}
        size, source = opened.size_for(len(sample), "count"), Path(source).name
        return Member(name, model, source, opened.layers, described, opened.step, provenance, size)

    def _given(self, name: str, model: str, source: str) -> Member:
        settings, path = self.study.models[model], Path(source)
        if not (rows := self.shown.rows):
            raise InputError(
                "which row is which image? That is clear only for image files that sort alike by "
                "letter and by number. Name a table with a `file` column in [images], in row order."
            )
        variables: list[str | None] = [*(settings.layers or ())] or [settings.variable]
        for variable in variables:
            if settings.rdms:
                given.read_rdm(path, variable, rows)
            elif missing := given.read_patterns(path, variable, rows)[1]:
                self.notes.append(f"{missing:,} units of {path.name} have NaN, and are left out.")
        arguments = path, variables, rows, bool(settings.rdms), *self._how
        described = Step(f"Describing {name}", given.describe_given, *arguments)
        return Member(name, model, path.name, [v or "all" for v in variables], described)

    def _at_every_depth(self, member: Member) -> Member:
        """A model of one layer, such as a brain region, is compared with each layer of the rest."""
        if (depth := len(self.roster.layers)) == len(member.layers):
            return member
        return replace(member, described=Step(None, layers.repeat, member.described, depth))


def _layer_names(members: list[Member]) -> list[str]:
    """Layers are compared by their place in each network's list."""
    first, *others = [member for member in members if member.layers[1:]] or members
    for other in others:
        if len(other.layers) != len(first.layers):
            raise InputError(
                f"Layers are compared in order, but {first.name!r} has {len(first.layers)} and "
                f"{other.name!r} has {len(other.layers)}. Give lists of one length, or one layer."
            )
    alike = all(member.layers == first.layers for member in others)
    return first.layers if alike else [f"Layer {n + 1}" for n in range(len(first.layers))]
