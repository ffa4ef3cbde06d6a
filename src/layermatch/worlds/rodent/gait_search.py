"""Finding the gait by CMA-ES on flat ground, without vision: first to walk, then to steer."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from layermatch.data.rodent import ACTUATORS, CONTROL_S
from layermatch.data.workers import in_parallel
from layermatch.worlds.rodent.gait import STRIDE, Gait
from layermatch.worlds.rodent.simulator import cma, flat_ground, mujoco

Vector = NDArray[np.float64]

_POPULATION = 20
_NOISE = 0.03
_TOP_SPEED_M_S, _TOP_TURN_RAD_S = 0.6, 2.5
_WALK = [(0.7, 0.0)] * 3 + [(1.0, 0.0)] * 9 + [(0.0, 0.0)] + [(0.5, 0.0)] * 2
_STEER = [
    *[(1.0, 0.0)] * 5,
    *[(0.8, 1.0)] * 3,
    *[(0.4, -1.0)] * 4,
    *[(1.0, 0.5)] * 3,
    *[(1.0, -0.5)] * 2,
    *[(0.7, 0.0)] * 3,
]
_ORB_HEIGHT_M = 0.085
"""A head this high touches the maze's orbs."""
_STILL = ("caudal", "mandible", "toe", "finger", "scapula_L_extend", "scapula_L_supinate")
_HEAD = ("cervical", "atlas")


class Strides(NamedTuple):
    """What was measured at the end of each stride."""

    speed: Vector
    yaw_rate: Vector
    upright: Vector
    gaze_tilt: Vector
    head_height: Vector


def search(
    generations: int = 90, seed: int = 0, workers: int | None = None
) -> Iterator[tuple[Gait, float]]:
    """The gait so far, and its generation's median cost, for 2 x `generations` rounds."""
    walking, turning = _basis(1), _basis(-1)
    split = walking.shape[-1]

    def build(vector: Vector) -> Gait:
        return Gait(walking @ vector[:split], turning[..., : len(vector) - split] @ vector[split:])

    best = np.zeros(0)
    for size, spread, commands in [(split, 0.25, _WALK), (split + turning.shape[-1], 0.06, _STEER)]:
        options = {"popsize": _POPULATION, "seed": seed + 1, "verbose": -9, "bounds": [-1, 1]}
        strategy = cma.CMAEvolutionStrategy(np.pad(best, (0, size - len(best))), spread, options)
        for generation in range(generations):
            tried = strategy.ask()
            jobs = [(build(vector), commands, seed * 100_003 + generation) for vector in tried]
            costs = list(in_parallel(cost, jobs, "gaits", workers))
            strategy.tell(tried, costs)
            best = strategy.result.xfavorite
            yield build(best), float(np.median(costs))


def walk(gait: Gait, commands: list[tuple[float, float]], seed: int) -> Strides:
    """One stride for each drive and turn, from rest, with noise on the actions."""
    model, data = _ground()
    mujoco.mj_resetData(model, data)
    noise = np.random.default_rng(seed).normal(0, _NOISE, (len(commands), len(ACTUATORS)))
    torso, pelvis = data.body("walker/torso"), data.body("walker/pelvis")
    camera, states = data.camera("walker/egocentric"), []
    for command, residuals in zip(commands, noise, strict=True):
        for action in gait.stride(*command, residuals):
            data.ctrl = action
            mujoco.mj_step(model, data, round(CONTROL_S / model.opt.timestep))
        upright = min(torso.xmat[8], pelvis.xmat[8])
        # A camera looks along its -z, with y up.
        gaze = -camera.xmat[2] - 1j * camera.xmat[5]
        states.append([complex(*torso.xpos[:2]), gaze, upright, camera.xmat[7], camera.xpos[2]])
    place, gaze, upright, level, height = np.array(states).T
    gaze, seconds = gaze / np.abs(gaze), STRIDE * CONTROL_S
    speed = (np.diff(place, prepend=place[0]) * gaze.conj()).real / seconds
    yaw = np.diff(np.unwrap(np.angle(gaze)), prepend=np.angle(gaze[0])) / seconds
    return Strides(speed, yaw, upright.real, np.arccos(level.real.clip(-1, 1)), height.real)


def cost(gait: Gait, commands: list[tuple[float, float]], seed: int) -> float:
    """How far the gait is from the commanded speeds and turns, with a level head held high."""
    strides, (drive, turn) = walk(gait, commands, seed), np.array(commands).T
    costs = (
        np.abs(strides.speed - _TOP_SPEED_M_S * drive)
        + 0.15 * np.minimum(np.abs(strides.yaw_rate - _TOP_TURN_RAD_S * turn), 4)
        + 0.5 * np.maximum(0.93 - strides.upright, 0)
        + 0.5 * np.maximum(1 - strides.head_height / _ORB_HEIGHT_M, 0)
        + 0.3 * strides.gaze_tilt
    )
    return float(costs[1:].mean())


def _basis(parity: int) -> Vector:
    """3 x 38 x parameters. Half a period on, walking is its mirror image, and a turn the other."""
    columns = []
    for index, name in enumerate(ACTUATORS):
        if "_R" in name or name.startswith(_STILL):
            continue
        for wave, sign in enumerate([parity, -parity, -parity]):
            column = np.zeros((3, len(ACTUATORS)))
            column[wave, index] = 1
            if "_L" in name:
                column[wave, ACTUATORS.index(name.replace("_L", "_R"))] = sign
            elif name.endswith(("bend", "twist")) != (sign < 0):
                continue
            if not (name.startswith(_HEAD) and (wave or parity < 0)):
                columns.append(column)
    return np.stack(columns, -1)


@cache
def _ground() -> tuple[Any, Any]:
    model = flat_ground()
    return model, mujoco.MjData(model)
