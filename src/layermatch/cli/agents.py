"""Commands that train, score and record agents."""

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Annotated, Any

from typer import Argument, Option, echo

from layermatch.cli.console import Display, reporting
from layermatch.data.errors import InputError, unknown

Game = Annotated[str, Argument(help="pong, enduro or space_invaders.")]
Weights = Annotated[Path | None, Option(help="A weights file. The default is the included agent.")]
Seed = Annotated[int, Option(min=0)]
Epsilon = Annotated[float, Option(min=0, max=1, help="Share of actions that are random.")]
DeviceName = Annotated[str, Option(help="auto, cpu or cuda.")]
_LINES = 50


def train(
    what: Annotated[str, Argument(help="A game, to train its DQN, or vae.")],
    recordings: Annotated[
        list[Path] | None, Argument(help="For vae: recordings of one game.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The run's folder. Default: agents/WHAT.")
    ] = None,
    recipe: Annotated[str, Option(help="quick or paper.")] = "quick",
    steps: Annotated[int | None, Option(min=1, help="Overrules the recipe's steps.")] = None,
    checkpoint_s: Annotated[float, Option(min=0, help="Seconds between checkpoints.")] = 60,
    seed: Seed = 0,
    device: DeviceName = "auto",
) -> None:
    """Train a DQN or a VAE. The same command resumes a run that was interrupted."""
    with reporting() as display:
        from layermatch.io import read_recording
        from layermatch.worlds import atari

        if recipe not in atari.RECIPES:
            raise unknown("recipe", recipe, atari.RECIPES)
        folder = output or Path("agents", what)
        options: dict[str, Any] = {"seed": seed, "device": device, "checkpoint_s": checkpoint_s}
        if what == "vae":
            plays = [read_recording(path) for path in recordings or []]
            schedule = replace(atari.VAE_RECIPES[recipe], steps=steps)
            _show_losses(display, atari.train_vae(plays, folder, schedule, **options))
        elif recordings:
            raise InputError("A DQN learns by playing, so it takes no recordings.")
        else:
            settings = replace(atari.RECIPES[recipe], steps=steps or atari.RECIPES[recipe].steps)
            _show_scores(display, atari.train(what, folder, settings, **options), settings.steps)
    echo(f"Weights: {folder / what}.safetensors")


def _show_scores(display: Display, rounds: Iterable[tuple[int, list[float]]], steps: int) -> None:
    recent, line = deque[float](maxlen=20), -1
    for step, scores in rounds:
        recent.extend(scores)
        display.advance("steps", step, steps)
        if line < (line := step * _LINES // steps):
            score = f", mean of the last {len(recent)} games {mean(recent):.1f}" if recent else ""
            display.say(f"step {step:,} of {steps:,}{score}")


def _show_losses(display: Display, rounds: Iterable[tuple[int, int, float, float | None]]) -> None:
    for step, steps, loss, held_out in rounds:
        display.advance("steps", step, steps)
        if held_out is not None:
            display.say(f"step {step:,} of {steps:,}, loss {loss:.1f}, held out {held_out:.1f}")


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
