"""Principal components of one layer."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layermatch.data.device import matmul


@dataclass(frozen=True, eq=False)
class Basis:
    """Components in order of variance, each with its largest loading positive."""

    mean: NDArray[np.float32]
    components: NDArray[np.float32]
    """Components x units, orthonormal."""
    explained: NDArray[np.float64]
    """Each component's share of the total variance."""

    def project(self, values: Tensor, weight: Tensor | float = 1.0) -> Tensor:
        """Samples x components. A sample that is a weighted sum gives its total `weight`."""
        mean, components = (
            torch.from_numpy(x).to(values.device) for x in (self.mean, self.components)
        )
        return matmul((values.flatten(1) * 1.0 - weight * mean).float(), components.T)
