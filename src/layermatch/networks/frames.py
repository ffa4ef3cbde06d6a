"""From a recording's frames to a network's input."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.data.recording import Recording

Preprocess = Callable[[Recording, NDArray[np.intp]], Tensor]
"""Gives the network's input for the frames at some indices."""

Image = NDArray[np.uint8]
_STACKS_AT_ONCE = 64


@dataclass(frozen=True)
class Picture:
    """One colour frame, resized to a square."""

    size: int = 64

    @property
    def description(self) -> str:
        return f"colour frames of {self.size} x {self.size} pixels"

    def __call__(self, recording: Recording, indices: NDArray[np.intp]) -> Tensor:
        """Frames x RGB x size x size, as uint8."""
        frames = recording.frames[indices]
        if frames.shape[1:3] != (self.size, self.size):
            frames = np.stack([_resized(frame, self.size) for frame in frames])
        return torch.from_numpy(frames).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class FrameStack:
    """Small grey screens, oldest first, as ALE shows them to an agent in training.

    A stack ends at its frame and reaches back in steps of `spacing` frames. It never reaches into
    an earlier episode: there it repeats the episode's first frame.
    """

    size: int = 84
    history: int = 4
    spacing: int = 4
    max_pool: bool = True
    """Whether a screen is the maximum of two frames, since sprites flicker."""

    @property
    def description(self) -> str:
        stacks = f"stacks of {self.history} grey screens {self.spacing} frames apart"
        return stacks if self.history > 1 else "grey screens"

    def __call__(self, recording: Recording, indices: NDArray[np.intp]) -> Tensor:
        """Stacks x history x size x size, as uint8."""
        first = recording.episode_starts[indices, None]
        frames = np.maximum(indices[:, None] - self.spacing * np.arange(self.history)[::-1], first)
        shown, place = np.unique(frames, return_inverse=True)
        screens = self._screens(recording, shown)
        stacks = np.empty((len(indices), self.size, self.size, self.history), np.uint8)
        for stack, members in zip(stacks, place.reshape(frames.shape).tolist(), strict=True):
            cv2.merge([screens[member] for member in members], stack)
        return torch.from_numpy(stacks).permute(0, 3, 1, 2)

    def prepare(self, frame: Image) -> Image:
        """What is done to each frame before two are pooled."""
        return _grey(frame)

    def screen(self, frame: Image, previous: Image) -> Image:
        """One small screen from a prepared frame and the one before it."""
        return _resized(np.maximum(frame, previous) if self.max_pool else frame, self.size)

    def _screens(self, recording: Recording, shown: NDArray[np.intp]) -> list[NDArray[np.uint8]]:
        before = np.maximum(shown - self.max_pool, recording.episode_starts[shown])
        screens = []
        for start in range(0, len(shown), _STACKS_AT_ONCE):
            pairs = np.stack([shown, before], 1)[start : start + _STACKS_AT_ONCE]
            needed, place = np.unique(pairs, return_inverse=True)
            ready = [self.prepare(frame) for frame in recording.frames[needed]]
            screens += [self.screen(ready[a], ready[b]) for a, b in place.reshape(-1, 2).tolist()]
        return screens


@dataclass(frozen=True)
class WrappedStack(FrameStack):
    """The same as Stable-Baselines3's and CleanRL's wrappers make it, which pool in colour."""

    resize_first: bool = False
    blank_start: bool = False
    """Whether the screens before an episode's start are black."""

    def __call__(self, recording: Recording, indices: NDArray[np.intp]) -> Tensor:
        stacks = super().__call__(recording, indices)
        age = indices - recording.episode_starts[indices]
        early = age[:, None] < self.spacing * np.arange(self.history)[::-1]
        stacks[torch.from_numpy(early & self.blank_start)] = 0
        return stacks

    def prepare(self, frame: Image) -> Image:
        return frame

    def screen(self, frame: Image, previous: Image) -> Image:
        if self.resize_first:
            return _grey(super().screen(frame, previous))
        return _resized(_grey(np.maximum(frame, previous)), self.size)


@dataclass(frozen=True)
class Normalised:
    """For users' own networks: colour frames, or a `stack` of grey screens, from 0 to 1.

    They are resized if there is a `size`, and then less `mean` and over `std`.
    """

    size: int | None = None
    stack: int | None = None
    spacing: int = 1
    """Frames between two screens of a stack, and between two steps of a recurrent network."""
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    @property
    def description(self) -> str:
        return view.description if (view := self._view) else "colour frames"

    def __call__(self, recording: Recording, indices: NDArray[np.intp]) -> Tensor:
        if view := self._view:
            images = view(recording, indices)
        else:
            images = torch.from_numpy(recording.frames[indices]).permute(0, 3, 1, 2)
        mean, std = (torch.tensor(values)[:, None, None] for values in (self.mean, self.std))
        return ((images / 255 - mean) / std).contiguous()

    @property
    def _view(self) -> FrameStack | Picture | None:
        if self.stack:
            return WrappedStack(self.size or FrameStack.size, self.stack, self.spacing)
        return Picture(self.size) if self.size else None


def _grey(frame: Image) -> Image:
    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), np.uint8)


def _resized(image: Image, size: int) -> Image:
    """Shrinking averages areas. OpenCV's area mode would enlarge in blocks, so that is linear."""
    way = cv2.INTER_AREA if size <= max(image.shape[:2]) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (size, size), interpolation=way), np.uint8)
