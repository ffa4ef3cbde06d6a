import numpy as np
import pytest
from helpers import ar, labels
from scipy.stats import norm

from layermatch.analysis import cleaning, encoding, pvalues, resampling, timing
from layermatch.data.errors import InputError

VOXELS = 10_000


def noise(runs, length, features, seed=0):
    """Features, and 10,000 weakly then 10,000 strongly autocorrelated voxels."""
    rng = np.random.default_rng(seed)
    y = np.hstack([ar(rng, runs, length, VOXELS, phi) for phi in (0.1, 0.8)])
    return ar(rng, runs, length, features, 0.8), y, rng


def trend(runs, length, slopes):
    return (np.linspace(-1, 1, length)[:, None] * slopes[:, None]).reshape(runs * length, -1)


def assert_calibrated(x, y, runs, **options):
    p = encoding.significance(encoding.ridge(x, y, runs=runs), seed=0, **options).p
    for group in (p[:VOXELS], p[VOXELS:]):
        assert 0.035 <= np.mean(group <= 0.05) <= 0.065
        assert np.mean(group <= 0.001) <= 0.0025


@pytest.mark.parametrize(
    ("runs", "length", "features"), [(5, 160, 20), (2, 120, 8), (3, 60, 100), (4, 100, 1)]
)
def test_pure_noise_is_calibrated(runs, length, features):
    x, y, _ = noise(runs, length, features)
    assert_calibrated(x, y, labels(runs, length))


@pytest.mark.parametrize("feature_drift", [0, 1])
def test_drift_is_calibrated_also_when_the_features_drift(feature_drift):
    x, y, rng = noise(4, 160, 20)
    y += trend(4, 160, rng.standard_normal((4, y.shape[1])))
    x += trend(4, 160, np.tile(feature_drift * rng.standard_normal(20), (4, 1)))
    assert_calibrated(x, y, labels(4, 160))


def test_heavy_tails_are_calibrated():
    x, y, _ = noise(4, 160, 10)
    assert_calibrated(x**3, y**3, labels(4, 160))


def test_filtered_data_with_many_confounds_is_calibrated():
    x, y, rng = noise(4, 120, 20)
    drift = cleaning.drift_basis(120, 2, 100)
    x = np.vstack([cleaning.regress_out(run, drift) for run in np.split(x, 4)])
    nuisances = [np.hstack([drift, ar(rng, 1, 120, 24, 0.7)]) for _ in range(4)]
    y = np.vstack([cleaning.clean(*run) for run in zip(np.split(y, 4), nuisances, strict=True)])
    assert_calibrated(x, y, labels(4, 120))


def test_trends_taken_from_both_sides_of_short_runs_are_calibrated_when_declared():
    x, y, _ = noise(4, 60, 20)
    start = timing.hrf().integral(np.arange(7.0, 67)[:, None] - np.array([-2, 0, 2]))
    removed = [np.hstack([cleaning.drift_basis(60, 1, 100), start])] * 4
    x, y = (np.vstack(list(map(cleaning.clean, np.split(m, 4), removed))) for m in (x, y))
    assert_calibrated(x, y, labels(4, 60), removed=removed)
    undeclared = encoding.significance(encoding.ridge(x, y, runs=labels(4, 60)))
    assert np.mean(undeclared.p <= 0.05) > 0.06


def test_one_voxel_at_a_time_is_calibrated():
    rng = np.random.default_rng(0)
    fits = (
        encoding.ridge(ar(rng, 3, 60, 3, 0.8), ar(rng, 3, 60, 1, 0.6), runs=labels(3, 60))
        for _ in range(400)
    )
    p = np.array([encoding.significance(fit, resamples=1000).p[0] for fit in fits])
    assert 0.02 <= np.mean(p <= 0.05) <= 0.08  # three standard errors
    assert 0.42 <= np.mean(p <= 0.5) <= 0.58


def test_voxels_that_share_all_their_noise_still_give_a_full_null():
    rng = np.random.default_rng(0)
    x, y = ar(rng, 4, 100, 5, 0.8), ar(rng, 4, 100, 1, 0.5)
    fit = encoding.ridge(x, np.tile(y, 50), runs=labels(4, 100))
    assert len(np.unique(encoding.significance(fit, resamples=2000).null)) > 1990


