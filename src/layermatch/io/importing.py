"""Converting other layouts into recording files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.io.cross import ARCHIVE_SUFFIXES, LOG
from layermatch.io.recordings import read_recording, write_recording
from layermatch.io.unplugged import holds_windows, is_shard, read_shards


def import_recordings(sources: Sequence[Path], folder: Path) -> Iterator[tuple[Path, Recording]]:
    """Convert runs, or folders of runs, yielding each new file and its content.

    A run that is already there is left as it is, and any other file is never replaced.
    """
    for source, *others in track(_grouped([r for s in sources for r in _find_runs(s)]), "runs"):
        recording = read_shards([source, *others]) if others else read_recording(source)
        target = folder / f"{_name(recording, source)}.h5"
        if not target.exists():
            write_recording(recording, target)
        elif not _same_log(read_recording(target), recording):
            raise InputError(f"{target} holds another run than {source}. Import to another folder.")
        yield target, recording


def _find_runs(source: Path) -> list[Path]:
    if not source.is_dir() or (source / LOG).exists():
        return [source]
    runs = {log.parent for log in source.rglob(LOG)}
    runs |= {path for suffix in ARCHIVE_SUFFIXES for path in source.rglob(f"*{suffix}")}
    runs |= set(filter(is_shard, source.rglob("train-*")))
    if not runs:
        raise InputError(f"{source} holds no run folder with an {LOG}, no archive and no shard.")
    return sorted(runs)


def _grouped(runs: list[Path]) -> list[list[Path]]:
    """The windows of one episode may lie in any shard, so a folder of them makes one recording."""
    groups: dict[Path, list[Path]] = {}
    for run in runs:
        together = is_shard(run) and holds_windows(run)
        groups.setdefault(run.absolute().parent if together else run, []).append(run)
    return [sorted(set(group)) for group in groups.values()]


def _name(recording: Recording, source: Path) -> str:
    info = recording.info
    if not ("run" in info and (task := recording.game or info.get("task"))):
        return source.absolute().name.partition(".")[0]
    entities = {
        "sub": info.get("participant"),
        "task": task.replace("_", ""),
        "date": info.get("day", "").replace("-", ""),
        "run": f"{info['run']:0>2}",
    }
    return "_".join(f"{key}-{value}" for key, value in entities.items() if value) + "_play"


def _same_log(a: Recording, b: Recording) -> bool:
    return np.array_equal(a.times_s, b.times_s) and np.array_equal(a.actions, b.actions)
