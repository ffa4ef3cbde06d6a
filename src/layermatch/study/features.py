"""Steps that turn frames, events and arrays into features at the times of volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from layermatch.analysis import cleaning, timing
from layermatch.analysis.arrays import varies
from layermatch.analysis.components import ComponentFitter, fit_basis
from layermatch.data.basis import Basis
from layermatch.data.device import choose_device
from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.io.events import Events
from layermatch.networks import record_batches
from layermatch.networks.network import Network


@dataclass(frozen=True, eq=False)
class Sampling:
    """When a run's volumes were taken, and the delays to sample at. No delays means the HRF."""

    times_s: NDArray[np.float64]
    tr_s: float
    delays_s: Sequence[float]

    @property
    def kernels(self) -> list[timing.Kernel]:
        return [timing.lag(delay, self.tr_s) for delay in self.delays_s] or [timing.hrf()]


@dataclass(frozen=True, eq=False)
class Features:
    """Volumes x kernels x features, and the name and layer of each feature."""

    values: NDArray[np.floating]
    names: list[str]
    layers: list[str]


@dataclass(frozen=True, eq=False)
class Design:
    """The columns that an analysis sees: filtered like the BOLD, and scaled to unit variance."""

    values: NDArray[np.float32]
    names: list[str]
    layers: list[str]
    runs: NDArray[np.intp]
    notes: list[str]

    def of_layer(self, layer: str) -> NDArray[np.float32]:
        return self.values[:, np.array(self.layers) == layer]


def fit_bases(
    network: Network,
    layers: list[str],
    plays: list[Recording],
    n_components: int,
    n_frames: int,
    seed: int,
    device: str,
) -> dict[str, Basis]:
    """Each layer's principal components, from a seeded sample of all the frames."""
    edges = np.cumsum([0, *map(len, plays)])
    sample = np.sort(np.random.default_rng(seed).permutation(edges[-1])[:n_frames])
    fitters = {layer: ComponentFitter() for layer in layers}
    network.to(choose_device(device))
    for play, start, stop in zip(plays, edges, edges[1:], strict=False):
        if (own := sample[(sample >= start) & (sample < stop)] - start).size:
            for batch in record_batches(network, play, layers, samples=own):
                for layer, values in batch.items():
                    fitters[layer].add(values)
    return {layer: fitters.pop(layer).basis(n_components) for layer in layers}


def layer_features(
    network: Network, bases: dict[str, Basis], play: Recording, sampling: Sampling, device: str
) -> Features:
    """Only one batch of activations exists at a time."""
    sampler = timing.VolumeSampler(play.times_s, play.ends_s, sampling.times_s, sampling.kernels)
    for batch in record_batches(network.to(choose_device(device)), play, list(bases)):
        sampler.add(batch, bases)
    columns = [(layer, n + 1) for layer in bases for n in range(len(bases[layer].components))]
    values = np.concatenate(list(sampler.result().values()), axis=2)
    return Features(values, [f"{layer} PC{n}" for layer, n in columns], [c[0] for c in columns])


def event_features(events: Events, sampling: Sampling) -> Features:
    amplitudes, times = events.amplitudes, (events.onsets_s, events.durations_s, sampling.times_s)
    values = timing.events_to_volumes(amplitudes.to_numpy(np.float64), *times, sampling.kernels)
    return Features(values, list(amplitudes.columns), ["events"] * amplitudes.shape[1])


def fit_array_basis(tables: list[pd.DataFrame], n_components: int) -> dict[str, Basis]:
    names = tables[0].columns
    batches = (t.iloc[at : at + 1024][names] for t in tables for at in range(0, len(t), 1024))
    return {"arrays": fit_basis((batch.to_numpy() for batch in batches), n_components)}


def array_features(
    table: pd.DataFrame,
    names: list[str],
    bases: dict[str, Basis],
    play: Recording | None,
    sampling: Sampling,
) -> Features:
    """Rows are volumes if there are as many, and otherwise the frames of `play`."""
    values: NDArray[Any] = table[names].to_numpy()
    if bases:
        parts = np.array_split(values, len(values) // 1024 + 1)
        values = np.concatenate([bases["arrays"].project(torch.tensor(part)) for part in parts])
        names = [f"PC{n + 1}" for n in range(values.shape[1])]
    starts, ends = sampling.times_s - sampling.tr_s / 2, sampling.times_s + sampling.tr_s / 2
    if play is not None and len(values) != len(sampling.times_s):
        starts, ends = play.times_s, play.ends_s
    # Centred, so that the time before the run looks average rather than like a step.
    centred = (values - values.mean(0, dtype=np.float64)) * varies(values)
    sampled = timing.to_volumes(centred, starts, ends, sampling.times_s, sampling.kernels)
    return Features(sampled, names, ["arrays"] * len(names))


def make_design(
    features: list[Features], volumes: list[NDArray[np.intp]], trends: list[NDArray[np.float64]]
) -> Design:
    """Join runs, matching columns by name. A condition that a run lacks is 0 there."""
    layer_of = {
        n: layer for run in features for n, layer in zip(run.names, run.layers, strict=True)
    }
    place = {name: number for number, name in enumerate(layer_of)}
    parts = []
    for run, kept, trend in zip(features, volumes, trends, strict=True):
        full = np.zeros((len(kept), run.values.shape[1], len(place)))
        full[:, :, [place[name] for name in run.names]] = run.values[kept]
        parts.append(cleaning.regress_out(full.reshape(len(kept), -1), trend))
    values = np.concatenate(parts)
    names = np.tile(list(place), features[0].values.shape[1])
    if not (alive := varies(values)).any():
        raise InputError("no feature varies once drift is removed.")
    scaled = (values[:, alive] / values[:, alive].std(0)).astype(np.float32)
    runs = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    kept_names = names[alive].tolist()
    notes = _notes(features, list(place), set(kept_names))
    return Design(scaled, kept_names, [layer_of[name] for name in kept_names], runs, notes)


def _notes(features: list[Features], names: list[str], kept: set[str]) -> list[str]:
    present = [set(run.names) for run in features]
    dropped = [name for name in names if name not in kept]
    partial = [name for name in names if name in kept and not all(name in p for p in present)]
    lists = {"Dropped because they never vary": dropped, "Absent from some runs": partial}
    return [f"{what}: {', '.join(found)}." for what, found in lists.items() if found]
