"""Replay memory that stores each frame once and builds n-step transitions when sampled."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layermatch.networks.resizing import stacked


class Transitions(NamedTuple):
    """A batch whose target is `returns + discounts * value(next_stacks)`."""

    stacks: NDArray[np.uint8]
    actions: NDArray[np.int64]
    returns: NDArray[np.float32]
    discounts: NDArray[np.float32]
    next_stacks: NDArray[np.uint8]


class Replay:
    """A ring of time steps x environments, for environments that reset on the step after an end.

    That extra step holds an episode's last observation. It is bootstrapped from when the episode
    was cut short, and never sampled as a starting point.
    """

    def __init__(self, capacity: int, stack_shape: tuple[int, ...]) -> None:
        """`stack_shape` is environments x history x height x width."""
        n_envs, self.history, *screen = stack_shape
        self.length = capacity // n_envs
        shape = (self.length, n_envs)
        self.frames = np.zeros((*shape, *screen), np.uint8)
        self.actions = np.zeros(shape, np.int64)
        self.rewards = np.zeros(shape, np.float32)
        self.terminal = np.zeros(shape, bool)
        self.last = np.zeros(shape, bool)
        self.age = np.zeros(shape, np.int64)
        self.count = 0

    def add(
        self,
        stacks: NDArray[np.uint8],
        actions: NDArray[np.int64],
        rewards: NDArray[np.floating],
        terminal: NDArray[np.bool_],
        last: NDArray[np.bool_],
    ) -> None:
        """Store one step of every environment.

        `terminal` says that nothing after this action counts toward its value. `last` says that
        `stacks` closes an episode, so the action was ignored.
        """
        now, before = self.count % self.length, (self.count - 1) % self.length
        self.age[now] = np.where(self.last[before], 0, self.age[before] + 1) if self.count else 0
        self.frames[now], self.actions[now], self.rewards[now] = stacks[:, -1], actions, rewards
        self.terminal[now], self.last[now] = terminal, last
        self.count += 1

    def sample(
        self, size: int, n_step: int, discount: float, rng: np.random.Generator
    ) -> Transitions:
        """Draw `size` transitions uniformly."""
        start, envs = self._draw(size, n_step, rng)
        end = start.copy()
        returns, discounts = np.zeros(size, np.float32), np.ones(size, np.float32)
        going = np.ones(size, bool)
        for _ in range(n_step):
            returns += going * discounts * self.rewards[end, envs]
            discounts[going] *= discount * ~self.terminal[end, envs][going]
            end = (end + going) % self.length
            going &= (discounts > 0) & ~self.last[end, envs]
        stacks, next_stacks = self._stacks(start, envs), self._stacks(end, envs)
        return Transitions(stacks, self.actions[start, envs], returns, discounts, next_stacks)

    def _draw(
        self, size: int, n_step: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        oldest = self.count - self.length + self.history - 1 if self.count > self.length else 0
        steps, envs = np.zeros(size, np.int64), np.zeros(size, np.int64)
        redraw = np.ones(size, bool)
        while missing := int(redraw.sum()):
            steps[redraw] = rng.integers(oldest, self.count - n_step, missing) % self.length
            envs[redraw] = rng.integers(self.last.shape[1], size=missing)
            redraw = self.last[steps, envs]
        return steps, envs

    def _stacks(self, steps: NDArray[np.int64], envs: NDArray[np.int64]) -> NDArray[np.uint8]:
        planes, ages = [], self.age[steps, envs]
        for back in reversed(range(self.history)):
            planes.append(self.frames[(steps - back) % self.length, envs])
            planes[-1][ages < back] = 0  # the environment pads with black
        return stacked(planes)
