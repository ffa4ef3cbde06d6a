import numpy as np
import pytest
import torch
from helpers import convolved
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from layermatch.analysis import timing
from layermatch.analysis.components import fit_basis


def steps(count=900, seed=0):
    rng = np.random.default_rng(seed)
    edges = 3 + np.cumsum(rng.uniform(0.01, 0.08, count + 1))
    values = rng.standard_normal(count)

    def at(t):
        return np.r_[0, values, 0][np.searchsorted(edges, t, side="right")]

    return values[:, None], edges[:-1], edges[1:], at


@pytest.mark.parametrize("tr_s", [0.8, 1.0, 1.49, 2.5])
def test_a_lag_is_the_mean_over_a_tr_at_any_frame_rate(tr_s):
    values, starts, ends, at = steps()
    times = 0.3 + tr_s * np.arange(50 / tr_s)
    sampled = timing.to_volumes(values, starts, ends, times, [timing.lag(d, tr_s) for d in (5, 6)])
    window = np.linspace(-tr_s / 2, tr_s / 2, 50_001)
    expected = [[at(t - delay + window).mean() for delay in (5, 6)] for t in times]
    np.testing.assert_allclose(sampled[..., 0], expected, atol=1e-3)


def test_the_hrf_equals_a_fine_numerical_convolution():
    values, starts, ends, at = steps()
    times = np.arange(0, 80, 1.7)
    sampled = timing.to_volumes(values, starts, ends, times, [timing.hrf()])
    np.testing.assert_allclose(sampled[:, 0, 0], convolved(at, times, 1e-4), atol=3e-4)


def test_the_hrf_agrees_with_spm(real_data):
    saved = loadmat(real_data / "spm/spm_hrfs.mat", squeeze_me=True)
    pairs = zip(saved["params"], saved["hrfs"], strict=True)
    canonical = [(p[0], h) for p, h in pairs if list(p[1:6]) == [6, 16, 1, 1, 6]]
    assert canonical
    for step_s, expected in canonical:
        times, zero = step_s * np.arange(len(expected)), np.zeros(1)
        ours = timing.events_to_volumes(np.ones((1, 1)), zero, zero, times, [timing.hrf()]).ravel()
        assert np.abs(ours / ours.sum() - expected).max() < 0.02 * expected.max()


def test_an_impulse_has_the_area_of_a_one_second_event():
    times = np.arange(0, 60, 0.5)
    both = timing.events_to_volumes(
        np.eye(2), np.array([3.0, 3.0]), np.array([0.0, 1.0]), times, [timing.hrf()]
    )
    np.testing.assert_allclose(both.sum(0)[0] * 0.5, [1, 1], atol=1e-3)


@given(st.integers(1, 400))
def test_batches_averaged_then_projected_equal_frames_projected_then_averaged(batch):
    _, starts, ends, _ = steps(300)
    frames = torch.randn(300, 3, 4, 2, generator=torch.Generator().manual_seed(0)) + 5
    basis, times = fit_basis([frames], 4), np.arange(30.0)
    kernels = [timing.lag(5, 1), timing.hrf()]
    sampler = timing.VolumeSampler(starts, ends, times, kernels)
    for part in frames.contiguous(memory_format=torch.channels_last).split(batch):
        sampler.add({"layer": part}, {"layer": basis})
    scores = (frames.flatten(1).numpy() - basis.mean) @ basis.components.T
    expected = timing.to_volumes(scores, starts, ends, times, kernels)
    np.testing.assert_allclose(sampler.result()["layer"], expected, atol=1e-4)
