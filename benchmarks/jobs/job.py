"""What a job with a peer must say, and data that several share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks.measuring import Work


class Job(ABC):
    """`ours` and `peer` make the same seeded inputs, and return the work that is timed."""

    title: str
    goal: float
    peers: tuple[str, ...]
    """The peer under each of the settings that may be its fastest."""
    peer_share: float = 1
    peer_part = ""
    """The share of the work that the peer does, as a number and in words."""
    tolerance: float

    @abstractmethod
    def ours(self) -> Work: ...

    @abstractmethod
    def peer(self, settings: str) -> Work: ...

    def agree(self, ours: Any, theirs: Any) -> tuple[bool, str]:
        """Over the leading results, where the peer made only some."""
        gap = np.abs(np.asarray(ours)[: len(theirs)] - theirs).max()
        return gap <= self.tolerance, f"within {gap:.0e}" if gap else "identical"


def autocorrelated(
    rng: np.random.Generator, runs: int, volumes: int, columns: int, phi: float
) -> np.ndarray:
    """AR(1) series that are z-scored within each run: all volumes x columns."""
    series = np.empty((runs, volumes, columns), np.float32)
    for run in series:
        run[:] = lfilter([1], np.float32([1, -phi]), rng.standard_normal(run.shape, np.float32), 0)
        run[:] = (run - run.mean(0)) / run.std(0)
    return series.reshape(-1, columns)


def encoding_data(runs: int, volumes: int, features: int, voxels: int) -> list[np.ndarray]:
    """Features, BOLD and run labels. Half the voxels have a signal, from faint to strong."""
    rng = np.random.default_rng(0)
    x = autocorrelated(rng, runs, volumes, features, 0.8)
    y = autocorrelated(rng, runs, volumes, voxels, 0.4)
    strength = np.maximum(0, rng.uniform(-1, 1, voxels) / features**0.5).astype(np.float32)
    for part in np.array_split(np.arange(voxels), voxels // 2000 + 1):
        y[:, part] += x @ rng.standard_normal((features, len(part)), np.float32) * strength[part]
    return [x, y, np.repeat(np.arange(runs), volumes)]
