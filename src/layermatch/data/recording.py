"""One run of play: frames and what happened at each of them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError

_READING = threading.RLock()
"""Readers keep a place in their file, so threads take turns."""
MISSING_ACTION = -1
DURATIONS = "duration_s"
"""A signal for frames that may leave the screen before the next one comes."""


@dataclass(frozen=True)
class LazyFrames:
    """Indexes like an array of frames, but reads only the ones that are asked for."""

    shape: tuple[int, ...]
    read: Callable[[NDArray[np.intp]], NDArray[np.uint8]]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> NDArray[np.uint8]:
        first, *rest = key if isinstance(key, tuple) else (key,)
        indices = np.arange(len(self))[first]
        with _READING:
            frames = self.read(np.ravel(indices))
        frames = frames.reshape(*np.shape(indices), *self.shape[1:])
        return frames[(*[slice(None)] * np.ndim(indices), *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


@dataclass(frozen=True, eq=False)
class Recording:
    """Every array but `pulses_s` has one entry per frame. Times count from the first volume."""

    frames: LazyFrames | NDArray[np.uint8]
    """Frames x height x width x RGB."""
    times_s: NDArray[np.float64]
    """When each frame appeared. It stays on the screen until the next one."""
    actions: NDArray[Any]
    """The action that led to each frame: a number or `MISSING_ACTION`, or a row of numbers."""
    rewards: NDArray[np.float64]
    episodes: NDArray[np.int64]
    """A number that changes where the game starts again."""
    pulses_s: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """The scanner pulses that were logged, which need not be all of them."""
    info: dict[str, Any] = field(default_factory=dict)
    """Labels such as `game`, `player`, `participant`, `day` and `run`."""
    signals: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What else was measured at each frame, such as `proprioception`."""

    def __post_init__(self) -> None:
        columns = ("times_s", "actions", "rewards", "episodes", "pulses_s")
        for name in columns:
            object.__setattr__(self, name, np.asarray(getattr(self, name)))
        for name, values in [*((n, getattr(self, n)) for n in columns), *self.signals.items()]:
            if name != "pulses_s" and values.shape[:1] != (len(self),):
                raise InputError(f"There are {len(self)} frames, but `{name}` is {values.shape}.")
            if not np.isfinite(values).all():
                raise InputError(f"`{name}` has a missing or infinite value.")
        if len(self.frames.shape) != 4 or self.frames.shape[3] != 3 or len(self) < 2:
            raise InputError(
                "A recording needs 2 or more frames, each height x width x RGB, "
                f"but the frames' shape is {self.frames.shape}."
            )
        if (dtype := self.frames[:0].dtype) != np.uint8:
            raise InputError(f"Frames must be uint8, but they are {dtype}.")
        if (backward := np.flatnonzero(np.diff(self.times_s.astype(float)) < 0)).size:
            frame = backward[0] + 1
            raise InputError(
                f"Time runs backward at frame {frame}, from {self.times_s[frame - 1]:.3f} s "
                f"to {self.times_s[frame]:.3f} s. Check the log."
            )

    def __len__(self) -> int:
        return len(self.frames)

    def part(self, frames: slice) -> "Recording":
        """Some of the frames, still unread, with their times and the run's pulses."""
        kept = np.arange(len(self))[frames]
        lazy = LazyFrames((len(kept), *self.frames.shape[1:]), lambda at: self.frames[kept[at]])
        names = ("times_s", "actions", "rewards", "episodes")
        columns: dict[str, Any] = {name: getattr(self, name)[kept] for name in names}
        signals = {name: values[kept] for name, values in self.signals.items()}
        return replace(self, frames=lazy, signals=signals, **columns)

    @property
    def game(self) -> str | None:
        return self.info.get("game")

    @property
    def ends_s(self) -> NDArray[np.float64]:
        """When each frame left the screen. The last one is given the median duration."""
        if DURATIONS in self.signals:
            return np.asarray(self.times_s + self.signals[DURATIONS])
        return np.append(self.times_s[1:], self.times_s[-1] + np.median(np.diff(self.times_s)))

    @property
    def episode_starts(self) -> NDArray[np.intp]:
        """For each frame, the index of its episode's first frame."""
        begins = np.append(True, self.episodes[1:] != self.episodes[:-1])
        return np.maximum.accumulate(np.arange(len(self)) * begins)
