"""RDMs of models at frames, and of models and regions at volumes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata

from layermatch.analysis import rsa
from layermatch.analysis.arrays import varies
from layermatch.data.basis import Basis
from layermatch.data.bold import RegionSet
from layermatch.data.device import choose_device
from layermatch.data.errors import InputError, located
from layermatch.data.recording import Recording
from layermatch.networks import record
from layermatch.networks.network import Network
from layermatch.study.features import Design, annotation_columns, layer_label
from layermatch.study.fits import CleanBold
from layermatch.study.frames import sampled_frames
from layermatch.study.schema import RsaSettings

EXAMPLE_FRAMES = 150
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
    device: str,
) -> Rdms:
    """Correlation distances between the layers' units, and also their components given `bases`."""
    network.to(choose_device(device))
    pairs = [(play, own) for play, own in zip(plays, items.frames, strict=True) if own.size]
    runs = [record(network, play, layers, samples=own) for play, own in pairs]
    patterns = {}
    for layer in layers:
        label = layer_label(name, layer, layers)
        patterns[label] = units = np.concatenate([run[layer] for run in runs])
        if bases and len(bases[layer].components) > 2:
            centred = units.reshape(len(units), -1) - bases[layer].mean
            patterns[f"{label} PCs"] = centred @ bases[layer].components.T
    return {
        label: _rdm(label, x, "correlation", items.days, device) for label, x in patterns.items()
    }


def annotation_rdms(
    name: str, signals: list[pd.DataFrame], columns: list[str], items: Items, device: str
) -> Rdms:
    """Euclidean distances between z-scored annotations."""
    rows = pd.concat([table.iloc[own] for table, own in zip(signals, items.frames, strict=True)])
    values = annotation_columns(rows, columns).to_numpy(np.float64)
    scaled = values / np.where(varies(values), values.std(0), 1)
    return {name: _rdm(name, scaled, "euclidean", items.days, device)}


def compare_models(rdms: list[Rdms], items: Items) -> dict[str, Any]:
    """Spearman's rho between all models, and the start of each RDM as percentiles."""
    named = {name: rdm for group in rdms for name, rdm in group.items()}
    size = min(EXAMPLE_FRAMES, len(items.days))
    examples = {
        name: (100 * rankdata(rdm.distances[:size, :size]) / size**2).reshape(size, size)
        for name, rdm in named.items()
    }
    return {"rho": rsa.compare(named, "spearman"), "examples": examples, "frames": len(items.days)}


def compare_with_brain(
    designs: dict[str, Design],
    kernels: dict[str, int],
    distances: dict[str, str],
    bold: CleanBold,
    regions: RegionSet,
    days: dict[str, str],
    settings: RsaSettings,
    seed: int,
    device: str,
) -> rsa.RsaTest:
    """`kernels` picks one delay of each model. The regions are the groups, if there are any."""
    runs = next(iter(designs.values())).runs
    kept = rsa.whole_blocks(runs, settings.block)
    groups, models = np.array([days[run] for run in runs[kept]]), {}
    for name, design in designs.items():
        layers = list(dict.fromkeys(design.layers))
        for layer in layers:
            columns = (design.kernels == kernels[name]) & (np.array(design.layers) == layer)
            # Components keep their sizes. Annotations have unrelated units, and stay z-scored.
            distance = distances[name] if columns.sum() > 2 else "euclidean"
            scale = design.scales[columns] if distance == "correlation" else 1
            label, x = layer_label(name, layer, layers), design.values[kept][:, columns] * scale
            models[label] = _rdm(label, x, distance, groups, device)
    alive, brain = varies(bold.data), {}
    for name, voxels in (regions.groups or regions.regions).items():
        if (voxels & alive).sum() > 2:
            brain[name] = _rdm(
                name, bold.data[:, voxels & alive][kept], "correlation", groups, device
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
    )


def _rdm(name: str, x: NDArray[Any], distance: str, groups: NDArray[Any], device: str) -> rsa.RDM:
    if distance == "correlation" and not varies(x.reshape(len(x), -1).T).all():
        raise InputError(
            f"{name!r} is silent at some frames, so it has no correlation distances. Leave it out "
            "of `layers` or of [rsa]."
        )
    with located(f"RDM of {name!r}"):
        return rsa.rdm(x, distance, groups=groups, device=device)
