"""A study's regions and their groups, from its atlases."""

import re
from pathlib import Path

import numpy as np

from layermatch.data.bold import Grid, Regions, RegionSet
from layermatch.data.errors import InputError, unknown
from layermatch.io.atlases import Atlas, check_atlas, fetch_atlases, open_atlas, read_regions
from layermatch.study.runs.datasets import Dataset
from layermatch.study.runs.inputs import Inputs
from layermatch.study.schema import RegionSettings
from layermatch.study.steps import Step

# Patterns for the label names of Harvard-Oxford and Juelich, with only letters and digits kept.
PAPER_REGIONS = {
    "V1/V2": "visualcortexv[12]",
    "V3/V4": "visualcortexv[34]",
    "LOC inferior": "lateraloccipitalcortexinferior",
    "MTG": "middletemporalgyrus",
    "IT": "inferiortemporalgyrus",
    "LOC superior": "lateraloccipitalcortexsuperior",
    "SPL": "^(left|right)?superiorparietallobule$",
    "SMG": "supramarginalgyrus",
    "precuneus": "precune",
    "motor": "primarymotorcortex|premotorcortex",
    "SMA": "juxtapositionallobule",
    "SFG": "superiorfrontalgyrus",
}
_PARIETAL = ["LOC superior", "SPL", "SMG", "precuneus"]
PAPER_GROUPS = {
    "early visual": ["V1/V2", "V3/V4"],
    "posterior parietal": _PARIETAL,
    "motor and frontal": ["motor", "SMA", "SFG"],
}
PAPER_STREAMS = {"dorsal": _PARIETAL, "ventral": ["LOC inferior", "MTG", "IT"]}


def plan_regions(
    inputs: Inputs, settings: RegionSettings, dataset: Dataset
) -> tuple[Step, list[str]]:
    """Check the atlases and every name, and give the step that resamples them.

    The names beside it are the groups, or the regions if there are no groups.
    """

    def path(text: str) -> Path:
        return inputs.path(text.replace("{sub}", dataset.participant))

    if dataset.grid.files and settings.preset:
        raise InputError("[regions] `preset` is for volumes. Name `atlases` on the BOLD's mesh.")
    usual = "MNI152" if settings.preset else None
    atlases = [
        open_atlas(path(a.image), path(a.labels) if a.labels else None, a.space or usual)
        for a in settings.atlases
    ]
    for atlas in (atlases := atlases or fetch_atlases()):
        check_atlas(atlas, dataset.grid)
    labels = list(dict.fromkeys(name for atlas in atlases for name in atlas.names.values()))
    members = _paper_members(labels) if settings.preset else {name: [name] for name in labels}
    groups = settings.groups or (PAPER_GROUPS if settings.preset else {})
    streams = {"dorsal": settings.dorsal, "ventral": settings.ventral} if settings.dorsal else {}
    streams = streams or (PAPER_STREAMS if settings.preset else {})
    for name in (name for names in [*groups.values(), *streams.values()] for name in names):
        if name not in members:
            raise unknown("region", name, members)
    arguments = atlases, dataset.grid, settings.threshold_percent, members, groups, streams
    return Step(f"Resampling regions {dataset.name}".strip(), make_regions, *arguments), list(
        groups or members
    )


def make_regions(
    atlases: list[Atlas],
    grid: Grid,
    threshold_percent: float,
    members: dict[str, list[str]],
    groups: dict[str, list[str]],
    streams: dict[str, list[str]],
) -> RegionSet:
    labelled: Regions = {}
    for atlas in atlases:
        for name, voxels in read_regions(atlas, grid, threshold_percent).items():
            labelled[name] = labelled.get(name, False) | voxels
    if not (regions := _unions(members, labelled)):
        raise InputError("no region has a voxel inside the mask. Check the atlas's space.")
    empty = [name for name in members if name not in regions]
    return RegionSet(regions, _unions(groups, regions), _unions(streams, regions), empty)


def _unions(members: dict[str, list[str]], parts: Regions) -> Regions:
    joined = {
        name: np.any([parts[part] for part in names if part in parts], axis=0)
        for name, names in members.items()
    }
    return {name: np.asarray(voxels) for name, voxels in joined.items() if voxels.any()}


def _paper_members(labels: list[str]) -> dict[str, list[str]]:
    plain = {label: re.sub(r"[^a-z0-9]", "", label.lower()) for label in labels}
    members = {
        region: [label for label in labels if re.search(pattern, plain[label])]
        for region, pattern in PAPER_REGIONS.items()
    }
    if missing := [region for region, found in members.items() if not found]:
        raise InputError(
            f"The atlases have no label for {', '.join(missing)}. "
            "The paper's regions need both Harvard-Oxford and Juelich."
        )
    return members
