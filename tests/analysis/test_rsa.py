import subprocess
import sys
from itertools import permutations, product

import numpy as np
import pytest
import rsatoolbox
from helpers import ar, labels
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from layermatch.analysis import cleaning, rsa
from layermatch.analysis.rsa.comparing import centred_ranks
from layermatch.data.errors import InputError

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((30, 2500)), RNG.integers(3, size=(30, 4))


def theirs(x, method):
    return rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(x * 1.0), method)


def test_rdms_agree_with_rsatoolbox():
    np.testing.assert_allclose(rsa.rdm(X), theirs(X, "correlation").get_matrices()[0], atol=1e-6)
    squared = np.asarray(rsa.rdm(X, "euclidean")) ** 2 / X.shape[1]
    np.testing.assert_allclose(squared, theirs(X, "euclidean").get_matrices()[0], atol=1e-5)


@pytest.mark.parametrize(
    ("ours", "name"),
    [
        ("spearman", "spearman"),
        ("rho_a", "rho-a"),
        ("pearson", "corr"),
        ("whitened_cosine", "cosine_cov"),
    ],
)
def test_comparisons_agree_with_rsatoolbox(ours, name):
    mixed = X[:, :4] + Y
    found = rsa.compare({"a": rsa.rdm(mixed), "tied": rsa.rdm(Y, "euclidean")}, ours)
    expected = rsatoolbox.rdm.compare(
        theirs(mixed, "correlation"), rsatoolbox.rdm.RDMs(pdist(Y)[None]), name
    )
    assert found.loc["a", "tied"] == pytest.approx(expected.item(), abs=1e-5)


def test_integers_and_offsets():
    integers = np.array([[0, 0], [200, 200], [100, 0]], np.uint8)
    far = np.array([[10000, 10000], [10001, 10000], [10000, 10002]], np.float32)
    np.testing.assert_allclose(
        rsa.rdm(integers, "euclidean").vector, [282.8427, 100, 223.6068], rtol=1e-6
    )
    np.testing.assert_allclose(rsa.rdm(far, "euclidean").vector, [1, 2, 5**0.5], rtol=1e-6)


def test_a_constant_pattern_is_named():
    with pytest.raises(InputError, match="row 0"):
        rsa.rdm([[0, 0, 0], [1, 2, 3], [3, 2, 1]])


@pytest.mark.parametrize("distance", ["correlation", "euclidean"])
def test_repeated_frames_and_equal_distances_are_tied(distance):
    square = np.asarray(rsa.rdm(X.astype(np.float32)[[0, 1, 2, 0, 1, 0]] + 100, distance))
    assert square[0, 3] == square[0, 5] == square[1, 4] == 0
    assert np.array_equal(square[0], square[5])
    assert len(np.unique(rsa.rdm(87 + 149 * np.eye(40, 900), distance).vector)) == 1


def test_items_are_aligned_by_label():
    a = rsa.rdm(X[:4], labels=list("abcd"))
    shuffled = rsa.rdm(X[[3, 0, 2, 1]], labels=list("dacb"))
    assert rsa.compare({"a": a, "b": shuffled}).loc["a", "b"] == pytest.approx(1)
    with pytest.raises(InputError, match="different items: only one has 'd'"):
        rsa.compare({"a": a, "b": rsa.rdm(X[:4], labels=list("abce"))})


def test_pairs_within_a_group_are_left_out_also_under_permutation():
    runs = [0, 0, 1, 1]
    grouped = rsa.rdm(X[:4], groups=runs)
    assert np.argwhere(grouped.pairs).tolist() == [[0, 2], [0, 3], [1, 2], [1, 3]]
    assert np.isnan(np.asarray(grouped)).sum() == 4
    other = rsa.rdm(X[4:8])
    expected = stats.pearsonr(grouped.vector, other.distances[grouped.pairs]).statistic
    assert rsa.compare({"a": other, "b": grouped}, "pearson").iloc[0, 1] == pytest.approx(
        expected, abs=1e-4
    )


def test_block_shuffles_give_what_rebuilding_the_rdm_each_time_gives():
    runs, days = np.repeat([0, 1, 2], [4, 9, 4]), np.repeat([0, 1, 1], [4, 8, 4])
    runs, x, y = runs[rsa.whole_blocks(runs, 2)], X[:16, :9], X[:16, 5:14]
    brain, models = {"v1": rsa.rdm(x, groups=days)}, {"m": rsa.rdm(y)}
    test = rsa.permutation_test(brain, models, runs=runs, block=2, permutations=3000, test="paper")
    used, volumes = np.triu(days[:, None] != days), np.split(np.arange(16), [4, 12])
    moves = [[np.ravel(order) for order in permutations(run.reshape(-1, 2))] for run in volumes]
    model, expected = squareform(pdist(y, "correlation"))[used], []
    for move in product(*moves):
        moved = squareform(pdist(x[np.concatenate(move)], "correlation"))[used]
        expected.append(stats.spearmanr(moved, model).statistic)
    assert test.scores["score"].item() == pytest.approx(expected[0], abs=1e-6)
    distance = np.abs(test.null.reshape(-1, 1) - expected)
    assert distance.min(0).max() < 1e-5
    assert distance.min(1).max() < 1e-5
    assert test.scores["p"].item() == pytest.approx(
        np.mean(np.array(expected) >= expected[0]), abs=0.03
    )


