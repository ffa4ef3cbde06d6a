import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import ar, labels
from himalaya.ridge import RidgeCV
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut

from layermatch.analysis import encoding
from layermatch.data.errors import InputError

ALPHAS = np.logspace(-1, 5, 7)


def problem(lengths=(40, 37, 45, 41), features=12, voxels=30, seed=0):
    rng = np.random.default_rng(seed)
    runs = np.repeat(np.arange(len(lengths)), lengths)
    x = (
        rng.standard_normal((len(runs), features))
        + rng.standard_normal(features)
        + runs[:, None] / 3
    )
    y = x @ rng.standard_normal((features, voxels)) * rng.uniform(0, 0.5, voxels)
    return x, y + rng.standard_normal(y.shape) + 3 + runs[:, None] / 2, runs


def correlation(a, b):
    a, b = (np.reshape(m, (len(m), -1)) for m in (a, b))
    return np.array([np.corrcoef(u, v)[0, 1] for u, v in zip(a.T, b.T, strict=True)])


def predict(x, y, train, test, alpha):
    fitted = Ridge(alpha, solver="svd").fit(x[train], y[train])
    return fitted.predict(x[test]).reshape(len(test), -1)


def nested_reference(x, y, runs, alphas):
    """Every fold fitted from scratch by scikit-learn, in float64."""
    scores, chosen = [], []
    for train, test in LeaveOneGroupOut().split(x, groups=runs):
        one_run = len(set(runs[train])) == 1
        inner = (
            KFold(5).split(train)
            if one_run
            else LeaveOneGroupOut().split(train, groups=runs[train])
        )
        errors = sum(
            np.array(
                [
                    ((predict(x, y, train[a], train[b], k) - y[train[b]]) ** 2).mean(0)
                    for k in alphas
                ]
            )
            for a, b in inner
        )
        chosen.append(np.asarray(alphas)[errors.argmin(0)])
        scores.append(correlation(predict(x, y, train, test, chosen[-1]), y[test]))
    return np.mean(scores, axis=0), np.array(chosen)


@pytest.mark.parametrize(
    ("features", "voxels"),
    [(12, 30), (400, 10), (5, 1500), (12, 1), (1, 5)],
    ids=[
        "plain",
        "more features than samples",
        "more voxels than samples",
        "one voxel",
        "one feature",
    ],
)
def test_fixed_alpha_agrees_with_scikit_learn(features, voxels):
    x, y, runs = problem(features=features, voxels=voxels)
    expected, _ = nested_reference(x, y, runs, [10.0])
    assert np.abs(encoding.ridge(x, y, runs=runs, alphas=[10]).scores - expected).max() < 1e-4


def collinear(x, rng):
    return np.hstack([x, x + 1e-4 * rng.standard_normal(x.shape), x[:, :3]])


def equal_eigenvalues(x, rng):
    """Centred orthonormal columns in every run but the first."""
    parts = np.split(x, np.cumsum((40, 37, 45)))
    return np.vstack(
        [parts[0] - parts[0].mean(0), *(np.linalg.qr(p - p.mean(0))[0] * 6 for p in parts[1:])]
    )


def only_in_one_run(x, rng):
    return np.column_stack([x, np.r_[rng.standard_normal(40), np.zeros(len(x) - 40)]])


def mixed_scales(x, rng):
    return x * np.logspace(-2, 2, x.shape[1])


def wide(x, rng):
    return np.hstack([x, 0.3 * rng.standard_normal((len(x), 300))])


@pytest.mark.parametrize(
    "change", [None, collinear, equal_eigenvalues, only_in_one_run, mixed_scales, wide]
)
def test_nested_fit_picks_the_same_alphas_as_refitting_every_fold(change):
    x, y, runs = problem(voxels=60)
    x = change(x, np.random.default_rng(1)) if change else x
    scores, alphas = nested_reference(x, y, runs, ALPHAS)
    fit = encoding.ridge(x, y, runs=runs, alphas=ALPHAS)
    assert len(np.unique(alphas)) > 2
    assert np.array_equal(fit.alphas, alphas)
    assert np.abs(fit.scores - scores).max() < 1e-4


