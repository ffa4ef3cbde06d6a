"""Acting with a Q-network, and scoring it."""

from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray
from torch import nn


class EpsilonGreedy:
    """The best action in each environment, or a random one for a share `epsilon` of the steps.

    A random action is held for n steps with probability proportional to 1 / n^2, up to `longest`.
    Some rewards are out of reach of single random steps: Enduro's car must hold the throttle.
    """

    def __init__(
        self, network: nn.Module, n_envs: int, rng: np.random.Generator, longest: int = 1
    ) -> None:
        self.network, self.rng = network, rng
        self.durations = np.arange(1, longest + 1)
        self.odds = self.durations**-2.0 / np.sum(self.durations**-2.0)
        self.held, self.remaining = np.zeros((2, n_envs), np.int64)

    @torch.no_grad()
    def __call__(self, stacks: NDArray[np.uint8], epsilon: float) -> NDArray[np.int64]:
        values = self.network(torch.from_numpy(stacks).to(next(self.network.parameters()).device))
        chance = epsilon / (epsilon + (1 - epsilon) * (self.durations @ self.odds))
        begin = (self.remaining == 0) & (self.rng.random(len(stacks)) < chance)
        self.held[begin] = self.rng.integers(values.shape[1], size=begin.sum())
        self.remaining[begin] = self.rng.choice(self.durations, begin.sum(), p=self.odds)
        exploring = self.remaining > 0
        self.remaining -= exploring
        return np.where(exploring, self.held, values.argmax(1).cpu().numpy())


def episode_scores(
    network: nn.Module, envs: VectorEnv[Any, Any, Any], epsilon: float, seed: int
) -> list[float]:
    """The score of each environment's first episode, so that short episodes are not favoured."""
    rng = np.random.default_rng(seed)
    stacks, _ = envs.reset(seed=int(rng.integers(2**30)))
    scores, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    policy = EpsilonGreedy(network, envs.num_envs, rng)
    while playing.any():
        stacks, rewards, terminated, truncated, _ = envs.step(policy(stacks, epsilon))
        scores += playing * rewards
        playing &= ~(terminated | truncated)
    return [float(score) for score in scores]
