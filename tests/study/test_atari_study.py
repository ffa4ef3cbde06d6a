"""Whole studies with every analysis."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import table, write_study

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.study import run_study
from layermatch.study.demos import FullDemo, write_full_demo

NO_BOLD = """
[recordings]
files = "*.h5"
[models.dqn]
network = "agent"
components = 10
basis_frames = 200
[models.pixels]
pixels = true
components = 10
basis_frames = 200
[models.objects]
annotations = true
[behaviour]
block = 10
permutations = 99
[rsa]
[glm]
"""


@pytest.fixture
def folder(tmp_path, pong):
    for run, play in enumerate(pong, 1):
        write_recording(play, tmp_path / f"ses-{min(run, 2)}_run-{run}.h5")
    return tmp_path


def test_a_study_without_bold_runs_all_that_needs_none(folder):
    report = run_study(write_study(folder, NO_BOLD))
    assert "[glm] is left out, because the study has no BOLD" in report.read_text()
    assert "without pairs from one day" in report.read_text()
    # The player is the agent itself, so its values and layers must give its moves away.
    advantage = table(report, "advantages").set_index(["player moved", "value of"])["advantage"]
    assert advantage["left", "left"] > 0 > advantage["left", "right"]
    assert advantage["right", "right"] > 0 > advantage["right", "left"]
    assert table(report, "interaction")["p"].item() == 0.01
    decoding = table(report, "decoding").set_index("model")
    assert decoding["p"]["dqn"] == 0.01
    assert decoding["balanced_percent"]["dqn"] > decoding["balanced_percent"]["pixels"]
    rho = table(report, "rsa-models").set_index(["model", "against"])["rho"]
    assert rho["dqn conv1", "pixels"] > rho["dqn fc", "pixels"]
    assert rho["dqn conv3", "objects"] > rho["pixels", "objects"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("[behaviour]", '[behaviour]\nmodel = "pixels"'), "needs a DQN"),
        (("[behaviour]", '[behaviour]\nbaselines = "pixel"'), "Did you mean 'pixels'"),
        (('"agent"', '"enduro"'), "trained on enduro"),
        (("annotations = true", 'annotations = ["weather"]'), "Unknown annotation of pong"),
        (("[glm]", '[filters]\nlayer = "fc"'), "not convolutional"),
        (("[rsa]", "[rsa]\nalpha = 1e-4"), "raise `permutations`"),
        (("[glm]", "[filters]\n[invariance]"), "a game with a nuisance"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(folder, change, message):
    with pytest.raises(InputError, match=message):
        run_study(write_study(folder, NO_BOLD.replace(*change)))
    assert not (folder / "study_results").exists()


def test_the_same_play_twice_is_refused(folder):
    shutil.copy(folder / "ses-1_run-1.h5", folder / "ses-1_run-9.h5")
    with pytest.raises(InputError, match="hold the same play"):
        run_study(write_study(folder, NO_BOLD))


def mean_by(report, name, value, *keys):
    return table(report, name).groupby(list(keys))[value].mean()


def check_recovery(report, model):
    best = (
        mean_by(report, "percentiles", "percentile_90_r", "task", "model").unstack().idxmax(axis=1)
    )
    assert (best == model).all()
    value = mean_by(report, "glm-regions", "significant_percent", "model", "task", "region")
    for _, regions in value["action_value"].unstack().iterrows():
        assert regions[["motor", "SMA"]].min() > 50 > regions.drop(["motor", "SMA"]).max()
    assert value.unstack()[["MTG", "IT"]].mean().max() < 3
    assert (
        mean_by(report, "streams", "mean_r", "task", "stream").unstack().diff(axis=1)["ventral"] < 0
    ).all()


def invariance(report):
    """Games x regions, and the same for the parietal regions alone."""
    scores = mean_by(report, "invariance", "invariance_z", "task", "region").unstack()
    assert not {"MTG", "IT"} & set(scores)
    return scores, scores[["LOC superior", "SPL", "SMG", "precuneus"]]


def test_every_analysis_on_one_simulated_game(tmp_path, monkeypatch):
    monkeypatch.setattr("layermatch.study.demos.full.GAMES", ["space_invaders"])
    demo = FullDemo(participants=2, seconds=150, vae_steps=2, voxel_mm=7, r=0.85)
    report = run_study(write_full_demo(tmp_path, demo))
    check_recovery(report, "dqn")
    scores, parietal = invariance(report)
    assert scores["V1/V2"].item() < parietal.mean(axis=1).item()
    links = re.findall(r'href="([^"#]+)"', report.read_text())
    assert all((tmp_path / Path(link.replace("%2B", "+"))).exists() for link in links)
    brain = mean_by(report, "rsa-brain", "score", "model")
    assert brain.idxmax().startswith("dqn")
    outside = table(report, "control-region").query("voxels == 'outside the head'")
    assert len(outside) == 2
    assert np.abs(outside["mean_r"]).max() < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("model", ["dqn", "vae"])
def test_the_full_demo_recovers_what_was_planted(tmp_path, model):
    report = run_study(write_full_demo(tmp_path, FullDemo(model=model)))
    check_recovery(report, model)
    if model == "dqn":
        check_invariance_order(report)


def check_invariance_order(report):
    scores, parietal = invariance(report)
    middling = scores[["V3/V4", "LOC inferior", "SFG"]].mean(axis=1)
    assert (scores["V1/V2"] < parietal.min(axis=1)).all()
    assert ((scores["V1/V2"] < middling) & (middling < parietal.mean(axis=1))).all()