def test_two_runs_choose_alpha_on_blocks_of_the_training_run():
    x, y, runs = problem(lengths=(60, 50))
    scores, alphas = nested_reference(x, y, runs, ALPHAS)
    fit = encoding.ridge(x, y, runs=runs, alphas=ALPHAS)
    assert np.array_equal(fit.alphas, alphas)
    assert np.abs(fit.scores - scores).max() < 1e-4


def test_agrees_with_himalaya():
    rng = np.random.default_rng(0)
    x, runs = ar(rng, 5, 100, 60, 0.8), labels(5, 100)
    y = ar(rng, 5, 100, 600, 0.4) + x @ rng.standard_normal((60, 600)) * rng.uniform(0, 0.1, 600)
    x, y = (np.vstack([run - run.mean(0) for run in np.split(m, 5)]) for m in (x, y))
    scores = []
    for train, test in LeaveOneGroupOut().split(x, groups=runs):
        inner = list(LeaveOneGroupOut().split(train, groups=runs[train]))
        model = RidgeCV(ALPHAS, fit_intercept=True, cv=inner).fit(x[train].astype(float), y[train])
        scores.append(correlation(model.predict(x[test]), y[test]))
    ours = encoding.ridge(x, y, runs=runs, alphas=ALPHAS).scores
    assert np.mean(np.abs(ours - np.mean(scores, axis=0)) < 1e-4) >= 0.99


def test_a_held_out_run_has_no_say_in_its_alpha():
    x, y, runs = problem()
    changed = y.copy()
    changed[runs == 2] = np.random.default_rng(1).standard_normal((45, 30))
    before, after = (encoding.ridge(x, m, runs=runs, alphas=ALPHAS) for m in (y, changed))
    assert np.array_equal(before.alphas[2], after.alphas[2])
    assert not np.array_equal(before.alphas[0], after.alphas[0])
    np.testing.assert_allclose(before.inner_scores[2], after.inner_scores[2], atol=1e-4)


def test_inner_scores_are_the_variance_explained():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 4000, 2))
    for runs in (labels(4, 1000), labels(2, 2000)):
        fit = encoding.ridge(x, x * [0, 1] + noise, runs=runs)
        np.testing.assert_allclose(fit.inner_scores.mean(0), [0, 0.5], atol=0.03)


@pytest.mark.parametrize("features", [12, 400])
def test_mean_absolute_weights_agree_with_scikit_learn(features):
    x, y, runs = problem(features=features)
    x[:, 0], groups = 1, np.resize(["a", "b"], features)
    found = encoding.mean_absolute_weights(encoding.ridge(x, y, runs=runs, alphas=[30]), groups)
    weights = np.abs(Ridge(30).fit(x, y / y.std(0)).coef_)
    np.testing.assert_allclose(found["a"], weights[:, 2::2].mean(1), rtol=1e-4)
    np.testing.assert_allclose(found["b"], weights[:, 1::2].mean(1), rtol=1e-4)


def test_independent_slow_series_score_zero():
    rng = np.random.default_rng(0)
    fit = encoding.ridge(
        ar(rng, 6, 150, 40, 0.95), ar(rng, 6, 150, 2000, 0.95), runs=labels(6, 150)
    )
    assert abs(fit.scores.mean()) < 0.015


def test_dead_channels_are_flagged_and_change_nothing_else():
    x, y, runs = problem()
    dead = np.column_stack([np.full(len(y), 7.0), y[:, 0], np.where(runs == 1, 0, y[:, 1]), y])
    dead[5, 1] = np.nan
    plain = encoding.ridge(x, y, runs=runs)
    fit = encoding.ridge(np.column_stack([x, np.full(len(x), 0.1)]), dead, runs=runs)
    assert fit.valid.tolist() == [False] * 3 + [True] * 30
    assert fit.constant_features.tolist() == [12]
    assert np.isnan(fit.scores[:3]).all()
    np.testing.assert_allclose(fit.scores[3:], plain.scores, atol=1e-6)
    with_dead, without = (encoding.significance(f, resamples=1000) for f in (fit, plain))
    assert np.isnan(with_dead.p[:3]).all()
    np.testing.assert_allclose(with_dead.p_fdr[3:], without.p_fdr, rtol=1e-3)


