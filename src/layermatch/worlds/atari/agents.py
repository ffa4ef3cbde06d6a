"""The agents that come with layermatch."""

from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.networks.network import Network
from layermatch.networks.weights import load_network
from layermatch.worlds.atari.games import find_game


def agent_path(game: str) -> Path:
    path = Path(__file__).with_name("weights") / f"{find_game(game).name}.safetensors"
    if not path.exists():
        raise InputError(f"No agent for {game} is included. Train one: layermatch train {game}")
    return path


def load_agent(game: str, weights: str | Path | None = None) -> Network:
    """The agent in `weights`, or else the included one, checked to be for `game`."""
    agent = load_network(weights or agent_path(game))
    check_agent(agent, game)
    return agent


def check_agent(agent: Network, game: str) -> None:
    trained_on, n_actions = agent.provenance.get("game", game), len(find_game(game).actions)
    if trained_on != game:
        raise InputError(f"This agent was trained on {trained_on}, so it cannot play {game}.")
    if agent.arguments.get("n_actions") != n_actions:
        raise InputError(f"An agent for {game} needs a value for each of {n_actions} actions.")
