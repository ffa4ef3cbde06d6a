"""Kills, full disks and rivals."""

import resource
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from helpers import BLOCK_STUDY, block_experiment, save_image, write_study

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.io.locks import claimed
from layermatch.study import check_study, run_study
from layermatch.study.outputs import Outputs


def command(*arguments):
    return [sys.executable, "-m", "layermatch", *map(str, arguments)]


def outputs(folder):
    files = [
        path for path in folder.rglob("*") if path.is_file() and ".layermatch" not in path.parts
    ]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    block_experiment(folder := tmp_path_factory.mktemp("unbroken"))
    return outputs(run_study(write_study(folder, BLOCK_STUDY)).parent)


@pytest.fixture
def study(tmp_path):
    block_experiment(tmp_path)
    return write_study(tmp_path, BLOCK_STUDY)


def test_a_full_disk_is_named_and_leaves_nothing_false(study, unbroken):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = subprocess.run(command("run", study), capture_output=True, text=True, preexec_fn=limit)
    assert result.returncode == 1
    assert "study_results" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not (study.parent / "study_results/report.html").exists()
    assert outputs(run_study(study).parent) == unbroken


def test_a_second_run_on_one_folder_is_refused(study):
    held = claimed(study.parent / "study_results/.layermatch/steps")
    with held, pytest.raises(InputError, match="Another layermatch"):
        run_study(study)


def test_no_report_stands_beside_another_runs_files(tmp_path, monkeypatch):
    results = Outputs(tmp_path, tmp_path / "study.toml")
    results.replace_all({"a": b"1", "b": b"1", "report.html": b"1"})
    write = type(tmp_path).write_bytes
    monkeypatch.setattr(
        type(tmp_path), "write_bytes", lambda path, data: write(path, data) / (data != b"3")
    )
    with pytest.raises(ZeroDivisionError):
        results.replace_all({"a": b"2", "b": b"3", "report.html": b"2"})
    assert {str(name): content for name, content in outputs(tmp_path).items()} == {
        "a": b"2",
        "b": b"1",
    }


def test_an_input_is_never_replaced(tmp_path):
    results = Outputs(tmp_path, tmp_path / "study.toml")
    results.replace_all({"mask.nii": b"1"})
    with pytest.raises(InputError, match="is an input too"):
        results.replace_all({"mask.nii": b"2"}, keep=[tmp_path / "mask.nii"])


def test_a_header_that_claims_a_huge_image_is_refused_unread(study):
    path = save_image(study.parent / "run-4_bold.nii", np.zeros((2, 2, 2, 3), np.float32))
    content = bytearray(path.read_bytes())
    content[42:48] = np.int16([30000] * 3).tobytes()
    path.write_bytes(content)
    with pytest.raises(InputError, match="limit is 200,000,000 voxels"):
        check_study(write_study(study.parent, BLOCK_STUDY.replace("nii.gz", "nii*")))


def killed(arguments, begun, delay_s):
    """Kill it `delay_s` after it prints `begun`, and say whether it was still at work."""
    with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as process:
        next((line for line in process.stderr if begun in line), None)
        time.sleep(delay_s)
        working = process.poll() is None
        process.kill()
    return working


@pytest.mark.slow
def test_a_run_killed_at_20_moments_resumes_to_the_same_files(study, unbroken):
    rng, folder, kills = np.random.default_rng(0), study.parent / "study_results", 0
    while kills < 20:
        kills += killed(["run", study], "  0:", rng.uniform(0, 1.5))
        assert outputs(run_study(study).parent) == unbroken
        folder.rename(study.parent / f"done-{rng.integers(10**9)}")


@pytest.mark.slow
def test_training_killed_at_20_moments_keeps_all_but_one_interval(tmp_path, pong):
    paths = [tmp_path / f"{run}.h5" for run in range(2)]
    for play, path in zip(pong, paths, strict=False):
        write_recording(play.part(slice(200, 220)), path)
    arguments = ["train", "vae", *paths, "--steps", 10**6, "--checkpoint-s", 0, "-o", tmp_path]
    before = 0
    for delay in np.random.default_rng(0).uniform(0, 0.5, 20):
        with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as process:
            lines = [process.stderr.readline()]
            time.sleep(delay)
            process.kill()
            lines += process.stderr.readlines()
        first, last = (int(line.split()[2]) for line in (lines[0], lines[-1]))
        saved = torch.load(tmp_path / "checkpoint.pt")["learner"]["step"]
        assert last <= saved <= last + 1
        assert len(list(tmp_path.glob(".partial*"))) <= 1
        assert first == before + 1
        before = saved
