import numpy as np
import pandas as pd
import pytest
from helpers import ar
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import run_glm
from scipy.ndimage import gaussian_filter

from layermatch.analysis import glm
from layermatch.analysis.cleaning import drift_basis
from layermatch.data.bold import Grid
from layermatch.data.errors import InputError

GRID = Grid(np.ones((14, 14, 12), bool), np.diag([3.0, 3, 3, 1]))
TESTS = {"t": "x0", "F": ["x1", "x2", "x3", "x4"]}


def design(rng, runs=3, length=200):
    x = ar(rng, runs, length, 8, 0.9)
    return [pd.DataFrame(run).add_prefix("x") for run in np.split(x, runs)]


def fit(x, y, **options):
    drifts = [drift_basis(len(run), 1, 100) for run in x]
    return glm.fit_glm(x, np.split(y, len(x)), TESTS, nuisance=drifts, **options)


def smooth_noise(rng, runs=3, length=200):
    """Autocorrelated in time, and in space with longer tails than one Gaussian has."""
    parts = [
        (ar(rng, runs, length, GRID.mask.size, phi), sigma) for phi, sigma in ((0.3, 0.8), (0.6, 2))
    ]
    fields = [
        gaussian_filter(x.reshape(-1, *GRID.mask.shape), (0, s, s, s), mode="wrap")
        for x, s in parts
    ]
    return sum(field / field.std() for field in fields).reshape(runs * length, -1)


def test_one_run_agrees_with_nilearns_ar1_model():
    rng = np.random.default_rng(0)
    (x,), y = design(rng, 1, 1500), ar(rng, 1, 1500, 300, 0.4)
    y += 0.1 * x[["x0", "x1"]].to_numpy() @ rng.standard_normal((2, 300))
    ours = glm.fit_glm([x], [y], TESTS, ar_order=1, fields=10).statistics
    theirs = run_glm(y.astype(float), x.assign(one=1).to_numpy(float), noise_model="ar1")
    for name, contrast in (("t", np.eye(9)[0]), ("F", np.eye(9)[1:5])):
        expected = compute_contrast(*theirs, contrast, stat_type=name).stat()
        np.testing.assert_allclose(ours[name].values, expected, rtol=0.06, atol=0.06)


@pytest.mark.parametrize(("phi", "white"), [(0.1, 0), (0.8, 0), (0.8, 1)])
def test_voxels_are_calibrated(phi, white):
    rng = np.random.default_rng(0)
    y = ar(rng, 3, 200, 10_000, phi) + white * ar(rng, 3, 200, 10_000, 0)
    for statistic in fit(design(rng), y, fields=10).statistics.values():
        assert 0.035 <= np.mean(statistic.p <= 0.05) <= 0.065
        assert np.mean(statistic.p <= 0.001) <= 0.0025


def test_many_smooth_regressors_are_calibrated_or_refused():
    rng = np.random.default_rng(0)
    x = [
        pd.DataFrame(gaussian_filter(rng.standard_normal((174, 36)), (2, 0))).add_prefix("x")
        for _ in range(4)
    ]
    y = ar(rng, 4, 174, 10_000, 0.4)
    for statistic in fit(x, y, fields=10).statistics.values():
        assert 0.035 <= np.mean(statistic.p <= 0.05) <= 0.065
        assert np.mean(statistic.p <= 0.001) <= 0.0025
    with pytest.raises(InputError, match="too little of 300 volumes"):
        fit([run[:75] for run in x], y[:300])


def test_a_planted_cluster_is_found_where_it_is():
    rng = np.random.default_rng(0)
    x, y = design(rng), smooth_noise(rng).reshape(-1, *GRID.mask.shape)
    y[:, 1:5, 1:5, 1:5] += 1.0 * pd.concat(x)["x0"].to_numpy()[:, None, None, None]
    y[:, 9:13, 9:13, 7:11] -= 1.0 * pd.concat(x)["x2"].to_numpy()[:, None, None, None]
    y[:, 7, 0, 0] = np.nan
    result = fit(x, y.reshape(len(y), -1), fields=200)
    assert np.isnan(result.statistics["t"].p).sum() == 1
    for test, corner in (("t", 3), ("F", 27)):
        clusters = glm.find_clusters(result, test, GRID)
        top = clusters.table.iloc[0]
        assert 58 <= top["voxels"] == clusters.significant(0.05).sum() <= 75
        assert top["p_fwe"] <= 0.02
        assert corner <= top["x_mm"] <= corner + 9
    effect = result.statistics["t"].effect.reshape(GRID.mask.shape)
    assert effect[1:5, 1:5, 1:5].mean() == pytest.approx(1, abs=0.15)


def test_a_list_of_one_gets_an_f_test_which_sees_either_sign():
    rng = np.random.default_rng(0)
    x = design(rng)
    y = ar(rng, 3, 200, 5, 0.3) - pd.concat(x)[["x0"]].to_numpy()
    found = glm.fit_glm(x, np.split(y, 3), {"t": "x0", "F": ["x0"]}, fields=5).statistics
    assert found["F"].p.max() < 1e-6 < 0.99 < found["t"].p.min()


def test_regressors_are_matched_by_name_and_dead_ones_named():
    rng = np.random.default_rng(0)
    x, y = design(rng), ar(rng, 3, 200, 20, 0.3)
    x[1]["x7"] = 0.0
    messy = [x[0].assign(never=0), x[1].drop(columns="x7").iloc[:, ::-1], x[2]]
    result = fit(messy, y, fields=5)
    assert result.dropped == ["never"]
    np.testing.assert_allclose(
        result.statistics["F"].values, fit(x, y, fields=5).statistics["F"].values
    )
    with pytest.raises(InputError, match="'twice' is a sum of others"):
        fit([run.assign(twice=2.0 * run["x0"]) for run in x], y)


@pytest.mark.slow
def test_clusters_are_calibrated_for_t_and_f():
    false = []
    for seed in range(600):
        rng = np.random.default_rng(seed)
        result = fit(design(rng), smooth_noise(rng), fields=199, seed=seed)
        false.append(
            [glm.find_clusters(result, test, GRID).significant(0.05).any() for test in TESTS]
        )
    print("family-wise error for t and F:", np.mean(false, axis=0))
    assert np.all((np.mean(false, axis=0) >= 0.025) & (np.mean(false, axis=0) <= 0.075))
