import numpy as np

from layermatch.analysis.invariance import invariance_scores


def test_voxels_that_prefer_uninformative_filters_score_high_and_dead_filters_do_not_count():
    information = np.array([0.1, 0.5, 0.9, np.nan, 0.0])
    predictivity = np.array([[0.3, 0.1], [0.2, 0.2], [0.1, 0.3], [9, 9], [np.nan, np.nan]])
    np.testing.assert_allclose(invariance_scores(predictivity, information), [1, -1])
