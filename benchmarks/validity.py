"""False positives and power of the encoding test, with a real DQN's features on real frames.

    python -m benchmarks.validity [--runs 11] [--seconds 480] [--seeds 16]

The features, cleaning and test are those of a default study. The BOLD is simulated.
"""

import argparse

import numpy as np
from scipy.signal import lfilter
from scipy.stats import sem

from layermatch import simulate
from layermatch.analysis import cleaning, encoding, pvalues, timing
from layermatch.study.demos.small import PLANTS
from layermatch.study.runs.compute import features
from layermatch.study.runs.compute.design import make_design
from layermatch.worlds import atari

GROUP, Q = 10_000, 0.05


def rates(p: np.ndarray) -> str:
    return ", ".join(f"{np.mean(p <= level):.4f} at {level}" for level in (0.05, 0.01, 0.001))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--seconds", type=int, default=480)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--r", type=float, default=0.3)
    options = parser.parse_args()

    agent = atari.load_agent("pong")
    plays = atari.collect("pong", agent, runs=options.runs, seconds=options.seconds, epsilon=0.1)
    times, count = np.arange(7.0, options.seconds), len(plays)
    start = timing.hrf().integral(times[:, None] - np.array([-2.0, 0, 2]))
    trends = np.hstack([cleaning.drift_basis(len(times), 1, 100), start])
    bases = features.fit_bases(agent, list(agent.feature_layers), plays, 100, 4000, 0, "auto")
    sampling = features.Sampling(times, 1, (5, 6))
    runs = [features.layer_features(agent, bases, play, sampling, "auto") for play in plays]
    design = make_design(runs, [np.arange(len(times))] * count, [trends] * count)

    def fit(bold: list[np.ndarray]) -> encoding.EncodingFit:
        cleaned = np.vstack([cleaning.clean(run, trends) for run in bold])
        return encoding.ridge(design.values, cleaned, runs=design.runs)

    white = np.random.default_rng(0).standard_normal((2, count, len(times), GROUP), np.float32)
    groups = [lfilter([1], [1, -phi], w, 1) for phi, w in zip((0.1, 0.8), white, strict=True)]
    noise = fit(list(np.dstack(groups)))
    for method in ("calibrated", "paper"):
        p = encoding.significance(noise, method=method, removed=design.trends).p
        print(f"{method}: AR(0.1) {rates(p[:GROUP])}; AR(0.8) {rates(p[GROUP:])}", flush=True)

    # All seeds' brains are fitted side by side and share one null. FDR is applied to each alone.
    grid = simulate.mni_grid(8)
    truth, layers = simulate.plant(PLANTS, grid, options.r), np.array(runs[0].layers)
    sources = [{n: run.convolved[:, layers == n] for n in bases} for run in runs]
    brains = [simulate.simulate_bold(sources, truth, grid, 1, seed=s) for s in range(options.seeds)]
    result = fit([np.hstack(run) for run in zip(*brains, strict=True)])
    test = encoding.significance(result, removed=design.trends)
    p = test.p.reshape(options.seeds, -1)
    planted, significant = (
        truth.labels > 0,
        np.array([pvalues.fdr(own, test.null.size) for own in p]) <= Q,
    )
    false = significant[:, ~planted].sum(1) / significant.sum(1).clip(1)
    r = result.scores.reshape(p.shape)[:, planted].mean()
    print(
        f"{planted.sum()} of {len(planted)} voxels planted at r = {options.r}: held-out r {r:.3f}"
    )
    print(f"found {significant[:, planted].mean():.3f} at q = {Q}")
    print(f"false discoveries {false.mean():.3f}, standard error {sem(false):.3f}")


if __name__ == "__main__":
    main()
