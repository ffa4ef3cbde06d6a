"""One episode of an agent, or of the gait alone."""

import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from layermatch.data.rodent import ACTUATORS, CONTROL_S
from layermatch.networks.agent import Agent
from layermatch.worlds.rodent.gait import Gait
from layermatch.worlds.rodent.strides import observe
from layermatch.worlds.rodent.world import World

Episode = dict[str, NDArray[Any]]


def episode_seed(purpose: str, task: str, seed: int, episode: int) -> int:
    return zlib.crc32(f"{purpose} {task} {seed} {episode}".encode())


def record_episode(
    agent: Agent, gait: Gait, task: str, seed: int, look: str, seconds: float
) -> Episode:
    """Each step's image and proprioception, with the action and reward that led to it."""
    with closing(World(task, seed, look)) as world:
        world.reset()
        rows = [(world.image(), world.proprioception(), np.zeros(len(ACTUATORS)), 0.0)]
        for action in _actions(world, agent, gait, seed, [], None):
            reward = world.step(action)
            rows.append((world.image(), world.proprioception(), action, reward))
            if world.over or world.stays_down or len(rows) > seconds / CONTROL_S:
                break
    names = ("images", "proprioception", "actions", "rewards")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def score_episode(
    agent: Agent | None, gait: Gait, task: str, seed: int, shown: NDArray[np.uint8] | None = None
) -> tuple[float, NDArray[np.uint8]]:
    """The return, and the images that the agent saw. They are `shown`, in a loop, if that is given.

    Without an agent, the gait walks straight on at full drive.
    """
    seen: list[NDArray[np.uint8]] = []
    with closing(World(task, seed)) as world:
        world.reset()
        total = 0.0
        for action in _actions(world, agent, gait, seed, seen, shown):
            total += world.step(action)
            if world.over:
                break
    return total, np.array(seen)


def _actions(
    world: World,
    agent: Agent | None,
    gait: Gait,
    seed: int,
    seen: list[NDArray[np.uint8]],
    shown: NDArray[np.uint8] | None,
) -> Iterator[NDArray[np.float64]]:
    """The agent samples its decisions, as it does in training."""
    while agent is None:
        yield from gait.stride(drive=1, turn=0)
    rng, state = np.random.default_rng(seed), agent.initial_state(1)
    while True:
        observed = observe(world)
        if shown is not None:
            observed["images"] = shown[len(seen) % len(shown)]
        seen.append(observed["images"])
        inputs = {name: torch.tensor(value)[None, None] for name, value in observed.items()}
        with torch.no_grad():
            policy, _, state = agent.unroll(inputs, torch.tensor([[False]]), state)
        yield from gait.follow(rng.normal(policy.mean[0, 0], policy.stddev[0, 0]))
