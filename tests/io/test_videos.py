from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import brain_map, convolved, save_image, write_study
from PIL import Image

from layermatch.data.errors import InputError
from layermatch.io import videos
from layermatch.study import run_study


def film(path, levels, times_ms, size=(32, 48)):
    """H.264 with reordered frames, each plain grey at its level."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", options={"crf": "5", "g": "12", "bf": "2"})
        (stream.height, stream.width), stream.codec_context.time_base = size, Fraction(1, 1000)
        for level, time in zip(levels, times_ms, strict=True):
            frame = av.VideoFrame.from_ndarray(np.full((*size, 3), level, np.uint8), "rgb24")
            frame.pts = int(time)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def shown(folder, rows, **options):
    (folder / "events.tsv").write_text("duration\tstim_file\tonset\n" + rows)
    return videos.present(videos.read_clips(folder / "events.tsv"), **options)


@pytest.fixture
def folder(tmp_path):
    film(tmp_path / "stimuli/a.mp4", 4 * np.arange(60), np.cumsum([0] + [20, 60] * 29 + [40]))
    Image.new("L", (48, 32), 99).save(tmp_path / "stimuli/b.png")
    return tmp_path


def test_clips_keep_their_own_frame_times_from_their_onsets(folder):
    play = shown(folder, "0.5\tb.png\t20\nn/a\ta.mp4\t10\n3\tn/a\t14\n0.1\ta.mp4\t30\n")
    assert np.bincount(play.episodes).tolist() == [60, 1, 3]
    np.testing.assert_allclose(play.times_s[[0, 1, 2, 60, 61]], [10, 10.02, 10.08, 20, 30])
    np.testing.assert_allclose(play.ends_s[[0, 59, 60, 63]], [10.02, 12.4, 20.5, 30.1])
    wanted = [62, 59, 13, 60, 0, 13, 36]
    np.testing.assert_allclose(
        play.frames[wanted].mean((1, 2, 3)), [4, 236, 52, 99, 0, 52, 144], atol=1.6
    )
    assert shown(folder, "n/a\ta.mp4\t0\n", size=16).frames[:2].shape == (2, 16, 16, 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("n/a\tc.mp4\t0\n", "line 2: there is no"),
        ("n/a\tb.png\t0\n", "needs a duration"),
        ("9\ta.mp4\t0\n", "lasts 2.4 s, but its event lasts 9.0 s"),
        ("n/a\ta.mp4\t0\n1\tb.png\t1\n", "lasts until 2.40 s"),
        ("n/a\tcut.mp4\t0\n", "cut.mp4 cannot be read as a video"),
        ("1\tn/a\t0\n", "no row with a stim_file"),
    ],
)
def test_mistakes_are_named(folder, rows, message):
    (folder / "cut.mp4").write_bytes((folder / "stimuli/a.mp4").read_bytes()[:900])
    with pytest.raises(InputError, match=message):
        shown(folder, rows)


def test_content_predicts_bold_but_the_screen_going_on_and_off_does_not(tmp_path):
    rng = np.random.default_rng(0)
    for run in range(3):
        onsets, levels = np.array([4.0, 61, 123]), rng.integers(60, 250, (3, 20))
        for number, clip in enumerate(levels):
            film(tmp_path / f"stimuli/{run}{number}.mp4", clip, 2000 * np.arange(20), (16, 16))
        rows = "".join(f"{onset}\t40\t{run}{n}.mp4\n" for n, onset in enumerate(onsets))
        (tmp_path / f"run-{run}_events.tsv").write_text("onset\tduration\tstim_file\n" + rows)
        starts = (onsets[:, None] + 2 * np.arange(20)).ravel()

        def response(heights, starts=starts):
            on = lambda t: ((t[:, None] >= starts) & (t[:, None] < starts + 2)) @ heights  # noqa: E731
            return convolved(on, 2.0 * np.arange(88), 0.1)

        data = 500 + rng.standard_normal((3, 4, 4, 88))
        data[0] += response(levels.ravel() - 155) / 12
        data[1] += 20 * response(np.ones(60))
        save_image(tmp_path / f"run-{run}_bold.nii.gz", data)
    text = """
        [recordings]
        events = "*_events.tsv"
        [bold]
        files = "*_bold.nii.gz"
        [encoding]
        resamples = 1000
        [models.pixels]
        pixels = true
        components = 2
    """
    content, on_off, noise = brain_map(run_study(write_study(tmp_path, text)), "model-pixels_r")
    assert content.mean() > 0.55
    assert max(abs(on_off.mean()), abs(noise.mean())) < 0.07
