"""Many L1 logistic regressions on one matrix of features, solved side by side."""

import torch
from torch import Tensor

TOLERANCE, MAX_ITERATIONS = 3e-4, 2000


class L1Logistic:
    """Accelerated proximal gradient descent. The last coefficient is an unpenalised intercept."""

    def __init__(self, features: Tensor) -> None:
        self.features = torch.column_stack([features, torch.ones_like(features[:, 0])])

    def fit(self, labels: Tensor, weights: Tensor, penalties: Tensor) -> Tensor:
        """Problems x coefficients, from problems x samples of labels and of weights.

        Each minimises the weighted log loss plus its penalty times the L1 norm of the coefficients.
        A problem leaves the batch once it has converged.
        """
        x, step = self.features, 4 / self._largest_eigenvalues(weights)
        shrink = (step * penalties[:, None]).repeat(1, x.shape[1])
        shrink[:, -1] = 0
        solution, active = torch.zeros_like(shrink), torch.arange(len(labels), device=x.device)
        current, ahead, age = solution.clone(), solution.clone(), torch.zeros_like(step)
        for iteration in range(MAX_ITERATIONS):
            moved = ahead - step * ((ahead @ x.T).sigmoid_().sub_(labels).mul_(weights) @ x)
            new = moved - moved.clamp(-shrink, shrink)
            change, progress = ahead - new, new - current
            age = torch.where((change * progress).sum(1, keepdim=True) > 0, 0, age + 1)
            current, ahead = new, new + age / (age + 3) * progress
            if iteration % 10 == 9:
                solution[active] = current
                going = change.abs().amax(1) > TOLERANCE * step[:, 0]
                if not going.any():
                    break
                state = active, current, ahead, age, step, shrink, labels, weights
                active, current, ahead, age, step, shrink, labels, weights = (
                    s[going] for s in state
                )
        return solution

    def decide(self, coefficients: Tensor) -> Tensor:
        """Problems x samples: whether each sample is put in class 1."""
        return coefficients @ self.features.T > 0

    def _largest_eigenvalues(self, weights: Tensor) -> Tensor:
        """Of each problem's weighted scatter, by power iteration and with a margin."""
        x = self.features
        vectors = torch.linalg.eigh(x.T @ x)[1][:, -5:].sum(1).expand(len(weights), -1)
        for _ in range(8):
            vectors = ((vectors / vectors.norm(dim=1, keepdim=True)) @ x.T).mul_(weights) @ x
        lengths: Tensor = vectors.norm(dim=1, keepdim=True)
        return 1.1 * lengths
