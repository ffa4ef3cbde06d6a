"""Studies of networks on images."""

import numpy as np
import pytest
import rsatoolbox
from helpers import table, write_study
from PIL import Image
from scipy.io import savemat
from scipy.spatial.distance import pdist

from layermatch.analysis.probes import split_episodes
from layermatch.data.errors import InputError
from layermatch.io.images import read_images
from layermatch.study import check_study, demos, run_study
from layermatch.study.images.layers import describe
from layermatch.study.images.sections.probes import probe
from layermatch.study.images.shown import choose_images
from layermatch.study.schema import ImageSettings

NETWORKS = """
import torch
from torch import nn

def projecting(seed, gain=1):
    weights = torch.randn(20, 192, generator=torch.Generator().manual_seed(seed))
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 20, bias=False), nn.ReLU())
    network[1].weight.data = gain * weights
    return network

class Noise(nn.Module):
    def forward(self, x):
        return x + torch.rand_like(x)

unseeded = lambda: projecting(__import__("secrets").randbits(30))
noisy = lambda: projecting(0)[:2].append(Noise())
first, scaled = lambda: projecting(0), lambda: projecting(0, 3)
other, dead = lambda: projecting(1), lambda: projecting(0, 0)
"""
STUDY = '[images]\nfiles = "pictures"\n' + "".join(
    f'[models."{model}"]\nnetwork = "nets:{function}"\nlayers = ["1", "2"]\nmean = 0.5\n'
    for model, function in [("<b>a</b>", "first"), ("b", "scaled"), ("c", "other"), ("d", "dead")]
)


@pytest.fixture
def pixels(tmp_path):
    """12 reddish and 10 bluish images, and the file that defines the networks."""
    images = np.random.default_rng(0).integers(0, 150, (22, 8, 8, 3), np.uint8)
    images[:10, ..., 2] += 100
    images[10:, ..., 0] += 100
    for number, image in enumerate(images):
        folder = tmp_path / "pictures" / ("blue" if number < 10 else "red")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number:02}.png")
    (tmp_path / "pictures/red/._10.png").write_bytes(b"left by a Mac")
    (tmp_path / "nets.py").write_text(NETWORKS)
    return images


