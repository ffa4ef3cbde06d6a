"""The manual's examples, run as they are written."""

import re
import shlex
import threading
from contextlib import chdir, suppress
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from helpers import block_experiment, save_image
from PIL import Image
from pydantic import BaseModel
from scipy.io import savemat
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

from layermatch.cli import app
from layermatch.io import write_recording
from layermatch.study import schema
from layermatch.study.loading import load_study

ROOT = Path(__file__).parents[1]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def layermatch(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def commands(block):
    """Its `make` lines are what CI itself runs, and the others install."""
    lines = [shlex.split(line, comments=True) for line in block.splitlines()]
    assert {line[0] for line in lines} <= {"layermatch", "make", "pip", "source"}
    return [line[1:] for line in lines if line[0] == "layermatch"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pong):
    """A small version of every file that the examples name."""
    root, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    pictures = [f"pictures/{kind}/{number}.png" for kind in "ab" for number in range(4)]
    for name in pictures:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(24, 30, 3), dtype=np.uint8)).save(root / name)
    (root / "stimuli.tsv").write_text("\n".join(["file", *pictures]))
    np.savez(root / "activations.npz", early=rng.random((8, 9)), late=rng.random((8, 5)))
    savemat(root / "sub-01_it.mat", {"rdm": pdist(rng.random((8, 4)))})
    (root / "sub-01/func").mkdir(parents=True)
    for run, play in enumerate(pong, 1):
        name = f"sub-01_task-pong_run-{run}"
        write_recording(play.part(slice(0, None, 4)), root / f"play/{name}.h5")
        shown = {
            "onset": 5 * np.arange(1, 9),
            "duration": 4,
            "stim_file": rng.permutation(pictures),
        }
        pd.DataFrame(shown).to_csv(root / f"sub-01/func/{name}_events.tsv", sep="\t", index=False)
        stem = root / f"derivatives/fmriprep/sub-01/func/{name}"
        volume = f"{stem}_space-T1w_desc"
        save_image(Path(f"{volume}-preproc_bold.nii.gz"), 99 + rng.random((4, 4, 4, 50)), tr=1)
        save_image(Path(f"{volume}-brain_mask.nii.gz"), np.ones((4, 4, 4), np.uint8))
        motion = pd.DataFrame(rng.random((50, 2)), columns=["trans_x", "rot_x"])
        motion.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    block_experiment(root / "my-study")
    return root


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("index", "networks", "data", "cluster"))]
)
def test_each_study_and_command_of_a_how_to_runs(page, folder):
    reports, found = 0, blocks(page)
    with chdir(folder):
        for (language, block), (following, _) in zip(found, [*found[1:], ("", "")], strict=True):
            lines = commands(block) if language == "sh" else []
            if language == "python":
                Path(block.splitlines()[0].removeprefix("# ")).write_text(block)
            elif language == "toml":
                Path("study.toml").write_text(block)
                lines = [] if following == "sh" else [["run", "study.toml"]]
            for line in lines:
                reports += "Report: " in layermatch(*line)
    assert reports >= max(1, [language for language, _ in found].count("toml"))


def test_the_scanners_commands_run(tmp_path, monkeypatch):
    pygame, done = pytest.importorskip("pygame"), threading.Event()
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)

    def scan():
        while not done.wait(0.05):
            with suppress(pygame.error):  # there is no window yet
                pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_5))

    threading.Thread(target=scan, daemon=True).start()
    try:
        for line in commands(blocks("docs/scanner.md")[0][1]):
            layermatch(*line, "--before-s", "0", "--play-s", "1", "--after-s", "0")
    finally:
        done.set()
    assert len(list(tmp_path.glob("recordings/sub-01_ses-1_*_play.h5"))) == 1


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for _, block in blocks("docs/python.md"):
        exec(block, names)
    assert (names["test"].p_fdr[:100] <= 0.05).all()
    assert names["sampler"].result()["fc"].shape == (14, 2, 10)


def test_the_papers_studies_are_valid():
    assert len([load_study(path) for path in ROOT.glob("studies/*.toml")]) == 4


def test_what_the_table_of_the_papers_names_exists():
    names = re.findall(r"`(layermatch\.[\w.]+)`", (ROOT / "docs/papers.md").read_text())
    assert len(names) > 30
    assert all(callable(resolve_name(name)) for name in names)


def test_every_key_is_documented():
    text = (ROOT / "docs/study-file.md").read_text()
    sections = [
        s for s in vars(schema).values() if isinstance(s, type) and issubclass(s, BaseModel)
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert not {key for key in keys if not re.search(rf"`\[*{key}\b", text)}
