import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from torch.distributions import Normal

from layermatch.networks.weights import seeded
from layermatch.training.actor_critic import (
    ActorCritic,
    PolicyRecipe,
    advantages,
    clipped_surrogate,
)


def test_advantages_by_hand():
    """Step 1 is cut off by a time limit, step 2 only resets, and step 4 ends for good."""
    rewards, values = torch.tensor([1.0, 2, 0, 3, 4]), torch.tensor([1.0, 2, 10, 1, 2, 99])
    discounts, played = torch.tensor([0.5] * 4 + [0]), torch.tensor([1, 1, 0, 1, 1]).bool()
    errors = [1 + 1 - 1, 2 + 5 - 2, 0, 3 + 1 - 1, 4 - 2]
    expected = [errors[0] + 0.4 * errors[1], errors[1], 0, errors[3] + 0.4 * errors[4], errors[4]]
    assert advantages(rewards, values, discounts, played, 0.8).tolist() == pytest.approx(expected)


def test_the_surrogate_caps_gains_but_not_losses():
    ratios, gains = torch.tensor([2, 2, 0.5, 0.5]), torch.tensor([1.0, -1, 1, -1])
    assert clipped_surrogate(ratios.log(), gains, 0.2).tolist() == pytest.approx(
        [-1.2, 2, -0.5, 0.8]
    )


class Recall(gymnasium.Env):
    """Shows a sign, and two steps later pays for an action of that sign."""

    observation_space = spaces.Dict(cue=spaces.Box(-1, 1, (1,)))
    action_space = spaces.Box(-np.inf, np.inf, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.left = self.np_random.choice([-1, 1]), 3
        return {"cue": np.float32([self.sign])}, {"score": 0.0}

    def step(self, action):
        self.left -= 1
        reward = float(not self.left and action[0] * self.sign > 0)
        return {"cue": np.float32([0])}, reward, not self.left, False, {"score": 10 * reward}


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.GRUCell(1, 8), nn.Linear(8, 2)

    def initial_state(self, batch):
        return torch.zeros(batch, 8)

    def unroll(self, seen, first, state):
        outputs = []
        for cue, starts in zip(seen["cue"], first, strict=True):
            state = self.cell(cue, state * ~starts[:, None])
            outputs.append(self.out(state))
        outputs = torch.stack(outputs)
        return Normal(outputs[..., :1], 0.5), outputs[..., 1], state


def test_it_learns_a_task_that_needs_memory():
    recipe = PolicyRecipe(6144, rollout=32, learning_rate=0.01, mixed_precision=False)
    with seeded(0):
        learner = ActorCritic(Remembering(), recipe, 0, torch.device("cpu"))
    rounds = list(learner.run(gymnasium.vector.SyncVectorEnv([Recall] * 8)))
    first, *_, last = (np.mean([score for _, score in scores]) for scores in rounds)
    assert (len(rounds), len(rounds[0]), learner.step) == (24, 64, 6144)
    assert first < 7.5
    assert last > 9.5
