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