def test_own_networks_on_own_images_agree_with_rsatoolbox(tmp_path, pixels):
    report = run_study(write_study(tmp_path, STUDY + "[probes]\nsplits = 3\n"))
    names = {}
    exec(NETWORKS, names)
    x = (pixels.transpose(0, 3, 1, 2) / 255 - 0.5).reshape(22, -1)
    a, c = (np.maximum(x @ names[n]()[1].weight.detach().numpy().T, 0) for n in ("first", "other"))

    def theirs(rows, method):
        sets = (rsatoolbox.data.Dataset(side[rows]) for side in (a, c))
        rdms = (rsatoolbox.rdm.calc_rdm(one, "correlation") for one in sets)
        return rsatoolbox.rdm.compare(*rdms, method).item()

    pairs = table(report, "similarity").query("layer == 2 and network == '<b>a</b>'")
    found = pairs.set_index(["method", "images", "other"])["similarity"]
    within = np.mean([theirs(rows, "spearman") for rows in (slice(10), slice(10, 22))])
    assert found["whitened_cosine", "all", "c"] == pytest.approx(
        theirs(slice(22), "cosine_cov"), abs=1e-5
    )
    assert found["spearman", "within groups", "c"] == pytest.approx(within, abs=1e-5)
    assert found[:, :, "b"].tolist() == pytest.approx([1] * 6, abs=1e-5)
    summary = table(report, "similarity_summary").query("layer == 2 and method == 'cka'")
    expected = (1 + found["cka", "all", "c"]) / 2
    assert summary.query("model == 'b'")["to_others"].iloc[0] == pytest.approx(expected, abs=1e-5)

    geometry = table(report, "geometry").set_index(["network", "layer"])
    variances = np.linalg.eigvalsh(np.cov(c.T))
    ratio = variances.sum() ** 2 / (variances**2).sum()
    assert geometry.loc[("c", "2"), "participation_ratio"] == pytest.approx(ratio, rel=1e-5)
    assert geometry.loc[("d", "2"), "silent_units"] == 20
    assert np.isnan(geometry.loc[("c", "1"), "median_sparsity"])
    assert table(report, "probes").set_index("network")["mean"]["c"] > 0.9
    assert "d 2 has no RDM" in report.read_text()
    assert "<b>a" not in report.read_text()

    (tmp_path / "nets.py").write_text(NETWORKS.replace("nn.ReLU()", "nn.Softplus()"))
    again = table(run_study(tmp_path / "study.toml"), "geometry").set_index(["network", "layer"])
    assert again.loc[("d", "2"), "silent_units"] == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"pictures"', '"absent"', "No file matches 'absent'"),
        ('"pictures"', '["pictures", "nets.py"]', "both images and"),
        ('"pictures"', '"pictures/blue/0[01].png"', "4 or more images"),
        ("nets:other", "nets:absent", "Model 'c': nets:absent failed"),
        ('other"\nlayers = ["1", "2"]', 'other"\nlayers = ["0", "1", "2"]', "'c' has 3"),
        ('other"\nlayers = ["1", "2"]', 'other"', "set `layers`"),
        ("nets:other", "nets:unseeded", "other weights each time"),
        ("nets:other", "nets:noisy", "responds at random"),
        ("mean = 0.5", "size = 9", "cannot take the images"),
        ("mean = 0.5", "components = 9", "takes no `components`"),
        ("[images]", "[rsa]\n[images]", "`rsa` applies only to a study without"),
        ("[images]", "[performance]\n[images]", "needs recordings of the rodent"),
    ],
)
@pytest.mark.usefixtures("pixels")
def test_mistakes_are_refused_before_any_work(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        run_study(write_study(tmp_path, STUDY.replace(old, new)))
    assert not (tmp_path / "study_results").exists()


def test_images_are_read_as_a_viewer_shows_them(tmp_path):
    upright = np.zeros((6, 4, 3), np.uint8)
    upright[:3] = 255
    exif, paths = Image.Exif(), [tmp_path / f"{name}.png" for name in "abcd"]
    exif[274] = 6  # shown after a quarter turn to the right
    Image.fromarray(np.rot90(upright)).save(paths[0], exif=exif)
    Image.fromarray(upright[..., 0]).save(paths[1])
    Image.fromarray(np.dstack([0 * upright, 255 - upright[..., 0]])).save(paths[2])
    np.testing.assert_array_equal(read_images(paths[:3]).frames[:], [upright] * 3)
    Image.fromarray(upright[1:5]).save(paths[3])
    np.testing.assert_array_equal(read_images(paths, size=4).frames[:], [upright[1:5]] * 4)
    with pytest.raises(InputError, match="differ in size"):
        read_images(paths).frames[:]


@pytest.mark.usefixtures("simulator")
def test_the_rodent_demo_goes_from_the_simulator_to_every_figure(tmp_path):
    demo = demos.RodentDemo(seconds=0.2, frames=32, seeds=1, images=48)
    report = run_study(demos.write_rodent_demo(tmp_path, demo))
    assert len(list((tmp_path / "figures").glob("*.png"))) == 18
    assert "only 32 frames" in report.read_text()
    assert "Only RL Unplugged data tests" in report.read_text()
    assert table(report, "images").groupby("group").size().tolist() == [12] * 4
    assert len(table(report, "performance")) == 10
    assert table(report, "cloning_actuators")["input"].value_counts().tolist() == [38] * 4
    assert table(report, "geometry")["units"].tolist()[:4] == [16384, 8192, 2048, 128]


def test_given_responses_and_rdms_are_compared_with_every_layer(tmp_path, pixels):
    names = {}
    exec(NETWORKS, names)
    x = (pixels.transpose(0, 3, 1, 2) / 255 - 0.5).reshape(22, -1)
    linear = x @ names["first"]()[1].weight.detach().numpy().T
    np.savez(tmp_path / "acts.npz", early=linear, late=np.maximum(linear, 0))
    savemat(tmp_path / "brain.mat", {"rdm": pdist(linear, "correlation") - 0.5})
    text = STUDY.split('[models."b"]')[0].replace('"pictures"', '"pictures"\ncount = 15')
    text += '[models.network]\narrays = "acts.npz"\nlayers = ["early", "late"]\n'
    text += '[models.similarity]\nrdms = "brain.mat"\n'
    pairs = table(run_study(write_study(tmp_path, text)), "similarity")
    found = pairs.query("method == 'spearman' and images == 'all' and network == '<b>a</b>'")
    found = found.set_index(["other", "layer"])["similarity"]
    assert found["network"].tolist() == pytest.approx([1, 1], abs=1e-5)
    assert found["similarity", "Layer 1"] == pytest.approx(1, abs=1e-5)
    assert 0.5 < found["similarity", "Layer 2"] < 0.99

    (tmp_path / "pictures/blue/09.png").rename(tmp_path / "pictures/blue/010.png")
    with pytest.raises(InputError, match="which row is which image"):
        check_study(tmp_path / "study.toml")
    files = sorted(
        path.relative_to(tmp_path).as_posix()
        for path in tmp_path.glob("*/*/[0-9]*.png")
        if "pictures" in path.parts
    )
    (tmp_path / "order.csv").write_text("\n".join(["file", *files]))
    listed = check_study(write_study(tmp_path, text.replace('"pictures"', '"order.csv"')))
    assert "15 of 22" in listed.summary[0]


def test_a_wide_last_layer_is_probed_as_well_as_a_narrow_one():
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((120, 1))
    x = signal * rng.standard_normal(300) + rng.standard_normal((120, 300))
    splits = split_episodes(np.arange(120), count=3)
    assert (
        probe(describe(x, "correlation", "cpu", last=True), {"y": signal}, splits, "cpu")[
            "y"
        ].mean()
        > 0.95
    )


@pytest.mark.usefixtures("pixels")
def test_check_finds_every_bad_image_and_leaves_out_dead_voxels(tmp_path):
    responses = np.random.default_rng(0).random((22, 9))
    responses[4, :2] = np.nan
    np.save(tmp_path / "it.npy", responses)
    study = write_study(tmp_path, '[images]\nfiles = "pictures"\n[models.it]\narrays = "it.npy"')
    assert check_study(study).notes == ["2 units of it.npy have NaN, and are left out."]
    (tmp_path / "pictures/blue/03.png").write_text("junk")
    Image.new("RGB", (5, 5)).save(tmp_path / "pictures/red/20.png")
    with pytest.raises(
        InputError, match=r"2 problems:\n.*03.png cannot.*\n.*20.png.*differ in size"
    ):
        check_study(study)


@pytest.mark.usefixtures("pixels")
def test_groups_are_whole_paths_through_links_and_never_our_figures(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/red").symlink_to((tmp_path / "pictures/blue").rename(tmp_path / ".kept"))
    for folder in ("old_results/.layermatch", "old_results/figures"):
        (tmp_path / folder).mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(tmp_path / "old_results/figures/rdms.png")
    shown = choose_images(ImageSettings(files=".", count=21), tmp_path, seed=0)
    assert shown.sources["group"].value_counts().to_dict() == {"pictures/red": 11, "more/red": 10}
