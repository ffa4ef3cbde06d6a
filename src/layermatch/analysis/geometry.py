"""How selective a layer's units are, and how many dimensions its activity fills."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.analysis.products import centred_blocks
from layermatch.analysis.rsa.alignment import unbiased_product
from layermatch.analysis.rsa.comparing import MIN_SAMPLES
from layermatch.analysis.rsa.matrices import RDM, rdm
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError


@dataclass(frozen=True)
class Dimensionality:
    participation_ratio: float
    """The squared sum of the principal components' variances, over the sum of their squares."""
    corrected: float
    """An estimate of that ratio with unlimited samples. It takes the samples to be independent."""
    components: int
    """How many principal components reach the given share of the variance."""


def sparsity(x: ArrayLike) -> NDArray[np.float64]:
    """Vinje and Gallant's lifetime sparsity of each unit, and NaN for one that never fires.

    It is 0 for the same response to all samples, and 1 for a response to only one.
    """
    responses = finite_matrix(x, "x")
    if (n := len(responses)) < 2:
        raise InputError("Sparsity needs at least 2 samples.")
    if responses.min() < 0:
        raise InputError(
            "Sparsity is for responses that are never negative. Record the layer after its ReLU."
        )
    sums = responses.sum(0, dtype=np.float64)
    squares = np.einsum("ij,ij->j", responses, responses, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.clip((n - sums**2 / squares) / (n - 1), 0, 1))


def participation_ratio(x: ArrayLike, *, device: Device = None) -> float:
    """From 1, where one component has all the variance, to the number that share it equally."""
    return _ratio(_scatter(x, choose_device(device))[0])


def dimensionality(
    x: ArrayLike | RDM, *, share: float = 0.85, device: Device = None
) -> Dimensionality:
    """Of samples x units, or of their Euclidean RDM."""
    if not 0 < share <= 1:
        raise InputError(f"`share` must be above 0 and at most 1, but is {share}.")
    scatter, lengths = _scatter(x, choose_device(device))
    variances = torch.linalg.eigvalsh(scatter).flip(0).clamp(min=0)
    components = int((variances.cumsum(0) < (share - 1e-6) * variances.sum()).sum()) + 1
    return Dimensionality(_ratio(scatter), _corrected(scatter, lengths), components)


def _ratio(scatter: Tensor) -> float:
    return float(scatter.trace() ** 2 / scatter.square().sum())


def _corrected(scatter: Tensor, lengths: Tensor) -> float:
    """The ratio of unbiased estimates, which average over distinct samples only."""
    n, squares = len(lengths), scatter.square().sum()
    if n < MIN_SAMPLES or (spread := unbiased_product(squares, lengths, lengths)) <= 0:
        return np.nan
    pairs = (n * n - 3 * n + 1) * lengths.sum() ** 2 - n * (n - 1) * lengths @ lengths + 2 * squares
    return float(pairs / (n * (n - 1) * (n - 2) * (n - 3)) / spread)


def _scatter(x: ArrayLike | RDM, device: torch.device) -> tuple[Tensor, Tensor]:
    """The centred products over units or samples, whichever are fewer, and each squared length."""
    if not isinstance(x, RDM):
        matrix = finite_matrix(x, "x")
        if not varies(matrix).any():
            raise InputError("No unit varies, so there are no dimensions to count.")
        if len(matrix) > matrix.shape[1]:
            scatter, lengths = torch.zeros(()), []
            for block in centred_blocks(matrix, device):
                scatter = scatter + block.T @ block
                lengths.append(block.square().sum(1))
            return scatter, torch.cat(lengths)
        x = rdm(matrix, "euclidean", device=device)
    if x.distance != "euclidean" or not x.distances.any():
        raise InputError("Dimensions are counted on a Euclidean RDM that is not all zero.")
    products = torch.tensor(x.distances, dtype=torch.float64, device=device).square_().mul_(-0.5)
    products -= products.mean(0)
    products -= products.mean(1, keepdim=True)
    return products, products.diagonal()
