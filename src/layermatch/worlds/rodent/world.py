"""dm_control's four rodent tasks, stepped without its bookkeeping at every millisecond."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import unknown
from layermatch.data.rodent import LOOKS, SENSES, TASKS, TIME_LIMITS_S
from layermatch.data.seeds import seeded_globally
from layermatch.worlds.rodent.camera import Camera, opengl
from layermatch.worlds.rodent.simulator import BUILDERS, ORBS, RAT, PhysicsError, mujoco

_FALLEN, _DOWN_S = 0.3, 1.5


def check_choices(tasks: Sequence[str] | None, look: str) -> list[str]:
    """The distinct tasks, or all. It refuses unknown names, and a system that cannot draw."""
    chosen = list(dict.fromkeys(tasks or TASKS))
    if odd := [task for task in chosen if task not in TASKS]:
        raise unknown("task", odd[0], TASKS)
    if look not in LOOKS:
        raise unknown("look", look, LOOKS)
    opengl()
    return chosen


class World:
    """One task. Its bodies, layouts, rewards and endings are dm_control's own."""

    def __init__(self, task: str, seed: int, look: str = "fast") -> None:
        check_choices([task], look)
        self.task, self._look, self._random = task, look, np.random.RandomState(seed)
        # dm_control draws mazes, and two-tap's orbs and first heading, from NumPy's global state.
        with seeded_globally(seed):
            self._stock = BUILDERS[task](self._random)
        self._rules = self._stock.task
        for observable in self._rules.observables.values():
            observable.enabled = False
        self._seed, self._episodes = seed, 0
        self._camera: Camera | None = None
        self.terminated = False

    def reset(self, new_layout: bool = True) -> None:
        """Start an episode. Compiling a new layout takes as long as 200 steps."""
        self._episodes += 1
        self.terminated, self._upright_s = False, 0.0
        with seeded_globally(self._seed + self._episodes):
            # A maze's orbs come back only with a new layout.
            if new_layout or self.task == "maze" or not self._camera:
                self.close()
                self._stock.reset()
                self._find_parts()
            else:
                with self._physics.reset_context():
                    for part in (self._rules, *self._rules.iter_entities()):
                        part.initialize_episode(self._physics, self._random)

    def step(self, action: NDArray[np.floating]) -> float:
        """Hold 38 actions for one control step, and return the task's reward."""
        moving = self.task == "two_tap" and any(orb.activated[0] for orb in self._orbs.values())
        with seeded_globally(self._random.randint(2**31)) if moving else nullcontext():
            self._rules.before_step(self._physics, action, self._random)
        try:
            with self._physics.check_invalid_state():
                for _ in range(self._rules.physics_steps_per_control_step):
                    self._substep()
        except PhysicsError:
            self.terminated = True
            return 0.0
        if self.upright >= _FALLEN:
            self._upright_s = self.data.time
        self._rules.after_step(self._physics, self._random)
        reward = float(self._rules.get_reward(self._physics))
        self.terminated = bool(self._rules.should_terminate_episode(self._physics))
        return reward

    @property
    def over(self) -> bool:
        return self.terminated or bool(self.data.time >= TIME_LIMITS_S[self.task])

    @property
    def upright(self) -> float:
        """The cosine of the torso's tilt."""
        return float(self.data.body("walker/torso").xmat[8])

    @property
    def stays_down(self) -> bool:
        """Whether the rodent has lain on its side or back for so long that it will not get up."""
        return bool(self.data.time - self._upright_s >= _DOWN_S)

    def image(self) -> NDArray[np.uint8]:
        assert self._camera
        return self._camera.draw(self.data)

    def proprioception(self) -> NDArray[np.float32]:
        return np.concatenate([read() for read in self._senses], axis=None, dtype=np.float32)

    def waiting_orbs(self) -> list[int]:
        """The geoms of the orbs that can still be touched."""
        return [geom for geom, orb in self._orbs.items() if not np.all(orb.activated)]

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None

    def _substep(self) -> None:
        mujoco.mj_step2(self.model, self.data)
        mujoco.mj_step1(self.model, self.data)
        if self._orbs:
            for geom in self._orbs.keys() & self.data.contact.geom.ravel().tolist():
                self._orbs[geom].after_substep(self._physics, self._random)

    def _find_parts(self) -> None:
        self._physics = physics = self._stock.physics
        self.model, self.data = physics.model.ptr, physics.data.ptr
        entities = list(self._rules.iter_entities())
        self._orbs: dict[int, Any] = {
            int(physics.bind(e.geom).element_id): e for e in entities if isinstance(e, ORBS)
        }
        senses = next(e for e in entities if isinstance(e, RAT)).observables
        self._senses = [getattr(senses, name).observation_callable(physics) for name in SENSES]
        self._camera = Camera(self.model, self._look)
