import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import BLOCK_STUDY, block_experiment, recording, save_image, write_study

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.study import run_study
from layermatch.study.loading import load_study
from layermatch.study.runs.inputs import read_inputs

PLAY = '\n[recordings]\nfiles = "*.h5"\n'


def inputs(folder, text):
    found = read_inputs(load_study(write_study(folder, text)), folder)
    found.problems.raise_any()
    return found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BLOCK_STUDY.replace("resamples", "resample"), r"\[encoding\] .* Did you mean 'resamples'"),
        (BLOCK_STUDY + "delay_s = 4", r"\[models.task\] .* Did you mean 'delays_s'"),
        (BLOCK_STUDY.replace("[bold]", "[bolt]"), "Did you mean 'bold'"),
        (BLOCK_STUDY + "pixels = true", "exactly one of .* not pixels and events"),
        (BLOCK_STUDY + 'layers = ["fc"]', "`layers` applies only to a network"),
        (BLOCK_STUDY + "[models.net]\npixels = true", r"add a \[recordings\] section"),
        (BLOCK_STUDY.replace("1000", '"many"'), "encoding.resamples: .*'many'"),
        (BLOCK_STUDY + "oops\n", "cannot be read as TOML.*line 8"),
        (BLOCK_STUDY.replace("*_events", "*_evens"), "No file matches"),
        (BLOCK_STUDY.replace("*_events", "run-[12]_events"), "run-3 has no match"),
        (BLOCK_STUDY.replace("*_bold", "run-[12]_bold"), r"run-3_events.tsv has no BOLD run"),
        (BLOCK_STUDY.replace("[encoding]", "tr_s = 1\n[encoding]"), "scans end at 90 s"),
        ('exclude = "run-4"' + BLOCK_STUDY, "names no run"),
        ('exclude = ["run-1", "run-2"]' + BLOCK_STUDY, "only run"),
        ('exclude = "run-1, run-2"' + BLOCK_STUDY, "Write each one as in"),
        (
            BLOCK_STUDY.replace('"*_events.tsv"', '["*_events.tsv"]') + "[glm]",
            r"\[glm\] needs a \[recordings\]",
        ),
        ('device = "mps"' + BLOCK_STUDY, "Unknown device"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, text, message):
    block_experiment(tmp_path)
    with pytest.raises(InputError, match=message):
        run_study(write_study(tmp_path, text))
    assert not (tmp_path / "study_results").exists()


def with_play(folder, start, end, pulse_s=2.0, pause_s=0, options=""):
    block_experiment(folder, volumes=300)
    times = np.arange(start, end, 0.5)
    times = times[(times <= 200) | (times >= 200 + pause_s)]
    for run in (1, 2, 3):
        play = recording(np.zeros(len(times)), times, pulses_s=start + pulse_s * np.arange(170))
        write_recording(play, folder / f"run-{run}.h5")
    return inputs(folder, BLOCK_STUDY + PLAY + options)


