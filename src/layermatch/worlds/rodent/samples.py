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
_ORB = 20
"""An orb pays 25 or 50, and no other step pays more than 1."""
_CHANCE_REPEATS = 4


def is_rodent(play: Recording) -> bool:
    return play.info.get("world") == "rodent"


def sample(plays: Sequence[Recording], count: int, *, held_out: bool, seed: int) -> Sample:
    """Up to `count` frames that another follows. Every fourth episode of a file is held out.

    The rule looks at one file only, so adding or removing files moves no episode across the split.
    Pieces are never used, since each may go on from an episode on the other side.
    """
    candidates = []
    for play in plays:
        if not is_rodent(play) or play.frames.shape[1:3] != (IMAGE_SIZE, IMAGE_SIZE):
            raise InputError("Give recordings of the rodent, from `collect rodent` or `import`.")
        number = np.unique(play.episode_starts, return_inverse=True)[1]
        side = (number % HELD_OUT_EVERY == HELD_OUT_EVERY - 1) == held_out
        side &= number <= number[-1] - play.info.get("pieces", 0)
        candidates.append(np.flatnonzero(side[:-1] & (number[1:] == number[:-1])))
    tasks = [play.info["task"] for play in plays]
    _check_distinct(plays)
    for task in tasks:
        if not any(len(c) for c, other in zip(candidates, tasks, strict=True) if other == task):
            raise InputError(
                f"No file of {task} has {HELD_OUT_EVERY} episodes with their start, so none can be "
                "held out. Collect more, or import more shards."
            )
    return draw(plays, candidates, tasks, count, seed)


def largest_rewards(plays: Sequence[Recording]) -> dict[str, float]:
    """For each task, the largest reward of one step in its recordings."""
    largest: dict[str, float] = {}
    for play in plays:
        task = play.info["task"]
        largest[task] = max(largest.get(task, 0), float(play.rewards.max()))
    return largest


def targets(chosen: Sample, largest: dict[str, float] | None = None) -> dict[str, NDArray[Any]]:
    """The reward and the action are those that came after each frame.

    Rewards are shares of their task's `largest`, which by default is from the sample's recordings.
    """
    scales = largest_rewards(chosen.recordings) | (largest or {})
    proprioception = chosen.gather(lambda play, at: play.signals["proprioception"][at])
    return {
        "task": np.array([TASKS.index(task) for task in chosen.groups]),
        "reward": chosen.gather(lambda play, at: reward_targets(play, scales)[at, None]),
        "orientation": proprioception[:, sense("world_zaxis")],
        "action": chosen.gather(lambda play, at: play.actions[at + 1]),
        "proprioception": proprioception,
    }


def batch(
    chosen: Sample, largest: dict[str, float] | None = None, *, following: bool = False
) -> Batch:
    """The targets and `images`, and if asked for, the frames `following` them."""
    tensors = {name: torch.from_numpy(values) for name, values in targets(chosen, largest).items()}
    for ahead, name in enumerate(["images", "following"][: 1 + following]):
        tensors[name] = torch.from_numpy(chosen.frames(ahead)).permute(0, 3, 1, 2)
    return tensors


def reward_targets(play: Recording, largest: dict[str, float]) -> NDArray[np.float32]:
    """The reward after each frame, as a share of the task's largest, with a ramp up to each orb."""
    starts = play.episode_starts
    coming = np.append(play.rewards[1:] * (starts[1:] == starts[:-1]), 0)
    spread = coming.copy()
    for frame in np.flatnonzero(coming >= _ORB):
        before = np.arange(max(starts[frame], frame - RAMP_FRAMES + 1), frame)
        ramp = coming[frame] * (1 - (frame - before) / RAMP_FRAMES)
        spread[before] = np.maximum(spread[before], ramp)
    return np.asarray(np.clip(spread / (largest[play.info["task"]] or 1), 0, 1), np.float32)


def _check_distinct(plays: Sequence[Recording]) -> None:
    """An episode that is in two files could be held out in one and trained on in the other."""
    marks = []
    for play in plays:
        moving = play.episode_starts != np.arange(len(play))
        turning = play.signals["proprioception"][moving, sense("sensors_gyro")][:, :2]
        marks.append(np.unique(np.ascontiguousarray(turning, np.float32).view(np.uint64)))
    counts = np.unique_counts(np.concatenate(marks)).counts
    if (repeated := int((counts > 1).sum())) > _CHANCE_REPEATS:
        raise InputError(
            f"{repeated:,} steps are in more than one recording. Use one layout of RL Unplugged, "
            "or collect each file with a seed of its own."
        )
