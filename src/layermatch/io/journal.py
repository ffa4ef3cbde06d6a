"""An append-only file of entries and frames, which outlives the process that writes it."""

import json
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from layermatch.data.errors import InputError
from layermatch.data.recording import LazyFrames
from layermatch.io.locks import claimed
from layermatch.io.spool import compress, read_frames

MAGIC = b"layermatch-journal 1\n"
_HEAD = struct.Struct("<III")  # bytes of JSON, bytes of frame, CRC-32 of both
_SYNC_S = 0.25

Entry = dict[str, Any]


class JournalWriter:
    """Takes entries without waiting. A thread compresses them and puts them on the disk."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._waiting: SimpleQueue[tuple[Entry, NDArray[np.uint8] | None]] = SimpleQueue()
        self._closing = Event()
        self._failure: Exception | None = None
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, entry: Entry, frame: NDArray[np.uint8] | None = None) -> None:
        """Neither may be changed afterwards. Raises if an earlier entry could not be written."""
        self._check()
        self._waiting.put((entry, frame))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._check()

    def _check(self) -> None:
        if self._failure:
            raise OSError(
                f"{self._file.name} cannot be written: {self._failure}. "
                "Mend that, and run the command again to recover what it holds."
            ) from self._failure

    def _work(self) -> None:
        try:
            closing, synced = False, time.monotonic()
            while not closing:
                # Short batches, so that compression never takes a core for as long as a frame.
                closing = self._closing.wait(0.02)
                for _ in range(self._waiting.qsize()):
                    self._file.write(_encode(*self._waiting.get()))
                self._file.flush()
                if closing or time.monotonic() - synced > _SYNC_S:
                    os.fsync(self._file.fileno())
                    synced = time.monotonic()
        except Exception as error:
            self._failure = error


@dataclass(frozen=True)
class Journal:
    entries: list[Entry]
    frames: LazyFrames
    """The frames of the entries that have one, read when they are indexed."""
    unread_bytes: int
    """What follows the last whole entry."""


@contextmanager
def writing(path: Path) -> Iterator[JournalWriter]:
    """Start a new journal. However the block ends, all that was added is written."""
    with claimed(path), path.open("xb") as file:
        file.write(MAGIC)
        writer = JournalWriter(file)
        try:
            yield writer
        finally:
            writer.close()


def read_journal(path: Path, frame_shape: tuple[int, ...]) -> Journal:
    """The entries before the first one that is incomplete or damaged."""
    entries, spans, size = [], [], path.stat().st_size
    with path.open("rb") as file:
        if not MAGIC.startswith(file.read(len(MAGIC))):
            raise InputError(f"{path} is not a journal that this version reads. Move it away.")
        end = file.tell()
        while len(head := file.read(_HEAD.size)) == _HEAD.size:
            n_text, n_frame, checksum = _HEAD.unpack(head)
            # A power cut can leave zeros, and the checksum of nothing is zero too.
            if not n_text or file.tell() + n_text + n_frame > size:
                break
            if zlib_ng.crc32(body := file.read(n_text + n_frame)) != checksum:
                break
            entries.append(json.loads(body[:n_text]))
            end = file.tell()
            if n_frame:
                spans.append((end - n_frame, n_frame))

    def read(indices: NDArray[np.intp]) -> NDArray[np.uint8]:
        with path.open("rb") as file:
            return read_frames(file, spans, frame_shape, indices)

    return Journal(entries, LazyFrames((len(spans), *frame_shape), read), max(size - end, 0))


def _encode(entry: Entry, frame: NDArray[np.uint8] | None) -> bytes:
    text, pixels = json.dumps(entry).encode(), b"" if frame is None else compress(frame)
    return _HEAD.pack(len(text), len(pixels), zlib_ng.crc32(text + pixels)) + text + pixels
