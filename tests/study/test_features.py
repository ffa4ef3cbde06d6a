import numpy as np
import pandas as pd
import torch
from helpers import recording

from layermatch.io.events import Events
from layermatch.networks import record
from layermatch.study.runs.compute import features
from layermatch.study.runs.compute.design import make_design
from layermatch.study.runs.compute.features import Sampling
from layermatch.study.runs.compute.frames import q_values


def design(runs):
    volumes = [np.arange(len(run.values)) for run in runs]
    return make_design(runs, volumes, [np.zeros((len(v), 0)) for v in volumes])


def from_table(table, delays_s=(0,), play=None, volumes=None):
    sampling = Sampling(np.arange(volumes or len(table)) * 1.0, 1, delays_s)
    return features.array_features(table, sorted(table), {}, play, sampling)


def test_a_lag_takes_nothing_from_the_run_before():
    for values in ([1.0, 2, 3], [4.0, 5, 6]):
        lagged = from_table(pd.DataFrame({"x": values}), delays_s=[1])
        assert lagged.values.ravel().tolist() == [0, -1, 0]  # centred, and 0 before the run


def test_start_time_moves_the_samples():
    ramp = Events(
        np.arange(0, 8, 0.5), np.full(16, 0.5), pd.DataFrame({"t": np.arange(0.25, 8, 0.5)})
    )
    sampled = features.event_features(ramp, Sampling(np.array([1.0, 3, 5]), 2, [0]))
    assert sampled.values.ravel().tolist() == [1, 3, 5]


def test_rows_may_be_frames():
    play = recording(np.zeros(40), times_s=np.arange(40) / 4 - 0.5)
    sampled = from_table(pd.DataFrame({"x": np.arange(40) // 4}), play=play, volumes=10)
    np.testing.assert_allclose(sampled.values.ravel(), np.arange(10) - 4.5)


def test_columns_of_unequal_runs_are_matched_by_name():
    rng = np.random.default_rng(0)
    first = pd.DataFrame(rng.standard_normal((100, 3)), columns=["left", "reward", "right"])
    second = pd.DataFrame(rng.standard_normal((97, 2)), columns=["right", "left"])
    reordered = features.Features(second.to_numpy()[:, None], list(second), ["arrays"] * 2)
    joined = design([from_table(first.assign(brake=0.1)), reordered])
    assert joined.names == ["left", "reward", "right"]
    assert joined.notes == [
        "Dropped because they never vary: brake.",
        "Absent from some runs: reward.",
    ]
    assert np.corrcoef(joined.values[100:, 0], second["left"])[0, 1] > 0.9999
    assert not joined.values[100:, 1].any()
    np.testing.assert_allclose(joined.values.std(0), 1, rtol=1e-5)


def test_streamed_layer_features_equal_the_plain_computation(agent, pong):
    play, layers = pong[0], ["conv3", "fc"]
    bases = features.fit_bases(agent, layers, pong, 5, 200, 0, "cpu")
    # Frame times are multiples of 1/60 s from 5 s, so these windows hold whole frames.
    streamed = features.layer_features(
        agent, bases, play, Sampling(np.arange(10.5, 20), 1, [5]), "cpu"
    )
    acts = record(agent, play, layers, samples=slice(600))
    means = {layer: acts[layer].reshape(10, 60, -1).mean(1) for layer in layers}
    expected = np.hstack([(means[n] - bases[n].mean) @ bases[n].components.T for n in layers])
    np.testing.assert_allclose(streamed.values[:, 0], expected, atol=1e-3)
    assert streamed.layers == ["conv3"] * 5 + ["fc"] * 5


def test_threads_and_pieces_give_the_activations_of_one_pass(agent, pong):
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        found = q_values(agent, pong[0], "cpu")
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_allclose(found, record(agent, pong[0], ["q"])["q"], atol=1e-5)
