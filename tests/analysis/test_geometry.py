import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.decomposition import PCA

from layermatch.analysis import geometry, rsa
from layermatch.data.errors import InputError


def with_variances(variances, samples, units):
    """Data whose principal components have exactly these variances."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((samples, len(variances)))
    scores = np.linalg.qr(noise - noise.mean(0))[0] * np.sqrt(variances)
    return scores @ ortho_group.rvs(units, random_state=0)[: len(variances)] + 1000


def test_sparsity_in_closed_form():
    x = np.zeros((10, 5), np.uint8)
    x[:, 0], x[0, 1], x[:4, 2], x[:2, 3] = 200, 7, 255, (1, 3)
    expected = [0, 1, (1 - 0.4) / 0.9, (1 - 1.6 / 10) / 0.9, np.nan]
    np.testing.assert_allclose(geometry.sparsity(x), expected, atol=1e-12)
    with pytest.raises(InputError, match="ReLU"):
        geometry.sparsity(x - 1.0)


@pytest.mark.parametrize(("samples", "units"), [(3000, 12), (12, 60)])
@pytest.mark.parametrize(
    ("variances", "ratio", "components"),
    [([5], 1, 1), ([2] * 7, 7, 6), ([6, 2.5, 1, 0.5], 100 / 43.5, 2)],
)
def test_dimensions_in_closed_form(samples, units, variances, ratio, components):
    x = with_variances(variances, samples, units)
    found = geometry.dimensionality(x)
    assert found.participation_ratio == geometry.participation_ratio(x) == pytest.approx(ratio)
    assert found.components == components


def test_an_rdm_gives_the_same_dimensions_as_its_data_and_as_scikit_learn():
    x = np.random.default_rng(0).standard_normal((80, 30)) * np.arange(30)
    direct, through = geometry.dimensionality(x), geometry.dimensionality(rsa.rdm(x, "euclidean"))
    assert direct.components == through.components == PCA(0.85).fit(x).n_components_
    assert direct.corrected == pytest.approx(through.corrected, rel=1e-5)
    with pytest.raises(InputError, match="Euclidean"):
        geometry.dimensionality(rsa.rdm(x))


def test_the_corrected_ratio_does_not_depend_on_the_number_of_samples():
    rng = np.random.default_rng(0)
    found = [geometry.dimensionality(rng.standard_normal((100, 200))) for _ in range(20)]
    assert np.mean([one.participation_ratio for one in found]) == pytest.approx(66, abs=1)
    assert np.mean([one.corrected for one in found]) == pytest.approx(200, abs=4)


def test_a_layer_that_never_varies_is_refused():
    with pytest.raises(InputError, match="No unit varies"):
        geometry.participation_ratio(np.ones((5, 3)))


def unbiased_hsic(x, y):
    """Song et al.'s formula, on Gram matrices with zero diagonals."""
    a, b, n = x @ x.T, y @ y.T, len(x)
    np.fill_diagonal(a, 0), np.fill_diagonal(b, 0)
    terms = np.trace(a @ b) + a.sum() * b.sum() / (n - 1) / (n - 2) - 2 * (a @ b).sum() / (n - 2)
    return terms / (n * (n - 3))


@pytest.mark.parametrize(("samples", "units"), [(2100, 6), (20, 50)])
def test_cka_follows_the_published_formula_and_ignores_rotation(samples, units):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((samples, units)) + 2
    y = np.maximum(x[:, :4] + rng.standard_normal((samples, 4)), 2)
    expected = unbiased_hsic(x, y) / np.sqrt(unbiased_hsic(x, x) * unbiased_hsic(y, y))
    assert rsa.cka(x, y) == pytest.approx(expected, abs=1e-6)
    assert rsa.cka(x, 3 * x @ ortho_group.rvs(units, random_state=0) + 1e4) == pytest.approx(1)


def test_cka_of_wide_noise_is_near_zero():
    x, y = np.random.default_rng(0).standard_normal((2, 50, 2000))
    assert abs(rsa.cka(x, y)) < 0.08
    with pytest.raises(InputError, match="same"):
        rsa.cka(x, y[1:])
    with pytest.raises(InputError, match="Euclidean"):
        rsa.compare({"x": rsa.rdm(x)}, "cka")


@pytest.mark.parametrize("units", [1, 30])
def test_cka_refuses_a_layer_that_responds_to_one_sample(units):
    x = np.zeros((20, units))
    x[3] = 0.7
    with pytest.raises(InputError):
        rsa.cka(x, np.arange(20.0))
