"""Frames of the rodent with their targets, drawn equally from the tasks and split by episode."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.data.rodent import IMAGE_SIZE, TASKS, sense
from layermatch.data.sample import Sample, draw
from layermatch.training.objectives import Batch

HELD_OUT_EVERY = 4
RAMP_FRAMES = 20
_ORB_REWARDS = {"maze": 50.0, "two_tap": 25.0}
"""The other tasks pay at most 1 a step."""


def is_rodent(play: Recording) -> bool:
    return play.info.get("world") == "rodent"


def sample(plays: Sequence[Recording], count: int, *, held_out: bool, seed: int) -> Sample:
    """Up to `count` frames that another follows. Every fourth episode of a file is held out.

    The rule looks at one file only, so no choice of files can move an episode across the split.
    """
    candidates = []
    for play in plays:
        if not is_rodent(play) or play.frames.shape[1:3] != (IMAGE_SIZE, IMAGE_SIZE):
            raise InputError("Give recordings of the rodent, from `collect rodent` or `import`.")
        number = np.unique(play.episode_starts, return_inverse=True)[1]
        side = (number % HELD_OUT_EVERY == HELD_OUT_EVERY - 1) == held_out
        candidates.append(np.flatnonzero(side[:-1] & (number[1:] == number[:-1])))
    tasks = [play.info["task"] for play in plays]
    for task in tasks:
        if not any(len(c) for c, other in zip(candidates, tasks, strict=True) if other == task):
            raise InputError(
                f"No file of {task} has {HELD_OUT_EVERY} episodes, so none can be held out."
            )
    return draw(plays, candidates, tasks, count, seed)


def targets(chosen: Sample) -> dict[str, NDArray[Any]]:
    """The reward and the action are those that came after each frame."""
    proprioception = chosen.gather(lambda play, at: play.signals["proprioception"][at])
    return {
        "task": np.array([TASKS.index(task) for task in chosen.groups]),
        "reward": chosen.gather(lambda play, at: reward_targets(play)[at, None]),
        "orientation": proprioception[:, sense("world_zaxis")],
        "action": chosen.gather(lambda play, at: play.actions[at + 1]),
        "proprioception": proprioception,
    }


def batch(chosen: Sample, *, following: bool = False) -> Batch:
    """The targets and `images`, and if asked for, the frames `following` them."""
    tensors = {name: torch.from_numpy(values) for name, values in targets(chosen).items()}
    for ahead, name in enumerate(["images", "following"][: 1 + following]):
        tensors[name] = torch.from_numpy(chosen.frames(ahead)).permute(0, 3, 1, 2)
    return tensors


def reward_targets(play: Recording) -> NDArray[np.float32]:
    """The reward after each frame, as a share of the task's largest, with a ramp up to each orb."""
    starts, task = play.episode_starts, play.info["task"]
    coming = np.append(play.rewards[1:] * (starts[1:] == starts[:-1]), 0)
    shares = np.clip(coming / _ORB_REWARDS.get(task, 1), 0, 1).astype(np.float32)
    for frame in np.flatnonzero(shares > 0.5) if task in _ORB_REWARDS else ():
        before = np.arange(max(starts[frame], frame - RAMP_FRAMES + 1), frame)
        shares[before] = np.maximum(shares[before], 1 - (frame - before) / RAMP_FRAMES)
    return np.asarray(shares)
