"""Commands that train, score and record Atari agents."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Annotated

from typer import Argument, Option, echo

from layermatch.cli.console import reporting
from layermatch.cli.options import CheckpointSeconds, DeviceName, Folder, Seed, Steps, Weights
from layermatch.data.errors import refuse_taken, unknown

Game = Annotated[str, Argument(help="pong, enduro or space_invaders.")]
Epsilon = Annotated[float, Option(min=0, max=1, help="Share of actions that are random.")]
RecipeName = Annotated[str, Option(help="quick or paper.")]


def train(
    game: Game,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The run's folder. Default: agents/GAME.")
    ] = None,
    recipe: RecipeName = "quick",
    steps: Steps = None,
    checkpoint_s: CheckpointSeconds = 60,
    seed: Seed = 0,
    device: DeviceName = "auto",
) -> None:
    """Train a DQN on pong, enduro or space_invaders."""
    with reporting() as display:
        from layermatch.worlds import atari

        if recipe not in atari.RECIPES:
            raise unknown("recipe", recipe, atari.RECIPES)
        folder = output or Path("agents", game)
        settings = replace(atari.RECIPES[recipe], steps=steps or atari.RECIPES[recipe].steps)
        rounds = atari.train(
            game, folder, settings, seed=seed, device=device, checkpoint_s=checkpoint_s
        )
        named = ((step, [(game, score) for score in scores]) for step, scores in rounds)
        display.scores(named, settings.steps)
    echo(f"Weights: {folder / game}.safetensors")


def train_vae(
    recordings: Annotated[list[Path], Argument(help="Recordings of one game.")],
    output: Folder = Path("agents/vae"),
    recipe: RecipeName = "quick",
    steps: Steps = None,
    checkpoint_s: CheckpointSeconds = 60,
    seed: Seed = 0,
    device: DeviceName = "auto",
) -> None:
    """Train the Atari paper's VAE on recorded play."""
    with reporting() as display:
        from layermatch.io import read_recording
        from layermatch.worlds import atari

        if recipe not in atari.VAE_RECIPES:
            raise unknown("recipe", recipe, atari.VAE_RECIPES)
        plays = [read_recording(path) for path in recordings]
        schedule = replace(atari.VAE_RECIPES[recipe], steps=steps)
        for step, total, loss, held_out in atari.train_vae(
            plays, output, schedule, seed=seed, device=device, checkpoint_s=checkpoint_s
        ):
            display.advance("steps", step, total)
            if held_out is not None:
                display.say(f"step {step:,} of {total:,}, loss {loss:.1f}, held out {held_out:.1f}")
    echo(f"Weights: {output / 'vae.safetensors'}")


def evaluate(
    game: Game,
    weights: Weights = None,
    episodes: Annotated[int, Option(min=1, max=1000)] = 30,
    epsilon: Epsilon = 0.01,
    seed: Seed = 0,
    device: DeviceName = "auto",
    as_json: Annotated[bool, Option("--json", help="Print the mean and returns as JSON.")] = False,
) -> None:
    """Score a DQN on pong, enduro or space_invaders, over whole episodes."""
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
    output: Folder = Path("recordings"),
    runs: Annotated[int, Option(min=1, max=100)] = 1,
    seconds: Annotated[float, Option(min=1, max=7200, help="Length of each run.")] = 480,
    weights: Weights = None,
    epsilon: Epsilon = 0.05,
    seed: Seed = 0,
) -> None:
    """Record a DQN on pong, enduro or space_invaders, one file for each run."""
    with reporting():
        from layermatch.io import write_recording
        from layermatch.worlds import atari

        agent, task = atari.load_agent(game, weights), game.replace("_", "")
        paths = [output / f"task-{task}_run-{run + 1:02}_play.h5" for run in range(runs)]
        refuse_taken(paths)
        plays = atari.collect(game, agent, runs=runs, seconds=seconds, epsilon=epsilon, seed=seed)
        for play, path in zip(plays, paths, strict=True):
            write_recording(play, path)
            echo(f"{path}: {len(play)} frames, reward {play.rewards.sum():g}")
