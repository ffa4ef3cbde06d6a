import nibabel as nib
import numpy as np
import pytest
from helpers import AFFINE, BLOCK_STUDY, block_experiment, save_image, table, write_study

from layermatch.data.bold import Grid
from layermatch.data.errors import InputError
from layermatch.io.atlases import fetch_atlases, open_atlas, read_regions
from layermatch.study import run_study
from layermatch.study.runs import atlases

REGIONS = '\n[regions]\natlases = { image = "atlas.nii", labels = "atlas.csv"%s }\n'
LINE = Grid(np.ones((4, 1, 1), bool), AFFINE, "MNI152NLin6Asym")


def study(folder, bold_space, atlas_space):
    block_experiment(folder)
    save_image(
        folder / "atlas.nii", np.broadcast_to(np.uint8([[[7]], [[2]], [[2]], [[0]]]), (4, 3, 2))
    )
    (folder / "atlas.csv").write_text("index,name\n0,Background\n2,rest\n7,slab\n9,absent\n")
    bold = f'space = "{bold_space}"\n[encoding]' if bold_space else "[encoding]"
    regions = REGIONS % (f', space = "{atlas_space}"' if atlas_space else "")
    return write_study(folder, BLOCK_STUDY.replace("[encoding]", bold) + regions)


def test_the_share_of_significant_voxels_by_region(tmp_path):
    report = run_study(study(tmp_path, "T1w", "T1w"))
    found = table(report, "regions").set_index("region")
    assert found["voxels"].to_dict() == {"rest": 12, "slab": 6}
    assert found["significant_percent"]["slab"] == 100
    assert found["significant_percent"]["rest"] < 20
    assert "without a voxel in some mask: absent" in report.read_text()


@pytest.mark.parametrize(
    ("bold", "atlas", "message"),
    [
        ("T1w", "MNI152", "Give labels in T1w"),
        ("T1w", None, "Set its `space`"),
        (None, "MNI152", r"`space` in \[bold\]"),
    ],
)
def test_an_atlas_must_be_known_to_be_in_the_datas_space(tmp_path, bold, atlas, message):
    with pytest.raises(InputError, match=message):
        run_study(study(tmp_path, bold, atlas))


def test_a_table_from_0_for_a_label_image_is_refused(tmp_path):
    path = study(tmp_path, "T1w", "T1w")
    (tmp_path / "atlas.csv").write_text("index,name\n0,first\n1,rest\n6,slab\n")
    with pytest.raises(InputError, match="gives index 0 to 'first'"):
        run_study(path)


@pytest.mark.parametrize(("scale", "first"), [(1, 0), (0.01, 1)])
def test_a_voxel_goes_to_its_likeliest_map_in_world_space(tmp_path, scale, first):
    maps = scale * np.array([[60.0, 30], [20, 10], [40, 50], [0, 90]]).reshape(4, 1, 1, 2)
    mirrored = np.array([[-3.0, 0, 0, 9], *AFFINE[1:]])
    (tmp_path / "a.tsv").write_text(f"index\tname\n{first + 1}\tb\n{first}\ta\n")
    atlas = open_atlas(
        save_image(tmp_path / "a.nii.gz", maps, mirrored), tmp_path / "a.tsv", "MNI152"
    )
    found = {name: voxels.tolist() for name, voxels in read_regions(atlas, LINE, 25).items()}
    assert found == {"a": [0, 0, 0, 1], "b": [1, 1, 0, 0]}


def test_nilearns_atlases_are_read_with_nilearns_numbering(tmp_path, monkeypatch):
    """The files are laid out as nilearn keeps them, so nothing is downloaded."""
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    folder = tmp_path / "fsl/data/atlases"
    files = {
        ("HarvardOxford/HarvardOxford-cort", "HarvardOxford-Cortical"): [
            "Pole",
            "Insula",
            "Cuneus",
        ],
        ("Juelich/Juelich", "Juelich"): ["GM V2 L", "GM V2 R", "GM V1 L"],
    }
    for (image, labels), names in files.items():
        save_image(
            folder / f"{image}-maxprob-thr25-2mm.nii.gz", np.uint8([1, 2, 3, 0]).reshape(4, 1, 1)
        )
        rows = "".join(f'<label index="{n}">{name}</label>' for n, name in enumerate(names))
        (folder / f"{labels}.xml").write_text(f"<atlas>{rows}</atlas>")
    oxford, juelich = (read_regions(atlas, LINE, 25) for atlas in fetch_atlases())
    assert oxford["Cuneus"].tolist() == [0, 0, 1, 0]
    assert {name: v.tolist() for name, v in juelich.items()} == {
        "GM V1": [0, 0, 1, 0],
        "GM V2": [1, 1, 0, 0],
    }


def test_the_papers_regions_lie_where_they_should(real_data):
    folder = real_data / "atlases"
    found = [
        open_atlas(folder / f"atlas_{name}.nii.gz", folder / f"labels_{name}.csv", "MNI152")
        for name in ("harvard_oxford", "juelich")
    ]
    members = atlases._paper_members([name for atlas in found for name in atlas.names.values()])
    numbers = {name: number for atlas in found for number, name in atlas.names.items()}
    assert [numbers[name] for name in members["motor"]] == [46, 47, 48, 49, 90, 91]
    assert [numbers[name] for name in members["SPL"]] == [34, 35]
    assert [len(names) for names in members.values()] == [4, 4, 2, 6, 6, 2, 2, 4, 2, 6, 2, 2]
    grid = Grid(
        np.ones((40, 48, 40), bool),
        nib.affines.from_matvec(4 * np.eye(3), (-78, -110, -70)),
        "MNI152",
    )
    regions = atlases.make_regions(
        found, grid, 25, members, atlases.PAPER_GROUPS, atlases.PAPER_STREAMS
    )
    world = nib.affines.apply_affine(grid.affine, np.argwhere(grid.mask))
    centres = {
        name: world[voxels].mean(0) for name, voxels in (regions.regions | regions.streams).items()
    }
    assert len(centres) == 14
    assert centres["V1/V2"][1] < -70 < centres["SPL"][1] < centres["motor"][1] < centres["SFG"][1]
    assert centres["ventral"][2] < 0 < 30 < centres["dorsal"][2]
