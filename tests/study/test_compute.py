from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ar, convolved, labels, recording

from layermatch.data.bold import RegionSet
from layermatch.study.runs.compute import filters, fits, glm, rsa
from layermatch.study.runs.compute.bold import CleanBold
from layermatch.study.runs.compute.design import make_design
from layermatch.study.runs.compute.features import Features
from layermatch.study.schema import EncodingSettings, FilterSettings


def test_game_regressors_are_what_a_plain_convolution_gives():
    rng, times = np.random.default_rng(0), np.arange(60.0)
    play = recording(np.zeros(300), 10 + np.arange(300) / 10, info={"game": "pong"})
    q = ar(rng, 1, 300, 3, 0.95)
    signals = pd.DataFrame(0.0, range(300), ["left_hand", "right_hand", "reward", "punishment"])
    signals.loc[50:99, "left_hand"], signals.loc[120, "reward"] = 1, 2
    found = glm.game_regressors(play, signals, q, times, smoothing=0).table
    value = q[:, 1:].max(1) - q.mean(1)
    padded = np.r_[0, (value - value.mean()) / value.std(), 0]
    stimuli = {
        "action_value": lambda t: padded[np.clip(np.floor(10 * t) - 99, 0, 301).astype(int)],
        "left_hand": lambda t: 1.0 * ((t >= 15) & (t < 20)),
        "game_on": lambda t: 1.0 * ((t >= 10) & (t < 40)),
        "reward": lambda t: 200.0 * ((t >= 22) & (t < 22.01)),
    }
    for name, stimulus in stimuli.items():
        np.testing.assert_allclose(found[name], convolved(stimulus, times), atol=2e-3)


@pytest.fixture(scope="module")
def predictivity():
    """Six filters of four units. Filter 5 is dead, and region a follows filter 2."""
    rng = np.random.default_rng(0)
    units, y = ar(rng, 4, 150, 24, 0.5), ar(rng, 4, 150, 4000, 0.3)
    units[:, 20:] = 0
    y[:, :40] += units[:, 8:12] @ rng.standard_normal((4, 40)) / 2
    names, numbers = [str(n) for n in range(24)], [str(n // 4) for n in range(24)]
    runs = [Features(units[labels(4, 150) == run, None], names, numbers) for run in range(4)]
    design = make_design(runs, [np.arange(150)] * 4, [np.zeros((150, 0))] * 4)
    bold = CleanBold(y, np.zeros(4000))
    whole = fits.fit_and_test(design, bold, EncodingSettings(resamples=1000), 0, "cpu")
    regions = RegionSet({"a": np.arange(4000) < 40, "noise": np.arange(4000) >= 40}, {}, {}, [])
    return lambda scores=whole: filters.neural_predictivity(
        design, 6, bold, scores, regions, FilterSettings(), None, "cpu"
    ), whole


def test_the_planted_filter_wins_and_a_dead_one_is_nan(predictivity):
    found = predictivity[0]().by_region["a"]
    assert found[2] > 0.6 > 0.1 > found.drop(2).abs().max()
    assert np.isnan(found[5])


def test_choosing_voxels_on_other_runs_does_not_make_noise_look_predictable(predictivity):
    measure, whole = predictivity
    assert abs(measure().by_region["noise"].mean()) < 0.006
    circular = replace(whole, inner=np.tile(whole.r, (4, 1)))
    assert measure(circular).by_region["noise"].mean() > 0.03


@pytest.mark.parametrize(("units", "distance"), [(2, "euclidean"), (5, "correlation")])
def test_a_layer_of_two_units_has_euclidean_distances(units, distance):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(288, units))
    play, items = recording([0, 90, 200, 250]), rsa.Items([np.arange(4)], np.array(list("aabb")))
    found = rsa.layer_rdms("net", network, ["1"], None, [play], items, "correlation", "cpu")
    assert found["net"].distance == distance
