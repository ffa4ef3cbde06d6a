import shutil

import cv2
import h5py
import numpy as np
import pytest
from helpers import recording

from layermatch.data.errors import InputError
from layermatch.data.recording import LazyFrames, Recording
from layermatch.io import read_recording, write_recording
from layermatch.io.importing import import_recordings

LOG = """111,1000,99,99
222,5000,99,99
0,5100,13,0
1,5120,53,0
2,5140,53,1
3,5160,4,0
555,5170,99,99
4,5180,17,0
5,5200,59,-1
6,5940,58,0
999,9000,99,99
"""


@pytest.fixture
def run_folder(tmp_path):
    folder = tmp_path / "logs" / "sub007" / "b3g1_10-20_05-04"
    folder.mkdir(parents=True)
    (folder / "actions.txt").write_text(LOG)
    for number in range(7):
        screen = np.zeros((210, 320, 3), np.uint8)
        screen[5, 2 * number : 2 * number + 2] = (1, 2, 3)  # blue, green, red
        cv2.imwrite(str(folder / f"{number:06}.png"), screen)
    return folder


def test_a_recording_comes_back_whole_and_opens_in_plain_h5py(tmp_path):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (300, 9, 7, 3), np.uint8)
    columns = {
        "times_s": np.cumsum(rng.random(300)),
        "actions": rng.integers(-1, 18, 300),
        "rewards": rng.random(300),
        "episodes": np.arange(300) // 100,
        "pulses_s": np.arange(4.0),
    }
    write_recording(Recording(frames, **columns, info={"game": "é"}), path := tmp_path / "a.h5")
    play = read_recording(path)
    assert play.game == "é"
    assert all(np.array_equal(getattr(play, name), values) for name, values in columns.items())
    for key in (slice(None), -1, [7, 2, 7], (slice(3, 6), 2), (4, slice(None), 1), slice(0)):
        assert np.array_equal(play.frames[key], frames[key])
    with h5py.File(path) as file:
        assert file.attrs["format_version"] == 1
        assert np.array_equal(file["frames"], frames)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail(indices):
        if len(indices):
            raise OSError("disk full")
        return np.zeros((0, 2, 2, 3), np.uint8)

    write_recording(recording([1, 2]), path := tmp_path / "a.h5")
    zeros = np.zeros(2)
    with pytest.raises(OSError, match="disk full"):
        write_recording(Recording(LazyFrames((2, 2, 2, 3), fail), zeros, zeros, zeros, zeros), path)
    assert [p.name for p in tmp_path.iterdir()] == ["a.h5"]
    assert read_recording(path).frames[1].max() == 2


def test_damaged_foreign_and_newer_files_are_named(tmp_path):
    for name in ("cut.h5", "newer.h5"):
        write_recording(recording([1, 2]), tmp_path / name)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "cut.h5").read_bytes()[:2000])
    with h5py.File(tmp_path / "newer.h5", "r+") as file:
        file.attrs["format_version"] = 2
    h5py.File(tmp_path / "foreign.h5", "w").close()
    (tmp_path / "text.tar.xz").write_text("hello")
    messages = {"cut.h5": "cannot be read", "newer.h5": "Upgrade", "foreign.h5": "not a layermatch"}
    for name, message in (messages | {"text.tar.xz": "archive", "absent.h5": "not exist"}).items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_recording(tmp_path / name)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"times_s": np.array([0, 2, 1.0])}, "backward at frame 2"),
        ({"times_s": np.array([0, np.nan, 1])}, "missing"),
        ({"actions": np.zeros(2)}, "3 frames, but `actions`"),
    ],
)
def test_inconsistent_recordings_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        recording([1, 2, 3], **fields)


@pytest.mark.parametrize("packing", [None, "xztar", "zip"])
def test_cross_logs_are_decoded(run_folder, tmp_path, packing):
    source = (
        shutil.make_archive(tmp_path / "run", packing, tmp_path / "logs") if packing else run_folder
    )
    play = read_recording(source)
    assert play.actions.tolist() == [-1, 4, 4, 4, -1, -1, 11]
    assert play.rewards.tolist() == [0, 0, 1, 0, 0, -1, 0]
    assert play.episodes.tolist() == [0, 0, 0, 0, 1, 1, 1]
    np.testing.assert_allclose(play.times_s[[0, -1]], [60.16, 61])
    np.testing.assert_allclose(play.pulses_s, [60.18, 61])
    assert (play.game, play.info["participant"], play.info["run"]) == ("pong", "007", "3")
    assert np.argwhere(play.frames[6].any(2)).tolist() == [[5, 6]]
    assert play.frames[6, 5, 6].tolist() == [3, 2, 1]


def test_a_log_saved_on_windows_reads_the_same(run_folder):
    expected = read_recording(run_folder).times_s
    (run_folder / "actions.txt").write_bytes((LOG + "\n").replace("\n", "\r\n").encode("utf-8-sig"))
    assert np.array_equal(read_recording(run_folder).times_s, expected)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.replace("222,5000,99,99\n", ""), "scan's start"),
        (LOG.replace("3,5160,4,0\n", ""), "frame 4 where frame 3 is due"),
        (LOG[: LOG.index("6,5940")], "7 screens but actions.txt lists 6"),
        (LOG[: LOG.index("6,5940") + 4], "Line 10"),
        (LOG.replace("5160,4", "5160,44"), "unknown action 44"),
        (LOG + "7,9100,0,0", "missing, from 000007.png"),
    ],
)
def test_broken_logs_are_named(run_folder, log, message):
    (run_folder / "actions.txt").write_text(log)
    with pytest.raises(InputError, match=message):
        read_recording(run_folder)


def test_a_damaged_screen_is_named(run_folder):
    (run_folder / "000002.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"000002\.png"):
        read_recording(run_folder).frames[:]


def test_importing_twice_is_harmless_and_never_replaces_another_run(run_folder, tmp_path):
    for _ in range(2):
        ((path, _),) = import_recordings([tmp_path / "logs"], tmp_path / "out")
    assert path.name == "sub-007_task-pong_date-1020_run-03_play.h5"
    assert np.array_equal(read_recording(path).frames, read_recording(run_folder).frames)
    (run_folder / "actions.txt").write_text(LOG.replace("5100", "5101"))
    with pytest.raises(InputError, match="holds another run"):
        list(import_recordings([run_folder], tmp_path / "out"))


def test_the_six_real_runs(real_data):
    plays = [read_recording(path) for path in sorted((real_data / "human-play").glob("*.xz"))]
    assert [len(play) for play in plays] == [17872, 20647, 27192, 17889, 20701, 27249]
    assert [play.rewards.sum() for play in plays] == [-7, 315, 3360, -8, 328, 3905]
    assert [play.game for play in plays] == ["pong", "enduro", "space_invaders"] * 2
    assert sum((play.actions == -1).sum() for play in plays) == 10
    assert tuple(plays[0].frames[900, 100, 2]) == (144, 72, 17)
    for play in plays:
        assert np.abs(play.pulses_s - np.round(play.pulses_s)).max() < 0.03
        assert len(np.unique(np.round(play.pulses_s))) == len(play.pulses_s) > 330


def test_a_recording_opens_while_h5py_has_it_open(tmp_path):
    write_recording(recording([3, 5]), tmp_path / "play.h5")
    with h5py.File(tmp_path / "play.h5"):
        assert read_recording(tmp_path / "play.h5").frames[1].max() == 5
