"""The same numbers as GIFTI, CIFTI and plain arrays must give what they give as a volume."""

import json

import h5py
import nibabel as nib
import numpy as np
import pytest
from helpers import BLOCK_STUDY, block_experiment, brain_map, save_image, table, write_study
from nibabel import cifti2, gifti
from scipy.io import savemat

from layermatch.data.errors import InputError
from layermatch.io.arrays import read_array
from layermatch.study import check_study, run_study

LABELS = np.repeat([1, 2], 12).astype(np.int32)
REST = "[rsa]\nblock = 10\npermutations = 19\n[regions]\natlases = "
LEFT = cifti2.BrainModelAxis.from_surface(np.arange(3, 15), 20, "CortexLeft")
AXIS = LEFT + cifti2.BrainModelAxis.from_mask(np.ones((3, 2, 2)), "ThalamusLeft", np.eye(4))


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surfaces")
    block_experiment(folder)
    save_image(folder / "space-T1w_atlas.nii", LABELS.reshape(4, 3, 2))
    (folder / "labels.tsv").write_text("index\tname\n1\tfront\n2\tback\n")
    text = BLOCK_STUDY.replace("[encoding]", 'space = "T1w"\n[encoding]') + REST
    report = run_study(
        write_study(folder, text + '{image = "space-T1w_atlas.nii", labels = "labels.tsv"}')
    )
    runs = [nib.load(path).get_fdata(dtype="f4") for path in sorted(folder.glob("*.nii.gz"))]
    return folder, report, [run.reshape(24, -1).T.copy() for run in runs]


def same_as_volume(volume, name, files, atlases):
    folder, expected, _ = volume
    text = BLOCK_STUDY.replace('"*_bold.nii.gz"', files) + REST + atlases
    report = run_study(write_study(folder, text, f"{name}.toml"))
    for results in ("regions", "rsa-brain"):
        assert table(report, results).equals(table(expected, results))
    return report.parent / "maps", brain_map(expected, "model-task_r").ravel()


def save_gifti(path, rows, names=()):
    image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(row) for row in rows])
    for key, name in enumerate(names):
        image.labeltable.labels.append(label := gifti.GiftiLabel(key))
        label.label = name
    image.to_filename(path)


def test_gifti_hemispheres(volume):
    folder, _, runs = volume
    for side, own in (("L", slice(12)), ("R", slice(12, 24))):
        for run, data in enumerate(runs, 1):
            save_gifti(folder / f"run-{run}_hemi-{side}_bold.func.gii", data[:, own])
            (folder / f"run-{run}_hemi-{side}_bold.json").write_text(
                json.dumps({"RepetitionTime": 2})
            )
        save_gifti(folder / f"hemi-{side}.label.gii", [LABELS[own]], ["unknown", "front", "back"])
    atlases = '[{image = "hemi-L.label.gii"}, {image = "hemi-R.label.gii"}]'
    maps, expected = same_as_volume(volume, "gifti", '"*.func.gii"', atlases)
    halves = [nib.load(maps / f"model-task_r_hemi-{side}.func.gii") for side in "LR"]
    np.testing.assert_array_equal(np.concatenate([half.agg_data() for half in halves]), expected)
    assert halves[1].meta["AnatomicalStructurePrimary"] == "CortexRight"

    for side, count in (("L", 5), ("R", 9)):
        save_gifti(folder / f"mask_hemi-{side}.shape.gii", [np.float32(np.arange(12) < count)])
    for masks in ('"mask_*.gii"', '["mask_hemi-L.shape.gii", "mask_hemi-R.shape.gii"]'):
        text = BLOCK_STUDY.replace('"*_bold.nii.gz"', f'"*.func.gii"\nmask = {masks}')
        assert (
            check_study(write_study(folder, text, "masked.toml")).summary[0].endswith("14 voxels")
        )


def test_cifti_with_an_atlas_that_has_other_columns(volume):
    folder, _, runs = volume
    for run, data in enumerate(runs, 1):
        image = cifti2.Cifti2Image(data, (cifti2.SeriesAxis(0, 2, len(data)), AXIS))
        image.to_filename(folder / f"run-{run}_bold.dtseries.nii")
    names = cifti2.LabelAxis(
        ["atlas"], [{k: (n, (0, 0, 0, 1)) for k, n in enumerate(["???", "front", "back"])}]
    )
    whole = AXIS[12:] + cifti2.BrainModelAxis.from_surface(np.arange(20), 20, "CortexLeft")
    values = np.float32([[2] * 12 + [2] * 3 + [1] * 12 + [0] * 5])
    cifti2.Cifti2Image(values, (names, whole)).to_filename(folder / "atlas.dlabel.nii")
    maps, expected = same_as_volume(
        volume, "cifti", '"*.dtseries.nii"', '{image = "atlas.dlabel.nii"}'
    )
    image = nib.load(maps / "model-task_r.dscalar.nii")
    np.testing.assert_array_equal(image.get_fdata()[0], expected)
    assert image.header.get_axis(1) == AXIS

    save_gifti(folder / "coarse_hemi-L.label.gii", [LABELS], ["unknown", "front", "back"])
    mirrored = cifti2.BrainModelAxis.from_mask(
        np.ones((3, 2, 2)), "ThalamusLeft", np.diag([-1, 1, 1, 1])
    )
    cifti2.Cifti2Image(LABELS[None], (names, LEFT + mirrored)).to_filename(
        folder / "flip.dlabel.nii"
    )
    for atlas, message in [
        ("flip.dlabel.nii", "another mesh or grid"),
        ("coarse_hemi-L.label.gii", "another mesh"),
        ("space-T1w_atlas.nii", "is a volume"),
    ]:
        text = (
            (folder / "cifti.toml")
            .read_text()
            .replace('atlas.dlabel.nii"', f'{atlas}", labels = "labels.tsv"')
        )
        with pytest.raises(InputError, match=message):
            check_study(write_study(folder, text, "wrong.toml"))


def test_responses_in_matlab_files(volume):
    folder, _, runs = volume
    for run, data in enumerate(runs, 1):
        savemat(folder / f"run-{run}_bold.mat", {"Y": data})
    np.save(folder / "atlas.npy", LABELS)
    atlas = '{image = "atlas.npy", labels = "labels.tsv"}'
    maps, expected = same_as_volume(volume, "matlab", '"*_bold.mat"\ntr_s = 2.0', atlas)
    np.testing.assert_array_equal(np.load(maps / "model-task_r.npy"), expected)


def test_every_array_format_gives_the_same_array(tmp_path):
    x = np.arange(24.0).reshape(4, 3, 2)
    np.savez_compressed(tmp_path / "a.npz", x=x, other=x[0])
    savemat(tmp_path / "b.mat", {"x": x, "other": "text"})
    with h5py.File(tmp_path / "c.mat", "w", userblock_size=512) as file:  # as -v7.3 does
        file["x"], file["other"] = x.T, 1
    for path in sorted(tmp_path.iterdir()):
        np.testing.assert_array_equal(read_array(path, "x"), x)
        with pytest.raises(InputError, match="Set `variable`"):
            read_array(path)
    with pytest.raises(InputError, match="should hold numbers"):
        read_array(tmp_path / "b.mat", "other")
