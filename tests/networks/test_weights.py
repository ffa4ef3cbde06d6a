import copy

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from layermatch.data.errors import InputError
from layermatch.networks.dqn import DQN, favouring_contrast
from layermatch.networks.frames import FrameStack
from layermatch.networks.weights import load_network, save_network, seeded

STACKS = torch.randint(0, 256, (3, 4, 84, 84), generator=torch.Generator().manual_seed(0))


def test_weights_come_back_with_their_description(tmp_path):
    network = DQN(5)
    network.preprocessing, network.provenance = FrameStack(spacing=3), {"game": "pong"}
    save_network(network, path := tmp_path / "w.safetensors")
    loaded = load_network(path)
    assert (loaded.preprocessing.spacing, loaded.provenance) == (3, {"game": "pong"})
    torch.testing.assert_close(loaded(STACKS), network(STACKS), atol=2e-3, rtol=0)
    with safe_open(path, "pt") as file:
        assert file.get_tensor("q.weight").dtype == torch.float16


def test_foreign_and_truncated_files_are_named(tmp_path):
    save_network(DQN(3), cut := tmp_path / "cut.safetensors")
    cut.write_bytes(cut.read_bytes()[:5000])
    save_file({"a": torch.zeros(1)}, foreign := tmp_path / "foreign.safetensors")
    torch.save(DQN(3).state_dict(), pickled := tmp_path / "pickled.pt")
    for path in (cut, foreign, pickled, tmp_path / "absent"):
        with pytest.raises(InputError, match=path.name):
            load_network(path)


def test_seeding_a_network_leaves_torch_alone():
    before = torch.get_rng_state()
    with seeded(1):
        a = DQN(3)
    with seeded(1):
        b = DQN(3)
    assert torch.equal(a.q.weight, b.q.weight)
    assert torch.equal(torch.get_rng_state(), before)


def test_the_training_reparametrisation_folds_back_into_the_plain_network():
    network = DQN(3)
    plain = copy.deepcopy(network)
    with favouring_contrast(network):
        during = network(STACKS)
    plain.load_state_dict(network.state_dict())
    torch.testing.assert_close(plain(STACKS), during)
