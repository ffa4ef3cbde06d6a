"""Steps that turn frames, events and arrays into features at the times of volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from layermatch.analysis import timing
from layermatch.analysis.arrays import varies
from layermatch.analysis.components import ComponentFitter, fit_basis
from layermatch.data.basis import Basis
from layermatch.data.device import choose_device
from layermatch.data.recording import Recording
from layermatch.io.events import Events
from layermatch.networks import record_batches
from layermatch.networks.dqn import DQN
from layermatch.networks.network import Network
from layermatch.networks.pieces import in_pieces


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
    convolved: NDArray[np.floating] | None = None
    """For frames: volumes x features through the HRF, which GLMs use whatever the delays."""


def layer_label(model: str, layer: str, layers: list[str]) -> str:
    """What tables and figures call one of a model's `layers`."""
    return f"{model} {layer}" if len(layers) > 1 else model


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
    """Each layer's components."""
    values, convolved = _stream(network, list(bases), bases, play, sampling, device)
    columns = [(layer, n + 1) for layer in bases for n in range(len(bases[layer].components))]
    names, layers = [f"{layer} PC{n}" for layer, n in columns], [layer for layer, _ in columns]
    return Features(values, names, layers, convolved)


def unit_features(
    network: Network, layer: str, n_filters: int, play: Recording, sampling: Sampling, device: str
) -> Features:
    """Every unit of one layer, with its filter's number standing for its layer."""
    values, convolved = _stream(network, [layer], {}, play, sampling, device)
    units = np.arange(values.shape[2])
    filters = units * n_filters // len(units)
    return Features(values, list(map(str, units)), list(map(str, filters)), convolved)


def _stream(
    network: Network,
    layers: list[str],
    bases: dict[str, Basis],
    play: Recording,
    sampling: Sampling,
    device: str,
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """By the sampling's kernels and by the HRF. No batch of activations is kept."""
    kernels = sampling.kernels + [timing.hrf()] * bool(sampling.delays_s)
    starts_s, ends_s = play.times_s, play.ends_s
    size = 256 if isinstance(network, DQN) else 128

    def share(model: nn.Module, frames: NDArray[np.intp]) -> NDArray[np.floating]:
        sampler = timing.VolumeSampler(starts_s[frames], ends_s[frames], sampling.times_s, kernels)
        for batch in record_batches(model, play, layers, samples=frames, batch_size=size):
            sampler.add(batch, bases)
        return np.concatenate(list(sampler.result().values()), axis=2)

    shares = in_pieces(share, network, np.arange(len(play)), device)
    sampled = reduce(np.add, shares)
    return sampled[:, : len(sampling.kernels)], sampled[:, -1]


def annotation_columns(signals: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The named signals as numbers, with a column of 0 and 1 for each value of a category."""
    return pd.get_dummies(signals[names], prefix_sep=" ", dtype=float)


def annotation_features(
    signals: pd.DataFrame, names: list[str], play: Recording, sampling: Sampling
) -> Features:
    """While an object is out of sight, its values count as their mean."""
    table = annotation_columns(signals, names)
    filled = table.fillna(table.mean()).fillna(0)
    sampled = _centred_to_volumes(filled.to_numpy(), play.times_s, play.ends_s, sampling)
    return Features(sampled, list(table.columns), ["annotations"] * table.shape[1])


def _centred_to_volumes(
    values: NDArray[Any], starts_s: timing.Seconds, ends_s: timing.Seconds, sampling: Sampling
) -> NDArray[np.floating]:
    """Centred, so that the time before the run looks average rather than like a step."""
    centred = (values - values.mean(0, dtype=np.float64)) * varies(values)
    return timing.to_volumes(centred, starts_s, ends_s, sampling.times_s, sampling.kernels)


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
    sampled = _centred_to_volumes(values, starts, ends, sampling)
    return Features(sampled, names, ["arrays"] * len(names))
