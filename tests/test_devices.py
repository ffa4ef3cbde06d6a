"""A GPU gives the CPU's results. Without one, a stand-in takes its place."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pretend_gpu
import pytest
import torch
from helpers import ar, labels, recording

from layermatch.analysis import decoding, encoding, geometry, probes, rsa
from layermatch.networks import record
from layermatch.networks.dqn import DQN
from layermatch.networks.weights import seeded
from layermatch.study.runs.compute import features
from layermatch.training.fitting import Fitter, Schedule
from layermatch.worlds import atari
from layermatch.worlds.rodent.objectives import OBJECTIVES

RNG, RUNS = np.random.default_rng(0), labels(3, 80)
X, WIDE = ar(RNG, 3, 80, 12, 0.5), ar(RNG, 3, 80, 300, 0.5)
Y = ar(RNG, 3, 80, 100, 0.3) + X[:, :1] / 2
PLAY = recording(RNG.integers(256, size=300), size=(210, 160))


def dqn():
    with seeded(0):
        return DQN(3)


def ridge(device):
    fits = [encoding.ridge(x, Y, runs=RUNS, device=device) for x in (X, WIDE)]
    tests = [
        encoding.significance(fits[0], method=m, resamples=1000) for m in ("calibrated", "paper")
    ]
    weights = encoding.mean_absolute_weights(fits[1], np.arange(300) % 2)
    return [*(fit.scores for fit in fits), *(test.p for test in tests), weights[0]]


def similarity(device):
    both = np.vstack([WIDE[:-1], WIDE[:1]])
    brain, model = ({"": rsa.rdm(x, groups=RUNS, device=device)} for x in (both, X))
    options = {"runs": RUNS, "permutations": 50, "device": device}
    nulls = [
        rsa.permutation_test(brain, model, test=t, **options).null for t in ("calibrated", "paper")
    ]
    sizes = [geometry.dimensionality(x, device=device).corrected for x in (X, WIDE)]
    return [brain[""].distances, *nulls, sizes, [rsa.cka(x, Y, device=device) for x in (X, WIDE)]]


def decoders(device):
    fit = decoding.decode(X, Y[:, 0] > 0, runs=RUNS, device=device)
    splits = probes.split_episodes(np.arange(240) // 10, count=3)
    return [
        fit.run_accuracies,
        decoding.significance(fit, permutations=19).null,
        probes.classify(X, X[:, :3].argmax(1), splits, device=device),
        probes.regress(X, Y[:, :2], splits, device=device),
    ]


def frames(device):
    network, sampling = dqn(), features.Sampling(np.arange(9.0), 1, (2,))
    bases = features.fit_bases(network, ["conv3", "fc"], [PLAY], 3, 100, 0, device)
    return [
        features.layer_features(network, bases, PLAY, sampling, device).values,
        record(dqn(), PLAY, ["conv1"], samples=[5, 9], device=device)["conv1"],
    ]


def fitting(device):
    images = torch.tensor(PLAY.frames[:8, :64, :64]).permute(0, 3, 1, 2)
    batch, losses = {"images": images, "following": images}, []
    for objective in (OBJECTIVES["vae"], OBJECTIVES["contrastive"]):
        with seeded(0):
            network = objective.build()
        schedule = Schedule(epochs=1, batch_size=4, learning_rate=1e-6, mixed_precision=False)
        fitter = Fitter(network, objective.loss, schedule, 0, torch.device(device))
        losses.append([progress.loss for progress in fitter.run(batch, batch)])
    return losses


@pytest.fixture
def gpu(monkeypatch):
    return nullcontext() if torch.cuda.is_available() else pretend_gpu.install(monkeypatch, 2**21)


@pytest.mark.filterwarnings("ignore:.*CUDA")
@pytest.mark.parametrize("work", [ridge, similarity, decoders, frames, fitting])
def test_a_gpu_agrees_with_the_cpu(work, gpu):
    expected = work("cpu")
    with gpu:
        found = work("cuda")
    assert getattr(gpu, "uses", 1)
    for there, here in zip(found, expected, strict=True):
        np.testing.assert_allclose(there, here, rtol=0.01, atol=0.005)


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_a_dqn_trains_on_a_gpu(gpu, tmp_path):
    recipe = replace(atari.RECIPES["quick"], steps=32, n_envs=2, warmup_steps=20, replay_steps=200)
    with gpu:
        assert list(atari.train("pong", tmp_path, recipe, device="cuda"))[-1][0] == 32
    trained = atari.load_agent("pong", tmp_path / "pong.safetensors")
    assert not torch.equal(trained.q.weight, dqn().q.weight.half().float())


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_ridge_keeps_its_digits_on_a_gpu(gpu):
    with gpu:
        there = encoding.ridge(X, Y, runs=RUNS).scores
    np.testing.assert_allclose(
        there, encoding.ridge(X, Y, runs=RUNS, device="cpu").scores, atol=1e-4
    )


def test_the_stand_in_refuses_what_a_gpu_would():
    with pretend_gpu.PretendGpu():
        there = torch.ones(2).to("cuda") * 2
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="NumPy"):
            np.asarray(there)
        assert there.cpu().numpy().tolist() == [2, 2]
