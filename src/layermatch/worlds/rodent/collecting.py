"""Recording the agent at its tasks."""

from collections.abc import Iterator, Sequence
from itertools import islice

from layermatch.data.recording import Recording
from layermatch.data.rodent import rodent_recording
from layermatch.data.workers import in_parallel
from layermatch.io.spool import Spool
from layermatch.networks.agent import Agent
from layermatch.worlds.rodent.gait import Gait
from layermatch.worlds.rodent.playing import episode_seed, record_episode
from layermatch.worlds.rodent.world import check_choices


def file_name(task: str) -> str:
    return f"task-{task.replace('_', '')}_play.h5"


def collect(
    agent: Agent,
    tasks: Sequence[str] | None = None,
    *,
    episodes: int = 48,
    seconds: float = 8,
    look: str = "fast",
    seed: int = 0,
    workers: int | None = None,
) -> Iterator[Recording]:
    """A recording for each task, at 50 frames a second.

    An episode is cut off after `seconds`, or when the rodent stays down.
    """
    tasks = check_choices(tasks, look)
    gait = Gait.from_dict(agent.provenance["gait"])
    jobs = [
        (agent, gait, task, episode_seed("collect", task, seed, episode), look, seconds)
        for task in tasks
        for episode in range(episodes)
    ]
    played = in_parallel(record_episode, jobs, "episodes", workers)
    for task in tasks:
        spool, logs = Spool(), []
        for episode in islice(played, episodes):
            for image in episode.pop("images"):
                spool.add(image)
            logs.append(episode)
        info = {"player": "agent", "look": look, "seed": seed}
        yield rodent_recording(task, spool.frames(), logs, info)
    next(played, None)  # lets the pool finish
