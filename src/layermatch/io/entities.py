"""Finding each run's files, and pairing them by what their names say."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.io.cross import run_labels

Entities = dict[str, str]
RUN_KEYS = ("sub", "ses", "task", "date", "acq", "dir", "run")
_PLACEHOLDER = re.compile(r"\{(sub|ses|task|run)\}")
_CROSS_KEYS = {"participant": "sub", "game": "task", "day": "date", "run": "run"}


@dataclass(frozen=True)
class RunFile:
    path: Path
    entities: Entities
    """The entities that tell runs apart, as they are spelt."""
    listed: bool = False
    """Whether its run is only its place in a list."""
    others: tuple[Path, ...] = ()
    """The right hemisphere's file, if `path` is the left's."""

    @property
    def label(self) -> str:
        return label(self.entities) or self.path.name


def parse_entities(name: str) -> Entities:
    """The key-value pairs of a BIDS file name."""
    return dict(re.findall(r"(?:^|_)([a-z]+)-([a-zA-Z0-9+]+)", name))


def label(entities: Entities) -> str:
    return "_".join(f"{key}-{entities[key]}" for key in RUN_KEYS if key in entities)


def plain(value: str) -> str:
    """Only the letters and digits, which is all that a BIDS label may hold."""
    return re.sub(r"[\W_]", "", value)


def canonical(value: str) -> str:
    """One spelling for values that mean the same: 1 and 01, or pong and Pong."""
    return str(int(value)) if value.isdecimal() else plain(value).lower()


def agree(a: Entities, b: Entities) -> bool:
    """Whether no entity has different values in the two."""
    return all(canonical(a[key]) == canonical(b[key]) for key in a.keys() & b.keys())


def includes(entities: Entities, wanted: Entities) -> bool:
    return wanted.keys() <= entities.keys() and agree(entities, wanted)


def run_order(entities: Entities) -> list[tuple[int, str]]:
    """A sort key that puts run 2 before run 10."""
    values = [canonical(entities.get(key, "")) for key in RUN_KEYS]
    return [(int(value), "") if value.isdecimal() else (-1, value) for value in values]


def find_files(patterns: Sequence[str], root: Path) -> list[RunFile]:
    """The files that `patterns` match, relative to `root`, in run order.

    Entities come from BIDS names, Cross et al.'s names, or `{sub}`, `{ses}`, `{task}` and `{run}`
    in a pattern. Files listed one by one whose names say nothing are numbered in the order given.
    """
    files = [file for pattern in patterns for file in _expand(pattern, root)]
    alike = len({label(file.entities) for file in files}) == 1 and "run" not in files[0].entities
    if len(_with_hemispheres(files)) == len(patterns) > 1 and alike:
        numbered = enumerate(files, 1)
        files = [RunFile(f.path, f.entities | {"run": str(n)}, listed=True) for n, f in numbered]
    return in_run_order(files)


def in_run_order(files: Sequence[RunFile]) -> list[RunFile]:
    """Sort by entity values, and refuse two files for one run."""
    ordered = sorted(_with_hemispheres(files), key=lambda file: run_order(file.entities))
    for a, b in pairwise(ordered):
        if run_order(a.entities) == run_order(b.entities):
            raise InputError(
                f"The names of {a.path} and {b.path} do not tell their runs apart. Narrow the "
                "pattern, put run-<number> in the names, or mark the number with {run}."
            )
    return ordered


def run_file(path: Path, named: Entities | None = None) -> RunFile:
    found = {_CROSS_KEYS[k]: v for k, v in run_labels(path).items() if k in _CROSS_KEYS}
    for folder in path.parts[-4:-1]:
        if re.fullmatch(r"(sub|ses|run)-[a-zA-Z0-9]+", folder):
            found |= parse_entities(folder)
    found |= dict(re.findall(r"(?:^|_)(sub|ses|run)(\d+)(?=[_.])", path.name))  # no hyphen
    found |= parse_entities(path.name) | (named or {})
    return RunFile(path, {key: plain(found[key]) for key in RUN_KEYS if key in found})


def pair(
    runs: Sequence[RunFile], files: Sequence[RunFile], what: str, *, shared: bool = False
) -> list[RunFile]:
    """For each run its one file. With `shared`, a file may serve several runs."""
    for numbered, others in ((runs, files), (files, runs)):
        named = [file for file in others if "run" in file.entities and not file.listed]
        if named and numbered[0].listed:
            raise InputError(
                f"{named[0].path.name} names its run, but {numbered[0].path.name} does not, so "
                "they cannot be paired. Put run-<number> in the names, or mark it with {run}."
            )
    paired: list[RunFile] = []
    for run in runs:
        matches = [file for file in files if agree(run.entities, file.entities)]
        if len(matches) != 1:
            found = ", ".join(file.path.name for file in matches or files)
            problem = "matches several" if matches else "has no match among the"
            raise InputError(
                f"{run.label} {problem} {what} files ({found}). "
                "Correct the names, or leave the run out with `exclude`."
            )
        if matches[0] in paired and not shared:
            raise InputError(f"{matches[0].path} matches several runs. Put its run in its name.")
        paired += matches
    return paired


def _with_hemispheres(files: Sequence[RunFile]) -> list[RunFile]:
    paths = {file.path for file in files}
    lefts = (path for path in paths if parse_entities(path.name).get("hemi") == "L")
    rights = {path: path.with_name(path.name.replace("hemi-L", "hemi-R")) for path in lefts}
    rights = {left: right for left, right in rights.items() if right in paths}
    joined = set(rights.values())
    kept = [file for file in files if file.path not in joined]
    return [replace(f, others=(rights[f.path],)) if f.path in rights else f for f in kept]


def named_by(pattern: str, root: Path) -> list[str]:
    """The paths that a pattern gives from `root`. A name that exists is never a pattern."""
    pattern = str(Path(pattern).expanduser())
    if os.path.lexists(root / pattern):
        return [pattern]
    if not (names := glob.glob(_PLACEHOLDER.sub("*", pattern), root_dir=root, recursive=True)):
        raise InputError(f"No file matches {pattern!r} in {root}.")
    return sorted(names)


def _expand(pattern: str, root: Path) -> list[RunFile]:
    names, pattern = named_by(pattern, root), str(Path(pattern).expanduser())
    if names == [pattern] or not _PLACEHOLDER.search(pattern):
        return [run_file(root / name) for name in names]
    found = [match for name in names if (match := _as_regex(pattern).fullmatch(name))]
    if not found:
        raise InputError(
            f"{pattern!r} finds {names[0]}, but a placeholder must be letters or digits."
        )
    return [run_file(root / match[0], match.groupdict()) for match in found]


def _as_regex(pattern: str) -> re.Pattern[str]:
    pieces, seen = [], set()
    for piece in re.split(r"(\{\w+\}|\*\*/|\*|\?|\[[^]]+\])", pattern):
        if match := _PLACEHOLDER.fullmatch(piece):
            key = match[1]
            pieces.append(f"(?P={key})" if key in seen else f"(?P<{key}>[a-zA-Z0-9]+)")
            seen.add(key)
        elif piece.startswith(("*", "?", "[")):
            pieces.append(".*?" if piece[0] == "*" else ".")
        else:
            pieces.append(re.escape(piece))
    return re.compile("".join(pieces))
