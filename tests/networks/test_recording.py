import copy

import numpy as np
import pytest
import torch
from helpers import recording
from torch import nn

from layermatch.data.errors import InputError
from layermatch.networks import record, record_batches


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.twice = nn.LSTM(3, 4, batch_first=True), nn.Linear(4, 4)
        self.never, self.time_first = nn.Linear(1, 1), nn.Identity()

    def forward(self, x):
        self.time_first(x.transpose(0, 1))
        return self.twice(self.twice(self.lstm(x)[0]))


def noisy_model():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 2))
    model[3].eval()
    return model


def state(model):
    hooks = [(m.training, len(m._forward_hooks)) for m in model.modules()]
    return hooks, [t.tolist() for t in model.state_dict().values()]


def test_a_layer_is_recorded_before_an_in_place_relu():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.ReLU(inplace=True))
    nn.init.constant_(model[0].weight, -1)
    acts = record(model, np.array([[2]]), layers=["0", "1"])
    assert (acts["0"].item(), acts["1"].item()) == (-2, 0)


def test_batch_size_does_not_matter_and_the_model_is_left_as_found():
    model, x = noisy_model(), np.random.default_rng(0).standard_normal((20, 3))
    before = state(model)
    one, seven = (record(model, x, ["3"], batch_size=size)["3"] for size in (1, 7))
    np.testing.assert_allclose(one, seven, atol=1e-6)
    expected = copy.deepcopy(model).eval()(torch.tensor(x).float()).detach()
    np.testing.assert_allclose(seven, expected, atol=1e-6)
    assert state(model) == before


def test_the_model_is_left_as_found_after_an_error_or_an_abandoned_loop():
    model = noisy_model()
    before = state(model)
    with pytest.raises(RuntimeError):
        record(model, np.zeros((4, 9)), ["0"])
    batches = record_batches(model, np.zeros((9, 3)), ["0"], batch_size=2)
    next(batches)
    assert state(model) == before
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_inputs_are_never_changed(convert):
    x = convert([[-1.0], [2.0]])
    assert record(nn.Sequential(nn.ReLU(inplace=True)), x, ["0"])["0"].tolist() == [[0], [2]]
    assert x.tolist() == [[-1], [2]]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("lstm", r"'lstm' returns a tuple.*'lstm\[0\]'"),
        ("twice", "'twice' runs more than once"),
        ("never", "'never' never ran"),
        ("time_first", "'time_first' gave shape"),
        ("lstm[1][0]", "Axis 0 must be samples"),
        ("lstm[5]", "no part '5'"),
        ("twice.weight", "Choose from: lstm, twice, never, time_first, output"),
    ],
)
def test_unusual_layers_are_named_at_once(layer, message):
    with pytest.raises(InputError, match=message):
        record_batches(Odd(), torch.zeros(5, 5, 3), [layer])


def test_part_of_a_tuple_and_the_output_can_be_recorded():
    model, x = Odd(), torch.randn(5, 6, 3)
    acts = record(model, x, ["lstm[0]", "output"], batch_size=2)
    np.testing.assert_allclose(acts["lstm[0]"], model.lstm(x)[0].detach(), atol=1e-6)
    np.testing.assert_allclose(acts["output"], model(x).detach(), atol=1e-6)


def test_reduce_and_samples():
    model, x = nn.Sequential(nn.Identity(), nn.Identity()), np.arange(24.0).reshape(6, 2, 2)
    acts = record(model, x, ["0", "1"], reduce={"0": lambda t: t.sum((1, 2))}, samples=[4, 0])
    assert acts["0"].tolist() == [70, 6]
    assert acts["1"].shape == (2, 2, 2)
    with pytest.raises(InputError, match="`reduce` of layer '0'"):
        record(model, x, ["0"], reduce=lambda t: t.mean(0))


def test_token_ids_stay_integers():
    model = nn.Sequential(nn.Embedding(5, 2))
    assert np.array_equal(record(model, [3, 1], ["0"])["0"], model[0].weight.detach()[[3, 1]])


def test_any_module_sees_a_recording_as_rgb():
    acts = record(nn.Sequential(nn.Identity()), recording([0, 51, 255]), ["0"])
    assert acts["0"].shape == (3, 3, 12, 8)
    np.testing.assert_allclose(acts["0"][:, 0, 0, 0], [0, 0.2, 1])
    np.testing.assert_allclose(acts.times_s, np.arange(3) / 60)


def test_the_dqn_has_the_papers_layers(agent, pong):
    acts = record(agent, pong[0], ["conv1", "conv2", "conv3", "fc", "q"], samples=slice(0, 200, 20))
    shapes = [(32, 20, 20), (64, 9, 9), (64, 7, 7), (512,), (3,)]
    assert [values.shape[1:] for values in acts.values()] == shapes
    assert all(acts[layer].min() == 0 < acts[layer].max() for layer in agent.feature_layers)
