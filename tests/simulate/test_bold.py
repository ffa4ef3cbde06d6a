import numpy as np
import pytest
from helpers import ar, convolved, labels

from layermatch import simulate
from layermatch.analysis import cleaning, encoding
from layermatch.data.bold import Grid
from layermatch.io import scans

GRID = Grid(np.ones((12, 12, 10), bool), np.diag([3.0, 3, 3, 1]), "MNI152")
PLANTS = [simulate.Plant("a", "x", (15, 15, 15), 10)]


def cleaned(runs):
    return np.vstack([cleaning.clean(run, cleaning.drift_basis(len(run), 1, 100)) for run in runs])


def sources(rng, runs, length, count):
    """White features, through an HRF."""
    response = convolved(lambda t: 1.0 * ((t >= 0) & (t < 1)), np.arange(32.0))
    white = rng.standard_normal((runs, length + 31, count))
    return [{"x": np.apply_along_axis(np.convolve, 0, run, response, "valid")} for run in white]


def test_the_planted_r_and_the_noise_are_as_stated():
    source, truth = sources(np.random.default_rng(0), 4, 400, 1), simulate.plant(PLANTS, GRID, 0.4)
    raw = list(simulate.simulate_bold(source, truth, GRID, 1))
    y, x = cleaned(raw), cleaned([run["x"] for run in source])
    r = np.abs(x[:, 0] @ y) / len(y)
    assert r[truth.labels > 0].mean() == pytest.approx(0.4, abs=0.02)
    assert r[truth.labels == 0].mean() < 0.04
    null = y.reshape(-1, *GRID.mask.shape)[:, :, :, :2]
    assert 0.1 < np.mean(null[1:] * null[:-1]) < 0.6
    assert np.mean(null[:, 1:] * null[:, :-1]) == pytest.approx(2 ** (-2 * (3 / 5) ** 2), abs=0.05)
    assert raw[0].std(0).mean() > 15  # drift, on top of noise of 10


def test_at_r_of_three_tenths_most_are_found_and_false_discoveries_stay_below_q():
    truth, found, false = simulate.plant(PLANTS, GRID, 0.3), [], []
    for seed in range(20):
        source = sources(np.random.default_rng(seed), 6, 300, 8)
        y = cleaned(simulate.simulate_bold(source, truth, GRID, 1, seed=seed))
        fit = encoding.ridge(cleaned([run["x"] for run in source]), y, runs=labels(6, 300))
        significant = encoding.significance(fit, seed=seed, resamples=4000).p_fdr <= 0.05
        found.append(significant[truth.labels > 0].mean())
        false.append(significant[truth.labels == 0].sum() / significant.sum())
    assert np.mean(found) >= 0.8
    assert 0 < np.mean(false) <= 0.05


def test_distinctive_mixes_leave_out_what_sources_share():
    shared, a, b = np.split(ar(np.random.default_rng(0), 1, 2000, 3, 0.5), 3, axis=1)
    source = {"a": np.hstack([3 * shared, a]), "b": np.hstack([b, 3 * shared])}
    (mixes,) = simulate.distinctive([source], 1, [np.ones(2000, bool)], count=1)
    assert abs(np.corrcoef(mixes["a"].T, a.T)[0, 1]) > 0.99
    assert abs(np.corrcoef(mixes["b"].T, b.T)[0, 1]) > 0.99


def test_files_are_marked_and_the_truth_comes_back(tmp_path):
    grid = simulate.mni_grid(8)
    truth = simulate.plant([simulate.Plant("V1", "conv1", (14, -88, 4))], grid, 0.3)
    simulate.write_truth(truth, grid, tmp_path / "planted.nii.gz")
    simulate.write_bold(np.ones((3, len(truth.labels))), grid, 1.5, tmp_path / "a.nii.gz")
    scan = scans.inspect_scan(tmp_path / "a.nii.gz")
    read = simulate.read_truth(tmp_path / "planted.nii.gz", grid)
    assert (scan.simulated, scan.tr_s, scan.space) == (True, 1.5, "MNI152")
    assert truth.labels.any()
    assert np.array_equal(read.labels, truth.labels)
    assert read.table.to_numpy().tolist() == [["V1", "conv1", 0.3]]
