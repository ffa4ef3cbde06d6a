"""`init` and `check`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BLOCK_STUDY, block_experiment, recording, save_image, table, write_study
from PIL import Image

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.study import check_study, run_study
from layermatch.study.starting import write_first_study


def test_an_fmriprep_folder_needs_only_its_network_named(real_data, pong, tmp_path):
    rng, source = np.random.default_rng(0), real_data / "fmriprep-confounds"
    runs = [
        ("ses-1", "task-pong_run-1", "test-v21_desc-confounds_timeseries", 30),
        ("ses-1", "task-pong_run-2", "test_desc-confounds_regressors", 28),
        ("ses-2", "task-pong_run-1", "no_nonsteady_desc-confounds_regressors", 30),
        ("ses-2", "task-rest", "test_desc-confounds_regressors", 30),
    ]
    for (day, run, confounds, volumes), play in zip(runs, [*pong, None], strict=True):
        stem = tmp_path / f"derivatives/fmriprep/sub-01/{day}/func/sub-01_{day}_{run}"
        for space in ("MNI152NLin2009cAsym_res-2", "T1w"):
            name = f"{stem}_space-{space}"
            save_image(
                Path(f"{name}_desc-preproc_bold.nii.gz"), 99 + rng.random((4, 4, 4, volumes))
            )
            save_image(Path(f"{name}_desc-brain_mask.nii.gz"), np.ones((4, 4, 4), np.uint8))
            Path(f"{name}_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": 1.5}))
        lines = (source / f"{confounds}.tsv").read_text().splitlines(keepends=True)[: volumes + 1]
        Path(f"{stem}_desc{confounds.partition('_desc')[2]}.tsv").write_text("".join(lines))
        if play:
            write_recording(
                play, tmp_path / f"sub-01/{day}/beh/{stem.name.replace('run-', 'run-0')}_play.h5"
            )
    (tmp_path / "derivatives/fmriprep/sub-01/sub-01_from-T1w_xfm.h5").write_bytes(b"not ours")
    study = write_first_study(tmp_path)
    assert 'also here: "T1w"' in study.read_text()
    with pytest.raises(InputError, match="name the `network`"):
        check_study(study)
    study.write_text(study.read_text().replace('network = ""', 'network = "agent"'))
    assert check_study(study).summary == [
        "sub-01_task-pong: 3 runs, 7,200 frames, 88 volumes, 64 voxels"
    ]
    report = run_study(study)
    assert table(report, "sub-01_task-pong_timing")["volumes"].tolist() == [30, 28, 30]
    assert table(report, "sub-01_task-pong_encoding")["voxels"].tolist() == [64]
    with pytest.raises(InputError, match="exists already"):
        write_first_study(tmp_path)


def test_plain_runs_with_events_need_nothing_more(tmp_path):
    (folder := tmp_path / 'my "data" [1]').mkdir()
    block_experiment(folder)
    work = check_study(write_first_study(tmp_path))
    assert work.summary == ["3 runs, 270 volumes, 24 voxels"]
    assert 0.8e9 < work.estimate.memory_bytes < 1e9
    assert sorted(tmp_path.iterdir()) == [folder, tmp_path / "study.toml"]


def test_a_folder_of_images_gets_a_study_of_networks(tmp_path):
    with pytest.raises(InputError, match="holds no BOLD"):
        write_first_study(tmp_path)
    for number in range(6):
        (folder := tmp_path / "pictures" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20 + number, 30), number).save(folder / f"{number}.jpg")
    study = write_first_study(tmp_path)
    study.write_text(study.read_text().replace('network = ""', 'network = "rodent"'))
    assert "6 of 6 image files" in check_study(study).summary[0]


def test_every_problem_is_listed_at_once(tmp_path):
    names = [f"run-{run}" for run in range(1, 6)]
    block_experiment(tmp_path, names)
    for name in names:
        play = recording(np.arange(170), np.arange(170.0) * (1 + (name == "run-4")))
        write_recording(play, tmp_path / f"{name}_play.h5")
        pd.DataFrame({"x": np.arange(90 - (name == "run-5")) ** 2}).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    scan = tmp_path / "run-1_bold.nii.gz"
    scan.write_bytes(scan.read_bytes()[:-2000])
    (tmp_path / "run-2_events.tsv").rename(tmp_path / "run-9_events.tsv")
    (tmp_path / "run-3_events.tsv").write_text("onset\tduration\nsoon\t1\n")
    shutil.copy(tmp_path / "run-5.csv", tmp_path / "run-3_play.h5")
    text = BLOCK_STUDY.replace("[encoding]", 'confounds = "*.csv"\n[encoding]')
    text += '[recordings]\nfiles = "*.h5"\n[models.net]\nnetwork = "pong"\nlayers = "conv9"\n'
    with pytest.raises(InputError) as error:
        check_study(write_study(tmp_path, text))
    head, *problems = str(error.value).split("\n- ")
    expected = [
        "run-2 has no match",
        "run-9_events.tsv has no BOLD",
        "run-1_bold.nii.gz cannot be read",
    ]
    expected += [
        "run-3_play.h5 cannot be read",
        "run-4: gameplay lasts",
        "run-5.csv",
        "'soon'",
        "'conv9'",
    ]
    assert head == "There are 8 problems:"
    assert [
        part for part, problem in zip(expected, problems, strict=True) if part not in problem
    ] == []


def test_tasks_without_stimuli_are_left_out_and_fmriprep_is_preferred(tmp_path):
    (func := tmp_path / "sub-01/func").mkdir(parents=True)
    block_experiment(func, ["sub-01_task-a_run-1", "sub-01_task-a_run-2", "sub-01_task-rest"])
    (func / "sub-01_task-rest_events.tsv").unlink()
    study = write_first_study(tmp_path)
    assert check_study(study).notes == ["Excluded: sub-01_task-rest."]
    study.unlink()
    (prepared := tmp_path / "derivatives/sub-01/func").mkdir(parents=True)
    (prepared / "sub-01_task-a_run-1_hemi-L_space-fsaverage5_bold.func.gii").touch()
    assert (
        'fmriprep = "derivatives"\nspace = "fsaverage5"' in write_first_study(tmp_path).read_text()
    )
    with pytest.raises(InputError, match="above the sub"):
        write_first_study(prepared.parent)
