import numpy as np
import pandas as pd
import pytest
from helpers import ar, labels
from statsmodels.formula.api import ols
from statsmodels.nonparametric.smoothers_lowess import lowess as reference_lowess

from layermatch.analysis import behaviour
from layermatch.analysis.smoothing import lowess


@pytest.mark.parametrize(
    ("length", "fraction"), [(3000, 0.005), (2000, 0.01), (301, 0.3), (50, 1), (900, 0.005)]
)
@pytest.mark.parametrize("iterations", [0, 3])
def test_lowess_agrees_with_statsmodels(length, fraction, iterations):
    rng = np.random.default_rng(0)
    y = np.sin(np.arange(length) / 40) + 0.2 * rng.standard_t(2, length)
    expected = reference_lowess(y, np.arange(length), fraction, iterations, return_sorted=False)
    np.testing.assert_allclose(lowess(y, fraction, iterations), expected, atol=1e-6)


def test_advantages_leave_out_the_states_value():
    assert behaviour.advantages([[11, 12, 16]]).tolist() == [[-2, -1, 3]]


def choices(seed, strength):
    rng = np.random.default_rng(seed)
    values, urge = ar(rng, 3, 400, 2, 0.8), ar(rng, 3, 400, 1, 0.8)[:, 0]
    return values, 1 * (urge + strength * (values[:, 1] - values[:, 0]) > 0.3)


def test_the_papers_test_is_the_linear_models_interaction():
    values, chosen = choices(0, 0.02)
    long = pd.DataFrame(
        {"y": values.ravel(), "option": np.tile([0, 1], 1200), "chosen": chosen.repeat(2)}
    )
    expected = ols("y ~ C(option) * C(chosen)", long).fit()
    found = behaviour.interaction(values, chosen, runs=labels(3, 400), method="paper")
    assert (found.effect, found.p) == pytest.approx(
        (expected.params.iloc[3], expected.pvalues.iloc[3])
    )


def rejections(strength, count, **options):
    tests = (
        behaviour.interaction(
            *choices(seed, strength), runs=labels(3, 400), permutations=99, seed=seed, **options
        )
        for seed in range(count)
    )
    return np.mean([test.p <= 0.05 for test in tests])


def test_the_interaction_is_calibrated_where_the_papers_is_not():
    assert 0.03 <= rejections(0, 1000) <= 0.07
    assert rejections(0, 200, method="paper") > 0.15


def test_a_planted_preference_is_found():
    assert rejections(0.3, 30) > 0.9
