import html
import json
import logging
import re
import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import (
    AFFINE,
    BLOCK_STUDY,
    ar,
    block_experiment,
    brain_map,
    convolved,
    recording,
    save_image,
    table,
    write_study,
)

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.networks.dqn import DQN
from layermatch.networks.weights import save_network
from layermatch.study import run_study
from layermatch.study.demos import Demo, write_demo


@pytest.fixture
def steps_run(caplog):
    """Runs a study, and gives its report and the labels of the steps that were computed."""

    def run(study):
        caplog.clear()
        with caplog.at_level(logging.INFO, "layermatch"):
            report = run_study(study)
        return report, [r.getMessage() for r in caplog.records if r.levelno == logging.INFO]

    return run


def test_an_events_study_finds_its_slab_and_reruns_from_the_cache(tmp_path, steps_run, caplog):
    block_experiment(tmp_path)
    (tmp_path / "bold.json").write_text('{"RepetitionTime": 2.001}')
    report, _ = steps_run(write_study(tmp_path, BLOCK_STUDY))
    assert "TR is 2.001 s, from the sidecar" in caplog.text
    assert brain_map(report, "model-task_r")[0].min() > 0.8
    assert brain_map(report, "model-task_significant")[0].all()
    assert brain_map(report, "model-task_significant")[1:].sum() <= 2
    assert np.array_equal(nib.load(report.parent / "maps/model-task_r.nii.gz").affine, AFFINE)
    page = report.read_text()
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    links = re.findall(r'href="([^"#]+)"', page)
    assert links
    assert all((report.parent / link).exists() for link in links)
    assert "1,000 surrogate" in page
    assert "is simulated" not in page
    assert steps_run(tmp_path / "study.toml")[1] == []
    assert report.read_text() == page
    _, steps = steps_run(
        write_study(tmp_path, BLOCK_STUDY.replace("[encoding]", "[encoding]\nq = 0.01"))
    )
    assert steps == ["Drawing encoding maps"]


def test_names_stay_text(tmp_path):
    block_experiment(folder := tmp_path / "study")
    names = ["<b>x</b>", "=1+1", "../../../x", "$\\frac$"]
    models = "".join(f"[models.'{name}']\nevents = '*_events.tsv'\n" for name in names)
    report = run_study(write_study(folder, "title = '<script>'" + BLOCK_STUDY + models))
    page = report.read_text()
    assert "<b>" not in page
    assert "<script>" not in page
    assert all(f"<td>{html.escape(name)}</td>" in page for name in names)
    assert table(report, "encoding")["model"].tolist() == ["task", "<b>x</b>", "'=1+1", *names[2:]]
    assert len(list(report.parent.glob("maps/*_r.nii.gz"))) == 5
    assert [path.name for path in tmp_path.iterdir()] == ["study"]
    assert len(list(folder.iterdir())) == 8


def test_someone_elses_report_is_never_replaced(tmp_path):
    block_experiment(tmp_path)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        run_study(write_study(tmp_path, 'output = "."' + BLOCK_STUDY))
    assert (tmp_path / "report.html").read_text() == "mine"


FLICKER_STUDY = """
[bold]
files = "*_bold.nii.gz"
[encoding]
resamples = 2000
[models.light]
pixels = true
basis_frames = 50
components = 1
{timing}
[recordings]
files = "*.h5"
offset_s = {offset_s}
"""


@pytest.fixture(scope="module")
def flicker(tmp_path_factory):
    """Screens of changing brightness at a jittered, drifting frame rate, and BOLD at TR 1.5 s.

    Slab 0 follows the brightness, slab 1 only whether the game is on, and slab 2 is noise.
    The brightness fades in alike in every run, as game screens do.
    """
    folder, rng = tmp_path_factory.mktemp("flicker"), np.random.default_rng(0)
    for run in range(1, 5):
        times = 25 + np.cumsum(rng.uniform(0.02, 0.05, 4300) * np.linspace(0.5, 1.9, 4300))
        levels = rng.uniform(60, 200, 200)[(times / 2).astype(int)] - 60 * np.exp((25 - times) / 10)
        write_recording(recording(levels, times), folder / f"run-{run}.h5")

        def on(t, times=times):
            return 1.0 * ((t >= times[0]) & (t < times[-1]))

        def light(t, times=times, levels=levels):
            return on(t) * (levels[np.searchsorted(times, t) - 1] - 130)

        data = ar(rng, 1, 160, 300, 0.3).T.reshape(3, 10, 10, 160)
        data[0] += convolved(light, 1.5 * np.arange(160)) / 8
        data[1] += 30 * convolved(on, 1.5 * np.arange(160))
        save_image(folder / f"run-{run}_bold.nii.gz", data + 800, tr=1.5)
    return folder


@pytest.mark.parametrize(("timing", "least"), [("", 0.65), ("hrf = true", 0.85)])
def test_timing_is_right_and_ten_seconds_off_destroys_it(flicker, timing, least):
    report = run_study(write_study(flicker, FLICKER_STUDY.format(timing=timing, offset_s=0)))
    r, significant = (brain_map(report, f"model-light_{kind}") for kind in ("r", "significant"))
    assert r[0].mean() > least
    assert abs(r[1].mean()) < 0.03
    assert significant[0].all()
    assert significant[1:].sum() < 12
    assert table(report, "offsets").set_index("offset_s")["top_r"].idxmax() == 0
    assert "fits better" not in report.read_text()
    report = run_study(write_study(flicker, FLICKER_STUDY.format(timing=timing, offset_s=10)))
    # A little is left, because the HRF's undershoot makes BOLD anticorrelated with itself at 10 s.
    assert brain_map(report, "model-light_r")[0].mean() ** 2 < 0.1 * r[0].mean() ** 2
    assert re.search(r"fits better when moved by -(9|10\.5) s", report.read_text())


