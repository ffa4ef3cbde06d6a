"""All that the sections need of a layer, computed while its activations are in memory."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from layermatch.analysis import geometry, rsa
from layermatch.analysis.arrays import finite_matrix, varies
from layermatch.analysis.components import fit_basis
from layermatch.analysis.rsa.distances import find_distance
from layermatch.data.device import choose_device
from layermatch.data.errors import located
from layermatch.data.sample import Sample
from layermatch.networks import record
from layermatch.worlds.rodent import samples

SHARE = 0.85
PROBE_FEATURES = 256
THUMBNAIL = 128
MOST_FLAT = 0.1


@dataclass(frozen=True)
class Layer:
    units: int
    flat_images: int
    """How many images leave all units equal, where the study's distance is then undefined."""
    rdm: rsa.RDM | None
    """Of the other images, labelled by number. There is none if over `MOST_FLAT` are flat."""
    euclidean: rsa.RDM | None
    """There is none, and no `dimensions`, if all images give the same activity."""
    dimensions: geometry.Dimensionality | None
    sparsity: NDArray[np.float64] | None
    """There is none for a layer with negative values."""
    features: NDArray[np.float32] | None
    """Of the last layer only: its units, or its first `PROBE_FEATURES` components."""


def describe_network(
    network: nn.Module, names: list[str], sample: Sample, distance: str, device: str
) -> list[Layer]:
    network.to(choose_device(device))
    parts = [
        dict(record(network, recording, names, samples=indices))
        for recording, indices in zip(sample.recordings, sample.indices, strict=True)
    ]
    described = []
    for name in names:
        with located(f"Layer {name!r}"):
            activity = finite_matrix(np.concatenate([part.pop(name) for part in parts]), name)
            described.append(describe(activity, distance, device, last=name == names[-1]))
    return described


def describe_spaces(sample: Sample, distance: str, device: str) -> dict[str, Layer]:
    spaces = {"pixels": sample.frames()}
    if samples.is_rodent(sample.recordings[0]):
        spaces["actions"] = samples.targets(sample)["action"]
    return {
        k: describe(finite_matrix(v, k), distance, device, last=False) for k, v in spaces.items()
    }


def pick(layers: list[Layer], depth: int) -> Layer:
    return layers[depth]


def repeat(layers: list[Layer], depth: int) -> list[Layer]:
    return layers * depth


def comparable(rdms: dict[str, rsa.RDM | None]) -> dict[str, rsa.RDM]:
    """Those that exist, on the images that all of them have."""
    present = {name: rdm for name, rdm in rdms.items() if rdm is not None}
    counts = pd.Series(
        np.concatenate([[], *(rdm.labels for rdm in present.values())])
    ).value_counts()
    shared = np.sort(counts.index[counts == len(present)].to_numpy(int))
    return {name: rdm.subset(shared) for name, rdm in present.items()}


def thumbnail(rdm: rsa.RDM | None) -> NDArray[Any]:
    if rdm is None:
        return np.full((THUMBNAIL, THUMBNAIL), np.nan)
    way = cv2.INTER_AREA if len(rdm) > THUMBNAIL else cv2.INTER_NEAREST_EXACT
    small = cv2.resize(rdm.distances, (THUMBNAIL, THUMBNAIL), interpolation=way)
    return small if rdm.distance == "correlation" else small / (small.max() or 1)


def describe(x: NDArray[Any], distance: str, device: str, *, last: bool) -> Layer:
    patterned = np.flatnonzero(varies(x.T) | (not find_distance(distance).needs_spread))
    flat, rdm, euclidean, dimensions = len(x) - len(patterned), None, None, None
    if varied := varies(x).any():
        euclidean = rsa.rdm(x, "euclidean", device=device)
        narrow = x.shape[1] < len(x)
        dimensions = geometry.dimensionality(x if narrow else euclidean, share=SHARE, device=device)
    if distance == "euclidean":
        rdm = euclidean
    elif varied and flat <= MOST_FLAT * len(x):
        rdm = rsa.rdm(x[patterned] if flat else x, distance, labels=patterned, device=device)
    sparsity = geometry.sparsity(x) if x.min() >= 0 else None
    features = _narrowed(x) if last and varied else None
    return Layer(x.shape[1], flat, rdm, euclidean, dimensions, sparsity, features)


def _narrowed(x: NDArray[Any]) -> NDArray[np.float32]:
    if x.shape[1] <= PROBE_FEATURES:
        return x.astype(np.float32)
    return fit_basis([x], PROBE_FEATURES).project(torch.tensor(x)).numpy()
