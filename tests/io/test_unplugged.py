"""The shards are written by the `tfrecord` package, through Google's protobuf library."""

import gzip
from dataclasses import replace

import numpy as np
import pytest
from helpers import rodent_play
from tfrecord.writer import TFRecordWriter

from layermatch.data.errors import InputError
from layermatch.io import read_recording, write_recording
from layermatch.io.importing import import_recordings
from layermatch.worlds.rodent import samples

WIDTHS = {"joints_pos": 30, "joints_vel": 30, "tendons_pos": 8, "tendons_vel": 8}
WIDTHS |= {"appendages_pos": 15, "world_zaxis": 3, "sensors_accelerometer": 3}
WIDTHS |= {"sensors_velocimeter": 3, "sensors_gyro": 3, "sensors_touch": 4}
PLAY = rodent_play("gaps", episodes=3, length=7)
CAMERA = "observation/walker/egocentric_camera"


def example(steps, rewards):
    """`steps` of PLAY, each with the action taken after it."""
    senses = np.split(PLAY.signals["proprioception"][steps], np.cumsum([*WIDTHS.values()])[:-1], 1)
    floats = {f"observation/walker/{name}": part for name, part in zip(WIDTHS, senses, strict=True)}
    floats |= {"action": PLAY.actions[(steps + 1) % 21], "reward": rewards, "discount": steps * 0}
    floats["step_type"] = np.select([steps % 7 == 0, steps % 7 == 6], [0, 2], 1)
    features = {name: (np.ravel(values).tolist(), "float") for name, values in floats.items()}
    frames = [frame.tobytes() for frame in PLAY.frames[steps]]
    return features | {CAMERA: (frames, "byte"), "episode_id": (2**40, "int")}


def write(path, examples):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = TFRecordWriter(str(path))
    for one in examples:
        writer.write(one)
    writer.close()
    path.write_bytes(gzip.compress(path.read_bytes(), 1))
    return path


def episodes(folder):
    whole = [example(steps, PLAY.rewards[steps]) for steps in np.arange(21).reshape(3, 7)]
    return write(folder / "dm_locomotion_episodes/rodent_gaps/train-00003-of-00100", whole)


def windows(length):
    spans = [np.arange(at, min(at + length, at // 7 * 7 + 7)) for at in range(21) if at % 7 < 6]
    return [example(steps, PLAY.rewards[(steps + 1) % 21]) for steps in spans]


def assert_is_the_play(found):
    order = np.array(
        [
            np.argmax(PLAY.frames[:, 0, :].reshape(21, -1).sum(1) == f[0].sum())
            for f in found.frames[:]
        ]
    )
    assert sorted(order.reshape(3, 7).tolist()) == np.arange(21).reshape(3, 7).tolist()
    led_to = order % 7 > 0
    np.testing.assert_array_equal(found.frames[:], PLAY.frames[order])
    np.testing.assert_array_equal(found.actions, PLAY.actions[order] * led_to[:, None])
    np.testing.assert_allclose(found.rewards, PLAY.rewards[order] * led_to, rtol=1e-6)
    np.testing.assert_array_equal(
        found.signals["proprioception"], PLAY.signals["proprioception"][order]
    )
    np.testing.assert_array_equal(found.episodes, PLAY.episodes)
    assert (found.info["task"], found.info.get("pieces")) == ("gaps", None)


def test_whole_episodes(tmp_path):
    assert_is_the_play(read_recording(episodes(tmp_path)))
    ((path, _),) = import_recordings([tmp_path], tmp_path / "out")
    assert path.name == "task-gaps_run-00003_play.h5"
    assert_is_the_play(read_recording(path))


@pytest.mark.parametrize("length", [2, 4])
def test_windows_shuffled_over_shards_are_joined_into_their_episodes(tmp_path, length):
    shuffled = np.random.default_rng(0).permutation(windows(length))
    folder = tmp_path / f"dm_locomotion/rodent_gaps/seq{length}"
    for number in range(3):
        write(folder / f"train-0000{number}-of-00100", shuffled[number::3])
    ((path, _),) = import_recordings([tmp_path], tmp_path / "out")
    assert_is_the_play(read_recording(path))


def test_pieces_without_their_start_are_counted(tmp_path):
    path = write(tmp_path / "rodent_mazes/seq2/train-00000-of-00100", windows(2)[::2])
    play = read_recording(path)
    assert (play.info["task"], play.episodes.max() + 1, play.info["pieces"]) == ("maze", 9, 6)
    starts = play.frames[np.unique(play.episode_starts)[:3]]
    np.testing.assert_array_equal(starts, PLAY.frames[::7])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[: len(content) // 2], "cannot be read"),
        (lambda content: content[:-6] + b"xx" + content[-4:], "cannot be read"),
        (lambda content: gzip.compress(gzip.decompress(content)[:-900]), "cut short"),
        (gzip.decompress, "gzipped TFRecord"),
        (lambda _: gzip.compress(b"some text that is no record at all"), "too long"),
        (lambda _: b"", "holds no steps"),
    ],
)
def test_damaged_shards_are_named(tmp_path, damage, message):
    path = episodes(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"train-00003.*{message}"):
        read_recording(path)


def test_other_bodies_and_folders_are_refused(tmp_path):
    humanoid = [windows(2)[0] | {"action": ([0.0] * 112, "float")}]
    with pytest.raises(InputError, match="112 values of action"):
        read_recording(write(tmp_path / "rodent_gaps/train-0-of-1", humanoid))
    with pytest.raises(InputError, match="names its task"):
        read_recording(write(tmp_path / "downloads/train-0-of-1", windows(2)))


def test_signals_survive_a_file_and_a_cut(tmp_path):
    write_recording(PLAY, tmp_path / "play.h5")
    part = read_recording(tmp_path / "play.h5").part(slice(3, 9))
    np.testing.assert_array_equal(
        part.signals["proprioception"], PLAY.signals["proprioception"][3:9]
    )


def test_pieces_are_on_neither_side_of_the_split():
    play = rodent_play("maze")
    cut = replace(play, info=play.info | {"pieces": 5})
    used = [samples.sample([cut], 999, held_out=side, seed=0).indices[0] for side in (False, True)]
    assert [set(play.episodes[frames]) for frames in used] == [{0, 1, 2, 4, 5, 6}, {3}]
    with pytest.raises(InputError, match="with their start"):
        samples.sample([replace(play, info=play.info | {"pieces": 9})], 9, held_out=True, seed=0)
