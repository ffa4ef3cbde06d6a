import cv2
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from helpers import recording

from layermatch.data.recording import Recording
from layermatch.networks.frames import FrameStack
from layermatch.networks.resizing import resized
from layermatch.worlds.atari.games import emulator


def levels(view, play, indices):
    return view(play, np.array(indices))[:, :, 0, 0].tolist()


def test_stacks_use_the_trained_spacing_and_stay_in_their_episode():
    play = recording(np.arange(40), episodes=(np.arange(40) >= 25).astype(int))
    expected = [[8, 12, 16, 20], [0, 0, 1, 5], [25, 25, 26, 30], [25] * 4]
    assert levels(FrameStack(), play, [20, 5, 30, 25]) == expected
    assert levels(FrameStack(spacing=1), play, [20]) == [[17, 18, 19, 20]]


def test_a_screen_is_the_brighter_of_two_frames_of_one_episode():
    play = recording([200, 10, 90, 20], episodes=np.array([0, 0, 0, 1]))
    assert levels(FrameStack(history=1), play, [1, 3]) == [[200], [20]]
    assert levels(FrameStack(history=1, max_pool=False), play, [1, 3]) == [[10], [20]]


def test_recorded_frames_become_what_ale_shows_in_training():
    envs = AtariVectorEnv("pong", 1, noop_max=0, use_fire_reset=False, full_action_space=True)
    envs.reset(seed=0)
    ale, frames, shown = emulator("pong", 0), [], []
    ale.reset_game()
    for action in np.random.default_rng(0).choice([0, 3, 4], 60):
        shown.append(envs.step(np.array([action]))[0][0].copy())
        for _ in range(4):
            ale.act(int(action))
            frames.append(ale.getScreenRGB())
    zeros = np.zeros(len(frames), int)
    play = Recording(np.array(frames), np.arange(len(frames)) / 60, zeros, zeros, zeros)
    ours = FrameStack()(play, np.arange(3, len(frames), 4)).numpy()
    assert np.abs(ours[4:].astype(int) - shown[4:]).max() <= 1


@pytest.mark.parametrize("colours", [(), (3,)])
@pytest.mark.parametrize("size", [84, 64, 50])
def test_images_that_change_in_places_shrink_as_each_would_alone(size, colours):
    rng = np.random.default_rng(0)
    images = np.repeat(rng.integers(256, size=(1, 210, 160, *colours), dtype=np.uint8), 9, 0)
    for image in images[2:]:
        image[rng.integers(210) :][:12, 30:50] = rng.integers(256)
    expected = [cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA) for image in images]
    np.testing.assert_array_equal(resized(images, size), expected)
