"""The included agent, and agents that users have trained."""

from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.data.rodent import PROPRIOCEPTION
from layermatch.networks.agent import Agent
from layermatch.networks.weights import load_network, seeded
from layermatch.worlds.rodent.gait import DECISION

AGENT = Path(__file__).parent / "weights" / "rodent.safetensors"


def load_agent(weights: str | Path | None = None) -> Agent:
    agent = load_network(weights or AGENT)
    if not (isinstance(agent, Agent) and "gait" in agent.provenance):
        raise InputError(f"{weights} is not an agent from `layermatch train rodent`.")
    return agent


def untrained_agent(seed: int) -> Agent:
    """The agent as training with `seed` begins."""
    with seeded(seed):
        return Agent(PROPRIOCEPTION, DECISION)
