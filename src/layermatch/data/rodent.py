"""What a recording of the virtual rodent holds, wherever it was made."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.recording import LazyFrames, Recording

CONTROL_S = 0.02
IMAGE_SIZE = 64
TIME_LIMITS_S = {"bowl": 20, "gaps": 30, "maze": 30, "two_tap": 30}
TASKS = tuple(TIME_LIMITS_S)
LOOKS = ("fast", "reference")

_HIND = ("hip_{}_supinate", "hip_{}_abduct", "hip_{}_extend", "knee_{}", "ankle_{}", "toe_{}")
_FORE = (
    *("scapula_{}_supinate", "scapula_{}_abduct", "scapula_{}_extend"),
    *("shoulder_{}", "shoulder_sup_{}", "elbow_{}", "wrist_{}", "finger_{}"),
)
ACTUATORS = (
    *("lumbar_extend", "lumbar_bend", "lumbar_twist"),
    *("cervical_extend", "cervical_bend", "cervical_twist", "caudal_extend", "caudal_bend"),
    *(name.format(side) for side in "LR" for name in _HIND),
    *("atlas", "mandible"),
    *(name.format(side) for side in "LR" for name in _FORE),
)

SENSES = {
    "joints_pos": 30,
    "joints_vel": 30,
    "tendons_pos": 8,
    "tendons_vel": 8,
    "appendages_pos": 15,
    "world_zaxis": 3,
    "sensors_accelerometer": 3,
    "sensors_velocimeter": 3,
    "sensors_gyro": 3,
    "sensors_touch": 4,
}
"""Proprioception, in order, with each part's width. These are the parts that RL Unplugged keeps."""

PROPRIOCEPTION = sum(SENSES.values())


def sense(name: str) -> slice:
    """Where a part lies in proprioception."""
    start = sum(list(SENSES.values())[: list(SENSES).index(name)])
    return slice(start, start + SENSES[name])


def rodent_recording(
    task: str, frames: LazyFrames, episodes: Sequence[dict[str, NDArray[Any]]], info: dict[str, Any]
) -> Recording:
    """Episodes end to end. Each has `actions`, `rewards` and `proprioception` for its frames."""
    actions, rewards, proprioception = (
        np.concatenate([episode[name] for episode in episodes], dtype=np.float32)
        for name in ("actions", "rewards", "proprioception")
    )
    return Recording(
        frames,
        times_s=CONTROL_S * np.arange(len(frames), dtype=np.float64),
        actions=actions,
        rewards=rewards.astype(np.float64),
        episodes=np.repeat(np.arange(len(episodes)), [len(e["rewards"]) for e in episodes]),
        info={"world": "rodent", "task": task} | info,
        signals={"proprioception": proprioception},
    )
