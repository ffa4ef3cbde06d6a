"""What a network's layers put out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Activations(Mapping[str, NDArray[Any]]):
    """Layer name to an array with samples on axis 0 and the layer's own shape after it."""

    layers: dict[str, NDArray[Any]]
    times_s: NDArray[np.float64] | None = None
    """The time of each sample, where the input was a recording."""

    def __getitem__(self, layer: str) -> NDArray[Any]:
        return self.layers[layer]

    def __iter__(self) -> Iterator[str]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)
