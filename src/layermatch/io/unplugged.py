"""The rodent's shards from RL Unplugged: whole episodes, or overlapping windows of them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.data.rodent import ACTUATORS, IMAGE_SIZE, SENSES, rodent_recording, sense
from layermatch.io.spool import Spool
from layermatch.io.tfrecords import read_examples

FOLDERS = {
    "rodent_bowl_escape": "bowl",
    "rodent_gaps": "gaps",
    "rodent_mazes": "maze",
    "rodent_two_touch": "two_tap",
}
_SHARD = re.compile(r"train-(\d+)-of-\d+")
_WALKER = "observation/walker/"
_SHAPES = {
    f"{_WALKER}egocentric_camera": (IMAGE_SIZE, IMAGE_SIZE, 3),
    "action": (len(ACTUATORS),),
    "reward": (),
    "step_type": (),
} | {_WALKER + name: (width,) for name, width in SENSES.items()}

Steps = dict[str, NDArray[Any]]


def is_shard(path: Path) -> bool:
    return bool(_SHARD.fullmatch(path.name))


def holds_windows(shard: Path) -> bool:
    return bool(re.fullmatch(r"seq\d+", shard.absolute().parent.name))


def read_shards(shards: Sequence[Path]) -> Recording:
    """One recording from shards of one folder, which gives their task and layout."""
    folder = shards[0].absolute().parents[holds_windows(shards[0])]
    if folder.name not in FOLDERS:
        raise InputError(
            f"{shards[0]} is not in a folder that names its task. Keep shards in "
            f"{', '.join(FOLDERS)}, and windows in a seq2 or seq40 folder inside those."
        )
    records = (steps for shard in track(shards, "shards") for steps in _records(shard))
    spool = Spool()
    episodes, order = (_join if holds_windows(shards[0]) else _keep)(records, spool)
    if not episodes:
        raise InputError(f"{shards[0]} holds no steps.")
    info = {"player": "RL Unplugged", "look": "reference"}
    layout = shards[0].absolute().parent.name
    info["run"] = layout if holds_windows(shards[0]) else _SHARD.findall(shards[0].name)[0]
    pieces = sum(int(episode["step_type"][0] != 0) for episode in episodes)
    extra = {"pieces": pieces} if pieces and holds_windows(shards[0]) else {}
    return rodent_recording(FOLDERS[folder.name], spool.frames(order), episodes, info | extra)


def _records(shard: Path) -> Iterator[Steps]:
    for features in read_examples(shard):
        count = len(features.get("reward", ()))
        for name, shape in _SHAPES.items():
            if (size := len(features.get(name, ()))) != count * np.prod(shape) or not size:
                raise InputError(
                    f"{shard} is not a rodent's shard: a record of {count} steps has {size} "
                    f"values of {name}, where a step has {np.prod(shape):.0f}."
                )
        images, actions, rewards, kinds, *senses = (
            features[name].reshape(count, *shape) for name, shape in _SHAPES.items()
        )
        steps = {"images": images, "actions": actions, "rewards": rewards, "step_type": kinds}
        steps["proprioception"] = np.hstack(senses)
        real = steps["proprioception"][:, sense("world_zaxis")].any(1)  # else it is padding
        if real.any():
            yield {name: values[real] for name, values in steps.items()}


def _keep(records: Iterator[Steps], spool: Spool) -> tuple[list[Steps], list[int]]:
    episodes = []
    for steps in records:
        for image in steps.pop("images"):
            spool.add(image)
        episodes.append(steps | {"actions": _delayed(steps["actions"])})
        steps["rewards"][0] = 0
    return episodes, list(range(len(spool)))


def _join(windows: Iterator[Steps], spool: Spool) -> tuple[list[Steps], list[int]]:
    """Keep each step once, and chain windows by the steps that they share.

    Pieces, which lack their episode's start, come last.
    """
    numbers: dict[bytes, int] = {}
    rows: list[Steps] = []
    following: dict[int, int] = {}
    preceded: set[int] = set()
    for window in windows:
        members, images = [], window.pop("images")
        for step, image in enumerate(images):
            row = {name: values[step].copy() for name, values in window.items()}
            content = image.tobytes() + row["proprioception"].tobytes() + row["actions"].tobytes()
            members.append(numbers.setdefault(hashlib.sha1(content).digest(), len(rows)))
            if members[-1] == len(rows):
                rows.append(row)
                spool.add(image)
        for a, b in pairwise(members):
            if a != b and a not in following and b not in preceded:
                following[a] = b
                preceded.add(b)
    episodes, order = [], []
    firsts = [first for first in range(len(rows)) if first not in preceded]
    for chain in ([first] for first in sorted(firsts, key=lambda at: rows[at]["step_type"] != 0)):
        while chain[-1] in following:
            chain.append(following[chain[-1]])
        steps = {name: np.stack([rows[at][name] for at in chain]) for name in rows[0]}
        episodes.append(steps | {name: _delayed(steps[name]) for name in ("actions", "rewards")})
        order += chain
    return episodes, order


def _delayed(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])
