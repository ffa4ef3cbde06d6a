"""A task as the agent learns it: one decision a stride, and a reward that says when it is warm."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from layermatch.data.rodent import IMAGE_SIZE, PROPRIOCEPTION
from layermatch.worlds.rodent.gait import DECISION, Gait
from layermatch.worlds.rodent.simulator import mujoco
from layermatch.worlds.rodent.world import World

Observation = dict[str, NDArray[Any]]

_REWARD_SCALES = {"bowl": 0.02, "gaps": 0.1, "maze": 0.04, "two_tap": 0.5}
_LARGEST_REWARD = 3.0
_PER_METRE = 4.0
_METRES_PER_RADIAN = 0.4
_STRIDES_PER_LAYOUT = 150


class Strides(gymnasium.Env[Observation, NDArray[np.float32]]):
    """`info["score"]` is the task's own reward. An episode also ends when the rodent stays down."""

    def __init__(self, task: str, gait: Gait) -> None:
        self.task, self.gait = task, gait
        self.action_space = spaces.Box(-np.inf, np.inf, (DECISION,))
        self.observation_space = spaces.Dict(
            images=spaces.Box(0, 255, (3, IMAGE_SIZE, IMAGE_SIZE), np.uint8),
            proprioception=spaces.Box(-np.inf, np.inf, (PROPRIOCEPTION,)),
        )  # type: ignore[assignment]
        self._on_layout = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if seed is not None:
            self.world = World(self.task, seed)
        self.world.reset(new_layout=self._on_layout >= _STRIDES_PER_LAYOUT)
        self._on_layout %= _STRIDES_PER_LAYOUT
        return observe(self.world), {"score": 0.0}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        world, score = self.world, 0.0
        goal, (place, heading, upright) = _goal(world), _pose(world)
        for actions in self.gait.follow(action):
            score += world.step(actions)
            if world.over:
                break
        new_place, new_heading, new_upright = _pose(world)
        if goal is not None:
            progress = _cost(goal, place, heading) - _cost(goal, new_place, new_heading)
        elif self.task == "bowl":
            progress = abs(new_place) - abs(place)
        else:
            progress = ((new_place - place) / heading).real / 2
        reward = min(score * _REWARD_SCALES[self.task], _LARGEST_REWARD)
        reward += _PER_METRE * progress + new_upright - upright
        self._on_layout += 1
        terminated = world.terminated or world.stays_down
        return observe(world), reward, terminated, world.over and not terminated, {"score": score}


def observe(world: World) -> Observation:
    return {"images": world.image().transpose(2, 0, 1), "proprioception": world.proprioception()}


def _pose(world: World) -> tuple[complex, complex, float]:
    """Place and heading in the plane, and the cosine of the torso's tilt."""
    torso, eye = world.data.body("walker/torso"), world.data.camera("walker/egocentric")
    gaze = complex(-eye.xmat[2], -eye.xmat[5])
    return complex(*torso.xpos[:2]), np.exp(1j * np.angle(gaze)), world.upright


def _cost(goal: complex, place: complex, heading: complex) -> float:
    """How far a goal is, in metres, counting the turn towards it while it is near the view."""
    offset = (goal - place) / heading
    turn = min(abs(np.angle(offset)), 1.0) * min(abs(offset) / 0.25, 1.0)
    return float(abs(offset) + _METRES_PER_RADIAN * turn)


def _goal(world: World) -> complex | None:
    """The cheapest orb that no wall hides."""
    place, heading, _ = _pose(world)
    # Rays pass through the rodent, which is in other groups than the walls.
    walls, hit = np.array([1, 0, 0, 1, 1, 1], np.uint8), np.zeros(1, np.int32)
    goals = []
    for geom in world.waiting_orbs():
        orb = world.data.geom_xpos[geom]
        start = np.array([place.real, place.imag, 0.25])
        ray = np.append(orb[:2] - start[:2], 0)
        if not 0 <= mujoco.mj_ray(world.model, world.data, start, ray, walls, 1, -1, hit) < 1:
            goals.append(complex(*orb[:2]))
    return min(goals, key=lambda goal: _cost(goal, place, heading), default=None)
