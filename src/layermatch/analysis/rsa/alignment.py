"""Debiased linear centred kernel alignment."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.analysis.products import centred_blocks
from layermatch.analysis.rsa.comparing import MIN_SAMPLES, compare
from layermatch.analysis.rsa.matrices import rdm
from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError


def cka(x: ArrayLike, y: ArrayLike, *, device: Device = None) -> float:
    """1 for the same geometry up to rotation and scale, and about 0 for unrelated activity.

    It uses Song et al.'s unbiased estimate, so many units and few samples do not inflate it.
    """
    sides = {"x": finite_matrix(x, "x"), "y": finite_matrix(y, "y")}
    counts = [len(side) for side in sides.values()]
    if counts[0] != counts[1] or counts[0] < MIN_SAMPLES:
        raise InputError(f"`x` and `y` need the same {MIN_SAMPLES} or more samples: {counts}.")
    for name, side in sides.items():
        if not varies(side).any():
            raise InputError(f"No unit of `{name}` varies, so it has no geometry to compare.")
    if counts[0] > sum(side.shape[1] for side in sides.values()):
        return _over_units(sides["x"], sides["y"], choose_device(device))
    rdms = {name: rdm(side, "euclidean", device=device) for name, side in sides.items()}
    return float(compare(rdms, "cka").to_numpy()[0, 1])


def unbiased_product(trace: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Of two centred Gram matrices, from the trace of their product and their diagonals."""
    n = len(a)
    return (trace - n / (n - 2) * a @ b + a.sum() * b.sum() / ((n - 1) * (n - 2))) / (n * (n - 3))


def _over_units(x: NDArray[Any], y: NDArray[Any], device: torch.device) -> float:
    """The same value without a matrix of samples x samples."""
    pairs, lengths = [(0, 1), (0, 0), (1, 1)], []
    products = [torch.zeros(())] * len(pairs)
    for blocks in zip(centred_blocks(x, device), centred_blocks(y, device), strict=True):
        products = [p + blocks[i].T @ blocks[j] for p, (i, j) in zip(products, pairs, strict=True)]
        lengths.append(torch.stack([block.square().sum(1) for block in blocks]))
    diagonals = torch.cat(lengths, 1)
    across, own_x, own_y = (
        float(unbiased_product(product.square().sum(), diagonals[i], diagonals[j]))
        for product, (i, j) in zip(products, pairs, strict=True)
    )
    floors = (1e-12 * diagonals.mean(1) ** 2).tolist()  # below these is only rounding error
    if own_x <= floors[0] or own_y <= floors[1]:
        raise InputError("Too few samples differ from the rest for an unbiased estimate.")
    return float(np.clip(across / np.sqrt(own_x * own_y), -1, 1))
