"""Chosen frames of several recordings, in groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch.data.recording import Recording


@dataclass(frozen=True, eq=False)
class Sample:
    recordings: list[Recording]
    indices: list[NDArray[np.intp]]
    """For each recording, its chosen frames."""
    groups: NDArray[np.str_]
    """For each chosen frame, its task or class."""

    def __len__(self) -> int:
        return len(self.groups)

    def gather(self, read: Callable[[Recording, NDArray[np.intp]], Any]) -> NDArray[Any]:
        """`read(recording, indices)` for every recording, end to end."""
        return np.concatenate(list(map(read, self.recordings, self.indices)))

    def frames(self, ahead: int = 0) -> NDArray[np.uint8]:
        return self.gather(lambda recording, at: recording.frames[at + ahead])

    @property
    def episodes(self) -> NDArray[np.intp]:
        """A number for each frame's episode, which no other recording's episode has."""
        offsets = np.cumsum([0, *map(len, self.recordings[:-1])])
        starts = self.gather(lambda recording, at: recording.episode_starts[at])
        starts += np.repeat(offsets, list(map(len, self.indices)))
        return np.unique(starts, return_inverse=True)[1]


def draw(
    recordings: Sequence[Recording],
    candidates: Sequence[NDArray[np.intp]],
    groups: Sequence[str],
    count: int,
    seed: int,
) -> Sample:
    """The same number of `candidates` from each group of recordings, and at most `count` in all."""
    members = {name: [n for n, g in enumerate(groups) if g == name] for name in sorted(set(groups))}
    sizes = {name: sum(len(candidates[n]) for n in own) for name, own in members.items()}
    each, rng = min(count // len(members), *sizes.values()), np.random.default_rng(seed)
    chosen: dict[int, NDArray[np.intp]] = {}
    for name, own in members.items():
        edges = np.cumsum([len(candidates[n]) for n in own])[:-1]
        masks = np.split(rng.permutation(sizes[name]) < each, edges)
        chosen |= {n: candidates[n][mask] for n, mask in zip(own, masks, strict=True) if mask.any()}
    labels = np.repeat(list(members), each)
    return Sample([recordings[n] for n in chosen], list(chosen.values()), labels)
