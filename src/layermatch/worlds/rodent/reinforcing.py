"""Training the agent on all four tasks at once."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from gymnasium.vector import AsyncVectorEnv

from layermatch.data.device import Device, choose_device
from layermatch.networks.weights import save_network
from layermatch.training.actor_critic import ActorCritic, PolicyRecipe
from layermatch.training.loop import run_training
from layermatch.worlds.rodent.agents import untrained_agent
from layermatch.worlds.rodent.gait import Gait
from layermatch.worlds.rodent.strides import Strides
from layermatch.worlds.rodent.world import check_choices

WORLDS = ("bowl",) * 2 + ("gaps",) * 2 + ("maze",) * 6 + ("two_tap",) * 6
"""The tasks with orbs have the most to learn from vision, so they get more of the time."""


def train_agent(
    folder: Path,
    recipe: PolicyRecipe,
    gait: Gait,
    *,
    worlds: tuple[str, ...] = WORLDS,
    seed: int = 0,
    device: Device = None,
    checkpoint_s: float = 60,
) -> Iterator[tuple[int, list[tuple[str, float]]]]:
    """Yields the strides taken, and the task and return of the episodes that just ended.

    Resumes from `folder/checkpoint.pt`, and leaves `folder/rodent.safetensors` when it is done.
    """
    check_choices(worlds, "fast")
    agent = untrained_agent(seed).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    fixed = {name: value for name, value in asdict(recipe).items() if name != "steps"}
    fixed |= {"objective": "rl", "seed": seed, "worlds": list(worlds), "gait": gait.to_dict()}
    learner = ActorCritic(agent, recipe, seed, choose_device(device))
    checkpoint, weights = folder / "checkpoint.pt", folder / "rodent.safetensors"

    def rounds() -> Iterator[tuple[int, list[tuple[str, float]]]]:
        makers = [partial(Strides, task, gait) for task in worlds]
        # An OpenGL context does not survive a fork.
        with closing(AsyncVectorEnv(makers, context="spawn")) as envs:
            for scores in learner.run(envs):
                yield learner.step, [(worlds[env], score) for env, score in scores]

    yield from run_training(learner, rounds(), fixed, checkpoint, weights, checkpoint_s)
    agent.provenance = fixed | {"steps": learner.step}
    save_network(agent, weights)
