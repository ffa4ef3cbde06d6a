import numpy as np
import pytest
from helpers import recording, table, write_study
from torch import nn

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.networks import record
from layermatch.networks.frames import Normalised
from layermatch.networks.listing import list_layers
from layermatch.study import run_study

AGENT = """
import torch
from torch import nn

class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.see = nn.Sequential(nn.Conv2d(4, 4, 8, 8), nn.Tanh(), nn.Flatten())
        self.core, self.act = nn.LSTMCell(400, 16), nn.Linear(16, 3)

    def step(self, screens, state):
        state = self.core(self.see(screens), state)
        return self.act(state[0]), state
"""


class Summing(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Identity()

    def step(self, images, state):
        state = self.total(255 * images.mean((1, 2, 3)) + (0 if state is None else state))
        return -state, state


PLAY = recording(np.arange(1, 13), episodes=np.repeat([5, 2], [7, 5]))


@pytest.mark.parametrize("batch_size", [1, 5, 128])
def test_state_lasts_through_an_episode_and_no_further(batch_size):
    sums = np.array([1, 3, 6, 10, 15, 21, 28, 8, 17, 27, 38, 50])
    found = record(Summing(), PLAY, ["total", "output"], batch_size=batch_size)
    np.testing.assert_allclose([found["total"], -found["output"]], [sums, sums], rtol=1e-5)
    some = record(Summing(), PLAY, ["total"], samples=[4, 9, 10], batch_size=batch_size)
    np.testing.assert_allclose(some["total"], sums[[4, 9, 10]], rtol=1e-5)
    paced = record(
        Summing(), PLAY, ["total"], preprocess=Normalised(spacing=3), batch_size=batch_size
    )
    np.testing.assert_allclose(paced["total"], [1, 2, 3, 5, 7, 9, 12, 8, 9, 10, 19, 21], rtol=1e-5)


def test_a_step_that_takes_the_batch_for_time_is_refused():
    class Mixing(Summing):
        def step(self, frames, hidden):
            return self.total(frames.mean((1, 2, 3)).cumsum(0)), hidden

    with pytest.raises(InputError, match="not as time"):
        record(Mixing(), PLAY, ["total"], preprocess=Normalised(spacing=2))


def test_samples_out_of_order_are_refused():
    with pytest.raises(InputError, match="rising order"):
        record(Summing(), PLAY, ["total"], samples=[3, 1])


def test_layers_are_listed_with_the_parts_of_tuples():
    exec(AGENT, names := {})
    agent = names["Agent"]()
    agent.layermatch_view, agent.unused = Normalised(stack=4), nn.ReLU()
    shapes = list_layers(agent).set_index("layer")["shape"]
    assert shapes[["see.0", "core[0]", "core[1]", "output"]].tolist() == [
        "4 x 10 x 10",
        "16",
        "16",
        "3",
    ]
    assert shapes["unused"] == "cannot be recorded"


def test_a_recurrent_agent_reaches_a_report(pong, tmp_path):
    for run, play in enumerate(pong[:2]):
        write_recording(play.part(slice(600)), tmp_path / f"run-{run}.h5")
    (tmp_path / "mine.py").write_text(AGENT)
    text = """
        [recordings]
        files = "run-*.h5"
        [models.mine]
        network = "mine:Agent"
        stack = 4
        layers = ["see", "core[0]"]
        components = 5
        [rsa]
        every = 10
    """
    report = run_study(write_study(tmp_path, text))
    assert table(report, "components")["units"].tolist() == [400, 16]
    assert table(report, "rsa-models")["rho"].between(-1, 1).sum() == 4
    assert "stacks of 4 grey screens 4 frames apart" in report.read_text()
