import json

import nibabel as nib
import numpy as np
import pytest
from helpers import AFFINE, save_image

from layermatch.data.errors import InputError
from layermatch.io import nifti, scans

DATA = np.random.default_rng(0).integers(-999, 999, (6, 5, 4, 7)).astype(np.float32)
MASK = np.zeros((6, 5, 4), np.uint8)
MASK[1:3, 1:4, 2] = 1


def scan(tmp_path, name="run-1_bold.nii.gz", sidecar=None, **options):
    if sidecar:
        (tmp_path / name.replace(".nii.gz", ".json")).write_text(json.dumps(sidecar))
    return scans.inspect_scan(save_image(tmp_path / name, DATA, **options))


def grid(tmp_path, mask, affine, name="mask.nii"):
    return scans.common_grid([scan(tmp_path)], [save_image(tmp_path / name, mask, affine)])


@pytest.mark.parametrize("scaling", [(np.nan, np.nan), (0.25, 100)])
def test_stored_integers_equal_floats(tmp_path, scaling, monkeypatch):
    monkeypatch.setattr(nifti, "_CHUNK_VALUES", 3 * MASK.size)
    image = nib.load(save_image(tmp_path / "plain.nii", DATA.astype(np.int16)))
    stored = nib.Nifti1Image(DATA.astype(np.int16), AFFINE, image.header)
    stored.header.set_slope_inter(*scaling)
    stored.to_filename(tmp_path / "int.nii.gz")
    expected = DATA if np.isnan(scaling[0]) else DATA * 0.25 + 100
    bold = scans.read_bold(
        scans.inspect_scan(tmp_path / "int.nii.gz"), grid(tmp_path, MASK, AFFINE)
    )
    assert np.array_equal(bold, expected[MASK > 0].T)


def test_maps_go_back_on_the_inputs_grid(tmp_path):
    where = grid(tmp_path, MASK, AFFINE)
    image = nifti.to_image(scans.read_bold(scan(tmp_path), where)[3], where)
    assert np.array_equal(image.affine, AFFINE)
    assert np.array_equal(image.get_fdata(), DATA[..., 3] * MASK)


def test_masks_are_matched_in_world_space(tmp_path):
    shifted, mirrored = AFFINE.copy(), AFFINE.copy()
    shifted[0, 3], mirrored[0] = 2.5, (-3, 0, 0, 15)
    assert np.array_equal(grid(tmp_path, MASK, AFFINE + 1e-7 * np.eye(4, k=3)).mask, MASK)
    assert np.array_equal(grid(tmp_path, MASK, shifted).mask, np.roll(MASK, 1, axis=0))
    assert np.array_equal(grid(tmp_path, MASK, mirrored).mask, MASK[::-1])


def test_unusable_masks_are_refused(tmp_path):
    far = AFFINE + 500 * np.eye(4, k=3)
    with pytest.raises(InputError, match="leaves no voxel"):
        grid(tmp_path, MASK, far)
    with pytest.raises(InputError, match="no affine"):
        grid(tmp_path, MASK, np.eye(4))
    with pytest.raises(InputError, match="fractional"):
        grid(tmp_path, MASK * 0.7, AFFINE)
    native = scan(tmp_path, "run-1_space-T1w_bold.nii.gz")
    with pytest.raises(InputError, match="Give a mask in T1w"):
        scans.common_grid([native], [save_image(tmp_path / "space-MNI152Lin_mask.nii", MASK)])


def test_runs_on_different_grids_are_refused(tmp_path):
    moved = scan(tmp_path, "run-2_bold.nii.gz", affine=AFFINE + 2.5 * np.eye(4, k=3))
    with pytest.raises(InputError, match="not on the grid"):
        scans.common_grid([scan(tmp_path), moved])


def test_the_sidecar_overrules_the_header_and_says_so(tmp_path):
    found = scan(tmp_path, tr=1, sidecar={"RepetitionTime": 2})
    assert found.tr_s == 2
    assert found.notes == ("TR is 2 s, from the sidecar; the header says 1 s.",)


def test_a_header_in_milliseconds_gives_seconds(tmp_path):
    assert scan(tmp_path, tr=1490, unit="msec").tr_s == 1.49
    assert scan(tmp_path, tr=0.72).tr_s == 0.72


@pytest.mark.parametrize(("tr", "unit"), [(0, "sec"), (2000, "sec"), (1, "unknown")])
def test_an_unusable_tr_is_asked_for(tmp_path, tr, unit):
    with pytest.raises(InputError, match="Set `tr_s`"):
        scan(tmp_path, tr=tr, unit=unit)
    assert scans.inspect_scan(tmp_path / "run-1_bold.nii.gz", tr_s=2).tr_s == 2


def test_start_time_moves_the_volumes(tmp_path):
    assert scan(tmp_path, sidecar={"StartTime": 1.0}).times_s[:3].tolist() == [1, 3, 5]


def test_sidecars_are_inherited_and_the_nearest_wins(tmp_path):
    path = save_image(tmp_path / "sub-1/func/sub-1_task-a_run-01_bold.nii", DATA, tr=0)
    (tmp_path / "task-a_bold.json").write_text('{"RepetitionTime": 3, "StartTime": 1}')
    (tmp_path / "task-b_bold.json").write_text('{"RepetitionTime": 9}')
    (tmp_path / "sub-1/sub-1_task-a_run-1_bold.json").write_text('{"StartTime": 0.5}')
    assert scans.inspect_scan(path).times_s[:2].tolist() == [0.5, 3.5]


def test_damaged_and_unfetched_files_are_named(tmp_path):
    whole = scan(tmp_path)
    whole.path.write_bytes(whole.path.read_bytes()[:-400])
    with pytest.raises(InputError, match=r"run-1_bold.* cannot be read"):
        scans.read_bold(whole, scans.common_grid([whole]))
    (tmp_path / "link.nii.gz").symlink_to(tmp_path / "annex")
    with pytest.raises(InputError, match="not been fetched"):
        scans.inspect_scan(tmp_path / "link.nii.gz")


def test_only_the_adult_mni_templates_count_as_one_space():
    nifti.check_space("atlas", "MNI152NLin6Asym", "MNI152NLin2009cAsym", "labels")
    with pytest.raises(InputError, match="the BOLD is in MNIInfant"):
        nifti.check_space("atlas", "MNI152", "MNIInfant", "labels")
