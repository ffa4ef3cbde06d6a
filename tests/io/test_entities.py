import pytest

from layermatch.data.errors import InputError
from layermatch.io.entities import find_files, pair


def find(tmp_path, pattern, *names):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return find_files([pattern], tmp_path)


def names(files):
    return [file.path.name for file in files]


def test_runs_pair_by_value_not_by_sort_order(tmp_path):
    runs = find(tmp_path, "*.nii", "run-10_b.nii", "run-2_b.nii", "run-1_b.nii")
    events = find(tmp_path, "*.tsv", "run-01_e.tsv", "run-02_e.tsv", "run-010_e.tsv")
    assert names(runs) == ["run-1_b.nii", "run-2_b.nii", "run-10_b.nii"]
    assert names(pair(runs, events[::-1], "events")) == [
        "run-01_e.tsv",
        "run-02_e.tsv",
        "run-010_e.tsv",
    ]


def test_a_missing_run_is_named(tmp_path):
    runs = find(tmp_path, "*.nii", "run-1.nii", "run-2.nii")
    with pytest.raises(InputError, match="run-2 has no match among the events files"):
        pair(runs, find(tmp_path, "*.tsv", "run-1.tsv", "run-3.tsv"), "events")


def test_one_file_cannot_stand_for_two_days(tmp_path):
    runs = find(tmp_path, "*.nii", "ses-1_run-1.nii", "ses-2_run-1.nii")
    with pytest.raises(InputError, match="matches several runs"):
        pair(runs, find(tmp_path, "*.h5", "run-1.h5"), "recording")


def test_placeholders_name_the_entities(tmp_path):
    files = find(tmp_path, "p{sub}/scan{run}*.nii", "p3/scan12_mc.nii", "p3/scan2_mc.nii")
    assert [file.label for file in files] == ["sub-3_run-2", "sub-3_run-12"]


def test_names_that_say_nothing_need_a_placeholder_or_a_list(tmp_path):
    with pytest.raises(InputError, match=r"\{run\}"):
        find(tmp_path, "*.nii", "first.nii", "last.nii")
    assert names(find_files(["last.nii", "first.nii"], tmp_path)) == ["last.nii", "first.nii"]


def test_cross_names_pair_with_bids_names(tmp_path):
    plays = find(tmp_path, "*.xz", "sub001_b3g2_invaders.tar.xz", "sub001_b1g1_pong.tar.xz")
    runs = find(tmp_path, "*.nii", "sub-1_task-SpaceInvaders_run-03.nii")
    assert names(pair(runs, plays, "recording")) == ["sub001_b3g2_invaders.tar.xz"]


def test_the_study_folder_may_have_brackets_in_its_name(tmp_path):
    assert len(find(tmp_path / "data [old]", "run-*.nii", "run-1.nii", "run-2.nii")) == 2


def test_a_list_of_plain_names_is_not_paired_with_numbered_runs(tmp_path):
    runs = find(tmp_path, "*.nii", "run-1.nii", "run-2.nii", "sub-1/b.tsv", "sub-1/a.tsv")
    listed = find_files(["sub-1/b.tsv", "sub-1/a.tsv"], tmp_path)
    assert [file.label for file in listed] == ["sub-1_run-1", "sub-1_run-2"]
    with pytest.raises(InputError, match="cannot be paired"):
        pair(runs, listed, "events")


def test_entities_without_a_hyphen_still_count(tmp_path):
    runs = find(tmp_path, "*.nii", "sub-02_run-1.nii")
    with pytest.raises(InputError, match="no match"):
        pair(runs, find(tmp_path, "*.tsv", "sub01_run1_events.tsv"), "events", shared=True)
