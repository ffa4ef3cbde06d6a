"""Each filter of one layer on its own: what it predicts, encodes and responds to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from layermatch.analysis import decoding, encoding, information
from layermatch.analysis.arrays import varies
from layermatch.data.bold import RegionSet
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.networks.attribution import guided_backprop
from layermatch.networks.network import Network
from layermatch.networks.recording import view_of
from layermatch.study.runs.compute.behaviour import Moves
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.compute.design import Design
from layermatch.study.runs.compute.fits import Scores
from layermatch.study.runs.compute.frames import Layers, sampled_frames
from layermatch.study.schema import FilterSettings
from layermatch.worlds.atari import signals
from layermatch.worlds.atari.games import find_game

PerFilter = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Predictivity:
    """Held-out r of each filter, NaN for a dead one."""

    by_region: pd.DataFrame
    """Filters x regions."""
    overall: PerFilter
    by_voxel: NDArray[np.float64]
    """Filters x chosen voxels, each over the runs that it was chosen for."""
    members: dict[str, NDArray[np.bool_]]
    """Which of those voxels each region has."""
    p_fdr: NDArray[np.float64]
    """Of the whole model, in those voxels."""


@dataclass(frozen=True, eq=False)
class TopFrames:
    table: pd.DataFrame
    frames: NDArray[np.uint8]
    gradients: NDArray[np.float32]


def neural_predictivity(
    design: Design,
    n_filters: int,
    bold: CleanBold,
    whole: Scores,
    regions: RegionSet | None,
    settings: FilterSettings,
    alphas: list[float] | None,
    device: str,
) -> Predictivity:
    """A held-out run is scored on the voxels that the whole model fits best in the other runs."""
    valid = np.isfinite(whole.r)
    areas = {
        name: v & valid for name, v in (regions.regions if regions else {"brain": valid}).items()
    }
    chosen = {
        name: _best(whole.inner, voxels, settings) for name, voxels in areas.items() if voxels.any()
    }
    used = np.any(list(chosen.values()), axis=0)
    voxels = used.any(0)
    y, scores = bold.data[:, voxels], np.full((n_filters, len(used), voxels.sum()), np.nan)
    for number in track(range(n_filters), "filters"):
        x = design.of_layer(str(number))
        if x.size and all(varies(x[design.runs == run]).any() for run in np.unique(design.runs)):
            fit = encoding.ridge(x, y, runs=design.runs, alphas=alphas, device=device)
            scores[number] = fit.run_scores
    by_region = pd.DataFrame({name: scores[:, c[:, voxels]].mean(1) for name, c in chosen.items()})
    weights = used[:, voxels]
    members = {name: c[:, voxels].sum(0) > 0 for name, c in chosen.items()}
    return Predictivity(
        by_region,
        scores[:, weights].mean(1),
        (scores * weights).sum(1) / weights.sum(0),
        members,
        whole.p_fdr[voxels],
    )


def behavioural_predictivity(
    samples: list[Layers], layer: str, moves: Moves, device: str
) -> PerFilter:
    """Balanced accuracy of each filter's decoder of left against right."""
    units = moves.of([run[layer] for run in samples]).swapaxes(0, 1)
    return np.array(
        [
            decoding.decode(x, moves.sides, runs=moves.runs, device=device).accuracy
            if np.ptp(x, 0).any()
            else np.nan
            for x in track(list(units), "filters")
        ]
    )


def filter_information(
    samples: list[Layers],
    plays: list[Recording],
    tables: list[pd.DataFrame],
    column: str,
    discrete: bool,
    settings: FilterSettings,
    seed: int,
) -> PerFilter:
    """The mean, over each filter's units that ever vary, of their information about a signal."""
    target = sampled_signal(plays, tables, column, settings.every)
    visible = np.flatnonzero(target.notna())
    if len(visible) < 10:
        raise InputError(f"{column} is visible in only {len(visible)} of the sampled frames.")
    rows = visible[:: -(-len(visible) // settings.max_frames)]
    edges = np.cumsum([0, *(len(run[settings.layer]) for run in samples)])
    parts = zip(samples, edges, np.split(rows, np.searchsorted(rows, edges[1:-1])), strict=False)
    units = np.concatenate([run[settings.layer][own - start] for run, start, own in parts])
    found = information.mutual_information(
        units, target.to_numpy()[rows], discrete=discrete, seed=seed
    )
    return pd.DataFrame(found.reshape(units.shape[1], -1)).mean(axis=1).to_numpy()


def nuisance_checks(
    plays: list[Recording],
    tables: list[pd.DataFrame],
    pixels: list[Layers] | None,
    every: int,
    seed: int,
) -> dict[str, float]:
    """That the nuisance varies, says little about the moves, and says much about the pixels."""
    nuisance = sampled_signal(plays, tables, find_game(plays[0].game).nuisance or "", every)
    sides = np.concatenate([signals.choices(play)[sampled_frames(play, every)] for play in plays])
    seen, labels = nuisance.notna().to_numpy(), nuisance.to_numpy()
    moved = seen & (sides != signals.NO_CHOICE)
    checks = {
        "entropy_nats": information.entropy(labels[seen]),
        "with_moves_nats": max(0.0, information.label_information(labels[moved], sides[moved])),
    }
    if pixels:
        first = np.concatenate([run["pixels"][:, 0] for run in pixels])[seen]
        checks["with_first_pixel_component_nats"] = information.mutual_information(
            first, labels[seen], seed=seed
        )[0]
    return checks


def sampled_signal(
    plays: list[Recording], tables: list[pd.DataFrame], column: str, every: int
) -> "pd.Series[float]":
    pairs = zip(plays, tables, strict=True)
    return pd.concat([table.iloc[sampled_frames(play, every)] for play, table in pairs])[column]


def top_frames(
    network: Network,
    samples: list[Layers],
    plays: list[Recording],
    labels: list[str],
    settings: FilterSettings,
) -> TopFrames:
    """The sampled frames that drive each filter most, with the strongest one's guided gradient."""
    peaks = np.concatenate([run[settings.layer].max((2, 3)) for run in samples])
    frames = [sampled_frames(play, settings.every) for play in plays]
    run, frame = np.repeat(range(len(plays)), list(map(len, frames))), np.concatenate(frames)
    best = np.argsort(-peaks, axis=0, kind="stable")[:5].T
    rows = [
        (number, rank, labels[run[n]], frame[n], peaks[n, number])
        for number, own in enumerate(best)
        for rank, n in enumerate(own, 1)
    ]
    places = [(plays[run[n]], frame[n : n + 1]) for n in best[:, 0]]
    stacks = torch.cat([view_of(network)(play, index) for play, index in places])
    gradients = guided_backprop(network, stacks, settings.layer, torch.arange(len(stacks)))
    return TopFrames(
        pd.DataFrame(rows, columns=["filter", "rank", "run", "frame", "activation"]),
        np.concatenate([play.frames[index] for play, index in places]),
        gradients.contiguous().numpy(),
    )


def _best(
    inner: NDArray[np.float64], voxels: NDArray[np.bool_], settings: FilterSettings
) -> NDArray[np.bool_]:
    """Runs x voxels."""
    count = min(settings.max_voxels, int(np.ceil(settings.voxel_share * voxels.sum())))
    chosen = np.zeros(inner.shape, bool)
    np.put_along_axis(chosen, np.argsort(np.where(voxels, -inner, np.inf))[:, :count], True, axis=1)
    return chosen
