"""Frames that wait, compressed and on disk, until their recording is complete."""

import os
import tempfile
import weakref
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from layermatch.data.recording import LazyFrames

Span = tuple[int, int]
"""The start and length of some bytes."""


def compress(frame: NDArray[np.uint8]) -> bytes:
    """The bytes of HDF5's own gzip filter, from a library that is ten times faster at it."""
    return zlib_ng.compress(np.ascontiguousarray(frame).data, 5)


def decompress(chunks: Sequence[bytes], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Frames of `shape` from their compressed bytes."""
    frames = np.empty((len(chunks), *shape), np.uint8)
    for frame, chunk in zip(frames, chunks, strict=True):
        data = zlib_ng.decompress(chunk, bufsize=frame.size)
        frame[...] = np.frombuffer(data, np.uint8).reshape(shape)
    return frames


def read_frames(
    file: IO[bytes], spans: Sequence[Span], shape: tuple[int, ...], indices: NDArray[np.intp]
) -> NDArray[np.uint8]:
    """Some of the compressed frames that lie at `spans` of a file."""
    chunks = []
    for start, length in (spans[index] for index in indices):
        file.seek(start)
        chunks.append(file.read(length))
    return decompress(chunks, shape)


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its frames)
        weakref.finalize(self, self._file.close)
        self._spans: list[Span] = []
        self._shape = (0, 0, 3)

    def __len__(self) -> int:
        return len(self._spans)

    def add(self, frame: NDArray[np.uint8]) -> None:
        self._spans.append((self._file.seek(0, os.SEEK_END), self._file.write(compress(frame))))
        self._shape = frame.shape

    def frames(self, order: Sequence[int] | None = None) -> LazyFrames:
        """All frames so far, or those in `order`."""
        spans = self._spans if order is None else [self._spans[index] for index in order]
        return LazyFrames(
            (len(spans), *self._shape), lambda at: read_frames(self._file, spans, self._shape, at)
        )
