"""What all demos do with their folder."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.bold import Grid
from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.io import nifti
from layermatch.io.atomic import atomic
from layermatch.study.outputs import STATE

TR_S, REST_S = 1.0, 12


def claim(folder: Path, demo: Any) -> None:
    """Mark the folder as this demo's, unless it has someone else's files or another demo."""
    marker, settings = folder / STATE / "demo.json", json.dumps(asdict(demo))
    if marker.exists():
        if marker.read_text() != settings:
            raise InputError(f"{folder} holds a demo with other settings. Name another folder.")
        return
    names = ("study.toml", "play", "bold", "vae", "recordings", "networks")
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(f"{folder / taken[0]} is not the demo's. Name another folder.")
    write_text(marker, settings)


def template(name: str) -> str:
    return Path(__file__).with_name(f"{name}.toml").read_text()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text)


def write_mask(inside: NDArray[np.bool_], grid: Grid, path: Path) -> None:
    with atomic(path) as scratch:
        nifti.to_image(inside, grid).to_filename(scratch)


def with_pulses(play: Recording, rng: np.random.Generator) -> Recording:
    """Add a simulated scanner, whose pulses are noticed within a frame."""
    pulses = np.arange(np.ceil(play.times_s[0]), play.times_s[-1], TR_S)
    late = rng.uniform(0, 1 / 60, len(pulses))
    return replace(play, pulses_s=pulses + late, info=play.info | {"pulses": "simulated"})


def volume_times(play: Recording) -> NDArray[np.float64]:
    return np.arange(0, round(play.ends_s[-1], 3) + REST_S, TR_S)


def in_play(play: Recording) -> NDArray[np.bool_]:
    times = volume_times(play)
    return np.asarray((times >= play.times_s[0]) & (times <= play.ends_s[-1]))


def bold_name(label: str, grid: Grid) -> str:
    return f"{label}_space-{grid.space}_desc-simulated_bold.nii.gz"