def test_arrays_by_volume_with_components(tmp_path):
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((2, 30))
    for run, volumes in ((1, 60), (2, 57)):
        hidden = rng.standard_normal((volumes, 2))
        np.save(tmp_path / f"run-{run}.npy", (hidden @ mixing + 50).reshape(-1, 5, 6))
        data = 0.1 * rng.standard_normal((2, 2, 2, volumes))
        data[0, ..., 2:] += hidden[:-2, 0]
        data[1, 1, 1] = 4
        save_image(tmp_path / f"run-{run}_bold.nii.gz", data)
    text = BLOCK_STUDY.replace(
        'events = "*_events.tsv"', 'arrays = "*.npy"\ndelays_s = 4\ncomponents = 9'
    )
    report = run_study(write_study(tmp_path, text))
    assert table(report, "encoding")["features"].item() == 2
    assert brain_map(report, "model-task_r")[0].min() > 0.97
    assert np.isnan(brain_map(report, "model-task_r")[1, 1, 1])
    assert "1 voxels are constant or missing" in report.read_text()


def test_new_weights_under_the_same_name_redo_everything_downstream(tmp_path, pong, steps_run):
    for run, play in enumerate(pong[:2]):
        write_recording(play, tmp_path / f"run-{run}.h5")
        save_image(
            tmp_path / f"run-{run}_bold.nii.gz",
            np.random.default_rng(run).random((2, 2, 2, 50)),
            tr=1,
        )
    network = 'network = "w.safetensors"\nlayers = "fc"\n'
    text = FLICKER_STUDY.format(timing="", offset_s=0).replace("pixels = true\n", network)
    save_network(DQN(3), tmp_path / "w.safetensors")
    report, _ = steps_run(write_study(tmp_path, text))
    before = brain_map(report, "task-pong_model-light_r")
    shutil.copy(report.parent / "bases/light_pong.npz", tmp_path / "basis.npz")
    reuse = write_study(
        tmp_path,
        text.replace("basis_frames = 50\ncomponents = 1", 'basis = "basis.npz"'),
        "reuse.toml",
    )
    assert np.array_equal(brain_map(run_study(reuse), "task-pong_model-light_r"), before)

    save_network(DQN(3), tmp_path / "w.safetensors")
    _, steps = steps_run(tmp_path / "study.toml")
    kinds = {step.split()[0] for step in steps}
    assert {"Components", "Features", "Encoding"} <= kinds
    assert "Cleaning" not in kinds
    assert not np.allclose(brain_map(report, "task-pong_model-light_r"), before)
    with pytest.raises(InputError, match="fitted on another network"):
        run_study(reuse)
    with pytest.raises(InputError, match=r"Unknown layer 'conv1\.weight'"):
        run_study(write_study(tmp_path, text.replace('"fc"', '"conv1.weight"')))


def test_real_fmri(real_data, tmp_path):
    text = f"""
    [bold]
    files = "{real_data}/haxby/run-*_bold.nii.gz"
    mask = "{real_data}/haxby/mask.nii.gz"
    [models.objects]
    events = "{real_data}/haxby/run-*_events.tsv"
    """
    summary = table(run_study(write_study(tmp_path, text)), "encoding").iloc[0]
    assert summary["best_r"] >= 0.40
    assert summary["voxels"] == 530
    assert summary["significant"] > 50


def test_real_gameplay_with_bold_simulated_on_its_timestamps(real_data, tmp_path):
    plays = [str(path) for path in sorted(real_data.glob("human-play/*pong.tar.xz"))]
    study = write_demo(tmp_path, Demo(voxel_mm=8, r=0.85, play=plays))
    study.write_text(study.read_text() + "[encoding]\nresamples = 2000\nby_layer = false\n")
    report = run_study(study)
    recovered = table(report, "sub-001_task-pong_planted")["significant_percent"]
    assert recovered[:4].mean() > 80
    assert recovered[4] < 1
    timing = table(report, "sub-001_task-pong_timing")
    assert timing["frames_per_s"].between(37, 38).all()
    assert timing["pulse_error_ms"].abs().max() < 20


def test_a_small_demo_is_marked_as_simulated_and_keeps_off_other_folders(tmp_path):
    demo = Demo(runs=3, seconds=120, voxel_mm=10, r=0.9)
    study = write_demo(tmp_path / "demo", demo)
    study.write_text(study.read_text().replace('"agent"', '"agent"\nbasis_frames = 1000'))
    report = run_study(write_demo(tmp_path / "demo", demo))
    assert "The BOLD in this report is simulated" in report.read_text()
    assert json.loads((report.parent / "settings.json").read_text())["simulated"]
    assert b"SIMULATED" in nib.load(next(report.parent.glob("maps/*"))).header["descrip"].item()
    planted = table(report, "task-pong_planted")
    assert planted["simulated"].all()
    assert planted["r"][:4].mean() > planted["r"][4] + 0.2
    with pytest.raises(InputError, match="not the demo's"):
        write_demo(write_study(tmp_path, "mine").parent, demo)
