import numpy as np
import torch
from torch import nn

from layermatch.networks import record
from layermatch.networks.attribution import guided_backprop


def test_only_positive_gradients_pass_through_active_units():
    model = nn.Sequential(nn.Linear(3, 3, bias=False), nn.ReLU(True), nn.Linear(3, 2, bias=False))
    model[0].weight.data = torch.diag(torch.tensor([-2.0, 1, 1]))
    model[2].weight.data = torch.tensor([[3.0, -5, 7], [-1, 4, 0]])
    inputs = torch.tensor([[-1.0, 1, -1]] * 2)
    found = guided_backprop(model, inputs, "2", torch.tensor([0, 1]))
    assert found.tolist() == [[-6, 0, 0], [0, 4, 0]]
    assert not model[1]._forward_hooks


def test_a_filters_gradient_lies_in_its_strongest_units_receptive_field(agent, pong):
    acts = record(agent, pong[0], ["conv3"], samples=[900])["conv3"][0]
    best, row, column = np.unravel_index(acts.argmax(), acts.shape)
    stack = agent.preprocessing(pong[0], np.array([900]))
    gradient = guided_backprop(agent, stack, "conv3", torch.tensor([best]))[0]
    assert gradient.abs().sum() > 0
    gradient[:, 8 * row : 8 * row + 36, 8 * column : 8 * column + 36] = 0
    assert not gradient.any()
