"""False positives and power of the encoding test, with a real DQN's features on real frames.

    python benchmarks/validity.py [--runs 11] [--seconds 480] [--seeds 10]

The features, cleaning and test are those of a default study. The BOLD is simulated.
"""

import argparse

import numpy as np
from scipy.signal import lfilter

from layermatch import simulate
from layermatch.analysis import cleaning, encoding
from layermatch.study import features
from layermatch.study.demos import small as demo
from layermatch.worlds import atari

GROUP, Q = 10_000, 0.05


def rates(p: np.ndarray) -> str:
    return ", ".join(f"{np.mean(p <= level):.4f} at {level}" for level in (0.05, 0.01, 0.001))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--seconds", type=int, default=480)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--r", type=float, default=0.3)
    options = parser.parse_args()

    agent = atari.load_agent("pong")
    plays = atari.collect("pong", agent, runs=options.runs, seconds=options.seconds, epsilon=0.1)
    times = np.arange(7.0, options.seconds)
    drift, count = cleaning.drift_basis(len(times), 1, 100), len(plays)
    bases = features.fit_bases(agent, list(agent.feature_layers), plays, 100, 4000, 0, "auto")
    sampling = features.Sampling(times, 1, (5, 6))
    runs = [features.layer_features(agent, bases, play, sampling, "auto") for play in plays]
    design = features.make_design(runs, [np.arange(len(times))] * count, [drift] * count)

    def fit(bold: list[np.ndarray]) -> encoding.EncodingFit:
        cleaned = np.vstack([cleaning.clean(run, drift) for run in bold])
        return encoding.ridge(design.values, cleaned, runs=design.runs)

    white = np.random.default_rng(0).standard_normal((2, count, len(times), GROUP), np.float32)
    noise = fit(
        list(
            np.dstack(
                [lfilter([1], [1, -phi], w, 1) for phi, w in zip((0.1, 0.8), white, strict=True)]
            )
        )
    )
    for method in ("refit", "paper"):
        weak, strong = np.split(encoding.significance(noise, method=method).p, 2)
        print(f"{method}: AR(0.1) {rates(weak)}; AR(0.8) {rates(strong)}", flush=True)

    grid = simulate.mni_grid(8)
    truth = simulate.plant(demo.PLANTS, grid, options.r)
    sources = demo.layer_responses(agent, plays, [times] * count, seed=0)
    planted, found, false = truth.labels > 0, [], []
    for seed in range(options.seeds):
        bold = list(simulate.simulate_bold(sources, truth, grid, 1, seed=seed))
        result = fit(bold)
        significant = encoding.significance(result, seed=seed, resamples=5000).p_fdr <= Q
        found.append(significant[planted].mean())
        false.append(significant[~planted].sum() / max(1, significant.sum()))
        print(
            f"seed {seed}: held-out r {result.scores[planted].mean():.3f}, "
            f"found {found[-1]:.3f}, false {false[-1]:.3f}",
            flush=True,
        )
    error = np.std(false) / np.sqrt(max(1, len(false) - 1))
    print(f"{planted.sum()} of {len(planted)} voxels planted at r = {options.r}")
    print(f"found {np.mean(found):.3f}; false {np.mean(false):.3f} ± {error:.3f} at q = {Q}")


if __name__ == "__main__":
    main()
