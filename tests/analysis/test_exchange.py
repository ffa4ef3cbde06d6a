import numpy as np
import pytest
import rsatoolbox
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from layermatch.analysis import rsa
from layermatch.data.errors import InputError

X = np.random.default_rng(0).standard_normal((5, 8, 20))
NAMES = list("abcdefgh")


def test_a_round_trip_keeps_names_items_and_left_out_pairs():
    days = np.repeat([1, 2, 3, 4], 2)
    ours = {"x": rsa.rdm(X[0], labels=NAMES, groups=days)}
    ours["y"] = rsa.rdm(X[1, ::-1], labels=NAMES[::-1], groups=days[::-1])
    theirs = rsa.to_rsatoolbox(ours)
    expected = rsa.compare(ours, "pearson")
    assert rsatoolbox.rdm.compare(theirs, theirs, "corr") == pytest.approx(expected.to_numpy())
    back = rsa.from_rsatoolbox(theirs)
    assert back["y"].labels.tolist() == NAMES
    np.testing.assert_array_equal(back["y"], ours["y"].subset(np.array(NAMES)))


def test_its_noise_ceiling_is_one_call_away():
    people = rsa.to_rsatoolbox({n: rsa.rdm(X[0] + 0.5 * x) for n, x in enumerate(X[1:])})
    lower, upper = rsatoolbox.inference.boot_noise_ceiling(people, method="corr")
    assert 0.6 < lower < upper < 1


def test_negative_distances_are_ranked_as_such():
    a, b = np.round(X.ravel()[:56].reshape(2, 28), 1)
    found = rsa.compare({"a": rsa.as_rdm(a), "b": rsa.as_rdm(squareform(b))})
    assert found.loc["a", "b"] == pytest.approx(spearmanr(a, b).statistic)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.corrcoef(X[0]), "similarities"),
        (np.triu(squareform(pdist(X[0]))), "symmetric"),
        (np.ones(7), "not all pairs"),
        (X[0], "square"),
        ([np.nan, np.nan, 1], "do not form groups"),
    ],
)
def test_what_is_no_rdm_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        rsa.as_rdm(values)
