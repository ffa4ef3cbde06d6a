import numpy as np
import pandas as pd
import pytest

from layermatch.data.errors import InputError
from layermatch.io.arrays import read_features
from layermatch.io.confounds import MOTION, has_own_drift, read_confounds
from layermatch.io.events import read_events
from layermatch.io.tables import table_to_bytes

CLEAN = "onset\tduration\ttrial_type\trt\n1.5\t2\tface\t0.5\n7\t0\thouse\tn/a\n9\t1\tface\t1.5\n"


def events(tmp_path, text, encoding="utf-8"):
    (tmp_path / "events.tsv").write_bytes(text.encode(encoding))
    return read_events(tmp_path / "events.tsv", ["rt"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", " , "),
        CLEAN.replace("\t", "  "),
        CLEAN.replace("\n", "\t\n"),
        "\n" + CLEAN.replace("\n", "\n\n") + "\t\t\t\n",
        CLEAN.replace("onset", "Onset").replace("trial_type", "TRIAL_TYPE"),
        CLEAN.replace("face", '"face"').replace("n/a", ""),
        "\n".join("\t".join(line.split("\t")[::-1]) for line in CLEAN.splitlines()),
    ],
)
def test_events_as_people_save_them(tmp_path, text):
    found = events(tmp_path, text)
    assert (found.onsets_s.tolist(), found.durations_s.tolist()) == ([1.5, 7, 9], [2, 0, 1])
    expected = {"face": [1, 0, 1], "house": [0, 1, 0], "by rt": [-0.5, 0, 0.5]}
    assert found.amplitudes.to_dict("list") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("\t", ";").replace(".", ","), "line 2: onset should be a number.*point"),
        (CLEAN.replace("7\t0", "n/a\t0"), "line 3: onset"),
        (CLEAN.replace("7\t0", "7\t-1"), "line 3: the duration is negative"),
        (CLEAN.replace("onset", "onsets"), "Did you mean 'onsets'"),
        (CLEAN.replace("trial_type", "condition"), "no trial_type column"),
        (CLEAN.replace("rt", "Onset"), "two columns named 'onset'"),
        (CLEAN + "12\t1\n", "line 5: 2 cells"),
        ("My experiment\n" + CLEAN, "first line must name the columns"),
        (CLEAN.splitlines()[0], "no events"),
        ("", "empty"),
    ],
)
def test_unusable_events_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        events(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        events(tmp_path, CLEAN, "utf-16")


def test_rows_without_a_condition_and_near_duplicates_are_noted(tmp_path):
    found = events(tmp_path, CLEAN.replace("house", "n/a").replace("1\tface", "1\tFace"))
    assert list(found.amplitudes) == ["Face", "face", "by rt"]
    assert found.notes == [
        "events.tsv: 'Face' and 'face' are taken as different conditions.",
        "events.tsv: 1 rows belong to no condition.",
    ]


def test_conditions_may_have_another_column_or_none(tmp_path):
    (path := tmp_path / "e.tsv").write_text(CLEAN.replace("trial_type", "Kind"))
    assert list(read_events(path, conditions="Kind").amplitudes) == ["face", "house"]
    path.write_text("onset\tduration\tmodulation\n1\t2\t3\n")
    assert read_events(path).amplitudes.to_dict("list") == {"event": [3]}


def test_real_bids_events(real_data):
    path = next((real_data / "bids-events").rglob("*run-01_events.tsv"))
    found, expected = read_events(path, ["gain"]), pd.read_csv(path, sep="\t")
    assert np.array_equal(found.onsets_s, expected["onset"])
    np.testing.assert_allclose(
        found.amplitudes["by gain"], expected["gain"] - expected["gain"].mean()
    )


def test_real_fmriprep_confounds(real_data):
    paths = sorted((real_data / "fmriprep-confounds").glob("*.tsv"))
    assert len(paths) == 3
    for path, flags in zip(paths, (0, 3, 1), strict=True):
        default, expected = read_confounds(path, 30, None), pd.read_csv(path, sep="\t")
        assert default.shape == (30, 6 + flags)
        assert not has_own_drift(default)
        np.testing.assert_allclose(default[list(MOTION)], expected[list(MOTION)])
        chosen = read_confounds(path, 30, ["framewise_displacement", "a_comp_cor_0[0-2]"])
        assert has_own_drift(chosen)
        assert chosen["framewise_displacement"][0] == pytest.approx(
            expected["framewise_displacement"].mean()
        )


def test_a_motion_file_has_no_header(real_data):
    path = real_data / "haxby/run-01_motion.txt"
    np.testing.assert_allclose(read_confounds(path, 121, None), np.loadtxt(path))


@pytest.mark.parametrize(
    ("volumes", "columns", "message"),
    [
        (4, None, "3 rows, but its run has 4"),
        (3, ["cfs"], "Did you mean 'csf'"),
        (3, ["motion_outlier"], "A \\* stands for any ending"),
        (3, None, "line 3: wm"),
    ],
)
def test_unusable_confounds_name_the_cause(tmp_path, volumes, columns, message):
    (tmp_path / "c.tsv").write_text("csf\twm\n1\t2\n3\tn/a\n5\t6\n")
    with pytest.raises(InputError, match=message):
        read_confounds(tmp_path / "c.tsv", volumes, columns)


def test_arrays_never_unpickle_and_must_be_finite(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    np.save(tmp_path / "gap.npy", [[1, 2], [3, np.nan]])
    for name, message in (("objects.npy", "cannot be read"), ("gap.npy", "row 1")):
        with pytest.raises(InputError, match=message):
            read_features(tmp_path / name)


def test_a_header_of_numbers_is_not_guessed_at(tmp_path):
    pd.DataFrame(np.eye(3)).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match="may be a header or data"):
        read_features(tmp_path / "x.csv")


def test_formulas_are_written_inert_and_numbers_are_not():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "a\tb"], "r": [-0.5, np.nan, 1]})
    assert table_to_bytes(table).decode() == "'=name\tr\n'=1+1\t-0.5\n'@x\tn/a\n\"a\tb\"\t1\n"