def test_sign_flips_match_the_spread_of_scores_over_fresh_noise():
    rng, runs = np.random.default_rng(0), labels(3, 60)
    model = {"m": rsa.rdm(ar(rng, 3, 60, 5, 0.9), groups=runs)}
    brains = {str(n): rsa.rdm(ar(rng, 3, 60, 15, 0.7), groups=runs) for n in range(400)}
    test = rsa.permutation_test(brains, model, runs=runs, block=20, permutations=50)
    assert test.null.std() == pytest.approx(test.scores["score"].std(), rel=0.1)


def test_slow_filtered_series_are_calibrated_where_shuffled_blocks_are_not():
    rng, runs, drift = np.random.default_rng(0), labels(2, 160), cleaning.drift_basis(160, 2, 100)

    def filtered_rdm(count, phi):
        series = [cleaning.clean(ar(rng, 1, 160, count, phi), drift) for _ in range(2)]
        return rsa.rdm(np.vstack(series), groups=runs)

    p = []
    for seed in range(150):
        brain, models = ({n: filtered_rdm(20, phi) for n in "abc"} for phi in (0.8, 0.95))
        options = {"runs": runs, "block": 20, "permutations": 99, "seed": seed}
        p.append(
            [
                rsa.permutation_test(brain, models, test=t, **options).scores["p"]
                for t in ("calibrated", "paper")
            ]
        )
    calibrated, paper = np.mean(np.array(p) <= 0.05, axis=(0, 2))
    assert 0.035 <= calibrated <= 0.065 < paper


def study(seed, first, second, **options):
    rng, runs = np.random.default_rng(seed), labels(4, 80)
    models = {name: ar(rng, 4, 80, 6, 0.7) for name in "ab"}
    signal = np.hstack([first * models["a"], second * models["b"]])
    brain = {name: ar(rng, 4, 80, 12, 0.5) + signal for name in ("v1", "v2")}
    brain, models = (
        {n: rsa.rdm(x, groups=runs // 2) for n, x in d.items()} for d in (brain, models)
    )
    return rsa.permutation_test(
        brain, models, runs=runs, block=20, permutations=99, seed=seed, **options
    )


def any_below(tables, column="p_fwe"):
    return np.mean([(table[column] <= 0.05).any() for table in tables])


def test_noise_is_calibrated_family_wise():
    tests = [study(seed, 0, 0) for seed in range(400)]
    assert 0.025 <= any_below(test.scores for test in tests) <= 0.08
    assert 0.035 <= np.mean([test.scores["p"] <= 0.05 for test in tests]) <= 0.07
    assert any_below(test.differences for test in tests) <= 0.05


def test_two_models_that_fit_equally_well_are_seldom_told_apart():
    assert 0.005 <= any_below(study(seed, 1, 1).differences for seed in range(300)) <= 0.075
    assert any_below(study(seed, 1, 1, test="paper").differences for seed in range(40)) > 0.2


def test_a_planted_model_is_found_and_beats_the_other():
    for seed in range(5):
        test = study(seed, 0.8, 0)
        assert (test.scores.query("model == 'a'")["p_fwe"] == 0.01).all()
        assert (test.differences["difference"] > 0).all()
        assert (test.differences["p_fwe"] < 0.05).all()


def test_pairs_within_a_run_are_refused_by_the_test():
    with pytest.raises(InputError, match="`groups`"):
        rsa.permutation_test({"a": rsa.rdm(X)}, {"b": rsa.rdm(X)}, runs=labels(3, 10), block=5)


MEASURE = """
import numpy as np, resource
from layermatch.analysis import rsa
x = np.random.default_rng(0).random((1800, 7000), "f4")
rsa.rdm(x[:300])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
rsa.rdm(x)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_a_large_rdm_takes_a_small_multiple_of_its_input():
    assert float(subprocess.check_output([sys.executable, "-c", MEASURE])) < 5


@pytest.mark.parametrize("distance", ["correlation", "euclidean"])
@pytest.mark.parametrize("unit", [1, 1e-15, 1e15])
def test_close_pairs_among_distant_ones_keep_their_digits(distance, unit):
    rng = np.random.default_rng(0)
    x = 50 + rng.standard_normal((300, 700))
    x[7], x[200] = x[3] + 1e-3 * rng.standard_normal(700), x[40]
    found = rsa.rdm(unit * x, distance)
    np.testing.assert_allclose(
        found.vector, pdist(unit * x, distance), rtol=2e-5, atol=1e-15 * min(1, unit)
    )
    np.testing.assert_array_equal(found.distances[200], found.distances[40])


def test_ranks_of_signed_and_tied_values_are_scipys():
    values = np.random.default_rng(0).standard_normal(999).round(1).astype(np.float32)
    np.testing.assert_array_equal(centred_ranks(values), rankdata(values) - 500)
