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

_STACKS_AT_ONCE = 64


def rgb(recording: Recording, indices: NDArray[np.intp]) -> Tensor:
    """Frames x RGB x height x width, from 0 to 1."""
    return torch.from_numpy(recording.frames[indices]).permute(0, 3, 1, 2) / 255


@dataclass(frozen=True)
class Picture:
    """One colour frame, resized to a square."""

    size: int = 64

    @property
    def description(self) -> str:
        return f"colour frames of {self.size} x {self.size} pixels"

    def __call__(self, recording: Recording, indices: NDArray[np.intp]) -> Tensor:
        """Frames x RGB x size x size, as uint8."""
        frames, shape = recording.frames[indices], (self.size, self.size)
        if frames.shape[1:3] != shape:
            frames = np.stack([cv2.resize(f, shape, interpolation=cv2.INTER_AREA) for f in frames])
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

    def screen(self, grey: NDArray[np.uint8], previous: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """One small screen from a grey frame and the one before it."""
        pooled = cv2.max(grey, previous) if self.max_pool else grey
        small = cv2.resize(pooled, (self.size, self.size), interpolation=cv2.INTER_AREA)
        return np.asarray(small, np.uint8)

    def _screens(self, recording: Recording, shown: NDArray[np.intp]) -> list[NDArray[np.uint8]]:
        before = np.maximum(shown - self.max_pool, recording.episode_starts[shown])
        screens = []
        for start in range(0, len(shown), _STACKS_AT_ONCE):
            pairs = np.stack([shown, before], 1)[start : start + _STACKS_AT_ONCE]
            needed, place = np.unique(pairs, return_inverse=True)
            greys = [to_grey(frame) for frame in recording.frames[needed]]
            screens += [self.screen(greys[a], greys[b]) for a, b in place.reshape(-1, 2).tolist()]
        return screens


def to_grey(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), np.uint8)
