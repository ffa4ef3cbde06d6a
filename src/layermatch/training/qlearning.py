"""Deep Q-learning on any Gymnasium vector environment that shows frame stacks."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor, nn
from torch.nn import functional

from layermatch.data.device import precision
from layermatch.data.workers import keep_memory
from layermatch.training.loop import Learner
from layermatch.training.policy import EpsilonGreedy
from layermatch.training.replay import Replay, Transitions


@dataclass(frozen=True)
class Recipe:
    """Settings of a training run. A step is one action in one environment."""

    steps: int
    n_envs: int
    batch_size: int
    steps_per_update: int
    optimizer: Literal["adam", "rmsprop"]
    learning_rate: float
    final_learning_rate: float
    n_step: int
    double_q: bool
    replay_steps: int
    warmup_steps: int
    target_steps: int
    final_epsilon: float
    epsilon_steps: int
    longest_exploration: int
    favour_contrast: bool
    mixed_precision: bool
    discount: float = 0.99


def td_loss(values: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """Huber loss of the chosen actions' values, whose gradient is the error clipped at 1."""
    return functional.huber_loss(values.gather(1, actions[:, None])[:, 0], targets)


def td_targets(returns: Tensor, discounts: Tensor, judge: Tensor, chooser: Tensor) -> Tensor:
    """Returns plus the discounted value, by `judge`, of the action that `chooser` prefers."""
    return returns + discounts * judge.gather(1, chooser.argmax(1, keepdim=True))[:, 0]


class QLearner(Learner):
    """The replay memory is not saved. A resumed run refills it by playing."""

    parts = ("network", "target", "optimizer")

    def __init__(self, network: nn.Module, recipe: Recipe, seed: int, device: torch.device) -> None:
        self.network, self.recipe, self.seed, self.device = network.to(device), recipe, seed, device
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.optimizer = (
            torch.optim.Adam(network.parameters(), eps=2e-5, fused=True)
            if recipe.optimizer == "adam"
            else torch.optim.RMSprop(network.parameters(), alpha=0.95, eps=1e-6)
        )

    def run(self, envs: VectorEnv[Any, Any, Any]) -> Iterator[list[float]]:
        """Train up to `recipe.steps`, yielding the scores of the episodes that each round ends.

        The warm-up that fills the memory does not count as steps. Where the environment's info
        has `life_lost`, values stop there while the episode goes on.
        """
        keep_memory()
        recipe, rng = self.recipe, np.random.default_rng([self.seed, self.step])
        stacks, _ = envs.reset(seed=int(rng.integers(2**30)))
        replay = Replay(recipe.replay_steps, stacks.shape)
        scores, ended = np.zeros(envs.num_envs), np.zeros(envs.num_envs, bool)
        policy = EpsilonGreedy(self.network, envs.num_envs, rng, recipe.longest_exploration)
        while self.step < recipe.steps:
            epsilon = np.interp(self.step, [0, recipe.epsilon_steps], [1, recipe.final_epsilon])
            with precision(self.device, self.recipe.mixed_precision):
                actions = policy(stacks, float(epsilon))
            following, rewards, terminated, truncated, info = envs.step(actions)
            terminal = terminated | info.get("life_lost", False)
            replay.add(stacks, actions, np.clip(rewards, -1, 1), terminal, ended)
            stacks, ended = following, terminated | truncated
            if replay.count > max(recipe.warmup_steps / envs.num_envs, recipe.n_step):
                self._learn(replay, envs.num_envs, rng)
            scores += rewards
            yield scores[ended].tolist()
            scores[ended] = 0

    def _learn(self, replay: Replay, new_steps: int, rng: np.random.Generator) -> None:
        recipe, before = self.recipe, self.step
        self.step += new_steps
        rates = [recipe.learning_rate, recipe.final_learning_rate]
        rate = float(np.interp(before, [0, recipe.steps], rates))
        for _ in range(self.step // recipe.steps_per_update - before // recipe.steps_per_update):
            batch = replay.sample(recipe.batch_size, recipe.n_step, recipe.discount, rng)
            self.descend(self._loss(batch), rate)
        if self.step // recipe.target_steps > before // recipe.target_steps:
            self.target.load_state_dict(self.network.state_dict())

    def _loss(self, batch: Transitions) -> Tensor:
        stacks, actions, returns, discounts, following = (
            torch.from_numpy(part).to(self.device) for part in batch
        )
        with precision(self.device, self.recipe.mixed_precision):
            values = self.network(stacks)
            with torch.no_grad():
                judge = self.target(following)
                chooser = self.network(following) if self.recipe.double_q else judge
        return td_loss(values, actions, td_targets(returns, discounts, judge, chooser))
