"""Recordings on disk: our HDF5 format, and the way in for every other layout."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from layermatch.data.errors import InputError, located, reading
from layermatch.data.progress import track
from layermatch.data.recording import LazyFrames, Recording
from layermatch.io.atomic import atomic
from layermatch.io.cross import ARCHIVE_SUFFIXES, read_cross_archive, read_cross_folder
from layermatch.io.hdf5 import open_hdf5
from layermatch.io.spool import compress, decompress
from layermatch.io.unplugged import is_shard, read_shards

FORMAT = "layermatch-recording"
FORMAT_VERSION = 1
SUFFIXES = (".h5", ".hdf5")
_COLUMNS = ("times_s", "actions", "rewards", "episodes", "pulses_s")
MAX_FRAMES, MAX_SIDE = 50_000_000, 8192
_BATCH = 256


def read_recording(path: str | Path) -> Recording:
    """Open a recording file, one of Cross et al.'s runs, or a shard of RL Unplugged.

    Frames are read when they are indexed.
    """
    path = Path(path)
    reader: Callable[[Path], Recording] = _read_hdf5
    if path.is_dir():
        reader = read_cross_folder
    elif path.name.lower().endswith(ARCHIVE_SUFFIXES):
        reader = read_cross_archive
    elif is_shard(path):
        return read_shards([path])
    with located(path):
        return reader(path)


def write_recording(recording: Recording, path: str | Path) -> None:
    """Write a recording as one HDF5 file, whole or not at all."""
    shape = recording.frames.shape
    with atomic(Path(path)) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        file.attrs["info"] = json.dumps(recording.info)
        for name in _COLUMNS:
            file.create_dataset(name, data=getattr(recording, name), compression="gzip")
        for name, values in recording.signals.items():
            file.create_dataset(f"signals/{name}", data=values)
        frames = file.create_dataset(
            "frames", shape, np.uint8, chunks=(1, *shape[1:]), compression="gzip"
        )
        for start in track(range(0, len(recording), _BATCH), "frames"):
            for index, frame in enumerate(recording.frames[start : start + _BATCH], start):
                frames.id.write_direct_chunk((index, 0, 0, 0), compress(frame))


def _read_hdf5(path: Path) -> Recording:
    with reading(path, "a recording", KeyError), open_hdf5(path) as file:
        if file.attrs.get("format") != FORMAT:
            raise InputError("This HDF5 file is not a layermatch recording.")
        if (version := file.attrs["format_version"]) > FORMAT_VERSION:
            raise InputError(f"The recording has format {version}. Upgrade layermatch to read it.")
        count, *sides = shape = file["frames"].shape
        if count > MAX_FRAMES or max(sides, default=0) > MAX_SIDE:
            raise InputError(
                f"Its frames have the shape {shape}. The limits are {MAX_FRAMES:,} frames and "
                f"{MAX_SIDE:,} pixels a side."
            )
        frames = LazyFrames(shape, partial(_read_frames, path.absolute()))
        columns = {name: file[name][()] for name in _COLUMNS}
        signals = {name: values[()] for name, values in file.get("signals", {}).items()}
        return Recording(frames, **columns, info=json.loads(file.attrs["info"]), signals=signals)


def _read_frames(path: Path, indices: NDArray[np.intp]) -> NDArray[np.uint8]:
    with (
        reading(path, "a recording", RuntimeError, zlib_ng.error),  # type: ignore[arg-type]
        open_hdf5(path) as file,
    ):
        frames = file["frames"]
        read = frames.id.read_direct_chunk
        return decompress([read((i, 0, 0, 0))[1] for i in indices.tolist()], frames.shape[1:])
