"""Frames that wait, compressed and on disk, until their recording is complete."""

import tempfile
import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from layermatch.data.recording import LazyFrames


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


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its frames)
        weakref.finalize(self, self._file.close)
        self._edges, self._shape = [0], (0, 0, 3)

    def __len__(self) -> int:
        return len(self._edges) - 1

    def add(self, frame: NDArray[np.uint8]) -> None:
        self._file.seek(self._edges[-1])
        self._edges.append(self._edges[-1] + self._file.write(compress(frame)))
        self._shape = frame.shape

    def frames(self, order: Sequence[int] | None = None) -> LazyFrames:
        """All frames so far, or those in `order`."""
        kept = range(len(self)) if order is None else order
        return LazyFrames(
            (len(kept), *self._shape),
            lambda indices: decompress([self._chunk(kept[i]) for i in indices], self._shape),
        )

    def _chunk(self, index: int) -> bytes:
        self._file.seek(self._edges[index])
        return self._file.read(self._edges[index + 1] - self._edges[index])