@given(st.integers(-15, 15), st.integers(-15, 15), st.integers(0, 99))
def test_scores_ignore_units_offsets_and_the_order_of_volumes(x_power, y_power, seed):
    x, y, runs = problem(seed=seed, voxels=5)
    order = np.random.default_rng(seed).permutation(len(x))
    names = np.array(["d", "c", "b", "a"])[runs]
    moved = encoding.ridge(
        (x[order] + 1e4) * 10.0**x_power, (y[order] + 1e4) * 10.0**y_power, runs=names[order]
    )
    np.testing.assert_allclose(moved.scores, encoding.ridge(x, y, runs=runs).scores, atol=1e-4)


def test_integers_tensors_and_extra_axes_are_accepted_and_left_unchanged():
    x, y, runs = problem()
    stored = np.round(100 * y + 30000).astype(np.int16)
    tensor = torch.tensor(x).reshape(-1, 3, 4).requires_grad_()
    before = stored.copy()
    fit = encoding.ridge(tensor, stored.reshape(-1, 5, 6), runs=list(runs))
    np.testing.assert_allclose(
        fit.scores, encoding.ridge(x, before * 1.0, runs=runs).scores, atol=1e-6
    )
    assert np.array_equal(stored, before)
    assert np.array_equal(tensor.detach().flatten(1), x)


def test_chunks_of_voxels_give_the_same_result(monkeypatch):
    x, y, runs = problem()
    whole = encoding.ridge(x, y, runs=runs)
    monkeypatch.setattr("layermatch.analysis.encoding.fit.CHUNK_BYTES", 10_000)
    np.testing.assert_allclose(encoding.ridge(x, y, runs=runs).scores, whole.scores, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y, runs: (x[1:], y, runs), "162 volumes but `bold` has 163"),
        (lambda x, y, runs: (x, y, runs[1:]), "one label for each"),
        (lambda x, y, runs: (x, y, runs * 0), "at least 2 runs"),
        (lambda x, y, runs: (x, y, np.r_[9, runs[1:]]), "Run 9 has 1 samples"),
        (lambda x, y, runs: (np.where(x == x[3, 2], np.nan, x), y, runs), "row 3, column 2"),
        (lambda x, y, runs: (x * (runs != 1)[:, None], y, runs), "within run 1"),
        (lambda x, y, runs: (x, y * 0, runs), "Every voxel"),
    ],
)
def test_bad_input_is_named(change, message):
    x, y, runs = change(*problem())
    with pytest.raises(InputError, match=message):
        encoding.ridge(x, y, runs=runs)


@pytest.mark.parametrize("alphas", [[], [0, 1], [np.nan]])
def test_bad_alphas_are_refused(alphas):
    x, y, runs = problem()
    with pytest.raises(InputError, match="positive"):
        encoding.ridge(x, y, runs=runs, alphas=alphas)


WIDE = """
import resource
import numpy as np
from layermatch.analysis import encoding

def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

rng, runs = np.random.default_rng(0), np.repeat([0, 1, 2], 10)
x, y = rng.standard_normal((30, 5000)), rng.standard_normal((30, 50_000))
encoding.ridge(x[:, :50], y[:, :50], runs=runs, device="cpu")
before = peak()
encoding.ridge(x, y, runs=runs, device="cpu")
print((peak() - before) / (4 * 5000 * 50_000))
"""


def test_all_weights_are_never_formed_at_once():
    assert float(subprocess.check_output([sys.executable, "-c", WIDE])) < 0.25
