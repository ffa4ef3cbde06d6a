"""The quick demo: each layer of one agent is planted in one region."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layermatch import simulate
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.io import read_recording, write_recording
from layermatch.networks.network import Network
from layermatch.study.demos import folders
from layermatch.study.demos.folders import REST_S, TR_S
from layermatch.study.runs.compute.features import Sampling, fit_bases, layer_features
from layermatch.study.schema import DEFAULT_COMPONENTS
from layermatch.worlds import atari

log = logging.getLogger(__name__)

BASIS_FRAMES = 1500
PLANTS = (
    simulate.Plant("occipital pole", "conv1", (14, -88, 4)),
    simulate.Plant("lateral occipital", "conv2", (44, -70, 14)),
    simulate.Plant("superior parietal", "conv3", (24, -58, 56)),
    simulate.Plant("precentral", "fc", (36, -10, 54)),
)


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
    folders.claim(folder, demo)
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
        shown = [atari.freeze_scoreboard(read_recording(path)) for path in paths]
        _simulate(folder / "bold", agent, shown, demo)
        folders.write_text(study, folders.template("small"))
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
    rng = np.random.default_rng(demo.seed)
    return [folders.with_pulses(play, rng) for play in plays]


def _simulate(folder: Path, agent: Network, plays: list[Recording], demo: Demo) -> None:
    grid = simulate.mni_grid(demo.voxel_mm)
    truth, active = simulate.plant(PLANTS, grid, demo.r), [folders.in_play(play) for play in plays]
    layers = layer_responses(agent, plays, [folders.volume_times(p) for p in plays], demo.seed)
    sources = simulate.distinctive(layers, TR_S, active)
    runs = simulate.simulate_bold(sources, truth, grid, TR_S, active=active, seed=demo.seed)
    for number, series in zip(track(range(1, len(plays) + 1), "runs"), runs, strict=True):
        simulate.write_bold(
            series, grid, TR_S, folder / folders.bold_name(f"run-{number:02}", grid)
        )
    simulate.write_truth(truth, grid, folder / "planted.nii.gz")
    folders.write_mask(np.ones(len(truth.labels), bool), grid, folder / "mask.nii.gz")
