"""Principal components of 300,000 x 12,800, which is 15 GB, streamed in flat memory."""

import argparse
import resource
import time

import numpy as np
import torch

from layermatch.analysis.components import fit_basis

SPREADS = np.arange(20.0, 10, -1)
BATCH = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=300_000)
    parser.add_argument("--units", type=int, default=12_800)
    size = parser.parse_args()
    torch.manual_seed(0)
    axes = torch.linalg.qr(torch.randn(size.units, len(SPREADS)))[0].T
    planted = axes * torch.tensor(SPREADS, dtype=torch.float32)[:, None]
    batches = (
        torch.randn(BATCH, size.units).addmm_(torch.randn(BATCH, len(SPREADS)), planted)
        for _ in range(size.samples // BATCH)
    )
    start = time.perf_counter()
    basis = fit_basis(batches, n_components=100)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    match = np.abs(np.sum(basis.components[: len(SPREADS)] * axes.numpy(), 1)).min()
    print(f"{seconds:.0f} s, {peak / 1e6:.1f} GB; worst cosine with a planted axis {match:.4f}")


if __name__ == "__main__":
    main()
