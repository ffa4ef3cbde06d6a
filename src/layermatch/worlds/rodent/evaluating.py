"""How well an agent does, beside controls, and how far training has moved its encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from layermatch.analysis import rsa
from layermatch.data.workers import in_parallel
from layermatch.networks import record
from layermatch.networks.agent import Agent
from layermatch.worlds.rodent.agents import untrained_agent
from layermatch.worlds.rodent.gait import Gait
from layermatch.worlds.rodent.playing import episode_seed, score_episode
from layermatch.worlds.rodent.world import check_choices

_CKA_IMAGES = 2048


@dataclass(frozen=True)
class Evaluation:
    returns: dict[str, dict[str, list[float]]]
    """By task and player. Every player has the same episodes, in the same order."""
    cka_with_initial: dict[str, float]
    """By layer, on images that the agent saw."""

    def summary(self) -> pd.DataFrame:
        """Mean returns, and the agent's paired lead over each control, with 95% t intervals."""
        rows = []
        for task, players in self.returns.items():
            for player, returns in players.items():
                row = {"task": task, "player": player} | _interval("return", returns)
                lead = np.subtract(players["agent"], returns)
                rows.append(row | (_interval("lead", lead) if player != "agent" else {}))
        return pd.DataFrame(rows)


def evaluate(
    agent: Agent,
    tasks: Sequence[str] | None = None,
    *,
    episodes: int = 20,
    controls: bool = True,
    seed: int = 0,
    workers: int | None = None,
) -> Evaluation:
    """Whole episodes of the `agent`, and of three controls.

    They are its `untrained` self, the blind `prior`, and the agent when it is shown
    `other_frames`, those that it saw in the episode before.
    """
    tasks = check_choices(tasks, "fast")
    gait, initial = (
        Gait.from_dict(agent.provenance["gait"]),
        untrained_agent(agent.provenance["seed"]),
    )
    cases = [(task, episode) for task in tasks for episode in range(episodes)]
    returns: dict[str, dict[str, list[float]]] = {task: {} for task in tasks}

    def play(name: str, player: Agent | None, shown: dict[Any, Any]) -> dict[Any, Any]:
        jobs = [
            (
                player,
                gait,
                t,
                episode_seed("evaluate", t, seed, e),
                shown.get((t, (e - 1) % episodes)),
            )
            for t, e in cases
        ]
        results = dict(zip(cases, in_parallel(score_episode, jobs, name, workers), strict=True))
        for (task, _), (total, _) in results.items():
            returns[task].setdefault(name, []).append(total)
        return {case: images for case, (_, images) in results.items()}

    seen = play("agent", agent, {})
    if controls:
        play("untrained", initial, {})
        play("prior", None, {})
        play("other_frames", agent, seen)
    images = np.random.default_rng(seed).permutation(np.concatenate(list(seen.values())))
    now, then = (record(n, images[:_CKA_IMAGES], agent.feature_layers) for n in (agent, initial))
    return Evaluation(returns, {layer: rsa.cka(now[layer], then[layer]) for layer in now})


def _interval(name: str, values: Any) -> dict[str, Any]:
    mean, margin = (
        np.mean(values),
        scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values),
    )
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
