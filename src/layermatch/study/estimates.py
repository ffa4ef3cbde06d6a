"""Roughly how much memory and disk a study needs, from the sizes of its largest arrays."""

from dataclasses import dataclass

import torch

from layermatch.analysis.encoding.fit import CHUNK_BYTES
from layermatch.study.images.gallery import Gallery
from layermatch.study.runs.compute.bold import RUNS_AT_ONCE
from layermatch.study.runs.datasets import Dataset
from layermatch.study.runs.plan import Plan
from layermatch.study.schema import DEFAULT_COMPONENTS

_LIBRARIES = 0.8e9
_FIGURES = 2e7
_PASS_BYTES_A_PIXEL = 128 * 100
"""For a batch on its way through a convolutional network."""
_RESULT_BYTES_A_VOXEL = 400


@dataclass(frozen=True)
class Estimate:
    memory_bytes: float
    """At the peak, in one process."""
    disk_bytes: float
    """For the cache and the results."""


def of_runs(plan: Plan) -> Estimate:
    parts = [_of_dataset(plan, dataset) for dataset in plan.datasets]
    memory = max(part.memory_bytes for part in parts)
    return Estimate(_LIBRARIES + memory, _FIGURES + sum(part.disk_bytes for part in parts))


def of_images(gallery: Gallery) -> Estimate:
    pairs, networks = len(gallery.shown.sample) ** 2, len(gallery.members)
    describing = 2 * max(member.activation_bytes for member in gallery.members) + 60 * pairs
    height, width = gallery.shown.sample.recordings[0].frames.shape[1:3]
    describing += _PASS_BYTES_A_PIXEL * height * width
    comparing, stored = 12 * networks * pairs, 8 * networks * len(gallery.roster.layers) * pairs
    return Estimate(_LIBRARIES + max(describing, comparing), _FIGURES + stored)


def _of_dataset(plan: Plan, dataset: Dataset) -> Estimate:
    models, study = plan.models[dataset].values(), plan.study
    volumes = sum(len(run.scan.times_s) for run in dataset.imaging)
    voxels = int(dataset.grid.mask.sum()) if volumes else 0
    widths = [
        (len(m.layers) * (m.settings.components or DEFAULT_COMPONENTS) or 20)
        * (len(m.settings.lags_s) + 1)
        for m in models
    ]
    bold, samples = 4 * volumes * voxels, max((m.sample_bytes for m in models), default=0)
    nulls = 4 * volumes * (study.encoding.resamples or 20_000)
    reading = min(RUNS_AT_ONCE, torch.get_num_threads(), len(dataset.runs))
    peaks = [
        2 * samples,
        bold + 3 * reading * bold / len(dataset.runs),
        bold + min(CHUNK_BYTES, 3 * max(bold, nulls)) + 16 * volumes * max(widths, default=0),
    ]
    if study.glm:
        peaks.append(3 * bold)
    if study.rsa:
        rdms = sum(len(model.layers) or 1 for model in models)
        peaks.append(12 * rdms * study.rsa.max_frames**2)
        if regions := len(plan.region_names[dataset]):
            peaks.append(bold + 8 * (regions + rdms) * volumes**2)
    bases = sum(m.sample_bytes * DEFAULT_COMPONENTS / m.settings.basis_frames for m in models)
    results = _RESULT_BYTES_A_VOXEL * voxels * len(widths)
    return Estimate(max(peaks), bold + 8 * volumes * sum(widths) + 3 * bases + results)
