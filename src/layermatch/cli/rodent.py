"""Commands that train, score and record the rodent, and train networks on what it sees."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from layermatch.cli.console import reporting
from layermatch.cli.options import CheckpointSeconds, DeviceName, Folder, Seed, Weights, Workers
from layermatch.data.errors import refuse_taken, unknown

Tasks = Annotated[
    list[str] | None, Option("--task", help="bowl, gaps, maze or two_tap. The default is all four.")
]


def train_agent(
    output: Folder = Path("agents/rodent"),
    steps: Annotated[int, Option(min=1, help="Strides, over all tasks.")] = 200_000,
    gait: Annotated[Path | None, Option(help="From `train gait`. Default: the included.")] = None,
    checkpoint_s: CheckpointSeconds = 60,
    seed: Seed = 0,
    device: DeviceName = "auto",
) -> None:
    """Train the rodent's agent on all four tasks."""
    with reporting() as display:
        from layermatch.training.actor_critic import PolicyRecipe
        from layermatch.worlds.rodent import reinforcing
        from layermatch.worlds.rodent.gait import read_gait

        recipe, prior = PolicyRecipe(steps), read_gait(gait)
        rounds = reinforcing.train_agent(
            output, recipe, prior, seed=seed, device=device, checkpoint_s=checkpoint_s
        )
        display.scores(rounds, steps)
    echo(f"Weights: {output / 'rodent.safetensors'}")


def train_gait(
    output: Annotated[Path, Option("--output", "-o", help="The file.")] = Path("gait.json"),
    generations: Annotated[int, Option(min=1, help="For walking, and again for steering.")] = 90,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Search for a blind gait that the rodent's agent can steer."""
    with reporting() as display:
        from layermatch.worlds.rodent.gait import write_gait
        from layermatch.worlds.rodent.gait_search import search

        refuse_taken([output])
        gaits = []
        for gait, cost in search(generations, seed, workers):
            gaits.append(gait)
            display.say(f"generation {len(gaits)} of {2 * generations}, median cost {cost:.3f}")
        write_gait(gaits[-1], output)
    echo(f"Gait: {output}")


def train_resnets(
    recordings: Annotated[list[Path], Argument(help="Recordings of the rodent.")],
    output: Folder = Path("networks"),
    recipe: Annotated[str, Option(help="small, paper or brief.")] = "small",
    objective: Annotated[list[str] | None, Option(help="The default is all of them.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Overrules the recipe's count.")] = None,
    seed: Annotated[int, Option(min=0, help="The first seed.")] = 0,
    checkpoint_s: CheckpointSeconds = 60,
    device: DeviceName = "auto",
    workers: Workers = None,
) -> None:
    """Train the ResNet under each objective, on what the rodent saw."""
    with reporting():
        from layermatch.worlds.rodent import training
        from layermatch.worlds.rodent.objectives import OBJECTIVES, PRESETS

        if recipe not in PRESETS:
            raise unknown("recipe", recipe, PRESETS)
        preset = replace(PRESETS[recipe], seeds=seeds or PRESETS[recipe].seeds)
        for path, loss in training.train_resnets(
            recordings,
            output,
            preset,
            objectives=objective or list(OBJECTIVES),
            seed=seed,
            device=device,
            workers=workers,
            checkpoint_s=checkpoint_s,
        ):
            echo(str(path) + ("" if loss is None else f": held-out loss {loss:.4g}"))


def evaluate(
    task: Tasks = None,
    weights: Weights = None,
    episodes: Annotated[int, Option(min=2, max=200, help="For each task and player.")] = 20,
    controls: Annotated[bool, Option(help="Also score the three controls.")] = True,
    seed: Seed = 0,
    workers: Workers = None,
    as_json: Annotated[bool, Option("--json", help="Print every return as JSON.")] = False,
) -> None:
    """Score the rodent's agent beside its untrained self, the blind gait, and wrong frames."""
    with reporting():
        from layermatch.worlds.rodent import evaluating
        from layermatch.worlds.rodent.agents import load_agent

        result = evaluating.evaluate(
            load_agent(weights),
            task,
            episodes=episodes,
            controls=controls,
            seed=seed,
            workers=workers,
        )
    table = result.summary().to_string(index=False, na_rep="", float_format="{:.1f}".format)
    moved = ", ".join(f"{layer} {value:.2f}" for layer, value in result.cka_with_initial.items())
    echo(json.dumps(asdict(result)) if as_json else f"{table}\nCKA with initial weights: {moved}")


def collect(
    output: Folder = Path("recordings"),
    task: Tasks = None,
    episodes: Annotated[int, Option(min=1, max=2000, help="For each task.")] = 48,
    seconds: Annotated[float, Option(min=0.1, help="Where an episode is cut off.")] = 8,
    look: Annotated[str, Option(help="fast, or reference for dm_control's own pixels.")] = "fast",
    weights: Weights = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Record the rodent's agent, one file for each task."""
    with reporting():
        from layermatch.io import write_recording
        from layermatch.worlds.rodent import collecting
        from layermatch.worlds.rodent.agents import load_agent
        from layermatch.worlds.rodent.world import check_choices

        tasks = check_choices(task, look)
        paths = [output / collecting.file_name(name) for name in tasks]
        refuse_taken(paths)
        plays = collecting.collect(
            load_agent(weights),
            tasks,
            episodes=episodes,
            seconds=seconds,
            look=look,
            seed=seed,
            workers=workers,
        )
        for play, path in zip(plays, paths, strict=True):
            write_recording(play, path)
            echo(f"{path}: {len(play)} frames, reward {play.rewards.sum():g}")
