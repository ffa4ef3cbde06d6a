"""What must hold for any input. The examples are seeded."""

import contextlib
import zipfile

import nibabel as nib
import numpy as np
import pytest
from helpers import recording, rodent_play, save_image
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat
from scipy.stats import ortho_group

from layermatch.analysis import encoding, geometry, information, rsa
from layermatch.data.errors import InputError
from layermatch.io import read_recording, scans, write_recording
from layermatch.io.arrays import read_features
from layermatch.io.events import read_events
from layermatch.io.images import read_image
from layermatch.networks import load_network
from layermatch.networks.resnet import ResNet
from layermatch.networks.weights import save_network

SEEDS = st.integers(0, 2**31)
SCALES = st.floats(1e-3, 1e3)
OFFSETS = st.floats(-1e3, 1e3)


def read_scan(path):
    scan = scans.inspect_scan(path, tr_s=2)
    return scans.read_bold(scan, scans.common_grid([scan]))


READERS = {
    "a.h5": lambda path: read_recording(path).frames[:],
    "a.nii": read_scan,
    "a.nii.gz": read_scan,
    "a.func.gii": read_scan,
    "a.dtseries.nii": read_scan,
    "a.npy": read_features,
    "a.npz": read_features,
    "a.mat": read_features,
    "a.png": lambda path: read_image(path, None),
    "a.safetensors": lambda path: load_network(path).dense.weight.detach(),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("files"), np.random.default_rng(0).random((6, 8), "f4")
    write_recording(recording(np.arange(9)), folder / "a.h5")
    for name in ("a.nii", "a.nii.gz"):
        save_image(folder / name, x.reshape(2, 2, 2, 6))
    nib.GiftiImage(darrays=list(map(nib.gifti.GiftiDataArray, x))).to_filename(
        folder / "a.func.gii"
    )
    axes = (
        nib.cifti2.SeriesAxis(0, 2, 6),
        nib.cifti2.BrainModelAxis.from_mask(np.ones(8), "CortexLeft"),
    )
    nib.Cifti2Image(x, axes).to_filename(folder / "a.dtseries.nii")
    np.save(folder / "a.npy", x)
    np.savez_compressed(folder / "a.npz", x=x)
    savemat(folder / "a.mat", {"x": x}, do_compression=True)
    Image.fromarray(np.uint8(255 * x)).save(folder / "a.png")
    save_network(ResNet(), folder / "a.safetensors")
    return folder


@pytest.mark.parametrize("name", READERS)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_gives_its_data_or_an_error_that_names_it(files, name, share):
    content, cut = (files / name).read_bytes(), files / f"cut-{name}"
    cut.write_bytes(content[: int(share * len(content))])
    try:
        found = READERS[name](cut)
    except InputError as error:
        found = str(error)
    if isinstance(found, str):
        assert cut.name in found
    else:
        np.testing.assert_array_equal(found, READERS[name](files / name))


@pytest.mark.filterwarnings("ignore:We do not support byte ordering")
@pytest.mark.parametrize("name", READERS)
def test_a_file_of_another_format_is_named(files, name):
    for other in (
        set(READERS)
        - {name}
        - ({"a.h5", "a.dtseries.nii", "a.nii"} if name in ("a.mat", "a.nii") else set())
    ):
        (wrong := files / f"wrong-{name}").write_bytes((files / other).read_bytes())
        with pytest.raises(InputError, match=wrong.name):
            READERS[name](wrong)


@given(
    rows=st.lists(
        st.tuples(st.floats(0, 1e4), st.floats(0, 60), st.sampled_from(["a", "b c", "ü"])),
        min_size=1,
    ),
    order=st.permutations(range(3)),
    mark=st.sampled_from("\t,;"),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
)
def test_events_read_alike_however_they_are_saved(files, rows, order, mark, ending, encoding, case):
    lines = [list(map(case, ["onset", "duration", "trial_type"])), *rows]
    text = ending.join(mark.join(str(line[n]) for n in order) for line in lines)
    (files / "events.tsv").write_bytes(text.encode(encoding))
    events = read_events(files / "events.tsv")
    onsets, durations, kinds = zip(*rows, strict=True)
    np.testing.assert_allclose(
        [events.onsets_s, events.durations_s], [onsets, durations], atol=1e-9
    )
    assert events.amplitudes.idxmax(axis=1).tolist() == list(kinds)


@given(seed=SEEDS, episodes=st.integers(1, 3), length=st.integers(2, 5))
def test_a_recording_survives_its_file(files, seed, episodes, length):
    play = rodent_play("maze", episodes, length, seed)
    write_recording(play, files / "play.h5")
    back = read_recording(files / "play.h5")
    np.testing.assert_equal(vars(back) | {"frames": back.frames[:]}, vars(play))


@given(name=st.sampled_from(["../x.png", "/x.png", "a/../../actions.txt", "../actions.txt"]))
def test_an_archive_writes_nothing(tmp_path_factory, name):
    (folder := tmp_path_factory.mktemp("archive") / "inner").mkdir()
    with zipfile.ZipFile(folder / "sub001_b1g1.zip", "w") as archive:
        archive.writestr(name, "0,0,0,0")
    with contextlib.chdir(folder), pytest.raises(InputError):
        read_recording("sub001_b1g1.zip")
    assert len(list(folder.parent.rglob("*"))) == 2


@given(seed=SEEDS, scale=SCALES, offset=OFFSETS, items=st.integers(5, 30), units=st.integers(3, 30))
def test_geometry_ignores_rotation_scale_offset_and_order(seed, scale, offset, items, units):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((2, items, units))
    moved, order = (
        scale * x @ ortho_group.rvs(units, random_state=seed) + offset,
        rng.permutation(items),
    )
    np.testing.assert_allclose(
        rsa.rdm(moved, "euclidean"), scale * np.asarray(rsa.rdm(x, "euclidean")), rtol=1e-5
    )
    np.testing.assert_allclose(rsa.rdm(scale * x + offset), rsa.rdm(x), atol=1e-6)
    assert rsa.cka(moved[order], y[order]) == pytest.approx(rsa.cka(y, x), abs=1e-4)
    assert geometry.participation_ratio(moved[order]) == pytest.approx(
        geometry.participation_ratio(x), rel=1e-5
    )
    assert 1 <= geometry.participation_ratio(x) <= min(items - 1, units)
    np.testing.assert_allclose(
        geometry.sparsity(scale * np.abs(x[order])), geometry.sparsity(np.abs(x))
    )
    for method in ("spearman", "rho_a", "pearson", "whitened_cosine"):
        shuffled = {"x": rsa.rdm(x[order], labels=order), "y": rsa.rdm(y)}
        plain = rsa.compare({"x": rsa.rdm(x), "y": rsa.rdm(y)}, method)
        np.testing.assert_allclose(rsa.compare(shuffled, method), plain, atol=1e-3)


@given(seed=SEEDS, scale=SCALES, offset=OFFSETS, features=st.integers(1, 40))
def test_ridge_ignores_units_rotation_and_the_order_of_runs(seed, scale, offset, features):
    rng, runs = np.random.default_rng(seed), np.repeat([0, 1, 2], 12)
    x, y = rng.standard_normal((36, features)), rng.standard_normal((36, 3))
    turned = x @ np.linalg.qr(rng.standard_normal((features, features)))[0]
    expected = encoding.ridge(x, y, runs=runs, alphas=[3]).scores
    found = encoding.ridge(
        scale * turned[::-1] + offset,
        y[::-1] / scale + offset,
        runs=runs[::-1],
        alphas=[3 * scale**2],
    )
    np.testing.assert_allclose(found.scores, expected, atol=1e-3)


@given(seed=SEEDS, scale=SCALES)
def test_information_ignores_scale_and_the_names_of_classes(seed, scale):
    rng = np.random.default_rng(seed)
    classes = rng.integers(0, 3, 90)
    x = np.maximum(rng.standard_normal((90, 2)) + classes[:, None], 0)
    expected = information.mutual_information(x, classes, discrete=True)
    found = information.mutual_information(scale * x, 7 - classes, discrete=True)
    np.testing.assert_allclose(found, expected, atol=1e-6)
