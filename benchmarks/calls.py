"""The library calls of the survey. Each function makes its inputs, and returns the timed work."""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.jobs.job import autocorrelated, encoding_data
from benchmarks.jobs.rsa import patterns
from benchmarks.measuring import Work


def scratch() -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    return Path(folder)


def ball(voxels: int):
    """A grid of 2.5 mm whose mask is a ball of about so many voxels."""
    from layermatch.data.bold import Grid

    radius = (voxels * 3 / 4 / np.pi) ** (1 / 3)
    places = np.indices([2 * int(radius) + 5] * 3) - int(radius) - 2
    return Grid((places**2).sum(0) <= radius**2, np.diag([2.5, 2.5, 2.5, 1]), "T1w")


def record(network: str, count: int) -> Work:
    from layermatch.networks import record
    from layermatch.networks.dqn import DQN
    from layermatch.networks.resnet import ResNet

    model, shape = (DQN(3), (4, 84, 84)) if network == "dqn" else (ResNet(), (3, 64, 64))
    inputs = np.random.default_rng(0).integers(256, size=(count, *shape), dtype=np.uint8)
    return lambda: len(record(model, inputs, model.feature_layers))


def components(samples: int, units: int) -> Work:
    """One batch stands for them all, so that the input takes no memory."""
    from layermatch.analysis.components import fit_basis

    x = patterns(min(samples, 5000), units)
    return lambda: len(fit_basis(x[at % len(x) :][:500] for at in range(0, samples, 500)).mean)


def bold(runs: int, volumes: int, voxels: int) -> Work:
    from layermatch import simulate
    from layermatch.analysis.cleaning import drift_basis
    from layermatch.io.scans import inspect_scan
    from layermatch.study.runs.compute.bold import clean_bold

    grid, folder, rng = ball(voxels), scratch(), np.random.default_rng(0)
    paths = [folder / f"run-{run}_bold.nii.gz" for run in range(runs)]
    for path in paths:
        simulate.write_bold(
            500 + 5 * rng.standard_normal((volumes, grid.mask.sum())), grid, 1, path
        )
    kept, drift = [np.arange(volumes)] * runs, [drift_basis(volumes, 1, 100)] * runs
    return lambda: len(clean_bold(list(map(inspect_scan, paths)), grid, kept, drift).data)


def encoding(*shape: int) -> Work:
    """BOLD is stored voxel by voxel, as `image[mask].T` gives it."""
    from layermatch.analysis import encoding

    x, y, runs = encoding_data(*shape)
    y = np.asfortranarray(y)
    return lambda: encoding.significance(encoding.ridge(x, y, runs=runs)).p[0]


def decoding(runs: int, samples: int, features: int) -> Work:
    from layermatch.analysis import decoding

    x, y, labels = encoding_data(runs, samples, features, 4)
    moves = x[:, :10].mean(1) + y[:, 0] > 0.3
    return lambda: decoding.significance(decoding.decode(x, moves, runs=labels)).p


def glm(runs: int, volumes: int, voxels: int) -> Work:
    import pandas as pd

    from layermatch.analysis import glm

    rng, grid = np.random.default_rng(0), ball(voxels)
    x, y = (
        np.split(autocorrelated(rng, runs, volumes, n, 0.4), runs) for n in (8, grid.mask.sum())
    )
    tables = [pd.DataFrame(run, columns=list("abcdefgh")) for run in x]

    def work() -> int:
        fit = glm.fit_glm(tables, y, {"t": "a", "F": list("bcd")})
        return sum(len(glm.find_clusters(fit, test, grid).table) for test in "tF")

    return work


def information(samples: int, units: int) -> Work:
    from layermatch.analysis.information import mutual_information

    x = patterns(samples, units + 1)
    return lambda: mutual_information(x[:, 1:], x[:, 0] + x[:, 1], discrete=False)[0]


def gradients(count: int) -> Work:
    import torch

    from layermatch.networks.attribution import guided_backprop
    from layermatch.networks.dqn import DQN

    network, stacks = DQN(3), 255 * torch.rand(count, 4, 84, 84)
    return lambda: len(guided_backprop(network, stacks, "conv3", torch.arange(count) % 64))


def layer(items: int, units: int) -> Work:
    from layermatch.analysis import geometry, rsa

    x, y = patterns(items, units), patterns(items, units, 1)
    return lambda: (len(rsa.rdm(x)), rsa.cka(x, y), geometry.dimensionality(x))


def probes(samples: int, units: int) -> Work:
    from layermatch.analysis import probes

    x, episodes = patterns(samples, units), np.arange(samples) // (samples // 48)
    x[:, :4] += np.eye(4)[episodes % 4]
    splits = probes.split_episodes(episodes, episodes % 4)
    return lambda: (
        probes.classify(x, episodes % 4, splits),
        probes.regress(x, x[:, :3] ** 2, splits),
    )


def figure(voxels: int) -> Work:
    from layermatch.report import brains
    from layermatch.report.section import Section

    grid = ball(voxels)
    r, mean = np.random.default_rng(0).random((2, grid.mask.sum()))

    def work() -> None:
        out = Section("")
        out.figure("map", "", brains.score_map(r, r > 0.5, grid, mean, "r"), "", table="voxels")
        out.save("voxels", brains.voxel_places(grid).assign(r=r, p=r))
        out.map("r", r, grid)

    return work


def look_ups(count: int) -> Work:
    from layermatch.study.steps import Cache, Step

    folder = scratch()
    steps = [Step("step", np.full, 1000, number) for number in range(count)]
    Cache(folder).run(steps)
    return lambda: len(Cache(folder).run(steps))


def _rows(name: str, function, *shapes: tuple) -> dict:
    return {name.format(*shape): (function, *shape) for shape in shapes}


CALLS = {
    **_rows(
        "`record`, 4 layers of a {}: {:,} inputs",
        record,
        ("dqn", 10),
        ("dqn", 10_000),
        ("resnet", 2048),
    ),
    **_rows("Components: {:,} x {:,}", components, (500, 50), (4000, 12_800), (300_000, 3136)),
    **_rows(
        "BOLD from gzip, cleaned: {} runs x {} volumes x {:,} voxels",
        bold,
        (30, 200, 200),
        (3, 200, 200_000),
    ),
    **_rows(
        "Ridge with p-values: {} runs x {} volumes, {:,} features, {:,} voxels",
        encoding,
        *[(3, 200, 50, 200), (30, 200, 50, 200), (3, 200, 10_000, 200), (3, 200, 50, 200_000)],
    ),
    **_rows(
        "Decoding with p: {} runs x {:,} samples, {:,} features",
        decoding,
        (3, 200, 50),
        (30, 200, 50),
        (11, 1500, 400),
        (3, 200, 2000),
    ),
    **_rows(
        "GLM with t and F clusters: {} runs x {} volumes x {:,} voxels",
        glm,
        (3, 200, 200),
        (30, 200, 200),
        (3, 200, 200_000),
    ),
    **_rows("Mutual information: {:,} x {:,}", information, (200, 49), (2000, 3136)),
    **_rows("Guided gradients: {} filters", gradients, (64,)),
    **_rows("RDM, CKA and dimensions: {:,} x {:,}", layer, (50, 50), (10_000, 50), (2048, 10_000)),
    **_rows("Both probes: {:,} x {:,}", probes, (192, 50), (4800, 256)),
    **_rows("A map as figure, table and NIfTI: {:,} voxels", figure, (200,), (200_000,)),
    **_rows("Cache look-ups: {:,} steps", look_ups, (10,), (2000,)),
}
