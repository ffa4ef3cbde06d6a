import numpy as np
import pytest
import torch
from torch.nn import functional

from layermatch.networks import load_network, record
from layermatch.networks.agent import Agent
from layermatch.networks.resnet import ResNet, initialise
from layermatch.networks.weights import save_network, seeded
from layermatch.worlds.rodent.objectives import OBJECTIVES

IMAGES = torch.randint(256, (4, 3, 64, 64), generator=torch.Generator().manual_seed(0)).byte()


def test_it_computes_what_the_tensorflow_torso_does():
    with seeded(0):
        network = ResNet()
    expected, maps = {}, IMAGES / 255
    for number, group in enumerate(network.groups, 1):
        padded = functional.pad(group.convolution(maps), (0, 1, 0, 1), value=-torch.inf)
        maps = functional.max_pool2d(padded, 3, 2)
        expected[f"R{number}"] = maps.relu()
        for block in (group.first, group.second):
            maps = maps + block.second(block.first(maps.relu()).relu())
    expected["R4"] = network.dense(torch.einsum("nchw->nhwc", maps.relu()).reshape(4, -1)).relu()
    found = record(network, IMAGES, network.feature_layers)
    assert [values[0].size for values in found.values()] == [16384, 8192, 2048, 128]
    for layer, values in expected.items():
        np.testing.assert_allclose(found[layer], values.detach(), atol=1e-6)


def test_initial_weights_follow_keras():
    with seeded(0):
        network = ResNet()
        initialise(network, "truncated_normal")
        assert network.dense.weight.abs().max() <= 0.1
        assert network.dense.weight.std().item() == pytest.approx(0.05 * 0.8796, rel=0.01)
        initialise(network, "glorot")
    assert network.dense.weight.max().item() == pytest.approx((6 / 2176) ** 0.5, rel=0.001)
    assert not network.dense.bias.any()


@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_survives_a_weights_file(name, tmp_path):
    network = OBJECTIVES[name].build()
    save_network(network, tmp_path / "weights")
    loaded = load_network(tmp_path / "weights")
    assert (type(loaded), loaded.preprocessing) == (type(network), network.preprocessing)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-6)


def unrolled(agent, first, steps=slice(None), state=None):
    seen = {"images": IMAGES[:, None], "proprioception": torch.arange(20.0).reshape(4, 1, 5)}
    state = agent.initial_state(1) if state is None else state
    return agent.unroll({k: v[steps] for k, v in seen.items()}, torch.tensor(first)[:, None], state)


def test_the_agent_remembers_within_an_episode_only():
    with seeded(0):
        agent = Agent(senses=5, outputs=3)
    fresh = unrolled(agent, [True, False], slice(2, 4))
    restarted, continued = (unrolled(agent, [True, False, new, False]) for new in (True, False))
    torch.testing.assert_close(restarted.policy.mean[2:], fresh.policy.mean)
    assert not torch.allclose(continued.values[2:], fresh.values, atol=1e-3)
    begun = unrolled(agent, [True, False], slice(2)).state
    torch.testing.assert_close(
        unrolled(agent, [False] * 2, slice(2, 4), begun).state, continued.state
    )


def test_only_the_value_trains_the_core_and_both_train_the_encoder():
    agent = Agent(senses=5, outputs=3)
    policy, values, _ = unrolled(agent, [True, False, False, False])
    parts = [agent.core.weight_ih, agent.policy.weight_ih, agent.groups[0].convolution.weight]

    def reaches(loss):
        slopes = torch.autograd.grad(loss.sum(), parts, retain_graph=True, materialize_grads=True)
        return [bool(slope.any()) for slope in slopes]

    assert reaches(policy.mean) == [False, True, True]
    assert reaches(values) == [True, False, True]
