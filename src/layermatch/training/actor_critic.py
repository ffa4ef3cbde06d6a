"""Proximal policy optimisation of a recurrent agent, on any Gymnasium vector environment."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from layermatch.data.device import precision
from layermatch.training.loop import Learner

Rollout = dict[str, Tensor]
"""Each entry is time x environments x ..."""


@dataclass(frozen=True)
class PolicyRecipe:
    """A step is one decision in one environment. The rate falls to zero over the last third."""

    steps: int
    rollout: int = 64
    sequence: int = 8
    batch_sequences: int = 16
    epochs: int = 4
    learning_rate: float = 5e-4
    discount: float = 0.92
    trace_decay: float = 0.8
    clip: float = 0.25
    value_weight: float = 0.25
    entropy_weight: float = 0.001
    mixed_precision: bool = True


def advantages(
    rewards: Tensor, values: Tensor, discounts: Tensor, played: Tensor, trace_decay: float
) -> Tensor:
    """Generalised advantages. `values` has one more step. No trace crosses a step not `played`."""
    errors = (rewards + discounts * values[1:] - values[:-1]) * played
    for step in reversed(range(len(errors) - 1)):
        errors[step] += trace_decay * discounts[step] * errors[step + 1] * played[step]
    return errors


def clipped_surrogate(log_ratios: Tensor, gains: Tensor, clip: float) -> Tensor:
    """The policy's loss for each step."""
    ratios = log_ratios.exp()
    return -torch.minimum(ratios * gains, ratios.clamp(1 - clip, 1 + clip) * gains)


class ActorCritic(Learner):
    """The network has `initial_state` and `unroll`, as `Agent` does. Its only signal is reward."""

    def __init__(self, network: Any, recipe: PolicyRecipe, seed: int, device: torch.device) -> None:
        self.network, self.recipe, self.seed, self.device = network.to(device), recipe, seed, device
        self.optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)

    def run(self, envs: VectorEnv[Any, Any, Any]) -> Iterator[list[tuple[int, float]]]:
        """Train up to `recipe.steps`, yielding each finished episode's environment and score.

        A score sums `info["score"]`, which may differ from the reward. A resumed run starts new
        episodes.
        """
        rng = np.random.default_rng([self.seed, self.step])
        rollouts = self._rollouts(envs, rng)
        while self.step < self.recipe.steps:
            rollout, scores = next(rollouts)
            left = min(1, 3 * (1 - self.step / self.recipe.steps))
            self._learn(rollout, self.recipe.learning_rate * left, rng)
            self.step += rollout["played"].numel()
            yield scores

    def _rollouts(
        self, envs: VectorEnv[Any, Any, Any], rng: np.random.Generator
    ) -> Iterator[tuple[Rollout, list[tuple[int, float]]]]:
        """After an episode's last step comes one that only resets, whose action is not played."""
        observed, _ = envs.reset(seed=int(rng.integers(2**30)))
        state, totals = self.network.initial_state(envs.num_envs), np.zeros(envs.num_envs)
        first, ended = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs, bool)
        self._seen = tuple(observed)
        while True:
            rows, scores = [], []
            for _ in range(self.recipe.rollout):
                row, state = self._act(observed | {"first": first}, state, rng)
                observed, rewards, terminated, truncated, info = envs.step(
                    row["actions"].cpu().numpy()
                )
                outcome = {"played": ~ended, "rewards": rewards.astype(np.float32)}
                rows.append(row | self._tensors(outcome | {"alive": ~terminated}))
                first, ended = ended, terminated | truncated
                totals += info["score"]
                scores += [(int(env), float(totals[env])) for env in np.flatnonzero(ended)]
                totals[ended] = 0
            rollout = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
            last, _ = self._act(observed | {"first": first}, state, rng)
            rollout["advantages"] = advantages(
                rollout["rewards"],
                torch.cat([rollout["values"], last["values"][None]]),
                self.recipe.discount * rollout["alive"],
                rollout["played"],
                self.recipe.trace_decay,
            )
            yield rollout, scores

    @torch.no_grad()
    def _act(
        self, inputs: dict[str, Any], state: Tensor, rng: np.random.Generator
    ) -> tuple[Rollout, Tensor]:
        row = self._tensors(inputs)
        policy, values, after = self._unroll({k: v[None] for k, v in row.items()}, state)
        noise = torch.from_numpy(rng.standard_normal(policy.mean.shape, np.float32))
        actions = policy.mean + policy.stddev * noise.to(self.device)
        chosen = {"actions": actions, "log_probs": policy.log_prob(actions).sum(-1)}
        return row | {k: v[0] for k, v in (chosen | {"values": values}).items()} | {
            "state": state
        }, after

    def _learn(self, rollout: Rollout, rate: float, rng: np.random.Generator) -> None:
        recipe, played = self.recipe, rollout["advantages"][rollout["played"]]
        rollout["gains"] = (rollout["advantages"] - played.mean()) / (played.std() + 1e-8)
        sequences = {k: torch.cat(v.split(recipe.sequence), 1) for k, v in rollout.items()}
        for _ in range(recipe.epochs):
            order = torch.from_numpy(rng.permutation(sequences["played"].shape[1]))
            for chosen in order.split(recipe.batch_sequences):
                batch = {name: part[:, chosen] for name, part in sequences.items()}
                self.descend(self._loss(batch), rate, max_norm=1.0)

    def _loss(self, batch: Rollout) -> Tensor:
        policy, values, _ = self._unroll(batch, batch["state"][0])
        log_ratios = policy.log_prob(batch["actions"]).sum(-1) - batch["log_probs"]
        losses = clipped_surrogate(log_ratios, batch["gains"], self.recipe.clip)
        losses += self.recipe.value_weight * (values - batch["values"] - batch["advantages"]) ** 2
        losses -= self.recipe.entropy_weight * policy.entropy().sum(-1)
        return (losses * batch["played"]).mean()

    def _unroll(self, batch: Rollout, state: Tensor) -> Any:
        with precision(self.device, self.recipe.mixed_precision):
            return self.network.unroll({k: batch[k] for k in self._seen}, batch["first"], state)

    def _tensors(self, arrays: dict[str, Any]) -> Rollout:
        return {name: torch.tensor(values, device=self.device) for name, values in arrays.items()}
