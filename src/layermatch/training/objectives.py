"""Losses for `fitting`: each maps a network, a batch and a source of noise to a mean loss."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Batch = dict[str, Tensor]


def negative_elbo(network: Any, batch: Batch, noise: torch.Generator) -> Tensor:
    """In nats an image, for a network with `encode` and `decode`, and images from 0 to 255."""
    images = batch["images"]
    mean, log_variance = (part.float() for part in network.encode(images))
    draw = torch.randn(mean.shape, generator=noise).to(mean.device)
    logits = network.decode(mean + draw * (log_variance / 2).exp()).float()
    mismatch = functional.binary_cross_entropy_with_logits(logits, images / 255, reduction="sum")
    divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
    return torch.div(mismatch + divergence, len(images))


def reconstruction_error(network: Any, batch: Batch, _noise: torch.Generator) -> Tensor:
    """Binary cross-entropy for each pixel and colour."""
    logits = network.decode(network(batch["images"])).float()
    return functional.binary_cross_entropy_with_logits(logits, batch["images"] / 255)


def prediction_error(network: Any, batch: Batch, _noise: torch.Generator) -> Tensor:
    """The sum over what `predict` gives: cross-entropy for classes, else mean squared error."""
    losses = [
        (functional.mse_loss if batch[name].is_floating_point() else functional.cross_entropy)(
            predicted.float(), batch[name]
        )
        for name, predicted in network.predict(batch).items()
    ]
    return torch.stack(losses).sum()


def pairing_error(network: Any, batch: Batch, _noise: torch.Generator) -> Tensor:
    """Binary cross-entropy of whether a frame follows an image.

    The other images' following frames are the negatives, and both classes weigh the same.
    """
    logits = network.match(network(batch["images"]), network(batch["following"])).float()
    same = torch.eye(len(logits), device=logits.device)
    weights = (same + (1 - same) / max(1, len(logits) - 1)) / (2 * len(logits))
    return functional.binary_cross_entropy_with_logits(logits, same, weights, reduction="sum")
