"""The images that every network is shown."""

import glob
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.sample import Sample, draw
from layermatch.io import images, read_recording
from layermatch.study.schema import ImageSettings
from layermatch.study.steps import Step
from layermatch.worlds.rodent import samples

MIN_IMAGES = 4


@dataclass(frozen=True, eq=False)
class Shown:
    sample: Sample
    step: Step
    """Gives the sample to other steps."""
    sources: pd.DataFrame
    """Each image's file and group, and its frame if the file is a recording."""
    description: str

    @property
    def rodent(self) -> bool:
        return samples.is_rodent(self.sample.recordings[0])


def matching(patterns: list[str], root: Path) -> list[Path]:
    """The files that `patterns` match. A folder stands for the images anywhere inside it."""
    found: list[Path] = []
    for pattern in (str(Path(pattern).expanduser()) for pattern in patterns):
        exact = [pattern] if (root / pattern).exists() else []
        names = exact or glob.glob(pattern, root_dir=root, recursive=True)
        paths = [file for name in sorted(names) for file in _files(root / name)]
        if not paths:
            raise InputError(f"No file matches {pattern!r} in {root}.")
        found += paths
    return list({path.resolve(): path for path in found}.values())


def choose_images(settings: ImageSettings, root: Path, seed: int) -> Shown:
    paths = matching(settings.files, root)
    pictures = [path.suffix.lower() in images.SUFFIXES for path in paths]
    if any(pictures) and not all(pictures):
        raise InputError(f"`files` has both images and {paths[pictures.index(False)]}.")
    if settings.size and not any(pictures):
        raise InputError("[images] `size` applies only to image files.")
    shown = (_from_files if all(pictures) else _from_recordings)(paths, settings, seed)
    _check_count(len(shown.sample))
    names = [p.relative_to(root) if p.is_relative_to(root) else p for p in shown.sources["file"]]
    return replace(shown, sources=shown.sources.assign(file=[p.as_posix() for p in names]))


def reopen(paths: list[Path], indices: list[NDArray[np.intp]], groups: NDArray[np.str_]) -> Sample:
    return Sample(list(map(read_recording, paths)), indices, groups)


def read_files(paths: list[Path], size: int | None, groups: NDArray[np.str_]) -> Sample:
    return Sample([images.read_images(paths, size)], [np.arange(len(paths))], groups)


def _from_files(paths: list[Path], settings: ImageSettings, seed: int) -> Shown:
    _check_count(len(paths))
    drawn = np.sort(np.random.default_rng(seed).permutation(len(paths))[: settings.count])
    chosen = sorted(
        (paths[number] for number in drawn), key=lambda path: path.absolute().parent.name
    )
    groups = np.array([path.absolute().parent.name for path in chosen])
    step = Step("Reading images", read_files, chosen, settings.size, groups)
    cut = f", each cut to its central square at {settings.size} pixels" if settings.size else ""
    what = f"{len(chosen):,} of {len(paths):,} image files{cut}, grouped by folder"
    return Shown(step.call(), step, pd.DataFrame({"file": chosen, "group": groups}), what)


def _from_recordings(paths: list[Path], settings: ImageSettings, seed: int) -> Shown:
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
    inside = [file for file in path.rglob("*") if file.suffix.lower() in images.SUFFIXES]
    return sorted(f for f in inside if not any(p[0] == "." for p in f.relative_to(path).parts))


def _check_count(count: int) -> None:
    if count < MIN_IMAGES:
        raise InputError(f"A comparison needs {MIN_IMAGES} or more images, but there are {count}.")
