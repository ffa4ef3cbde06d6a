"""Videos and still images, placed in a run by a BIDS events table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from layermatch.data.errors import InputError, reading
from layermatch.data.recording import DURATIONS, MISSING_ACTION, LazyFrames, Recording
from layermatch.io import images
from layermatch.io.tables import column, is_missing, numbers, read_table

MAX_OVERLAP_S = 0.1
_SEEK_FRAMES = 250
"""A wanted frame further ahead than this is sought, not decoded up to."""


@dataclass(frozen=True)
class Clip:
    path: Path
    onset_s: float
    duration_s: float
    """NaN for a video that plays to its end."""

    @property
    def is_still(self) -> bool:
        return self.path.suffix.lower() in images.SUFFIXES


def read_clips(events: Path, stimuli: Path | None = None) -> list[Clip]:
    """The rows that have a `stim_file`, in order of onset.

    Files lie in `stimuli`, or else in a folder above the table or in that one's `stimuli` folder.
    """
    table = read_table(events)
    table = table[~is_missing(column(table, "stim_file", events))]
    if table.empty:
        raise InputError(f"{events} has no row with a stim_file.")
    onsets, durations = numbers(table, "onset", events), np.full(len(table), np.nan)
    if "duration" in table:
        durations = numbers(table, "duration", events, allow_missing=True)
    above = list(events.absolute().parents)[:4]
    folders = [stimuli] if stimuli else [f for up in above for f in (up / "stimuli", up)]
    clips = []
    for (line, name), onset, duration in zip(
        table["stim_file"].items(), onsets, durations, strict=True
    ):
        paths = [folder / name.replace("\\", "/") for folder in folders]
        if not (path := next((p for p in paths if p.exists() or p.is_symlink()), None)):
            raise InputError(f"{events}, line {line}: there is no {paths[0]}. Set `stimuli`.")
        clips.append(Clip(path, float(onset), float(duration)))
        if duration <= 0 or (clips[-1].is_still and np.isnan(duration)):
            raise InputError(f"{events}, line {line}: {name} needs a duration above 0.")
    return sorted(clips, key=lambda clip: clip.onset_s)


def frame_shape(clip: Clip) -> tuple[int, ...]:
    if clip.is_still:
        return images.image_shape(clip.path)
    return next(_decode(clip, _timing(clip)[0], np.zeros(1, np.intp), None)).shape[:2]


def present(clips: Sequence[Clip], size: int | None = None) -> Recording:
    """One episode for each clip. Nothing is shown between them. Frames are decoded on demand."""
    timings = [_timing(clip) for clip in clips]
    starts = [clip.onset_s + edges[:-1] for clip, (_, edges) in zip(clips, timings, strict=True)]
    ends = [clip.onset_s + edges[1:] for clip, (_, edges) in zip(clips, timings, strict=True)]
    for (clip, following), end in zip(pairwise(clips), ends, strict=False):
        if end[-1] > following.onset_s + MAX_OVERLAP_S:
            raise InputError(
                f"{clip.path.name} lasts until {end[-1]:.2f} s, but {following.path.name} starts "
                f"at {following.onset_s:.2f} s. Check the onsets and durations."
            )
    cuts = [*(clip.onset_s for clip in clips[1:]), np.inf]
    times_s, ends_s = (
        np.concatenate([np.minimum(own, cut) for own, cut in zip(side, cuts, strict=True)])
        for side in (starts, ends)
    )
    episodes = np.repeat(np.arange(len(clips)), list(map(len, starts)))
    frames = _frames(clips, [stamps for stamps, _ in timings], episodes, size)
    actions, signals = np.full(len(frames), MISSING_ACTION), {DURATIONS: ends_s - times_s}
    return Recording(frames, times_s, actions, np.zeros(len(frames)), episodes, signals=signals)


def _frames(
    clips: Sequence[Clip],
    stamps: list[NDArray[np.int64]],
    owners: NDArray[np.intp],
    size: int | None,
) -> LazyFrames:
    firsts = np.searchsorted(owners, np.arange(len(clips)))
    shape = next(_decode(clips[0], stamps[0], np.zeros(1, np.intp), size)).shape

    def read(indices: NDArray[np.intp]) -> NDArray[np.uint8]:
        wanted, places = np.unique(indices, return_inverse=True)
        frames = np.empty((len(wanted), *shape), np.uint8)
        for number in np.unique(owners[wanted]):
            rows, clip = np.flatnonzero(owners[wanted] == number), clips[number]
            decoded = _decode(clip, stamps[number], wanted[rows] - firsts[number], size)
            for row, frame in zip(rows, decoded, strict=True):
                if frame.shape != shape:
                    raise InputError(f"{clip.path} and {clips[0].path} differ in size. Set `size`.")
                frames[row] = frame
        return frames[places]

    return LazyFrames((len(owners), *shape), read)


def _timing(clip: Clip) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each frame's stamp in the file, and the seconds from the onset to each frame and the end."""
    if clip.is_still:
        return np.zeros(1, np.int64), np.array([0, clip.duration_s])
    with _video(clip.path) as (container, stream):
        packets = [p for p in container.demux(stream) if p.size]
        if len(packets) < max(2, stream.frames) or any(p.pts is None for p in packets):
            raise ValueError("it is cut short, or its frames have no times. Save it as MP4.")
        stamps = np.sort([packet.pts for packet in packets if not packet.is_discard])
        times = (stamps - stamps[0]) * float(stream.time_base)
    edges = np.append(times, times[-1] + np.median(np.diff(times)))
    if not np.isnan(clip.duration_s):
        if clip.duration_s > edges[-1] + max(1, 0.02 * edges[-1]):
            raise InputError(
                f"{clip.path} lasts {edges[-1]:.1f} s, but its event lasts {clip.duration_s:.1f} s."
            )
        edges = np.append(times[times < clip.duration_s], clip.duration_s)
    return stamps[: len(edges) - 1], edges


def _decode(
    clip: Clip, stamps: NDArray[np.int64], wanted: NDArray[np.intp], size: int | None
) -> Iterator[NDArray[np.uint8]]:
    if clip.is_still:
        yield images.read_image(clip.path, size)
        return
    with _video(clip.path) as (container, stream):
        for stretch in np.split(wanted, np.flatnonzero(np.diff(wanted) > _SEEK_FRAMES) + 1):
            container.seek(int(stamps[stretch[0]]), stream=stream)
            decoded = container.decode(stream)
            for stamp in stamps[stretch]:
                frame = next((f for f in decoded if f.pts >= stamp), None)
                if frame is None or frame.pts != stamp:
                    raise ValueError("a frame cannot be found again. Save it anew as MP4.")
                upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield images.fitted(Image.fromarray(upright), size)


@contextmanager
def _video(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        import av
    except ImportError as error:
        raise InputError(
            "Videos need PyAV. In layermatch's folder, run: pip install '.[video]'"
        ) from error
    # Given a file object and no protocols, FFmpeg cannot follow a playlist to anywhere else.
    with (
        reading(path, "a video", av.FFmpegError, IndexError),
        path.open("rb") as file,
        av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
    ):
        yield container, container.streams.video[0]
