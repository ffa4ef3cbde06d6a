import subprocess
import sys

import numpy as np
import pytest
from sklearn.decomposition import PCA

from layermatch.analysis.components import fit_basis
from layermatch.data.errors import InputError


def data(samples, units):
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((samples, 30)) * np.geomspace(10, 1, 30)
    return hidden @ rng.standard_normal((30, units)) + rng.standard_normal((samples, units))


@pytest.mark.parametrize("shape", [(3000, 60), (50, 400), (1300, 1100), (900, 1500)])
@pytest.mark.parametrize("batches", [1, 17])
def test_streamed_components_equal_scikit_learns(shape, batches):
    x = (data(*shape) + 10_000).astype(np.float32)
    basis = fit_basis(np.array_split(x, batches), 10)
    expected = PCA(10, svd_solver="full").fit(x.astype(float))
    np.testing.assert_allclose(basis.components, expected.components_, atol=1e-4)
    np.testing.assert_allclose(basis.explained, expected.explained_variance_ratio_, rtol=1e-4)
    np.testing.assert_allclose(basis.mean, expected.mean_, rtol=1e-6)


@pytest.mark.parametrize("shape", [(200, 20), (20, 200), (2500, 2200)])
def test_rounding_error_never_becomes_a_component(shape):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))
    assert len(fit_basis([x], 100).components) == 3


def test_a_unit_that_never_fires_changes_nothing():
    x = data(200, 20)
    basis = fit_basis([np.column_stack([x, np.zeros(200)])], 5)
    np.testing.assert_allclose(basis.components[:, :20], fit_basis([x], 5).components, atol=1e-5)
    assert len(fit_basis([np.ones((9, 4))]).components) == 0


def test_integers_do_not_wrap():
    x = np.random.default_rng(0).integers(0, 256, (50, 6), np.uint8)
    np.testing.assert_allclose(
        fit_basis([x]).components, fit_basis([x * 1.0]).components, atol=1e-4
    )


def test_booleans_are_numbers():
    x = np.random.default_rng(0).random((50, 6)) < 0.5
    np.testing.assert_allclose(
        fit_basis([x]).components, fit_basis([x * 1.0]).components, atol=1e-4
    )


def test_missing_values_are_refused():
    with pytest.raises(InputError, match="finite"):
        fit_basis([np.array([[1, 2], [np.nan, 0]])])


MEASURE = """
import numpy as np, resource
from layermatch.analysis.components import fit_basis
rng = np.random.default_rng(0)
def peak(samples):
    scale = np.geomspace(30, 1, 2000, dtype="f4")
    fit_basis((rng.random((500, 2000), "f4") * scale for _ in range(samples // 500)), 10)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(peak(4000), peak(20000))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_memory_does_not_grow_with_the_samples():
    output = subprocess.run([sys.executable, "-c", MEASURE], capture_output=True, check=True)
    few_mb, many_mb = map(float, output.stdout.split())
    assert many_mb - few_mb < 80  # the further samples alone are 128 MB
