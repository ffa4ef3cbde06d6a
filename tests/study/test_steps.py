import os

import numpy as np
import pandas as pd
import pytest

from layermatch.data.basis import Basis
from layermatch.data.errors import InputError
from layermatch.study import digests, store
from layermatch.study.outputs import Outputs
from layermatch.study.steps import Cache, Step

calls = []


def read(path):
    calls.append("read")
    return np.array([float(path.read_text())])


def scale(values, factor):
    calls.append("scale")
    if os.environ.get("FAIL"):
        raise KeyboardInterrupt
    return values * factor


@pytest.fixture
def run(tmp_path):
    (tmp_path / "input").write_text("2")

    def run(factor=3, name="input"):
        calls.clear()
        step = Step("scale", scale, Step("read", read, tmp_path / name), factor)
        return Cache(tmp_path / "cache").run([step])[0].item(), calls

    return run


def test_only_what_changed_is_recomputed(run, tmp_path):
    assert run() == (6, ["read", "scale"])
    assert run() == (6, [])
    assert run(factor=4) == (8, ["scale"])
    (tmp_path / "input").rename(tmp_path / "moved")
    assert run(name="moved") == (6, [])


def test_a_file_replaced_with_the_same_size_and_date_is_noticed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_NS", 0)
    run()
    before = (tmp_path / "input").stat()
    (tmp_path / "input").write_text("5")
    os.utime(tmp_path / "input", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == (15, ["read", "scale"])


def test_an_interrupted_run_resumes(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "1")
        with pytest.raises(KeyboardInterrupt):
            run()
    assert run() == (6, ["scale"])


def test_a_damaged_result_is_recomputed(run, tmp_path):
    run()
    next(tmp_path.glob("cache/steps/scale-*/*.npy")).write_bytes(b"")
    assert run() == (6, ["scale"])


def test_a_steps_key_covers_the_code_it_calls(monkeypatch):
    before = digests.code_digest.__wrapped__("layermatch.study.runs.compute.fits")
    real = digests._source
    for module, matters in (("analysis.encoding.solver", True), ("report.charts", False)):
        edited = {f"layermatch.{module}": ("edited", [])}
        monkeypatch.setattr(digests, "_source", lambda name, e=edited: e.get(name) or real(name))
        assert (
            digests.code_digest.__wrapped__("layermatch.study.runs.compute.fits") != before
        ) == matters


def test_results_come_back_as_they_were_stored(tmp_path):
    table = pd.DataFrame({"name": ["a", "b"], "r": [0.1, np.nan], "n": [1, 2]})
    basis = Basis(np.ones(2), np.eye(2), np.zeros(2))
    store.save({"file": [table, basis, b"x", None, np.float32(2)]}, tmp_path / "a")
    loaded = store.load(tmp_path / "a")["file"]
    pd.testing.assert_frame_equal(loaded[0], table)
    assert np.array_equal(loaded[1].components, np.eye(2))
    assert loaded[2:] == [b"x", None, 2]


def test_outputs_replace_and_remove_only_their_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    Outputs(tmp_path, tmp_path / "notes.txt").replace_all({"a": b"1", "b": b"1", "used": b"1"})
    Outputs(tmp_path, tmp_path / "notes.txt").replace_all({"a": b"2"}, keep=[tmp_path / "used"])
    assert sorted(p.name for p in tmp_path.iterdir()) == [".layermatch", "a", "notes.txt", "used"]
    (tmp_path / "a").write_text("edited")
    for name in ("a", "notes.txt"):
        with pytest.raises(InputError, match="in the way"):
            Outputs(tmp_path, tmp_path / "notes.txt").replace_all({name: b"3"})
    assert (tmp_path / "a").read_text() == "edited"
    with pytest.raises(InputError, match=r"holds the results of notes\.txt"):
        Outputs(tmp_path, tmp_path / "a").check_all()