def test_the_papers_shuffle_matches_its_definition_and_is_too_liberal():
    rng = np.random.default_rng(0)
    x, y, runs = ar(rng, 6, 240, 30, 0.8), ar(rng, 6, 240, 3000, 0.4), labels(6, 240)
    fit = encoding.ridge(x, y, runs=runs)
    paper = encoding.significance(fit, method="paper", resamples=2000)
    assert paper.null.size == 14 * 2000
    assert paper.smallest_p == 1 / 28_001
    assert paper.p[0] == ((paper.null >= fit.scores[0]).sum() + 1) / 28_001
    assert np.mean(paper.p <= 0.05) > 0.065


def test_planted_voxels_are_found_and_the_rest_are_not():
    rng = np.random.default_rng(0)
    x, y = ar(rng, 6, 200, 10, 0.8), ar(rng, 6, 200, 2000, 0.4)
    signal = x @ rng.standard_normal((10, 200))
    y[:, :200] += 0.3 / np.sqrt(1 - 0.3**2) * signal / signal.std(0)
    test = encoding.significance(encoding.ridge(x, y, runs=labels(6, 200)))
    assert np.mean(test.p_fdr[:200] <= 0.05) > 0.95
    assert np.sum(test.p_fdr[200:] <= 0.05) < 20


def test_fdr_is_benjamini_and_hochbergs_with_a_margin_for_a_shared_null():
    p = np.array([0.04, np.nan, 0.01, 0.0025, 0.9])
    np.testing.assert_allclose(pvalues.fdr(p), [0.16 / 3, np.nan, 0.02, 0.01, 0.9])
    counted = pvalues.fdr(p, n_null=9999)  # counts of 400, 100 and 25
    np.testing.assert_allclose(counted[[0, 2, 3]], [1.05 * 0.16 / 3, 1.1 * 0.02, 1.2 * 0.01])


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    y = ar(rng, 3, 50, 20, 0.4)
    return encoding.ridge(ar(rng, 3, 50, 4, 0.8), y, runs=labels(3, 50)), y


def test_the_seed_fixes_the_result(small):
    p = [encoding.significance(small[0], seed=seed, resamples=1000).p for seed in (1, 1, 2)]
    assert np.array_equal(p[0], p[1])
    assert not np.array_equal(p[0], p[2])


def test_bold_that_changed_after_the_fit_is_refused(small):
    fit, y = small
    y[:] = y[::-1]
    with pytest.raises(InputError, match="changed"):
        encoding.significance(fit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "papr"}, "Did you mean 'paper'"),
        ({"method": "paper"}, "at most 25"),
        ({"block": 0}, "at least 1"),
    ],
)
def test_bad_options_are_named(small, options, message):
    with pytest.raises(InputError, match=message):
        encoding.significance(small[0], **options)


def test_counted_p_counts_ties_and_the_observation():
    p = pvalues.counted_p(np.array([0, 2, 9, np.nan]), np.array([1.0, 2, 3]))
    np.testing.assert_array_equal(p, [1, 0.75, 0.25, np.nan])


def test_the_fitted_tail_is_close_near_the_data_and_safe_beyond_it():
    null, true = norm.ppf((np.arange(20_000) + 0.5) / 20_000), 10.0 ** -np.arange(1, 9)
    ratio = pvalues.tail_p(norm.isf(true), null) / true
    assert np.all(ratio > 0.999)
    assert np.all(ratio[2:] > 1)
    assert np.all(ratio[:3] < 1.3)


def test_surrogates_keep_the_spectrum_and_lose_the_timing():
    rng = np.random.default_rng(0)
    series = ar(rng, 1, 400, 500, 0.7).T
    copies = resampling.surrogates(series, 40, rng)
    assert abs(np.mean(series * copies)) < 0.02
    assert np.mean(copies[:, 1:] * copies[:, :-1]) == pytest.approx(0.7, abs=0.02)
    assert np.mean(copies**2) == pytest.approx(1, abs=0.03)
