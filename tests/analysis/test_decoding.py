import numpy as np
import pytest
from helpers import ar, labels
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from layermatch.analysis import decoding
from layermatch.data.errors import InputError


def problem(seed=0, strength=1.0, runs=4, length=200, features=15):
    """Autocorrelated, correlated features, and a class that is twice as common as the other."""
    rng = np.random.default_rng(seed)
    x = ar(rng, runs, length, features, 0.7) + ar(rng, runs, length, 1, 0.7)
    urge = ar(rng, runs, length, 1, 0.7)[:, 0] + strength * (x[:, 0] - x[:, 1])
    return (x - x.mean(0)) / x.std(0), np.where(urge > 0.4, "right", "left"), labels(runs, length)


def reference(x, y, penalty):
    options = {"l1_ratio": 1, "solver": "saga", "class_weight": "balanced", "tol": 1e-7}
    return LogisticRegression(C=1 / (penalty * len(x)), max_iter=9999, **options).fit(
        x.astype(float), y
    )


@pytest.mark.parametrize("penalty", [0.03, 0.003])
def test_it_agrees_with_scikit_learn(penalty):
    x, y, runs = problem()
    fit = decoding.decode(x, y, runs=runs, penalties=[penalty])
    np.testing.assert_allclose(fit.weights, reference(x, y, penalty).coef_[0], atol=0.02)
    for run, accuracy in enumerate(fit.run_accuracies):
        predicted = reference(x[runs != run], y[runs != run], penalty).predict(x[runs == run])
        assert accuracy == pytest.approx(
            balanced_accuracy_score(y[runs == run], predicted), abs=0.01
        )


@pytest.mark.parametrize("count", [2, 4])
def test_the_penalty_is_chosen_without_the_held_out_run(count):
    x, y, runs = problem(runs=count)
    grid, changed = [0.6, 0.01], np.where(runs == 0, y[::-1], y)
    assert decoding.decode(x, y, runs=runs, penalties=grid).penalties.tolist() == [0.01] * count
    before, after = (decoding.decode(x, m, runs=runs) for m in (y, changed))
    assert before.penalties[0] == after.penalties[0]
    assert after.run_accuracies[0] < 0.65 < before.run_accuracies[0]


def test_always_guessing_the_common_class_scores_chance():
    x, y, runs = problem()
    assert decoding.decode(0 * x, y, runs=runs).accuracy == pytest.approx(0.5)


def p_values(strength, count, permutations):
    found = []
    for seed in range(count):
        x, y, runs = problem(seed, strength, runs=4, length=120, features=3)
        fit = decoding.decode(x, y, runs=runs, penalties=[0.03])
        options = {"seed": seed, "permutations": permutations}
        found.append(
            [decoding.significance(fit, method=m, **options).p for m in ("calibrated", "paper")]
        )
    return np.array(found)


def test_refitting_is_calibrated_where_fixed_predictions_are_not():
    refit, paper = np.mean(p_values(0, 500, 19) <= 0.05, axis=0)
    assert 0.025 <= refit <= 0.075
    assert paper > refit


def test_a_planted_signal_is_found():
    assert (p_values(0.7, 10, 99)[:, 0] <= 0.05).all()


def test_a_signal_spread_over_many_weak_features_is_found():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6000, 150))
    y = x.sum(1) / 25 + rng.standard_normal(6000) > 0
    fit = decoding.decode(x, y, runs=labels(3, 2000))
    test = decoding.significance(fit, permutations=19)
    assert test.p == 0.05
    assert test.statistic == pytest.approx(fit.accuracy, abs=0.02)
    assert test.null.max() < 0.55 < fit.accuracy


def test_unusable_labels_are_named():
    x, y, runs = problem()
    with pytest.raises(InputError, match="Run 2 has only one class"):
        decoding.decode(x, np.where(runs == 2, "left", y), runs=runs)
    with pytest.raises(InputError, match="one of two classes"):
        decoding.decode(x, runs, runs=runs)


@pytest.mark.parametrize("features", [15, 1000])
def test_a_rare_class_gives_scikit_learns_weights(features):
    x, _, runs = problem(features=features)
    urge = (x[:, 0] - x[:, 1] + np.random.default_rng(0).standard_normal(800)).reshape(4, -1)
    y = (urge >= np.sort(urge)[:, [-4]]).ravel()
    options = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 1e3, "tol": 1e-8}
    theirs = LogisticRegression(
        C=1 / (0.03 * 800), class_weight="balanced", max_iter=9999, **options
    )
    fit = decoding.decode(x, y, runs=runs, penalties=[0.03])
    np.testing.assert_allclose(fit.weights, theirs.fit(x.astype(float), y).coef_[0], atol=0.03)
