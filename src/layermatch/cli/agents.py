"""Commands that train, score and record agents."""

import json
from collections import deque
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Annotated

from typer import Argument, Option, echo

from layermatch.cli.console import reporting
from layermatch.data.errors import InputError, unknown

Game = Annotated[str, Argument(help="pong, enduro or space_invaders.")]
Weights = Annotated[Path | None, Option(help="A weights file. The default is the included agent.")]
Seed = Annotated[int, Option(min=0)]
Epsilon = Annotated[float, Option(min=0, max=1, help="Share of actions that are random.")]
DeviceName = Annotated[str, Option(help="auto, cpu or cuda.")]
_LINES = 50


def train(
    game: Game,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The run's folder. Default: agents/GAME.")
    ] = None,
    recipe: Annotated[str, Option(help="quick or paper.")] = "quick",
    steps: Annotated[int | None, Option(min=1, help="Overrules the recipe's steps.")] = None,
    checkpoint_s: Annotated[float, Option(min=0, help="Seconds between checkpoints.")] = 60,
    seed: Seed = 0,
    device: DeviceName = "auto",
) -> None:
    """Train a DQN. The same command resumes a run that was interrupted."""
    with reporting() as display:
        from layermatch.worlds import atari

        if recipe not in atari.RECIPES:
            raise unknown("recipe", recipe, atari.RECIPES)
        settings = replace(atari.RECIPES[recipe], steps=steps or atari.RECIPES[recipe].steps)
        folder, recent, line = output or Path("agents", game), deque[float](maxlen=20), -1
        for step, scores in atari.train(
            game, folder, settings, seed=seed, device=device, checkpoint_s=checkpoint_s
        ):
            recent.extend(scores)
            display.advance("steps", step, settings.steps)
            if line < (line := step * _LINES // settings.steps):
                score = (
                    f", mean of the last {len(recent)} games {mean(recent):.1f}" if recent else ""
                )
                display.say(f"step {step:,} of {settings.steps:,}{score}")
    echo(f"Weights: {folder / game}.safetensors")


def evaluate(
    game: Game,
    weights: Weights = None,
    episodes: Annotated[int, Option(min=1, max=1000)] = 30,
    epsilon: Epsilon = 0.01,
    seed: Seed = 0,
    device: DeviceName = "auto",
    as_json: Annotated[bool, Option("--json", help="Print the mean and returns as JSON.")] = False,
) -> None:
    """Score an agent over whole episodes with no-op starts."""
    with reporting():
        from layermatch.worlds import atari

        agent = atari.load_agent(game, weights)
        scores = atari.evaluate(
            game, agent, episodes=episodes, epsilon=epsilon, seed=seed, device=device
        )
    summary = (
        f"mean {mean(scores):.2f} over {episodes} episodes ({min(scores):g} to {max(scores):g})"
    )
    echo(json.dumps({"mean": mean(scores), "returns": scores}) if as_json else f"{game}: {summary}")


def collect(
    game: Game,
    output: Annotated[Path, Option("--output", "-o", help="Where to write.")] = Path("recordings"),
    runs: Annotated[int, Option(min=1, max=100)] = 1,
    seconds: Annotated[float, Option(min=1, max=7200, help="Length of each run.")] = 480,
    weights: Weights = None,
    epsilon: Epsilon = 0.05,
    seed: Seed = 0,
) -> None:
    """Record an agent playing, one file for each run."""
    with reporting():
        from layermatch.io import write_recording
        from layermatch.worlds import atari

        agent, task = atari.load_agent(game, weights), game.replace("_", "")
        paths = [output / f"task-{task}_run-{run + 1:02}_play.h5" for run in range(runs)]
        if taken := [path for path in paths if path.exists()]:
            raise InputError(f"{taken[0]} exists already. Name another --output folder.")
        plays = atari.collect(game, agent, runs=runs, seconds=seconds, epsilon=epsilon, seed=seed)
        for play, path in zip(plays, paths, strict=True):
            write_recording(play, path)
            echo(f"{path}: {len(play)} frames, reward {play.rewards.sum():g}")
