"""The agents that come with layermatch."""

import copy
from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.networks.dqn import DQN
from layermatch.networks.network import Network
from layermatch.networks.weights import load_network
from layermatch.worlds.atari.games import emulator, find_game


def agent_path(game: str) -> Path:
    path = Path(__file__).with_name("weights") / f"{find_game(game).name}.safetensors"
    if not path.exists():
        raise InputError(f"No agent for {game} is included. Train one: layermatch train {game}")
    return path


def load_agent(game: str, weights: str | Path | None = None) -> Network:
    """The agent in `weights`, or else the included one, checked to be for `game`."""
    return for_game(load_network(weights or agent_path(game)), game)


def for_game(agent: Network, game: str) -> Network:
    """A DQN with ALE's minimal or full set of actions keeps those that players have in `game`."""
    actions = find_game(game).actions
    if isinstance(agent, DQN) and (count := len(agent.q.weight)) != len(actions):
        minimal = [action.value for action in emulator(game, 0).getMinimalActionSet()]
        if theirs := {len(minimal): minimal, 18: list(range(18))}.get(count):
            agent, rows = copy.deepcopy(agent), [theirs.index(action) for action in actions]
            for values in agent.q.parameters():
                values.data = values.data[rows]
            agent.arguments["n_actions"] = len(actions)
    check_agent(agent, game)
    return agent


def check_agent(agent: Network, game: str) -> None:
    if not isinstance(agent, DQN):
        raise InputError("this needs a DQN: one of layermatch's, Stable-Baselines3's or CleanRL's.")
    trained_on, n_actions = agent.provenance.get("game", game), len(find_game(game).actions)
    if trained_on != game:
        raise InputError(f"This agent was trained on {trained_on}, so it cannot play {game}.")
    if agent.arguments.get("n_actions") != n_actions:
        raise InputError(f"An agent for {game} needs a value for each of {n_actions} actions.")
