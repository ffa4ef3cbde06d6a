"""Gradient descent on a fixed set of samples, for any network and objective."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from layermatch.data.device import precision
from layermatch.training.loop import Learner
from layermatch.training.objectives import Batch

DROP = 0.3

Objective = Callable[[Any, Batch, torch.Generator], Tensor]


@dataclass(frozen=True)
class Schedule:
    """`steps`, if given, overrules `epochs`."""

    epochs: int
    batch_size: int
    learning_rate: float
    mixed_precision: bool
    steps: int | None = None
    l2: float = 0
    """Times the sum of squared weights, biases aside, is added to the loss."""
    drops: tuple[float, ...] = ()
    """The shares of training after which the learning rate falls to `DROP` of what it was."""


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    held_out_loss: float | None
    """Given at the end of each epoch, and of training."""


class Fitter(Learner):
    """Each step's batch and noise follow from the seed, so a resumed run equals an unbroken one."""

    def __init__(
        self,
        network: nn.Module,
        objective: Objective,
        schedule: Schedule,
        seed: int,
        device: torch.device,
    ) -> None:
        self.network, self.objective, self.schedule = network.to(device), objective, schedule
        weights = [part for part in network.parameters() if part.ndim > 1]
        biases = [part for part in network.parameters() if part.ndim < 2]
        decayed: dict[str, Any] = {"params": weights, "weight_decay": 2 * schedule.l2}
        self.optimizer = torch.optim.Adam([decayed, {"params": biases}], fused=True)
        self.seed, self.device = seed, device

    def run(self, training: Batch, held_out: Batch) -> Iterator[Progress]:
        """Both sets map names to tensors with samples on axis 0."""
        size = self.schedule.batch_size
        per_epoch = -(-_count(training) // size)
        steps = self.schedule.steps or self.schedule.epochs * per_epoch
        while self.step < steps:
            epoch, first = divmod(self.step, per_epoch)
            order = np.random.default_rng([self.seed, epoch]).permutation(_count(training))
            for indices in torch.from_numpy(order).split(size)[first:][: steps - self.step]:
                loss = self._loss(training, indices, self.step + 1)
                drops = sum(self.step >= share * steps for share in self.schedule.drops)
                self.descend(loss, self.schedule.learning_rate * DROP**drops)
                self.step += 1
                due = self.step % per_epoch == 0 or self.step == steps
                yield Progress(self.step, steps, loss.item(), self.score(held_out) if due else None)

    @torch.no_grad()
    def score(self, samples: Batch) -> float:
        """The mean loss, in evaluation mode."""
        self.network.eval()
        batches = torch.arange(_count(samples)).split(self.schedule.batch_size)
        total = sum(len(batch) * self._loss(samples, batch, 0).item() for batch in batches)
        self.network.train()
        return total / _count(samples)

    def _loss(self, samples: Batch, indices: Tensor, step: int) -> Tensor:
        batch = {name: values[indices].to(self.device) for name, values in samples.items()}
        noise = torch.Generator().manual_seed(hash((self.seed, step, int(indices[0]))) % 2**32)
        with precision(self.device, self.schedule.mixed_precision):
            return self.objective(self.network, batch, noise)


def _count(samples: Batch) -> int:
    return len(next(iter(samples.values())))
