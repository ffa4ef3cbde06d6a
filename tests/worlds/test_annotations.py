from dataclasses import replace

import numpy as np
import pytest
from helpers import recording

from layermatch.data.errors import InputError
from layermatch.data.recording import LazyFrames, Recording
from layermatch.io.spool import compress, decompress
from layermatch.worlds import atari
from layermatch.worlds.atari import signals
from layermatch.worlds.atari.games import emulator


def play_with_ram(game, count, actions):
    """Random play, and the console's RAM after each frame."""
    ale, rng, chunks, log, ram, episode = emulator(game, 0), np.random.default_rng(0), [], [], [], 0
    ale.reset_game()
    for action in np.repeat(rng.choice(actions, count // 8), 8).tolist():
        if ale.game_over():
            ale.reset_game()
            episode += 1
        log.append((action, ale.act(action), episode))
        chunks.append(compress(ale.getScreenRGB()))
        ram.append(ale.getRAM())
    read = lambda indices: decompress([chunks[i] for i in indices], (210, 160, 3))  # noqa: E731
    frames, times = LazyFrames((len(log), 210, 160, 3), read), np.arange(len(log)) / 60
    return Recording(frames, times, *np.array(log).T, info={"game": game}), np.array(ram, int)


def agreement(found, expected, where, tolerance=0):
    assert where.sum() > 500
    return np.mean(np.abs(np.asarray(found) - expected)[where] <= tolerance)


def test_pong_matches_the_ram():
    play, ram = play_with_ram("pong", 8000, [0, 3, 4])
    found = atari.annotate(play)
    x, y = ram[:, 49] - 49, ram[:, 54] - 14
    in_play = (ram[:, 54] > 0) & (x > 0)
    whole = in_play & (x <= 158) & (y >= 34) & (y <= 190)
    assert agreement(found["ball_x"], x, whole, 1) >= 0.99
    assert agreement(found["ball_y"], y, whole, 1) >= 0.99
    assert found["ball_x"][~in_play].isna().mean() >= 0.99
    moving = whole & np.roll(whole, 2)
    for name, place in (("ball_vx", x), ("ball_vy", y)):
        assert agreement(found[name], (place - np.roll(place, 2)) / 2, moving, 0.5) >= 0.99
    for name, top in (("right_paddle", ram[:, 51] - 13), ("left_paddle", ram[:, 50] - 15)):
        assert agreement(found[name], top, (top >= 34) & (top <= 178), 1) >= 0.99


@pytest.fixture(scope="module")
def invaders():
    return play_with_ram("space_invaders", 8000, [1, 11, 12])


def test_space_invaders_matches_the_ram(invaders):
    play, ram = invaders
    found, everywhere = atari.annotate(play), np.ones(len(play), bool)
    assert agreement(found["invaders"], ram[:, 17], everywhere) >= 0.99
    assert agreement(found["lives"], ram[:, 73], everywhere) >= 0.99
    assert {1, 2, 3} <= set(found["lives"])


def test_each_lost_life_is_one_punishment_shortly_before_the_count_falls(invaders):
    play, ram = invaders
    punished = np.flatnonzero(signals.signals(play)["punishment"])
    lost = np.flatnonzero(np.diff(ram[:, 73]) < 0)
    assert len(punished) - 1 <= len(lost) <= len(punished)
    assert np.all(np.abs(lost - punished[: len(lost)] - 127) < 5)


def test_a_game_that_ends_without_a_hit_is_a_punishment(invaders):
    calm = replace(invaders[0].part(slice(300)), episodes=np.arange(300) // 250)
    assert np.flatnonzero(signals.signals(calm)["punishment"]).tolist() == [249]


@pytest.fixture(scope="module")
def enduro():
    return play_with_ram("enduro", 13312, [1, 11, 12])


def test_enduros_weather_matches_the_ram(enduro):
    play, ram = enduro
    stages = {"sunny": (15, 14, 13), "snow": (12, 11), "blue dusk": (10,), "red dusk": (9,)}
    stages |= {"night": (5, 4, 1), "fog": (3, 2), "sunrise": (0,)}
    names = {stage: name for name, members in stages.items() for stage in members}
    weather = atari.annotate(play)["weather"]
    assert np.mean(weather == [names[stage] for stage in ram[:, 123]]) >= 0.99
    assert set(weather) == set(stages)


def test_freezing_changes_enduros_scoreboard_and_nothing_else(enduro):
    play = enduro[0]
    before, after = play.frames[::4000], atari.freeze_scoreboard(play).frames[::4000]
    board = np.s_[:, 161:191, 48:112]
    assert (after[board] == after[board][0]).all()
    assert not (before[board] == before[board][0]).all()
    after[board] = before[board]
    assert np.array_equal(after, before)


def test_a_choice_is_the_action_after_its_frame():
    play = recording(np.zeros(6), actions=np.array([3, 12, 1, 8, 4, 3]), episodes=np.arange(6) // 5)
    assert signals.choices(play).tolist() == [0, -1, 1, 0, -1, -1]


def test_a_buttons_value_is_its_best_actions_advantage():
    # NOOP, FIRE, RIGHT, LEFT, RIGHTFIRE, LEFTFIRE
    values = signals.button_values(np.array([[10, 16, 11, 14, 12, 9.0]]), "space_invaders", 0)
    expected = {"left_value": 2, "right_value": 0, "fire_value": 4, "action_value": 2}
    assert values.iloc[0].to_dict() == expected


def test_a_recording_must_name_its_game():
    with pytest.raises(InputError, match="must name its game"):
        atari.annotate(recording([1, 2]))