def test_only_volumes_whose_lags_lie_in_play_are_kept(tmp_path):
    run = with_play(tmp_path, 60, 541).imaging[0]
    assert run.scan.times_s[run.volumes[[0, -1]]].tolist() == [68, 540]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((60, 412), "run-1: gameplay ends at 412.0 s but the scans end at 600.0 s"),
        ((60, 540, 2, 30), "no frame is logged for 30.0 s from 200.0 s on"),
        ((60, 700), "to 700.0 s but the scans from 0 s to 600.0 s"),
        ((60, 540, 2.02), "pulses do not fall on volumes 2 s apart: they are 2.020 s apart"),
    ],
)
def test_play_that_does_not_fit_its_scan_is_refused(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        with_play(tmp_path, *arguments)


@pytest.mark.parametrize(("start", "offset_s"), [(63, -3), (60, 1)])
def test_an_offset_may_mend_the_whole_clock_or_only_the_frames(tmp_path, start, offset_s):
    alignment = (
        with_play(tmp_path, start, 540, options=f"offset_s = {offset_s}").imaging[0].alignment
    )
    assert alignment.play_start_s == start + offset_s
    assert not alignment.pulse_errors_s.any()


def test_a_scan_that_is_there_twice_is_refused(tmp_path):
    block_experiment(tmp_path)
    shutil.copy(tmp_path / "run-2_bold.nii.gz", tmp_path / "run-3_bold.nii.gz")
    with pytest.raises(InputError, match=r"run-3_bold.* the same data as .*run-2_bold"):
        run_study(write_study(tmp_path, BLOCK_STUDY))


def test_exclusions_shared_files_and_resampled_masks_are_noted(tmp_path):
    block_experiment(tmp_path)
    shutil.copy(tmp_path / "run-1_events.tsv", tmp_path / "all.tsv")
    save_image(tmp_path / "mask.nii", np.ones((8, 6, 4), np.uint8), np.diag([1.5, 1.5, 1.5, 1]))
    text = BLOCK_STUDY.replace("*_events", "all").replace(
        "[encoding]", 'mask = "mask.nii"\n[encoding]'
    )
    excluded, shared, mask = inputs(tmp_path, 'exclude = "run-03"' + text).notes
    assert (excluded, shared) == ("Excluded: run-3.", "all.tsv is used for 2 runs.")
    assert "192 voxels became 24" in mask


@pytest.fixture
def fmriprep(tmp_path):
    rng = np.random.default_rng(0)
    names = [
        "trans_x",
        "trans_y",
        "trans_z",
        "rot_x",
        "rot_y",
        "rot_z",
        "a_comp_cor_00",
        "cosine00",
        "std_dvars",
    ]
    for sub, ses, volumes in ((1, 1, 100), (1, 2, 97), (2, 1, 100), (2, 2, 100)):
        stem = tmp_path / f"prep/sub-0{sub}/ses-{ses}/func/sub-0{sub}_ses-{ses}_task-t"
        for space in ("MNI152NLin2009cAsym_res-2", "T1w"):
            base, mask = f"{stem}_run-1_space-{space}_desc", np.ones((3, 3, 3), np.uint8)
            mask[ses] = 0
            save_image(
                stem.with_name("x") / f"{base}-preproc_bold.nii.gz", rng.random((3, 3, 3, volumes))
            )
            save_image(stem.with_name("x") / f"{base}-brain_mask.nii.gz", mask)
        confounds = pd.DataFrame(rng.random((volumes, 9)), columns=names)
        confounds.to_csv(f"{stem}_run-01_desc-confounds_timeseries.tsv", sep="\t", index=False)
    (tmp_path / "prep/task-t_bold.json").write_text(json.dumps({"StartTime": 1}))
    (tmp_path / "task-t_events.tsv").write_text("onset\tduration\ttrial_type\n10\t20\ta\n")
    return '[models.m]\nevents = "*_events.tsv"\n[bold]\nfmriprep = "prep"\n'


def test_fmriprep_output_is_found_paired_and_grouped(tmp_path, fmriprep):
    found = inputs(tmp_path, fmriprep)
    assert [dataset.name for dataset in found.datasets] == ["sub-01_task-t", "sub-02_task-t"]
    first = found.datasets[0]
    assert (first.grid.space, first.grid.mask.sum()) == ("MNI152NLin2009cAsym", 9)
    assert [run.confounds.shape for run in first.imaging] == [(100, 6), (97, 6)]
    assert first.imaging[0].scan.times_s[0] == 1
    assert first.imaging[0].trends.shape[1] == 4


def test_compcor_uses_fmripreps_cosines_and_no_other_filter(tmp_path, fmriprep):
    options = 'space = "T1w"\nparticipants = "2"\nconfound_columns = "a_comp_cor_*"'
    (dataset,) = inputs(tmp_path, fmriprep + options).datasets
    assert (dataset.name, dataset.grid.space) == ("sub-02_task-t", "T1w")
    assert np.array_equal(dataset.imaging[0].trends, dataset.imaging[0].confounds[["cosine00"]])


def test_fmriprep_mistakes_are_named(tmp_path, fmriprep):
    for option, message in (('space = "fsnative"', "T1w"), ('participants = "7"', "only 01, 02")):
        with pytest.raises(InputError, match=message):
            inputs(tmp_path, fmriprep + option)
    shutil.move(next(tmp_path.rglob("*timeseries.tsv")), tmp_path / "elsewhere")
    with pytest.raises(InputError, match="lacks its desc-confounds"):
        inputs(tmp_path, fmriprep)
