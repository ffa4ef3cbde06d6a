import numpy as np
import pytest
from helpers import ar, labels
from scipy import stats
from statsmodels.stats.multitest import multipletests

from layermatch.analysis import contrasts, encoding, pvalues, resampling


def rejections(runs, first, second, designs=25):
    """Two models, in regions of 5 voxels. Equal strengths make them equal on average."""
    p = []
    for seed in range(designs):
        rng = np.random.default_rng(seed)
        a, b, y = (ar(rng, runs, 100, count, 0.6) for count in (8, 8, 200))
        for x, strength in ((a, first), (b, second)):
            weights = rng.standard_normal((8, 200))
            y += strength * x @ (weights / np.linalg.norm(weights, axis=0))
        scores = [encoding.ridge(x, y, runs=labels(runs, 100)).run_scores for x in (a, b)]
        regions = (scores[0] - scores[1]).reshape(runs, 40, 5).mean(2)
        p += [contrasts.over_runs(region).p for region in regions.T]
    return np.mean(np.array(p) <= 0.05)


@pytest.mark.parametrize("runs", [3, 4, 11])
@pytest.mark.parametrize("strength", [0, 0.3, 1])
def test_equal_models_are_seldom_told_apart_over_runs(runs, strength):
    assert (0 if strength else 0.025) <= rejections(runs, strength, strength) <= 0.065


def test_a_better_model_is_found_over_runs():
    assert rejections(6, 0.7, 0.3, designs=3) > 0.9


def test_two_runs_give_no_test():
    assert np.isnan(contrasts.over_runs([0.1, 0.11]).p)


def test_participants_get_a_plain_t_test():
    values, expected = [0.3, 0.1, 0.25], stats.ttest_1samp([0.3, 0.1, 0.25], 0)
    assert contrasts.over_independent(values)[1:] == pytest.approx(tuple(expected))


def test_holm_agrees_with_statsmodels():
    p = np.array([0.04, np.nan, 0.001, 0.03, 0.6])
    np.testing.assert_allclose(
        pvalues.holm(p)[[0, 2, 3, 4]], multipletests(p[[0, 2, 3, 4]], method="holm")[1]
    )


def test_block_shuffles_stay_within_runs_and_keep_blocks_whole():
    orders = resampling.block_shuffles(
        [slice(0, 13), slice(13, 21)], 4, 50, np.random.default_rng(0)
    )
    assert (np.sort(orders[:, :13]) == np.arange(13)).all()
    assert (np.sum(np.diff(orders[:, :13]) != 1, axis=1) <= 2).all()
    assert len(np.unique(orders, axis=0)) == 12
