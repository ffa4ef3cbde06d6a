import numpy as np
import pytest
from nilearn import signal

from layermatch.analysis import cleaning
from layermatch.data.errors import InputError


def test_agrees_with_nilearn():
    rng = np.random.default_rng(0)
    series = rng.standard_normal((130, 20)).cumsum(0) + 900
    confounds = rng.standard_normal((130, 4))
    ours = cleaning.clean(series, np.hstack([cleaning.drift_basis(130, 2, 100), confounds]))
    theirs = signal.clean(
        series,
        confounds=confounds,
        filter="cosine",
        high_pass=0.01,
        t_r=2,
        detrend=False,
        standardize=None,
    )
    np.testing.assert_allclose(ours, (theirs - theirs.mean(0)) / theirs.std(0), atol=1e-5)


def test_the_cosines_are_spms(real_data):
    expected = np.loadtxt(real_data / "spm/dct_100.txt")
    np.testing.assert_allclose(cleaning.drift_basis(100, 2.5, 100), expected[:, 1:6], atol=1e-6)


def test_slow_waves_go_and_fast_ones_stay():
    t = np.arange(480.0) + 0.5
    waves = np.cos(2 * np.pi * t[:, None] / np.array([960 / 9, 960 / 10]))  # 107 s and 96 s
    kept = cleaning.regress_out(waves, cleaning.drift_basis(480, 1, 100))
    np.testing.assert_allclose(kept, waves * [0, 1], atol=1e-9)


def test_dead_series_and_pure_nuisance_become_nan():
    rng = np.random.default_rng(0)
    confound, alive = rng.standard_normal((2, 40, 1))
    series = np.hstack([alive, np.full((40, 1), 0.1), 3 * confound + 5, alive, alive])
    series[4, 3:] = np.nan, np.inf
    cleaned = cleaning.clean(series, confound)
    assert np.isnan(cleaned).all(0).tolist() == [False, True, True, True, True]
    np.testing.assert_allclose(cleaned[:, :1], cleaning.clean(alive, confound), atol=1e-6)


def test_repeated_constant_and_tiny_confounds_are_handled():
    rng = np.random.default_rng(0)
    series, confounds = rng.standard_normal((2, 40, 3))
    messy = np.hstack([confounds * [1e-9, 1, 1e9], confounds[:, :1], np.ones((40, 1))])
    np.testing.assert_allclose(*(cleaning.clean(series, c) for c in (messy, confounds)), atol=1e-5)


def test_confounds_that_use_up_the_run_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="almost nothing of 30 volumes"):
        cleaning.clean(rng.standard_normal((30, 2)), rng.standard_normal((30, 28)))
