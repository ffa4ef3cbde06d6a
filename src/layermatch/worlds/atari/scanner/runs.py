"""What an experimenter does: run, practise and recover."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import date
from pathlib import Path

from layermatch.io import entities
from layermatch.io.journal import writing
from layermatch.worlds.atari.games import Game, find_game
from layermatch.worlds.atari.scanner.loop import Task, Timing
from layermatch.worlds.atari.scanner.saving import Saved, save
from layermatch.worlds.atari.scanner.schedule import JOURNAL, Run
from layermatch.worlds.atari.scanner.screen import Screen

log = logging.getLogger(__name__)


def play(run: Run, timing: Timing, window: AbstractContextManager[Screen]) -> Saved:
    """Wait for the trigger, show the run, close the window and write the run's files."""
    game = find_game(run.info["game"])
    info = run.info | asdict(timing) | {"day": date.today().isoformat()}
    with window as screen, writing(run.path(JOURNAL)) as journal:
        journal.add({"kind": "run", "info": info})
        task = Task(game, screen, journal.add)
        screen.show_text(f"{_title(game)}: waiting for the scanner")
        log.info("%s: waiting for the trigger. Escape aborts.", run.name)
        task.run(timing)
    return save(run.path(JOURNAL))


def practise(games: Sequence[str], play_s: float, window: AbstractContextManager[Screen]) -> None:
    """Play each game in turn, with no trigger, fixation or files. An abort ends them all."""
    chosen, timing = [find_game(name) for name in games], Timing(0, play_s, 0)
    with window as screen:
        for game in chosen:
            log.info("Practising %s for %g s. Escape stops.", _title(game), play_s)
            if not Task(game, screen, lambda *_: None).run(timing, wait=False):
                return


def recover(folder: Path, participant: str) -> list[Saved]:
    """Save the participant's runs that a crash left as journals."""
    return [
        save(path, recovered=True)
        for path in sorted(folder.glob(f"sub-*{JOURNAL}"))
        if entities.includes(entities.parse_entities(path.name), {"sub": participant})
    ]


def _title(game: Game) -> str:
    return game.name.replace("_", " ").title()
