"""Nested leave-one-run-out ridge beside himalaya, on the same data and alphas.

    python benchmarks/ridge.py [--voxels 5000] [--peer-folds 11]

With fewer than 11 peer folds, himalaya's time is scaled up and only those folds are compared.
"""

import argparse
import time

import numpy as np
from himalaya.backend import set_backend
from himalaya.kernel_ridge import KernelRidgeCV
from himalaya.ridge import RidgeCV
from scipy.signal import lfilter
from scipy.stats import pearsonr
from sklearn.model_selection import LeaveOneGroupOut

from layermatch.analysis import encoding

RUNS, VOLUMES, FEATURES = 11, 480, 800
ALPHAS = np.logspace(1, 8, 10)


def autocorrelated(rng: np.random.Generator, columns: int, phi: float) -> np.ndarray:
    series = lfilter([1], [1, -phi], rng.standard_normal((RUNS, VOLUMES, columns), np.float32), 1)
    series = (series - series.mean(1, keepdims=True)) / series.std(1, keepdims=True)
    return series.reshape(-1, columns).astype(np.float32)


def himalaya_fold(
    x: np.ndarray, y: np.ndarray, runs: np.ndarray, run: int, form: str
) -> np.ndarray:
    train = runs != run
    inner = list(LeaveOneGroupOut().split(x[train], groups=runs[train]))
    model = {"primal": RidgeCV, "kernel": KernelRidgeCV}[form](ALPHAS, cv=inner)
    predicted = np.asarray(model.fit(x[train], y[train]).predict(x[~train]))
    return pearsonr(predicted, y[~train]).statistic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxels", type=int, default=5000)
    parser.add_argument("--peer-folds", type=int, default=RUNS)
    parser.add_argument("--peer-backend", default="numpy", help="numpy or torch")
    parser.add_argument("--peer-form", default="primal", help="primal or kernel")
    options = parser.parse_args()
    set_backend(options.peer_backend)

    # Runs are centred, so himalaya needs no intercept. Signals range from none to strong.
    rng, runs = np.random.default_rng(0), np.repeat(np.arange(RUNS), VOLUMES)
    x, y = autocorrelated(rng, FEATURES, 0.8), autocorrelated(rng, options.voxels, 0.4)
    strength = np.maximum(0, rng.uniform(-0.03, 0.03, options.voxels)).astype(np.float32)
    y += x @ rng.standard_normal((FEATURES, options.voxels), np.float32) * strength

    start = time.perf_counter()
    fit = encoding.ridge(x, y, runs=runs, alphas=ALPHAS, device="cpu")
    ours_s, start = time.perf_counter() - start, time.perf_counter()
    peer = [himalaya_fold(x, y, runs, run, options.peer_form) for run in range(options.peer_folds)]
    peer_s = (time.perf_counter() - start) * RUNS / len(peer)

    agree = np.abs(fit.run_scores[: len(peer)].mean(0) - np.mean(peer, axis=0)) < 1e-4
    scaled = f" (scaled from {len(peer)} of {RUNS} folds)" if len(peer) < RUNS else ""
    print(f"{RUNS} runs x {VOLUMES} volumes, {FEATURES} features, {options.voxels} voxels")
    print(f"layermatch {ours_s:.1f} s, himalaya {peer_s:.1f} s{scaled}: {peer_s / ours_s:.1f}x")
    print(f"r agrees to 1e-4 in {agree.mean():.2%} of voxels")
    if agree.mean() < 0.99:
        raise SystemExit("The results differ.")


if __name__ == "__main__":
    main()
