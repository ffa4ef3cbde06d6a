import json
import subprocess
import sys
from dataclasses import replace

import pytest
from helpers import BLOCK_STUDY, block_experiment, write_study
from typer.testing import CliRunner

from layermatch.cli import app
from layermatch.io import read_recording, write_recording
from layermatch.networks import load_network, record
from layermatch.worlds import atari


def invoke(*arguments):
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "layermatch", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in result.stdout
    assert "numpy" not in result.stderr


def test_init_then_check(tmp_path):
    block_experiment(tmp_path)
    assert invoke("init", tmp_path).stdout == f"Study: {tmp_path}/study.toml\n"
    assert "No problems. Expect about" in invoke("check", tmp_path / "study.toml").stdout


def test_layers_lists_names_and_shapes():
    rows = [line.split() for line in invoke("layers", "pong").stdout.splitlines()]
    assert ["conv3", "Sequential", "64", "x", "7", "x", "7", "3,136"] in rows


def test_run_prints_where_the_report_is(tmp_path):
    block_experiment(tmp_path)
    result = invoke("run", write_study(tmp_path, BLOCK_STUDY))
    assert result.stdout == f"Report: {tmp_path}/study_results/report.html\n"
    assert "Encoding model task" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "[red]absent.toml"], "[red]absent.toml does not exist"),
        (["evaluate", "pnog"], "Did you mean 'pong'"),
        (["train", "pong", "--recipe", "fast"], "quick, paper"),
        (["import", "absent.tar.xz"], "does not exist"),
    ],
)
def test_mistakes_get_a_message_and_a_failing_exit(arguments, message):
    result = invoke(*arguments)
    assert result.exit_code == 1
    assert message in result.stderr


def test_train_then_evaluate(tmp_path, monkeypatch):
    short = replace(atari.RECIPES["quick"], warmup_steps=200, replay_steps=1000)
    monkeypatch.setitem(atari.RECIPES, "quick", short)
    assert "step 32 of 32" in invoke("train", "pong", "--steps", 32, "-o", tmp_path).stderr
    weights = tmp_path / "pong.safetensors"
    scores = json.loads(
        invoke("evaluate", "pong", "--weights", weights, "--episodes", 2, "--json").stdout
    )
    assert len(scores["returns"]) == 2
    assert scores["mean"] == sum(scores["returns"]) / 2 < -15


def test_train_a_vae(tmp_path, pong):
    for run, play in enumerate(pong[:2]):
        write_recording(play.part(slice(100)), tmp_path / f"{run}.h5")
    result = invoke(
        "train", "vae", tmp_path / "0.h5", tmp_path / "1.h5", "--steps", 2, "-o", tmp_path
    )
    assert "step 2 of 2, loss" in result.stderr
    vae = load_network(tmp_path / "vae.safetensors")
    assert record(vae, pong[2], ["mean"], samples=[0, 9])["mean"].shape == (2, 400)
    assert "two or more recordings" in invoke("train", "vae", tmp_path / "0.h5").stderr


def test_collect_writes_runs_and_never_replaces_them(tmp_path):
    arguments = ["collect", "pong", "--runs", 2, "--seconds", 2, "-o", tmp_path]
    assert invoke(*arguments).exit_code == 0
    assert [len(read_recording(path)) for path in tmp_path.iterdir()] == [120, 120]
    assert "exists already" in invoke(*arguments).stderr


def test_import_converts_a_real_archive(real_data, tmp_path):
    result = invoke("import", real_data / "human-play/sub001_b1g1_pong.tar.xz", "-o", tmp_path)
    assert result.stdout.endswith("17872 frames, reward -7\n")
    assert len(read_recording(next(tmp_path.iterdir()))) == 17872
