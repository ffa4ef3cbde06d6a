import pickle
import zipfile

import ale_py
import cv2
import gymnasium
import numpy as np
import pytest
import torch
from helpers import table, write_study
from stable_baselines3 import DQN
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv, WarpFrame
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack
from torch import nn

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.networks import load_network, record
from layermatch.study import run_study
from layermatch.worlds import atari


class Replay(gymnasium.Env):
    """Shows a recording's frames, whatever the actions."""

    observation_space = gymnasium.spaces.Box(0, 255, (210, 160, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(6)

    def __init__(self, frames):
        self.frames = iter(frames)

    def reset(self, *, seed=None, options=None):
        return next(self.frames), {}

    def step(self, action):
        return next(self.frames), 0.0, False, False, {}


@pytest.fixture(scope="module")
def sb3(pong, tmp_path_factory):
    """A model that Stable-Baselines3 built and saved, and the environment that it sees."""
    play = pong[0].part(slice(200, 260))
    env = DummyVecEnv([lambda: WarpFrame(MaxAndSkipEnv(Replay(play.frames[:])))])
    env = VecFrameStack(env, 4)
    model = DQN("CnnPolicy", env, buffer_size=10, seed=0, device="cpu")
    model.save(path := tmp_path_factory.mktemp("sb3") / "pong.zip")
    return model, env, path, play


def test_q_values_equal_stable_baselines3s_own(sb3):
    model, env, path, play = sb3
    seen = [env.reset().copy(), *(env.step([0])[0].copy() for _ in range(12))]
    with torch.no_grad():
        expected = model.q_net(model.policy.obs_to_tensor(np.concatenate(seen))[0])
    found = record(load_network(path), play, ["q"], samples=np.arange(0, 52, 4))["q"]
    assert np.ptp(found, axis=0).min() > 1e-4
    np.testing.assert_allclose(found, expected, atol=1e-6)
    playable = record(atari.load_agent("pong", path), play, ["q"], samples=[48])["q"]
    names = [ale_py.Action(a).name for a in (0, 1, 3, 4, 11, 12)]
    columns = [names.index(name) for name in ("NOOP", "RIGHT", "LEFT")]
    np.testing.assert_allclose(playable[0], expected[-1, columns], atol=1e-6)


def test_its_file_reaches_a_report(sb3, pong, tmp_path):
    for run, play in enumerate(pong[:2]):
        write_recording(play.part(slice(1200)), tmp_path / f"run-{run}.h5")
    text = f"""
        [recordings]
        files = "run-*.h5"
        [models.sb3]
        network = '{sb3[2]}'
        components = 5
        basis_frames = 100
        [behaviour]
        block = 5
        permutations = 19
    """
    report = run_study(write_study(tmp_path, text))
    assert table(report, "components")["units"].tolist() == [12800, 5184, 3136, 512]
    assert "Behaviour" in report.read_text()


def test_a_cleanrl_file_gives_what_its_network_gives(pong, tmp_path):
    layers = [nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()]
    layers += [nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()]
    theirs = nn.ModuleDict({"network": nn.Sequential(*layers, nn.Linear(512, 6))})
    torch.save(theirs.state_dict(), path := tmp_path / "dqn_atari.cleanrl_model")
    pooled = [pong[0].frames[at - 1 : at + 1].max(0) for at in (288, 292, 296, 300)]
    small = [cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA) for frame in pooled]
    stack = torch.tensor(np.array([cv2.cvtColor(s, cv2.COLOR_RGB2GRAY) for s in small]))
    found = record(load_network(path), pong[0], ["q"], samples=[300])["q"]
    np.testing.assert_allclose(found, theirs.network(stack[None] / 255).detach(), atol=1e-6)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_code_in_a_file_is_never_run(sb3, tmp_path):
    marker = tmp_path / "ran"
    with zipfile.ZipFile(sb3[2]) as good, zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("data", pickle.dumps(Touch(marker)))
        archive.writestr("policy.pth", good.read("policy.pth"))
    assert load_network(tmp_path / "a.zip").arguments["n_actions"] == 6
    torch.save({"network.0.weight": Touch(marker)}, tmp_path / "b.cleanrl_model")
    with pytest.raises(InputError, match="could run code"):
        load_network(tmp_path / "b.cleanrl_model")
    assert not marker.exists()


def test_other_files_are_named(sb3, tmp_path):
    torch.save({"model_weights": {}, "args": {}}, tmp_path / "c51.cleanrl_model")
    DQN("CnnPolicy", sb3[1], buffer_size=1, policy_kwargs={"net_arch": [18]}).save(
        tmp_path / "deep"
    )
    (tmp_path / "cut.zip").write_bytes(sb3[2].read_bytes()[:5000])
    (tmp_path / "flax.cleanrl_model").write_bytes(b"\x81\xa6params\x80")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name} cannot be read as a DQN"):
            load_network(path)
