"""RDMs of models at frames, and of models and regions at volumes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
import torch
from numpy.typing import NDArray

from layermatch.analysis import rsa
from layermatch.analysis.arrays import standardised, varies
from layermatch.analysis.rsa.distances import find_distance
from layermatch.data.basis import Basis
from layermatch.data.bold import RegionSet
from layermatch.data.device import choose_device
from layermatch.data.errors import InputError, located
from layermatch.data.recording import Recording
from layermatch.networks import record
from layermatch.networks.network import Network
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.compute.design import Design
from layermatch.study.runs.compute.features import annotation_columns, layer_label
from layermatch.study.runs.compute.frames import sampled_frames
from layermatch.study.schema import RsaSettings

EXAMPLE_FRAMES = 150
_LEAST_UNITS = 3
"""A correlation between fewer is always 1 or -1."""
Rdms = dict[str, rsa.RDM]


@dataclass(frozen=True, eq=False)
class Items:
    """The frames of each run that RDMs are made of, and the day of each frame."""

    frames: list[NDArray[np.intp]]
    days: NDArray[np.str_]


def choose_items(
    plays: list[Recording],
    signals: list[pd.DataFrame],
    columns: list[str],
    days: list[str],
    settings: RsaSettings,
) -> Items:
    """Evenly spaced frames, in which all annotated `columns` are visible."""
    frames = [sampled_frames(play, settings.every) for play in plays]
    if columns:
        visible = [table[columns].notna().all(axis=1).to_numpy() for table in signals]
        frames = [own[seen[own]] for own, seen in zip(frames, visible, strict=True)]
    stride = max(1, -(-sum(map(len, frames)) // settings.max_frames))
    frames = [own[::stride] for own in frames]
    return Items(frames, np.repeat(days, list(map(len, frames))))


def layer_rdms(
    name: str,
    network: Network,
    layers: list[str],
    bases: dict[str, Basis] | None,
    plays: list[Recording],
    items: Items,
    distance: str,
    device: str,
) -> Rdms:
    """Distances between the layers' units, and also their components given `bases`."""
    network.to(choose_device(device))
    pairs = [(play, own) for play, own in zip(plays, items.frames, strict=True) if own.size]
    runs = [record(network, play, layers, samples=own) for play, own in pairs]
    patterns = {}
    for layer in layers:
        label = layer_label(name, layer, layers)
        patterns[label] = units = np.concatenate([run[layer] for run in runs])
        if bases and len(bases[layer].components) > 2:
            patterns[f"{label} PCs"] = bases[layer].project(torch.from_numpy(units)).numpy()
    return {label: _rdm(label, x, distance, items.days, device) for label, x in patterns.items()}


def annotation_rdms(
    name: str, signals: list[pd.DataFrame], columns: list[str], items: Items, device: str
) -> Rdms:
    """Euclidean distances between z-scored annotations."""
    rows = pd.concat([table.iloc[own] for table, own in zip(signals, items.frames, strict=True)])
    values = annotation_columns(rows, columns).to_numpy(np.float64)
    return {name: _rdm(name, standardised(values), "euclidean", items.days, device)}


def compare_models(rdms: list[Rdms], items: Items) -> dict[str, Any]:
    """Spearman's rho between all models, and the start of each RDM as percentiles."""
    named = {name: rdm for group in rdms for name, rdm in group.items()}
    size = min(EXAMPLE_FRAMES, len(items.days))
    examples = {
        name: (100 * scipy.stats.rankdata(rdm.distances[:size, :size]) / size**2).reshape(
            size, size
        )
        for name, rdm in named.items()
    }
    return {"rho": rsa.compare(named, "spearman"), "examples": examples, "frames": len(items.days)}


def compare_with_brain(
    designs: dict[str, Design],
    kernels: dict[str, int],
    graded: list[str],
    bold: CleanBold,
    regions: RegionSet,
    days: dict[str, str],
    settings: RsaSettings,
    seed: int,
    device: str,
) -> rsa.RsaTest:
    """`kernels` picks one delay of each model. The regions are the groups, if there are any.

    Components keep their sizes. The features of `graded` models have unrelated units, so those stay
    z-scored, and their distance is Euclidean.
    """
    runs = next(iter(designs.values())).runs
    kept = rsa.whole_blocks(runs, settings.block)
    groups, models = np.array([days[run] for run in runs[kept]]), {}
    for name, design in designs.items():
        layers = list(dict.fromkeys(design.layers))
        for layer in layers:
            columns = (design.kernels == kernels[name]) & (np.array(design.layers) == layer)
            plain = name in graded or columns.sum() < _LEAST_UNITS
            distance = "euclidean" if plain else settings.distance
            scale = 1 if plain else design.scales[columns]
            label, x = layer_label(name, layer, layers), design.values[kept][:, columns] * scale
            models[label] = _rdm(label, x, distance, groups, device)
    alive, brain = varies(bold.data), {}
    for name, voxels in (regions.groups or regions.regions).items():
        if (voxels & alive).sum() > 2:
            brain[name] = _rdm(
                name, bold.data[:, voxels & alive][kept], settings.distance, groups, device
            )
    if not brain:
        raise InputError("no region has three voxels with data.")
    return rsa.permutation_test(
        brain,
        models,
        runs=runs[kept],
        method=settings.method,
        block=settings.block,
        permutations=settings.permutations,
        test=settings.test,
        seed=seed,
        device=device,
    )


def _rdm(name: str, x: NDArray[Any], distance: str, groups: NDArray[Any], device: str) -> rsa.RDM:
    distance = distance if x[0].size >= _LEAST_UNITS else "euclidean"
    if find_distance(distance).needs_spread and not varies(x.reshape(len(x), -1).T).all():
        raise InputError(
            f"{name!r} is silent at some frames, so it has no {distance} distances. Leave it out "
            "of `layers` or of [rsa]."
        )
    with located(f"RDM of {name!r}"):
        return rsa.rdm(x, distance, groups=groups, device=device)
