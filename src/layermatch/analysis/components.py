"""Principal components of data that arrives in batches."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from scipy.sparse.linalg import eigsh
from torch import Tensor

from layermatch.analysis.products import add_products, mirror
from layermatch.data.basis import Basis
from layermatch.data.device import matmul
from layermatch.data.errors import InputError

# Float32 products cannot tell a component below this share of the first one from rounding error.
SMALLEST_VARIANCE = 1e-6
_BLOCK = 1024


class ComponentFitter:
    """Exact principal components. It keeps the samples or their scatter, whichever is smaller."""

    def __init__(self) -> None:
        self.count = 0
        self._rows: list[Tensor] = []
        self._origin = self._sum = torch.zeros(0)
        self._products: Tensor | None = None

    def add(self, batch: Any) -> None:
        """Take in samples x units. Further axes are flattened."""
        rows = (batch if isinstance(batch, Tensor) else torch.tensor(batch)).reshape(len(batch), -1)
        rows = rows if rows.is_floating_point() else rows.double()
        if not self.count:
            # Measuring from near the mean keeps a large offset from swamping float32.
            self._origin = rows.double().mean(0).to(torch.promote_types(rows.dtype, torch.float32))
            self._sum = torch.zeros_like(self._origin, dtype=torch.float64)
        self._rows.append((rows - self._origin).float())
        self._sum += self._rows[-1].sum(0)
        self.count += len(rows)
        if self.count > len(self._origin) and sum(map(len, self._rows)) >= _BLOCK:
            self._fold()

    def basis(self, n_components: int) -> Basis:
        """Up to `n_components`: fewer if the data has fewer dimensions."""
        if self.count < 2 or not self._sum.isfinite().all():
            raise InputError("Components need at least two samples, and only finite values.")
        offset = self._sum / self.count
        if self.count > len(offset):
            scatter = mirror(self._fold()).addr(offset, offset, alpha=-self.count)
            values, vectors = _leading(scatter, n_components)
        else:
            rows = torch.cat(self._rows).sub_(offset.float())
            scatter = mirror(add_products(offset.new_zeros(self.count, self.count), rows))
            values, weights = _leading(scatter, n_components)
            vectors = matmul(weights.T.float(), rows).T / values.sqrt()
        explained = (values / scatter.trace()).cpu().numpy()
        vectors *= vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
        mean, components = (x.float().cpu().numpy() for x in (self._origin + offset, vectors.T))
        return Basis(mean, np.ascontiguousarray(components), explained)

    def _fold(self) -> Tensor:
        if self._products is None:
            self._products = self._sum.new_zeros(len(self._sum), len(self._sum))
        while self._rows:
            block = [self._rows.pop()]
            while self._rows and sum(map(len, block)) < _BLOCK:
                block.append(self._rows.pop())
            add_products(self._products, torch.cat(block).T.contiguous())
        return self._products


def fit_basis(batches: Iterable[Any], n_components: int = 100) -> Basis:
    """Principal components of the rows of all `batches`, which are arrays or tensors."""
    fitter = ComponentFitter()
    for batch in batches:
        fitter.add(batch)
    return fitter.basis(n_components)


def _leading(scatter: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues and their vectors, without those that are rounding error."""
    if scatter.trace() <= 0:
        return scatter.new_zeros(0), scatter[:, :0]
    if len(scatter) > 15 * count + 500 and not scatter.is_cuda:
        start = np.random.default_rng(0).standard_normal(len(scatter))
        found = eigsh(scatter.numpy(), count, which="LA", v0=start, tol=1e-8)
        values, vectors = map(torch.from_numpy, found)
    else:
        values, vectors = torch.linalg.eigh(scatter)
    order = values.argsort(descending=True)[:count]
    order = order[values[order] > SMALLEST_VARIANCE * values.max()]
    return values[order], vectors[:, order]
