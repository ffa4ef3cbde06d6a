"""The rodent demo: from the simulator to briefly trained networks."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from layermatch.io import write_recording
from layermatch.study.demos import folders
from layermatch.worlds.rodent.agents import load_agent
from layermatch.worlds.rodent.objectives import PRESETS
from layermatch.worlds.rodent.training import train_resnets

log = logging.getLogger(__name__)

_BRIEF = """
This demo's networks saw only {frames:,} frames, for {epochs} epochs of {steps} steps. That is \\
far too little training: the report shows what the analyses look like, and tests none of the \\
paper's claims."""


@dataclass(frozen=True)
class RodentDemo:
    """The size of the demo: `episodes` of each task, and `frames` to train on."""

    episodes: int = 12
    seconds: float = 4
    frames: int = PRESETS["brief"].frames
    seeds: int = PRESETS["brief"].seeds
    images: int = 1024
    seed: int = 0


def write_rodent_demo(folder: Path, demo: RodentDemo) -> Path:
    """Write the study unless it is there already, and return its file."""
    # Importing this needs the extra `rodent`, which the other demos do without.
    from layermatch.worlds.rodent import collecting, world

    study, tasks = folder / "study.toml", world.check_choices(None, "fast")
    folders.claim(folder, demo)
    if study.exists():
        return study
    paths = {task: folder / "recordings" / collecting.file_name(task) for task in tasks}
    if missing := [task for task, path in paths.items() if not path.exists()]:
        log.info("Recording the rodent")
        for play in collecting.collect(
            load_agent(), missing, episodes=demo.episodes, seconds=demo.seconds, seed=demo.seed
        ):
            write_recording(play, paths[play.info["task"]])
    log.info("Training each objective briefly")
    preset = replace(PRESETS["brief"], frames=demo.frames, seeds=demo.seeds)
    for path, _ in train_resnets(list(paths.values()), folder / "networks", preset, seed=demo.seed):
        log.info("Trained %s", path.stem)
    schedule = preset.schedule
    steps = -(-demo.frames // schedule.batch_size)
    brief = _BRIEF.format(frames=demo.frames, epochs=schedule.epochs, steps=steps)
    text = folders.template("rodent").replace('"""\n\n', f'{brief}"""\noutput = "."\n\n', 1)
    folders.write_text(study, text.replace("count = 2048", f"count = {demo.images}"))
    return study
