"""An ordinary study folder to try layermatch on: real frames, a trained agent, simulated BOLD."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layermatch import simulate
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.io import nifti, read_recording, write_recording
from layermatch.io.atomic import atomic
from layermatch.networks.network import Network
from layermatch.study.features import Sampling, fit_bases, layer_features
from layermatch.study.outputs import STATE
from layermatch.study.schema import DEFAULT_COMPONENTS
from layermatch.worlds import atari

log = logging.getLogger(__name__)

TR_S, REST_S, BASIS_FRAMES = 1.0, 12, 1500
PLANTS = (
    simulate.Plant("occipital pole", "conv1", (14, -88, 4)),
    simulate.Plant("lateral occipital", "conv2", (44, -70, 14)),
    simulate.Plant("superior parietal", "conv3", (24, -58, 56)),
    simulate.Plant("precentral", "fc", (36, -10, 54)),
)
STUDY = '''\
# Written by `layermatch demo`. The frames are real and the BOLD is simulated.
# Edit this file and run it again with `layermatch run study.toml`.
title = "Finding a DQN's layers in a simulated brain"
description = """
The frames are real Atari play, and the network is a trained DQN. Each of its four layers drives \\
one region of a simulated brain, through the features that it shares least with the other three. \\
The analysis is not told where."""
output = "."

[recordings]
files = "play/run-*.h5"

[bold]
files = "bold/run-*_bold.nii.gz"
mask = "bold/mask.nii.gz"

[models.dqn]
network = "agent"

[planted]
image = "bold/planted.nii.gz"
'''


@dataclass(frozen=True)
class Demo:
    """The size of the demo. `play` names recordings to use in place of the agent's own."""

    runs: int = 6
    seconds: float = 200
    voxel_mm: float = 4
    r: float = 0.6
    seed: int = 0
    play: Sequence[str] = ()


def write_demo(folder: Path, demo: Demo) -> Path:
    """Write the study unless it is there already, and return its file."""
    study = folder / "study.toml"
    plays = _read_plays(demo.play) if not study.exists() else []
    _claim(folder, demo)
    if not study.exists():
        agent = atari.load_agent((plays[0].game or "pong") if plays else "pong")
        paths = [folder / f"play/run-{n + 1:02}.h5" for n in range(len(plays) or demo.runs)]
        if not all(path.exists() for path in paths):
            log.info("Recording gameplay")
            for play, path in zip(
                plays or _collect(agent, demo), track(paths, "runs"), strict=True
            ):
                write_recording(play, path)
        log.info("Simulating BOLD")
        _simulate(folder / "bold", agent, [read_recording(path) for path in paths], demo)
        with atomic(study) as scratch:
            scratch.write_text(STUDY)
    return study


def layer_responses(
    network: Network, plays: list[Recording], times_s: list[NDArray[np.float64]], seed: int
) -> list[dict[str, NDArray[np.floating]]]:
    """For each run, each layer's components convolved with the HRF.

    They come from a sample of frames of their own, not from the one that a study will draw.
    """
    layers = list(network.feature_layers)
    bases = fit_bases(network, layers, plays, DEFAULT_COMPONENTS, BASIS_FRAMES, seed + 1, "auto")
    runs = [
        layer_features(network, bases, play, Sampling(times, TR_S, ()), "auto")
        for play, times in zip(track(plays, "runs"), times_s, strict=True)
    ]
    return [{n: run.values[:, 0, np.array(run.layers) == n] for n in layers} for run in runs]


def _claim(folder: Path, demo: Demo) -> None:
    """Mark the folder as this demo's, unless it has someone else's files or another demo."""
    marker, settings = folder / STATE / "demo.json", json.dumps(asdict(demo))
    if marker.exists():
        if marker.read_text() != settings:
            raise InputError(f"{folder} holds a demo with other settings. Name another folder.")
        return
    if taken := [name for name in ("study.toml", "play", "bold") if os.path.lexists(folder / name)]:
        raise InputError(f"{folder / taken[0]} is not the demo's. Name another folder.")
    with atomic(marker) as scratch:
        scratch.write_text(settings)


def _read_plays(paths: Sequence[str]) -> list[Recording]:
    plays = [read_recording(path) for path in paths]
    if len(plays) == 1 or len({play.game for play in plays}) > 1:
        raise InputError("Give at least two recordings, all of one game.")
    return plays


def _collect(agent: Network, demo: Demo) -> list[Recording]:
    plays = atari.collect(
        "pong",
        agent,
        runs=demo.runs,
        seconds=demo.seconds,
        start_s=REST_S,
        epsilon=0.1,
        seed=demo.seed,
    )
    # A simulated scanner, whose pulses are noticed at the next frame.
    rng, pulses = np.random.default_rng(demo.seed), np.arange(REST_S, REST_S + demo.seconds, TR_S)
    return [
        replace(
            play,
            pulses_s=pulses + rng.uniform(0, 1 / 60, len(pulses)),
            info=play.info | {"pulses": "simulated"},
        )
        for play in plays
    ]


def _simulate(folder: Path, agent: Network, plays: list[Recording], demo: Demo) -> None:
    grid = simulate.mni_grid(demo.voxel_mm)
    truth = simulate.plant(PLANTS, grid, demo.r)
    times = [np.arange(0, play.ends_s[-1] + REST_S, TR_S) for play in plays]
    active = [(t >= p.times_s[0]) & (t <= p.ends_s[-1]) for p, t in zip(plays, times, strict=True)]
    sources = simulate.distinctive(layer_responses(agent, plays, times, demo.seed), TR_S, active)
    runs = simulate.simulate_bold(sources, truth, grid, TR_S, active=active, seed=demo.seed)
    for number, series in zip(track(range(1, len(plays) + 1), "runs"), runs, strict=True):
        name = f"run-{number:02}_space-{grid.space}_desc-simulated_bold.nii.gz"
        simulate.write_bold(series, grid, TR_S, folder / name)
    simulate.write_truth(truth, grid, folder / "planted.nii.gz")
    with atomic(folder / "mask.nii.gz") as scratch:
        nifti.to_image(np.ones(len(truth.labels), bool), grid).to_filename(scratch)
