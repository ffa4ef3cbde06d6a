"""The distances that an RDM can hold. A new one is a function and a row of `DISTANCES`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.analysis.arrays import row_blocks
from layermatch.analysis.rsa.squared import squared_distances
from layermatch.data.errors import unknown


class Distance(NamedTuple):
    compute: Callable[[NDArray[Any], torch.device], Tensor]
    """From finite items x units to items x items, symmetric and with zeros on the diagonal."""
    label: str
    """For figures and the methods text."""
    needs_spread: bool = False
    """Whether it is undefined for an item that leaves all units equal."""


def _correlation(x: NDArray[Any], device: torch.device) -> Tensor:
    moves = np.empty((2, len(x)))
    for rows in row_blocks(x):
        block = torch.from_numpy(x[rows].astype(np.float64))
        moves[0, rows] = (mean := block.mean(1)).numpy()
        moves[1, rows] = block.sub_(mean[:, None]).norm(dim=1).numpy() * np.sqrt(2)
    return squared_distances(x, moves, device)


def _euclidean(x: NDArray[Any], device: torch.device) -> Tensor:
    return squared_distances(x, np.outer([0, 1.0], np.ones(len(x))), device).sqrt_()


DISTANCES = {
    "correlation": Distance(_correlation, "1 - r", needs_spread=True),
    "euclidean": Distance(_euclidean, "Euclidean"),
}


def find_distance(name: str) -> Distance:
    if name not in DISTANCES:
        raise unknown("distance", name, DISTANCES)
    return DISTANCES[name]
