"""One participant at one game, at the Atari paper's size: real frames and simulated BOLD."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from layermatch import simulate
from layermatch.io import read_recording, write_recording
from layermatch.study.demos import folders, full
from layermatch.study.demos.small import layer_responses
from layermatch.worlds import atari

RUNS, PLAY_S, REST_S, VOXEL_MM, VOXELS = 11, 480, 60, 2.3, 100_000
LAYERS = {"sensitive": "conv1", "middling": "conv2", "invariant": "conv3"}
LABELS = [f"sub-01_ses-{run // 3 + 1}_run-{run % 3 + 1}" for run in range(RUNS)]

ENCODING = """
[recordings]
files = "{play}/*.h5"
[bold]
files = "bold/*_bold.nii.gz"
mask = "bold/{mask}.nii.gz"
[models.dqn]
network = "agent"
"""


def every_analysis(game: str) -> str:
    """The models and sections of studies/atari.toml, on this data and its regions."""
    paper = (Path(__file__).parents[1] / "studies/atari.toml").read_text()
    regions = re.search(r"\[regions\].*?(?=\[models)", folders.template("full"), re.DOTALL)[0]
    rest = paper[paper.index("[models.other]") :]
    rest = rest if atari.GAMES[game].nuisance else rest.replace("[invariance]", "")
    return ENCODING.format(play="play", mask="mask") + regions + rest


def write(folder: Path, game: str) -> None:
    """Also a tenth of the frames in `play-tenth`, and a mask with a tenth of the voxels."""
    if (folder / "bold/mask-tenth.nii.gz").exists():
        return
    agent = atari.load_agent(game)
    games = atari.collect(game, agent, runs=RUNS, seconds=PLAY_S, start_s=REST_S, epsilon=0.2)
    for play, label in zip(games, LABELS, strict=True):
        write_recording(play, folder / f"play/{label}.h5")
        write_recording(play.part(slice(0, None, 10)), folder / f"play-tenth/{label}.h5")
    plays = [atari.freeze_scoreboard(read_recording(folder / f"play/{n}.h5")) for n in LABELS]
    schedule = replace(atari.VAE_RECIPES["quick"], steps=300)
    for _ in atari.train_vae(plays[:2], folder / "vae" / game, schedule, held_out_frames=16):
        pass

    grid = simulate.mni_grid(VOXEL_MM)
    grid.mask.ravel()[np.flatnonzero(grid.mask)[VOXELS:]] = False
    plants = [replace(plant, source=LAYERS.get(plant.source, "fc")) for plant in full.PLANTS]
    truth, times_s = simulate.plant(plants, grid, 0.4), np.arange(PLAY_S + 2.0 * REST_S)
    sources = layer_responses(agent, plays, [times_s] * RUNS, seed=0)
    active = [(times_s >= REST_S) & (times_s < REST_S + PLAY_S)] * RUNS
    runs = simulate.simulate_bold(sources, truth, grid, 1.0, active=active)
    for label, series in zip(LABELS, runs, strict=True):
        simulate.write_bold(series, grid, 1.0, folder / "bold" / folders.bold_name(label, grid))
    simulate.write_truth(truth, grid, folder / "bold/planted.nii.gz")
    voxels = np.arange(len(truth.labels))
    folders.write_mask(voxels >= 0, grid, folder / "bold/mask.nii.gz")
    folders.write_mask(voxels % 10 == 0, grid, folder / "bold/mask-tenth.nii.gz")
