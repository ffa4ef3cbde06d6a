"""BIDS sidecars and the layout of fMRIPrep's output."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from layermatch.data.errors import InputError, reading
from layermatch.io.entities import (
    RunFile,
    canonical,
    in_run_order,
    includes,
    parse_entities,
    run_file,
)

DEFAULT_SPACE = "MNI152NLin2009cAsym"
_ENDING = re.compile(r"(\.dtseries|\.func)?\.(nii(\.gz)?|gii|npy|npz|mat)$")
_OUTPUTS = ("desc-preproc_bold.nii*", "bold.func.gii", "bold.dtseries.nii")


def read_sidecar(image: Path) -> dict[str, Any]:
    """An image's metadata, with what it inherits from the folders of its data set."""
    image = image.absolute()
    folders = [image.parent]
    while len(folders) < 4 and _has_parent_in_data_set(folders[-1]):
        folders.append(folders[-1].parent)
    own = image.with_name(_ENDING.sub("", image.name) + ".json")
    entities, sidecars = parse_entities(image.name), []
    for folder in reversed(folders):
        found = [*folder.glob("bold.json"), *folder.glob("*_bold.json")]
        named = [path for path in found if path.name == "bold.json" or parse_entities(path.name)]
        inherited = [path for path in named if includes(entities, parse_entities(path.name))]
        sidecars += sorted(inherited, key=lambda path: len(parse_entities(path.name)))
    metadata: dict[str, Any] = {}
    for path in [*sidecars, own] if os.path.lexists(own) else sidecars:
        with reading(path, "a JSON object", TypeError):
            metadata.update(json.loads(path.read_text(encoding="utf-8-sig")))
    return metadata


def _has_parent_in_data_set(folder: Path) -> bool:
    return folder.name == "func" or folder.name.startswith(("sub-", "ses-"))


def fmriprep_spaces(
    folder: Path, participants: Sequence[str] = (), tasks: Sequence[str] = ()
) -> dict[str, list[RunFile]]:
    """The preprocessed runs by space, volumes first. No `participants` or `tasks` means all."""
    found = [p for name in _OUTPUTS for p in sorted(folder.glob(f"sub-*/**/func/sub-*_{name}"))]
    files = list(map(run_file, found))
    if not files:
        raise InputError(f"{folder} has no sub-*/func/*_desc-preproc_bold.nii.gz from fMRIPrep.")
    for key, wanted in (("sub", participants), ("task", tasks)):
        files = _select(files, key, [value.removeprefix(f"{key}-") for value in wanted])
    by_space: dict[str, list[RunFile]] = {}
    for file in files:
        by_space.setdefault(_space_of(file.path), []).append(file)
    return by_space


def find_fmriprep(
    folder: Path, participants: Sequence[str], tasks: Sequence[str], space: str | None
) -> list[RunFile]:
    """The preprocessed runs in one space."""
    by_space = fmriprep_spaces(folder, participants, tasks)
    if space is None:
        volumes = [name for name, files in by_space.items() if _is_volume(files[0].path)]
        options = [n for n in volumes if n.split("_")[0] == DEFAULT_SPACE] or volumes or [*by_space]
    elif space in by_space:
        options = [space]
    else:
        options = [name for name in by_space if name.split("_")[0] == space]
    if len(options) != 1:
        raise InputError(f"Set `space` to one of those in {folder}: {', '.join(by_space)}.")
    return in_run_order(by_space[options[0]])


def fmriprep_mask(bold: Path) -> Path | None:
    """Surfaces have none."""
    if not _is_volume(bold):
        return None
    stem = bold.name.partition("_desc-preproc")[0]
    return _sibling(bold, [f"{stem}_desc-brain_mask.nii.gz", f"{stem}_desc-brain_mask.nii"])


def fmriprep_confounds(bold: Path) -> Path:
    """Matched by entity value, since run numbers are padded in some names and not in others."""
    tables = [run_file(path) for path in sorted(bold.parent.glob("*_desc-confounds_*.tsv"))]
    entities = run_file(bold).entities
    names = [
        table.path.name
        for table in tables
        if table.entities.keys() == entities.keys() and includes(entities, table.entities)
    ]
    return _sibling(bold, names[::-1] or ["its desc-confounds_timeseries.tsv"])


def _sibling(bold: Path, names: Sequence[str]) -> Path:
    for name in names:
        if os.path.lexists(bold.with_name(name)):
            return bold.with_name(name)
    raise InputError(f"{bold} lacks {names[0]} beside it.")


def _is_volume(path: Path) -> bool:
    return "_desc-preproc_bold.nii" in path.name


def _space_of(path: Path) -> str:
    entities = parse_entities(path.name)
    details = [f"_{key}-{entities[key]}" for key in ("res", "den") if key in entities]
    return entities.get("space", "func") + "".join(details)


def _select(files: list[RunFile], key: str, wanted: Sequence[str]) -> list[RunFile]:
    present = {canonical(value): value for f in files if (value := f.entities.get(key))}
    if absent := [value for value in wanted if canonical(value) not in present]:
        raise InputError(f"There is no {key}-{absent[0]}, only {', '.join(present.values())}.")
    keep = {canonical(value) for value in wanted}
    return [f for f in files if not keep or canonical(f.entities.get(key, "")) in keep]
