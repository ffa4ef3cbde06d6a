"""Training and scoring an agent on one game."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path

import torch

from layermatch.data.device import Device, choose_device
from layermatch.networks.dqn import DQN, favouring_contrast
from layermatch.networks.network import Network
from layermatch.networks.weights import save_network, seeded
from layermatch.training.loop import run_training
from layermatch.training.policy import episode_scores
from layermatch.training.qlearning import QLearner, Recipe
from layermatch.worlds.atari.agents import check_agent
from layermatch.worlds.atari.games import find_game, make_envs


def train(
    game: str,
    folder: Path,
    recipe: Recipe,
    *,
    seed: int = 0,
    device: Device = None,
    checkpoint_s: float = 60,
) -> Iterator[tuple[int, list[float]]]:
    """Train a DQN, yielding the step reached and the scores of the episodes that just ended.

    Resumes from `folder/checkpoint.pt`, and leaves `folder/<game>.safetensors` when it is done.
    """
    rules = find_game(game)
    with seeded(seed):
        network = DQN(len(rules.actions))
    settings = {"game": game, "seed": seed, **asdict(recipe)}
    # A run may be given more steps, so they are not among the settings that must match.
    fixed = {name: value for name, value in settings.items() if name != "steps"}
    checkpoint, weights = folder / "checkpoint.pt", folder / f"{game}.safetensors"
    with (
        favouring_contrast(network) if recipe.favour_contrast else nullcontext(),
        closing(make_envs(rules, recipe.n_envs, torch.get_num_threads())) as envs,
    ):
        learner = QLearner(network, recipe, seed, choose_device(device))
        rounds = learner.run(envs)
        for scores in run_training(learner, rounds, fixed, checkpoint, weights, checkpoint_s):
            yield learner.step, scores
    network.provenance.update(settings, steps=learner.step)
    save_network(network, weights)


def evaluate(
    game: str,
    agent: Network,
    *,
    episodes: int = 30,
    epsilon: float = 0.01,
    seed: int = 0,
    device: Device = None,
) -> list[float]:
    """The game's score in each of `episodes` whole episodes, each begun with up to 30 no-ops."""
    check_agent(agent, game)
    with closing(make_envs(find_game(game), episodes)) as envs:
        return episode_scores(agent.to(choose_device(device)), envs, epsilon, seed)
