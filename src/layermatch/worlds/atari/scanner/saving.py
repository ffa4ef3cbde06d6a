"""From a journal to a recording and its events, the same way after a whole run or a crash."""

import logging
import os
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.recording import LazyFrames, Recording
from layermatch.io.atomic import atomic
from layermatch.io.journal import Entry, read_journal
from layermatch.io.locks import claimed
from layermatch.io.recordings import read_recording, write_recording
from layermatch.io.tables import table_to_bytes
from layermatch.worlds.atari.scanner.buttons import PULSE, UNFOCUSED
from layermatch.worlds.atari.scanner.events import events_table
from layermatch.worlds.atari.scanner.schedule import EVENTS, JOURNAL, RECORDING

SCREEN_SHAPE = (210, 160, 3)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Saved:
    path: Path
    recording: Recording | None
    """None if the run ended before play began, in which case there is no file."""

    @property
    def summary(self) -> str:
        if (play := self.recording) is None:
            return f"{self.path}: not written, because the run ended before play began"
        late, marks = play.info["late_frames"], ("aborted", "recovered")
        return (
            f"{self.path}: {len(play)} frames, {late} late ({late / len(play):.2%}), "
            f"{len(play.pulses_s)} pulses, reward {play.rewards.sum():g}"
        ) + "".join(f", {mark}" for mark in marks if play.info[mark])


def save(path: Path, *, recovered: bool = False) -> Saved:
    """Write the journal's run beside it, and only then remove the journal."""
    with claimed(path):  # which tells a crash from a run that is still being played
        return _save(path, recovered)


def _save(path: Path, recovered: bool) -> Saved:
    journal, name = read_journal(path, SCREEN_SHAPE), path.name.removesuffix(JOURNAL)
    target, kinds = path.with_name(name + RECORDING), defaultdict[str, list[Entry]](list)
    for entry in journal.entries:
        kinds[entry["kind"]].append(entry)
    if played := len(journal.frames) >= 2:
        play = _recording(journal.frames, kinds, recovered)
        fixations_s = [entry["time_s"] for entry in kinds["fixation"]]
        events = events_table(play, fixations_s, journal.entries[-1]["time_s"])
        _write(play, target, table_to_bytes(events), path.with_name(name + EVENTS))
    if kinds[UNFOCUSED]:
        lost_s = kinds[UNFOCUSED][0]["time_s"]
        log.warning("The window lost the keyboard at %.1f s. Keys and pulses may be lost.", lost_s)
    if journal.unread_bytes:
        kept = _set_aside(path)
        log.warning("The last %d bytes cannot be read. See %s.", journal.unread_bytes, kept)
    else:
        path.unlink()
    return Saved(target, read_recording(target) if played else None)


def _recording(frames: LazyFrames, kinds: dict[str, list[Entry]], recovered: bool) -> Recording:
    def column(kind: str, name: str, dtype: type) -> NDArray[Any]:
        return np.array([entry[name] for entry in kinds[kind]], dtype)

    info = kinds["run"][0]["info"] | {
        "aborted": not kinds["completed"],
        "recovered": recovered,
        "late_frames": int(column("frame", "late", bool).sum()),
        "focus_lost_s": column(UNFOCUSED, "time_s", float).tolist(),
    }
    return Recording(
        frames,
        times_s=column("frame", "time_s", np.float64),
        actions=column("frame", "action", np.int64),
        rewards=column("frame", "reward", np.float64),
        episodes=column("frame", "episode", np.int64),
        pulses_s=column(PULSE, "time_s", np.float64),
        info=info,
    )


def _write(play: Recording, path: Path, events: bytes, events_path: Path) -> None:
    """A file that is there must be this run's own, from a save that was cut short."""
    if not os.path.lexists(path):
        write_recording(play, path)
    elif not np.array_equal(read_recording(path).times_s, play.times_s):
        raise _in_the_way(path)
    if not os.path.lexists(events_path):
        with atomic(events_path) as scratch:
            scratch.write_bytes(events)
    elif events_path.read_bytes() != events:
        raise _in_the_way(events_path)
    for written in (path, events_path):
        with written.open("r+b") as file:
            os.fsync(file.fileno())


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} exists already and holds another run. The new run is safe in its journal: "
        "move that file away, and run the command again."
    )


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
