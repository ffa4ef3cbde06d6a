"""The one decoder: many L1 logistic regressions on one matrix of features, solved side by side."""

import torch
from torch import Tensor

from layermatch.data.device import batch_values, matmul
from layermatch.data.errors import InputError

TOLERANCE, MAX_ITERATIONS = 3e-4, 20_000
_MOST_INNER_STEPS = 24


class Classifier:
    """Each class against the rest, with all classes weighted equally and an intercept.

    `labels` number the classes from 0, and `used` flags samples. Both are problems x samples.
    """

    def __init__(self, features: Tensor, n_classes: int) -> None:
        self.features = torch.column_stack([features, torch.ones_like(features[:, 0])]).float()
        self.n_classes = n_classes
        n_samples, width = self.features.shape
        tall = self.features if n_samples >= width else self.features.T
        self._gram = matmul(tall.T, tall)
        self._largest = float(torch.linalg.eigvalsh(self._gram.double())[-1])
        self._gram /= self._largest
        self._inner_steps = min(n_samples // width, _MOST_INNER_STEPS)
        self._transposed = self.features.T.contiguous()

    def fit(self, labels: Tensor, used: Tensor, penalties: Tensor) -> Tensor:
        """Problems x outputs x coefficients. Two classes need only one output, for class 1."""
        outputs = torch.arange(self.n_classes == 2, self.n_classes, device=labels.device)
        size = max(16, batch_values(labels.device) // (max(self.features.shape) * len(outputs)))
        solved = []
        for own, rows, strengths in zip(
            *(part.split(size) for part in (labels, used, penalties.expand(len(labels)))),
            strict=True,
        ):
            targets = (own[:, None] == outputs[:, None]).flatten(0, 1).float()
            each = self.weights(own, rows), strengths.to(targets)[:, None]
            repeated = (part.repeat_interleave(len(outputs), 0) for part in each)
            solved.append(self._solve(targets, *repeated))
        return torch.cat(solved).reshape(len(labels), len(outputs), -1)

    def predict(self, coefficients: Tensor, rows: slice = slice(None)) -> Tensor:
        """Problems x samples: the class of each of `rows`."""
        odds = matmul(coefficients.flatten(0, 1), self.features[rows].T)
        if self.n_classes == 2:
            return (odds > 0).long()
        return odds.reshape(*coefficients.shape[:2], -1).argmax(1)

    def weights(self, labels: Tensor, used: Tensor) -> Tensor:
        """The used samples of each class weigh the same, and all sum to 1."""
        flags = used.float().expand_as(labels)
        counts = flags.new_zeros(len(labels), self.n_classes).scatter_add_(1, labels, flags)
        shares = 1 / (counts.clamp(min=1) * counts.count_nonzero(1)[:, None])
        return shares.gather(1, labels).mul_(flags)

    def accuracy(self, predicted: Tensor, labels: Tensor, used: Tensor | None = None) -> Tensor:
        """Balanced accuracy for each problem."""
        counted = labels.new_ones(1) if used is None else used
        return self.weights(labels, counted).mul_(predicted == labels).sum(1)

    def _solve(self, targets: Tensor, weights: Tensor, penalties: Tensor) -> Tensor:
        """Each row minimises its weighted log loss plus its penalty times the L1 norm.

        No loss curves more than a multiple of the Gram matrix. So one pass over the samples gives a
        quadratic bound, which is then descended without them. A converged row leaves the batch.
        """
        step = 4 / (self._largest * weights.amax(1, keepdim=True))
        shrink = (step * penalties).repeat(1, self.features.shape[1])
        shrink[:, -1] = 0
        solution, active = torch.zeros_like(shrink), torch.arange(len(step), device=step.device)
        current, ahead, age = solution.clone(), solution.clone(), torch.zeros_like(step)
        for _ in range(MAX_ITERATIONS):
            errors = matmul(ahead, self.features.T).sigmoid_().sub_(targets).mul_(weights)
            slope = step * matmul(errors, self._transposed.T)
            solution[active] = first = _shrunk(ahead - slope, shrink)
            going = (first - ahead).abs().amax(1) > TOLERANCE * step[:, 0]
            if not (left := int(going.sum())):
                return solution
            new = self._descend(ahead, first, slope, shrink) if self._inner_steps else first
            progress = new - current
            age = torch.where(((ahead - new) * progress).sum(1, keepdim=True) > 0, 0, age + 1)
            current, ahead = new, new + (age - 1).clamp(min=0) / (age + 3) * progress
            if left <= 0.75 * len(going):
                state = active, current, ahead, age, step, shrink, targets, weights
                active, current, ahead, age, step, shrink, targets, weights = (
                    part[going] for part in state
                )
        raise InputError("The decoder does not converge. Use larger penalties or fewer features.")

    def _descend(self, origin: Tensor, first: Tensor, slope: Tensor, shrink: Tensor) -> Tensor:
        """Accelerated proximal steps on the bound at `origin`, of which `first` was the first."""
        before, now, offset = origin, first, matmul(origin, self._gram) - slope
        for count in range(self._inner_steps):
            ahead = before.lerp(now, 1 + count / (count + 3))
            before, now = now, _shrunk((ahead + offset).sub_(matmul(ahead, self._gram)), shrink)
        return now


def _shrunk(values: Tensor, shrink: Tensor) -> Tensor:
    return values.sub_(values.clamp(-shrink, shrink))
