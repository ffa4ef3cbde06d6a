from dataclasses import replace

import numpy as np
import pytest

from layermatch.data.errors import InputError
from layermatch.networks import load_network
from layermatch.worlds import atari
from layermatch.worlds.atari.games import make_envs


@pytest.mark.parametrize("recipe", ["quick", "paper"])
def test_training_resumes_and_leaves_weights_with_their_recipe(tmp_path, recipe):
    short = replace(atari.RECIPES[recipe], steps=32, warmup_steps=200, replay_steps=1000)
    assert [step for step, _ in atari.train("pong", tmp_path, short)][-1] == 32
    before = load_network(tmp_path / "pong.safetensors")
    steps = [step for step, _ in atari.train("pong", tmp_path, replace(short, steps=64))]
    after = load_network(tmp_path / "pong.safetensors")
    assert (steps[0], steps[-1]) == (32, 64)
    assert (after.provenance["steps"], after.provenance["optimizer"]) == (64, short.optimizer)
    assert 0 < (after.q.weight - before.q.weight).abs().max() < 0.02


@pytest.mark.parametrize(
    ("game", "least"),
    [("pong", 17), pytest.param("enduro", 310, marks=pytest.mark.slow), ("space_invaders", 500)],
)
def test_the_included_agents_play_well(game, least):
    assert np.mean(atari.evaluate(game, atari.load_agent(game), episodes=30)) >= least


def test_an_agent_is_refused_for_another_game(agent):
    with pytest.raises(InputError, match="trained on pong"):
        atari.evaluate("enduro", agent)


def test_lost_lives_are_reported():
    envs, lost = make_envs(atari.GAMES["space_invaders"], 1), 0
    envs.reset(seed=0)
    for _ in range(3000):
        *_, terminated, _, info = envs.step(np.zeros(1, int))
        lost += info["life_lost"][0] and not terminated[0]
        if terminated[0]:
            break
    assert lost == 2


def test_collected_play_is_real_varied_and_repeatable(agent, pong):
    play = pong[0]
    assert play.frames.shape == (2400, 210, 160, 3)
    assert tuple(play.frames[500, 100, 2]) == (144, 72, 17)
    assert set(play.actions) == {0, 3, 4}
    assert (play.times_s[0], play.ends_s[-1]) == pytest.approx((5, 45))
    assert not np.array_equal(play.actions, pong[1].actions)
    again = atari.collect("pong", agent, runs=3, seconds=5, epsilon=0.2)[0]
    assert np.array_equal(again.frames[299], play.frames[299])


def test_a_game_that_ends_starts_a_new_episode(agent):
    (play,) = atari.collect("pong", agent, seconds=90, epsilon=1)
    assert play.episodes[-1] == 1
    assert (play.rewards[play.episodes == 0] < 0).sum() == 21
