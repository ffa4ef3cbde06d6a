"""Cross et al.'s gameplay logs: a folder of PNG screens with `actions.txt`, or its archive."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError, reading
from layermatch.data.recording import MISSING_ACTION, LazyFrames, Recording

ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")
LOG = "actions.txt"
GAMES = ("enduro", "pong", "space_invaders")
RUN_NAME = re.compile(
    r"(?:sub(?P<participant>[a-zA-Z0-9]+)[/_])?b(?P<run>\d+)g(?P<game>[012])"
    r"(?:_(?P<day>\d\d-\d\d)_(?P<time>\d\d-\d\d))?"
)
SCREEN = (210, 160, 3)
MAX_MEMBER_BYTES = 2**26

MARKER, FIXATION_ENDS, RESTART = 99, 222, 555
# The first pulse is not logged. Later ones lie on whole seconds from this long before the marker.
SCAN_LEAD_S = 60.06
# A pulse replaces the action with a code for the buttons held. The values are ALE's actions.
PULSE_ACTIONS = {51: 0, 52: 1, 53: 4, 54: 3, 55: 2, 56: 5, 57: 12, 58: 11}
PROCEED_KEY, N_ACTIONS = 59, 18
# An episode's first row can hold a stray number. These are the ones that a player could have given.
OPENING_ACTIONS = (0, 1, 3, 4, 11, 12)


def read_cross_folder(folder: Path) -> Recording:
    folder = folder.absolute()
    names = {path.name for path in folder.iterdir()}
    if LOG not in names:
        raise InputError(f"There is no {LOG} here. Name one run's folder, such as sub001/b1g1_….")
    return _recording(folder, names, lambda name: (folder / name).read_bytes())


def read_cross_archive(path: Path) -> Recording:
    """Members are held in memory, still as PNGs, so nothing is ever unpacked to disk."""
    failures = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)
    with reading(path, "an archive", *failures):
        members = _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)
    logs = [name for name in members if name.name == LOG]
    if len(logs) != 1:
        raise InputError(
            f"An archive must hold one run, but this one has {len(logs)} files named {LOG}. "
            "If it has several runs, unpack it and import the folder."
        )
    folder = logs[0].parent
    files = {name.name: data for name, data in members.items() if name.parent == folder}
    return _recording(path / folder, files, files.__getitem__)


def run_labels(path: PurePath) -> dict[str, str]:
    """Participant, run, game, day and time, as far as the last parts of a run's path give them."""
    labels: dict[str, str] = {}
    for match in RUN_NAME.finditer("/".join(path.parts[-2:])):
        labels |= {key: value for key, value in match.groupdict().items() if value}
    return labels | ({"game": GAMES[int(labels["game"])]} if labels else {})


def _tar_members(path: Path) -> dict[PurePosixPath, bytes]:
    with tarfile.open(path) as archive:
        return {
            PurePosixPath(member.name): file.read()
            for member in archive
            if member.isfile()
            and _wanted(member.name, member.size)
            and (file := archive.extractfile(member))
        }


def _zip_members(path: Path) -> dict[PurePosixPath, bytes]:
    with zipfile.ZipFile(path) as archive:
        wanted = [item for item in archive.infolist() if _wanted(item.filename, item.file_size)]
        return {PurePosixPath(item.filename): archive.read(item) for item in wanted}


def _wanted(name: str, size: int) -> bool:
    wanted = name.endswith((".png", LOG))
    if wanted and size > MAX_MEMBER_BYTES:
        raise InputError(f"{name} unpacks to {size} bytes, past the limit of {MAX_MEMBER_BYTES}.")
    return wanted


def _recording(where: Path, names: Collection[str], read: Callable[[str], bytes]) -> Recording:
    with reading(where / LOG, "UTF-8 text"):
        log = _parse_log(read(LOG).decode("utf-8-sig"))
    is_marker = log[:, 2] == MARKER
    number, milliseconds, codes, rewards = log[~is_marker].T
    _check_frames(number, names)
    fixation_end = log[is_marker & (log[:, 0] == FIXATION_ENDS), 1]
    if len(fixation_end) != 1:
        raise InputError(
            f"{LOG} needs one row '{FIXATION_ENDS},<ms>,99,99' to place the scan's start, "
            f"but has {len(fixation_end)}."
        )
    times_s = (milliseconds - fixation_end[0]) / 1000 + SCAN_LEAD_S
    episodes = np.cumsum(is_marker & (log[:, 0] == RESTART))[~is_marker]
    pulse = np.isin(codes, list(PULSE_ACTIONS))
    return Recording(
        LazyFrames((len(number), *SCREEN), partial(_read_screens, where, read)),
        times_s,
        _actions(codes, episodes),
        rewards.astype(np.float64),
        episodes,
        times_s[pulse & ~np.append(False, pulse[:-1])],  # one pulse can span two frames
        {"player": "human", **run_labels(where)},
    )


def _parse_log(text: str) -> NDArray[np.int64]:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(", \t"):
            continue
        try:
            frame, milliseconds, action, reward = map(int, line.split(","))
        except ValueError:
            raise InputError(
                f"Line {number} of {LOG} should be four whole numbers, "
                f"'frame,milliseconds,action,reward', but is {line[:60]!r}."
            ) from None
        rows.append((frame, milliseconds, action, reward))
    return np.array(rows, np.int64).reshape(-1, 4)


def _check_frames(numbers: NDArray[np.int64], names: Collection[str]) -> None:
    if (wrong := np.flatnonzero(numbers != np.arange(len(numbers)))).size:
        raise InputError(f"{LOG} has frame {numbers[wrong[0]]} where frame {wrong[0]} is due.")
    screens = {name for name in names if re.fullmatch(r"\d{6}\.png", name)}
    if missing := {f"{number:06}.png" for number in numbers} - screens:
        raise InputError(f"{len(missing)} logged screens are missing, from {min(missing)} on.")
    if len(screens) > len(numbers):
        raise InputError(
            f"There are {len(screens)} screens but {LOG} lists {len(numbers)}. "
            "Check that the log is complete."
        )


def _actions(codes: NDArray[np.int64], episodes: NDArray[Any]) -> NDArray[np.int64]:
    meanings = {n: n for n in range(N_ACTIONS)} | PULSE_ACTIONS | {PROCEED_KEY: MISSING_ACTION}
    if (odd := np.flatnonzero(~np.isin(codes, list(meanings)))).size:
        raise InputError(f"Frame {odd[0]} in {LOG} has the unknown action {codes[odd[0]]}.")
    actions = np.array([meanings[code] for code in codes.tolist()], np.int64)
    opening = np.diff(episodes, prepend=-1) != 0
    actions[opening & ~np.isin(actions, OPENING_ACTIONS)] = MISSING_ACTION
    return actions


def _read_screens(
    where: Path, read: Callable[[str], bytes], indices: NDArray[np.intp]
) -> NDArray[np.uint8]:
    screens = np.empty((len(indices), *SCREEN), np.uint8)
    for screen, index in zip(screens, indices, strict=True):
        name = f"{index:06}.png"
        with reading(where / name, "a PNG image", cv2.error):
            image = cv2.imdecode(np.frombuffer(read(name), np.uint8), cv2.IMREAD_COLOR_RGB)
        if image is None or image.shape != (SCREEN[0], 2 * SCREEN[1], 3):
            raise InputError(f"{where / name} is damaged, or is not a 320 x 210 screen.")
        # Every column is stored twice.
        cv2.resize(image, SCREEN[1::-1], screen, interpolation=cv2.INTER_NEAREST)
    return screens
