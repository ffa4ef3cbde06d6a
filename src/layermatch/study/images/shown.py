"""The images that every network is shown."""

import glob
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError, Problems
from layermatch.data.sample import Sample, draw
from layermatch.io import images, read_recording
from layermatch.io.entities import named_by
from layermatch.study.outputs import STATE
from layermatch.study.schema import ImageSettings
from layermatch.study.steps import Step
from layermatch.worlds.rodent import samples

MIN_IMAGES = 4
MAX_BYTES = 2 * 10**9
_TABLES = (".tsv", ".csv")


@dataclass(frozen=True, eq=False)
class Rows:
    """Where the shown images are among the `total` rows of an array that has one for each file."""

    shown: NDArray[np.intp]
    total: int


@dataclass(frozen=True, eq=False)
class Shown:
    sample: Sample
    step: Step
    """Gives the sample to other steps."""
    sources: pd.DataFrame
    """Each image's file and group, and its frame if the file is a recording."""
    description: str
    rows: Rows | None = None
    """There are none where the order of the images is in doubt."""

    @property
    def rodent(self) -> bool:
        return samples.is_rodent(self.sample.recordings[0])


def matching(patterns: list[str], root: Path) -> list[Path]:
    """The files that `patterns` match. A folder stands for the images anywhere inside it."""
    found: list[Path] = []
    for pattern in patterns:
        names = named_by(pattern, root)
        paths = [file for name in names for file in _files(root / name) if not _is_result(file)]
        if not paths:
            raise InputError(f"{pattern!r} in {root} holds no image.")
        found += sorted(paths, key=_by_number)
    return list({path.resolve(): path for path in found}.values())


def choose_images(settings: ImageSettings, root: Path, seed: int) -> Shown:
    paths, groups = matching(settings.files, root), None
    if listed := len(paths) == 1 and paths[0].suffix.lower() in _TABLES:
        paths, groups = images.read_listing(paths[0])
    pictures = [path.suffix.lower() in images.SUFFIXES for path in paths]
    if any(pictures) and not all(pictures):
        raise InputError(f"`files` has both images and {paths[pictures.index(False)]}.")
    if all(pictures):
        shown = _from_files(paths, groups, settings, seed)
        orders: list[Any] = [_by_number, str, lambda path: path, lambda path: str(path).lower()]
        listed = listed or len(paths) == len(settings.files)
        if not (listed or all(paths == sorted(paths, key=order) for order in orders)):
            shown = replace(shown, rows=None)
    else:
        shown = _from_recordings(paths, settings, seed)
    shape = shown.sample.recordings[0].frames.shape[1:]
    if len(shown.sample) * np.prod(shape) > MAX_BYTES:
        raise InputError(
            f"{len(shown.sample):,} images of {shape[1]} x {shape[0]} pixels are past the limit of "
            f"{MAX_BYTES / 1e9:.0f} GB. Set a smaller `size` or `count` in [images]."
        )
    names = [p.relative_to(root) if p.is_relative_to(root) else p for p in shown.sources["file"]]
    return replace(shown, sources=shown.sources.assign(file=[p.as_posix() for p in names]))


def reopen(paths: list[Path], indices: list[NDArray[np.intp]], groups: NDArray[np.str_]) -> Sample:
    return Sample(list(map(read_recording, paths)), indices, groups)


def read_files(paths: list[Path], size: int | None, groups: NDArray[np.str_]) -> Sample:
    return Sample([images.read_images(paths, size)], [np.arange(len(paths))], groups)


def _from_files(
    paths: list[Path], groups: list[str] | None, settings: ImageSettings, seed: int
) -> Shown:
    _check_count(len(paths))
    folders = [path.absolute().parent for path in paths]
    top = Path(os.path.commonpath(folders))
    names = groups or [f.relative_to(top).as_posix() if f != top else f.name for f in folders]
    table = pd.DataFrame({"file": paths, "group": names})
    shuffled = table.sample(frac=1, random_state=seed)
    turns = shuffled.groupby("group").cumcount().sort_values(kind="stable")
    chosen = table.loc[np.sort(turns.index[: settings.count])].sort_values("group", kind="stable")
    problems = Problems()
    shapes = {path: problems.attempt(images.image_shape, path) for path in chosen["file"]}
    problems.attempt(images.check_shapes, shapes, settings.size)
    problems.raise_any()
    arguments = list(chosen["file"]), settings.size, chosen["group"].to_numpy(str)
    step = Step("Reading images", read_files, *arguments)
    cut = f", each cut to its central square at {settings.size} pixels" if settings.size else ""
    what = f"{len(chosen):,} of {len(paths):,} image files{cut}"
    return Shown(step.call(), step, chosen, what, Rows(chosen.index.to_numpy(), len(paths)))


def _from_recordings(paths: list[Path], settings: ImageSettings, seed: int) -> Shown:
    if settings.size:
        raise InputError("[images] `size` applies only to image files.")
    files = {read_recording(path): path for path in paths}
    if len({play.frames.shape[1:] for play in files}) > 1:
        raise InputError("The recordings' frames differ in size.")
    if rodent := any(map(samples.is_rodent, files)):
        sample = samples.sample(list(files), settings.count, held_out=True, seed=seed)
    else:
        frames, games = [np.arange(len(p)) for p in files], [p.game or "frames" for p in files]
        sample = draw(list(files), frames, games, settings.count, seed)
    _check_count(len(sample))
    used = [files[play] for play in sample.recordings]
    sources = pd.DataFrame(
        {
            "file": sample.gather(lambda play, at: [files[play]] * len(at)),
            "frame": np.concatenate(sample.indices),
            "group": sample.groups,
        }
    )
    what = (
        f"{len(sample):,} frames of {sample.episodes.max() + 1} {'held-out ' * rodent}episodes, "
        f"drawn equally from {', '.join(dict.fromkeys(sample.groups))}"
    )
    return Shown(sample, Step(None, reopen, used, sample.indices, sample.groups), sources, what)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = glob.glob("**/*", root_dir=path, recursive=True)  # follows links, skips hidden names
    return [path / name for name in names if name.lower().endswith(images.SUFFIXES)]


def _is_result(path: Path) -> bool:
    return path.parent.name == "figures" and (path.parent.parent / STATE).exists()


def _by_number(path: Path) -> list[str]:
    """Puts 2 before 10."""
    return [p.zfill(20) if p.isdecimal() else p for p in re.split(r"(\d+)", str(path))]


def _check_count(count: int) -> None:
    if count < MIN_IMAGES:
        raise InputError(f"A comparison needs {MIN_IMAGES} or more images, but there are {count}.")
