"""From a recording's frames to a network's input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.data.recording import Recording
from layermatch.networks.resizing import Images, resized, stacked, to_grey

Preprocess = Callable[[Recording, NDArray[np.intp]], Tensor]
"""Gives the network's input for the frames at some indices."""

Places = NDArray[np.intp] | list[int]
_AT_ONCE = 144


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
            frames = resized(frames, self.size)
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
        return torch.from_numpy(stacked([screens[at] for at in place.reshape(frames.shape).T]))

    def screens(self, frames: Images, shown: Places, before: Places) -> Images:
        """Small screens of the `shown` frames, each pooled with the one `before` it."""
        grey = to_grey(frames)
        return resized(np.maximum(grey[shown], grey[before]), self.size)

    def _screens(self, recording: Recording, shown: NDArray[np.intp]) -> Images:
        before = np.maximum(shown - self.max_pool, recording.episode_starts[shown])
        screens = []
        for pairs in np.array_split(np.stack([shown, before], 1), len(shown) // _AT_ONCE + 1):
            needed, place = np.unique(pairs, return_inverse=True)
            screens.append(self.screens(recording.frames[needed], *place.reshape(-1, 2).T))
        return np.concatenate(screens)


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

    def screens(self, frames: Images, shown: Places, before: Places) -> Images:
        pooled = np.maximum(frames[shown], frames[before])
        if self.resize_first:
            return to_grey(resized(pooled, self.size))
        return resized(to_grey(pooled), self.size)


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
