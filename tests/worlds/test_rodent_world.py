"""These run the real simulator, and import it only once it is known to be there."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import TASKS
from scipy.stats import ttest_rel

from layermatch.data.rodent import ACTUATORS, SENSES, TIME_LIMITS_S
from layermatch.training.actor_critic import PolicyRecipe
from layermatch.worlds.rodent.agents import load_agent, untrained_agent
from layermatch.worlds.rodent.gait import read_gait

pytestmark = pytest.mark.usefixtures("simulator")


def beside_stock(task, look):
    from layermatch.worlds.rodent.world import BUILDERS, World, seeded_globally

    ours = World(task, 3, look)
    ours.reset()
    with seeded_globally(3):
        stock = BUILDERS[task](np.random.RandomState(3))
    with seeded_globally(4):
        stock.reset()
    return ours, stock


def put_orb(model, data, geom, body):
    model.geom_pos[geom] += data.body(body).xpos - data.geom_xpos[geom]
    model.geom_sameframe[geom] = 0


@pytest.mark.parametrize("task", TASKS)
def test_steps_equal_dm_controls_own(task):
    ours, stock = beside_stock(task, "reference")
    for geom in ours.waiting_orbs()[:1]:
        put_orb(stock.physics.model.ptr, stock.physics.data.ptr, geom, "walker/hand_L")
        put_orb(ours.model, ours.data, geom, "walker/hand_L")
    total = 0
    for action in read_gait().stride(1, 0.5):
        reward, step = ours.step(action), stock.step(action)
        assert reward == step.reward
        total += reward
    assert total >= {"maze": 50, "two_tap": 25}.get(task, 1e-6)
    np.testing.assert_array_equal(ours.data.qpos, stock.physics.data.qpos)
    np.testing.assert_array_equal(ours.image(), step.observation["walker/egocentric_camera"])
    senses = np.concatenate([step.observation[f"walker/{name}"] for name in SENSES])
    np.testing.assert_allclose(ours.proprioception(), senses, rtol=1e-6)
    assert stock.action_spec().name.replace("walker/", "").split() == list(ACTUATORS)
    assert stock._time_limit == TIME_LIMITS_S[task]


def test_the_fast_look_is_close_to_the_reference():
    ours, stock = beside_stock("maze", "fast")
    reference = stock.step(np.zeros(38)).observation["walker/egocentric_camera"]
    ours.step(np.zeros(38))
    assert 0 < np.abs(ours.image() - reference.astype(int)).mean() < 4


def test_the_gait_walks_stands_and_steers():
    from layermatch.worlds.rodent.gait_search import walk

    commands = [(1, 0)] * 8 + [(0.8, 1)] * 5 + [(0.8, -1)] * 5 + [(0, 0)] * 3
    strides = walk(read_gait(), commands, seed=7)
    assert strides.speed[2:8].mean() > 0.45
    assert strides.yaw_rate[9:13].mean() > 1.2 > -1.2 > strides.yaw_rate[14:18].mean()
    assert abs(strides.speed[-1]) < 0.05
    assert strides.upright.min() > 0.8


def test_the_search_keeps_left_and_right_in_antiphase():
    from layermatch.worlds.rodent.gait_search import _basis

    gait = type(read_gait())(
        *(b @ np.linspace(-0.3, 0.3, b.shape[-1]) for b in map(_basis, (1, -1)))
    )
    other = [ACTUATORS.index(n.translate(str.maketrans("LR", "RL"))) for n in ACTUATORS]
    signs = [-1 if name.endswith(("bend", "twist")) else 1 for name in ACTUATORS]
    mirrored = np.roll(gait.stride(0.6, -0.5), 5, 0)[:, other] * signs
    np.testing.assert_allclose(gait.stride(0.6, 0.5), mirrored, atol=1e-12)


def test_the_agent_needs_its_own_frames_to_find_the_orb():
    from layermatch.worlds.rodent.playing import score_episode

    agent, gait = load_agent(), read_gait()
    own, seen = score_episode(agent, gait, "two_tap", 0)
    blind, _ = score_episode(agent, gait, "two_tap", 0, seen[:1])
    assert own > 60 > blind


def test_the_summary_pairs_each_control_with_the_agent():
    from layermatch.worlds.rodent.evaluating import Evaluation

    returns = {"agent": [10, 30, 50], "prior": [9, 28, 47]}
    _, prior = Evaluation({"maze": returns}, {}).summary().to_dict("records")
    interval = ttest_rel(*returns.values()).confidence_interval()
    assert (prior["return"], prior["lead"]) == (28, 2)
    assert (prior["lead_low"], prior["lead_high"]) == pytest.approx(interval)


def test_collecting_is_repeatable_and_leaves_the_global_seed_alone():
    from layermatch.worlds.rodent.collecting import collect

    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again = (
        next(collect(load_agent(), ["maze"], episodes=count, seconds=0.5, workers=1))
        for count in (2, 1)
    )
    assert (len(first), first.actions.shape[1], first.info["look"]) == (52, 38, "fast")
    np.testing.assert_array_equal(first.frames[:26], again.frames[:])
    assert not np.array_equal(first.frames[:26], first.frames[26:])
    np.testing.assert_array_equal(before, np.random.get_state()[1])  # noqa: NPY002


def test_training_changes_the_encoder_and_resumes(tmp_path):
    from layermatch.worlds.rodent.reinforcing import train_agent

    def train(steps):
        recipe = PolicyRecipe(steps, rollout=8, epochs=1)
        return [step for step, _ in train_agent(tmp_path, recipe, read_gait(), worlds=("gaps",))]

    assert (train(8), train(24)) == ([8], [16, 24])
    agent = load_agent(tmp_path / "rodent.safetensors")
    moved = agent.groups[0].convolution.weight - untrained_agent(0).groups[0].convolution.weight
    assert 2e-4 < moved.abs().max() < 3e-3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux draws through EGL")
def test_without_a_driver_the_command_says_what_to_install(tmp_path):
    command = [sys.executable, "-m", "layermatch", "collect", "rodent", "-o", tmp_path]
    environment = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 1
    assert "apt-get install libegl1" in result.stderr
    assert "Traceback" not in result.stderr
