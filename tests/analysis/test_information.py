import numpy as np
import pytest
from scipy.special import entr
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from layermatch.analysis.information import entropy, label_information, mutual_information
from layermatch.data.errors import InputError

N = 4000


def test_without_ties_it_is_scikit_learns_estimate():
    rng = np.random.default_rng(0)
    target, classes = rng.standard_normal(800), np.r_[7, rng.integers(4, size=799)]
    for y, discrete, peer in (
        (classes, True, mutual_info_classif),
        (target, False, mutual_info_regression),
    ):
        x = rng.standard_normal((800, 6)) + y[:, None] * np.linspace(0, 2, 6)
        ours = mutual_information(x, y, discrete=discrete)
        np.testing.assert_allclose(ours, peer(x, y, random_state=0), atol=1e-6)


def binary_entropy(p):
    return entr(p) + entr(1 - p)


def test_known_values_with_many_zeros_and_classes():
    rng = np.random.default_rng(0)
    y, size = rng.integers(2, size=N), rng.exponential(size=N)
    fires = rng.random(N) < np.where(y, 0.4, 0.05)
    sometimes = rng.random(N) < 0.2
    x = np.column_stack([y * size, fires * size, sometimes * size, sometimes * (y + rng.random(N))])
    gated = binary_entropy(0.225) - (binary_entropy(0.4) + binary_entropy(0.05)) / 2
    found = mutual_information(x.astype(np.float32), np.array(["a", "b"])[y])
    np.testing.assert_allclose(found, [np.log(2), gated, 0, 0.2 * np.log(2)], atol=0.015)


def test_known_values_with_many_zeros_and_a_continuous_target():
    rng = np.random.default_rng(0)
    y, noise = rng.standard_normal((2, N))
    sometimes = rng.random(N) < 0.3
    x = np.column_stack(
        [(y > 0) * np.abs(noise), sometimes * (0.8 * y + 0.6 * noise), sometimes * noise]
    )
    expected = [np.log(2), -0.3 * np.log(0.6), 0]
    np.testing.assert_allclose(mutual_information(x, y, discrete=False), expected, atol=0.025)


def test_whole_numbers_on_both_sides():
    rng = np.random.default_rng(0)
    y = rng.integers(8, size=N)
    x = np.column_stack([y // 2, rng.integers(8, size=N)])
    for discrete in (True, False):
        np.testing.assert_allclose(
            mutual_information(x, y, discrete=discrete), [np.log(4), 0], atol=0.03
        )


def test_a_dead_unit_is_nan_and_a_nearly_dead_one_says_nothing():
    x = np.zeros((500, 2))
    x[3, 1] = 1
    dead, rare = mutual_information(x, np.arange(500) % 3)
    assert np.isnan(dead)
    assert 0 <= rare < 0.005


def test_entropy_and_information_between_labels():
    a, b = np.arange(1200) % 4, np.arange(1200) % 3
    assert entropy(a) == pytest.approx(np.log(4))
    assert label_information(a, a // 2) == pytest.approx(np.log(2), abs=1e-3)
    assert label_information(a, b) == pytest.approx(0, abs=3e-3)


def test_missing_targets_are_refused():
    for discrete in (True, False):
        with pytest.raises(InputError, match="4"):
            mutual_information(np.eye(6), [0, 1, 0, 1, np.nan, 0], discrete=discrete)
