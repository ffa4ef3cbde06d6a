"""Commands for studies and their data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from layermatch.cli.console import reporting
from layermatch.cli.options import Folder, Seed
from layermatch.data.errors import InputError, unknown

StudyFile = Annotated[Path, Argument(help="The study file, in TOML.")]


def init(folder: Annotated[Path, Argument(help="The folder with your data.")] = Path()) -> None:
    """Look at what a folder holds, and write a commented study.toml there."""
    with reporting():
        from layermatch.study.starting import write_first_study

        study = write_first_study(folder)
    echo(f"Study: {study}")


def check(study: StudyFile) -> None:
    """List every problem in a study's inputs, or estimate the memory and disk that it needs."""
    with reporting():
        from layermatch.study import check_study

        work = check_study(study)
    memory, disk = work.estimate.memory_bytes / 1e9, work.estimate.disk_bytes / 1e9
    echo("\n".join([*work.summary, *(f"Note: {note}" for note in work.notes)]))
    echo(f"No problems. Expect about {memory:.1f} GB of memory and {disk:.2f} GB of disk.")


def run(
    study: StudyFile,
    workers: Annotated[int | None, Option(min=1, help="Use so many local Dask workers.")] = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address or file.")] = None,
    slurm: Annotated[
        bool, Option("--slurm", help="Use Slurm, as the study's [slurm] says.")
    ] = False,
) -> None:
    """Run a study and write its report. Finished steps are never repeated."""
    with reporting():
        from layermatch.study import Cluster, run_study

        cluster = Cluster(workers, scheduler, slurm) if workers or scheduler or slurm else None
        report = run_study(study, cluster)
    echo(f"Report: {report}")


def layers(
    network: Annotated[str, Argument(help="A weights file, module:function, a game, or rodent.")],
    size: Annotated[
        int | None, Option(min=1, max=1024, help="Of a module's images: 224, or 84 in a stack.")
    ] = None,
    stack: Annotated[
        int | None, Option(min=1, max=64, help="Grey screens that a module takes.")
    ] = None,
) -> None:
    """List a network's layers and their shapes."""
    with reporting():
        from layermatch.study.networks import list_named

        table = list_named(network, size, stack)
    echo(table.to_string(index=False))


def demo(
    folder: Annotated[Path, Argument(help="Where to write the study.")] = Path("layermatch-demo"),
    study: Annotated[str, Option(help="atari or rodent.")] = "atari",
    play: Annotated[
        list[Path] | None,
        Option(help="Simulate BOLD for this recording, not the agent's play. Give two or more."),
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Every analysis: three games and participants.")
    ] = False,
    plant: Annotated[str, Option(help="With --full, the true model: dqn or vae.")] = "dqn",
    r: Annotated[
        float | None, Option(min=0, max=0.99, help="Planted r: 0.6, or 0.7 with --full.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write a small study, run it, and leave FOLDER/report.html."""
    with reporting():
        from layermatch.study import demos, run_study

        if study not in ("atari", "rodent"):
            raise unknown("study", study, ("atari", "rodent"))
        if study == "rodent" and (play or full or r is not None):
            raise InputError("--play, --full and --r go with --study atari.")
        if (full and play) or (plant != "dqn" and not full):
            raise InputError("--plant goes with --full, and --play without it.")
        options: dict[str, Any] = {"seed": seed} | ({} if r is None else {"r": r})
        if study == "rodent":
            file = demos.write_rodent_demo(folder, demos.RodentDemo(**options))
        elif full:
            file = demos.write_full_demo(folder, demos.FullDemo(model=plant, **options))
        else:
            paths = [str(path.absolute()) for path in play or []]
            file = demos.write_demo(folder, demos.Demo(play=paths, **options))
        report = run_study(file)
    echo(f"Report: {report}")


def import_(
    sources: Annotated[list[Path], Argument(help="Runs, archives or shards, or folders of them.")],
    output: Folder = Path("recordings"),
) -> None:
    """Convert Cross et al.'s gameplay logs, or RL Unplugged's rodent shards, into recordings."""
    with reporting():
        from layermatch.io.importing import import_recordings

        for path, play in import_recordings(sources, output):
            echo(f"{path}: {len(play)} frames, reward {play.rewards.sum():g}")
