from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from layermatch.data.errors import InputError
from layermatch.training.loop import run_training
from layermatch.training.policy import EpsilonGreedy, episode_scores
from layermatch.training.qlearning import QLearner, td_loss, td_targets
from layermatch.training.replay import Replay
from layermatch.worlds.atari import RECIPES

RECIPE = replace(
    RECIPES["quick"],
    steps=6000,
    n_envs=8,
    steps_per_update=8,
    learning_rate=0.02,
    final_learning_rate=1e-3,
    replay_steps=1000,
    warmup_steps=200,
    target_steps=100,
    epsilon_steps=2000,
    final_epsilon=0.1,
    longest_exploration=1,
    mixed_precision=False,
    discount=0.9,
    n_step=1,
)


class Corridor(gym.Env):
    """Action 1 moves on, and the fourth move pays 1. Action 0 ends the game with nothing."""

    observation_space = gym.spaces.Box(0, 1, (1, 1, 5), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.view(), {}

    def step(self, action):
        self.place += action
        return self.view(), float(self.place == 4), self.place == 4 or action == 0, False, {}

    def view(self):
        return np.eye(5, dtype=np.uint8)[self.place].reshape(1, 1, 5)


class Table(nn.Linear):
    def __init__(self):
        super().__init__(5, 2, bias=False)
        nn.init.zeros_(self.weight)

    def forward(self, stacks):
        return super().forward(stacks.flatten(1).float())


def corridors():
    return gym.vector.SyncVectorEnv([Corridor] * 8)


def learner(recipe=RECIPE):
    return QLearner(Table(), recipe, 0, torch.device("cpu"))


@pytest.mark.parametrize("changes", [{}, {"optimizer": "rmsprop", "double_q": False}])
def test_it_learns_the_true_values(changes):
    trained = learner(replace(RECIPE, **changes))
    for _ in trained.run(corridors()):
        pass
    expected = [[0] * 4, 0.9 ** np.arange(3, -1, -1)]
    np.testing.assert_allclose(trained.network.weight.detach()[:, :4], expected, atol=0.02)
    assert episode_scores(trained.network, corridors(), 0, 0) == [1.0] * 8


def test_double_q_takes_one_networks_choice_at_the_others_value():
    judge, chooser = torch.tensor([[5.0, 2.0]]), torch.tensor([[0.0, 1.0]])
    assert td_targets(torch.ones(1), torch.tensor([0.5]), judge, chooser).item() == 2


def test_errors_are_clipped_at_one():
    values = torch.zeros(2, 2, requires_grad=True)
    td_loss(values, torch.tensor([1, 0]), torch.tensor([7.0, 0.5])).backward()
    assert values.grad.tolist() == [[0, -0.5], [-0.25, 0]]


def test_replay_builds_n_step_transitions_that_respect_episodes():
    replay = Replay(12, (1, 2, 1, 1))
    # Step 9 is terminal and 10 closes its episode. The next is cut short, and 14 closes it.
    for step in range(1, 19):
        flags = np.array([step == 9]), np.array([step in (10, 14)])
        replay.add(np.full((1, 2, 1, 1), step, np.uint8), np.array([step]), np.ones(1), *flags)
    batch = replay.sample(500, 2, 0.5, np.random.default_rng(0))
    found = {
        (tuple(s.ravel()), int(a), float(r), float(d), tuple(n.ravel()))
        for s, a, r, d, n in zip(*batch, strict=True)
    }
    assert found == {
        ((7, 8), 8, 1.5, 0, (9, 10)),
        ((8, 9), 9, 1, 0, (9, 10)),
        ((0, 11), 11, 1.5, 0.25, (12, 13)),
        ((11, 12), 12, 1.5, 0.25, (13, 14)),
        ((12, 13), 13, 1, 0.5, (13, 14)),
        ((0, 15), 15, 1.5, 0.25, (16, 17)),
        ((15, 16), 16, 1.5, 0.25, (17, 18)),
    }


@pytest.mark.parametrize("longest", [1, 50])
def test_epsilon_is_the_share_of_random_steps(longest):
    policy = EpsilonGreedy(Table(), 500, np.random.default_rng(0), longest)
    actions = [policy(np.zeros((500, 5), np.uint8), 0.2) for _ in range(400)]
    assert np.mean(actions[100:]) == pytest.approx(0.1, abs=0.01)


def test_an_interrupted_run_resumes_from_its_checkpoint(tmp_path):
    first, second, path = learner(), learner(), tmp_path / "checkpoint.pt"

    def resume(seed=0, checkpoint=path, weights=tmp_path / "weights"):
        list(run_training(second, [], {"seed": seed}, checkpoint, weights, 60))

    for _ in run_training(first, first.run(corridors()), {"seed": 0}, path, tmp_path / "w", 0):
        if first.step >= 400:
            break
    resume()
    assert second.step == 400
    torch.testing.assert_close(
        second.state_dict()["optimizer"]["state"], first.optimizer.state_dict()["state"]
    )
    assert torch.equal(second.network.weight, first.network.weight)
    with pytest.raises(InputError, match="seed was 0, now 1"):
        resume(seed=1)
    with pytest.raises(InputError, match="without a checkpoint"):
        resume(checkpoint=tmp_path / "absent.pt", weights=path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="cannot be read as a checkpoint"):
        resume()
