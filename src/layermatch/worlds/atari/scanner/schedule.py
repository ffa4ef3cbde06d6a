"""Which game a participant plays next, and what that run's files are called."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from layermatch.data.errors import InputError, refuse_taken
from layermatch.io import entities
from layermatch.io.recordings import read_recording
from layermatch.worlds.atari.games import GAMES, find_game

RECORDING, EVENTS, JOURNAL = "_play.h5", "_events.tsv", "_play.journal"


@dataclass(frozen=True)
class Run:
    folder: Path
    name: str
    """The BIDS entities, such as sub-01_ses-1_task-pong_run-02."""
    info: dict[str, Any]

    def path(self, ending: str) -> Path:
        return self.folder / f"{self.name}{ending}"


def next_game(played: Sequence[str], games: Sequence[str], participant: str, seed: int) -> str:
    """One of the games played least so far, and never the last one if there is another."""
    others = [game for game in games if game not in played[-1:]] or games

    def rank(game: str) -> tuple[int, bytes]:
        # A digest, unlike a library's generator, gives the same order after any upgrade.
        draw = f"{seed} {entities.canonical(participant)} {len(played)} {game}"
        return played.count(game), hashlib.sha256(draw.encode()).digest()

    return min(others, key=rank)


def next_run(
    folder: Path,
    participant: str,
    session: str | None = None,
    games: Sequence[str] = tuple(GAMES),
    seed: int = 0,
) -> Run:
    """The run that follows the participant's recordings in `folder`.

    The order of games goes on across sessions. Runs count within a session and game, as in BIDS.
    """
    names = {"sub": _checked(participant, "--participant")}
    earlier = _recorded(folder, names)
    played = [info.get("game", "") for _, info in earlier]
    game = next_game(played, [find_game(name).name for name in games], participant, seed)
    if session is not None:
        names["ses"] = _checked(session, "--session")
    names["task"] = entities.plain(game)
    taken = [found.get("run", "") for found, _ in earlier if entities.agree(found, names)]
    number = 1 + max((int(run) for run in taken if run.isdecimal()), default=0)
    order = 1 + max((info.get("order", 0) for _, info in earlier), default=0)
    labels = {"game": game, "player": "human", "participant": participant, "run": str(number)}
    info = labels | {"session": session, "order": order, "seed": seed}
    run = Run(folder, entities.label(names | {"run": f"{number:02}"}), info)
    refuse_taken(map(run.path, (RECORDING, EVENTS, JOURNAL)))
    return run


def _recorded(
    folder: Path, wanted: entities.Entities
) -> list[tuple[entities.Entities, dict[str, Any]]]:
    """The entities and info of each recording, in the order of play."""
    found = [
        (names, read_recording(path).info)
        for path in sorted(folder.glob(f"sub-*{RECORDING}"))
        if entities.includes(names := entities.parse_entities(path.name), wanted)
    ]
    return sorted(found, key=lambda pair: pair[1].get("order", 0))


def _checked(label: str, option: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9]+", label):
        raise InputError(f"{option} is {label!r}, but a BIDS label is letters and digits, like 01.")
    return label
