"""A first study file, from what a folder holds."""

import glob
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.io import bids, entities, images, read_recording
from layermatch.io.atomic import atomic
from layermatch.io.recordings import SUFFIXES
from layermatch.io.tables import column, is_missing, read_table
from layermatch.networks import foreign
from layermatch.study.outputs import STATE
from layermatch.worlds.rodent.samples import is_rodent

MAX_FILES = 500_000
_BOLD = ("_bold.nii.gz", "_bold.nii", "_bold.dtseries.nii", "_bold.func.gii")
_SKIPPED = ("sourcedata", "work", "code", "figures", "node_modules", "site-packages")
_HEAD = """\
# Written by `layermatch init`. Paths are relative to this file.
# Try it with `layermatch check study.toml`, and run it with `layermatch run study.toml`."""
_MORE = """\
# Each of these lines adds an analysis. docs/study-file.md has their keys.
# [rsa]
# [comparison]      # with a second model, such as [models.pixels] with pixels = true"""


def write_first_study(folder: Path) -> Path:
    """Write `folder/study.toml`. It never replaces one."""
    if os.path.lexists(study := folder / "study.toml"):
        raise InputError(f"{study} exists already. Move it to write a new one.")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    text = "\n\n".join([_HEAD, *_sections(folder, _listing(folder))]) + "\n"
    with atomic(study) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return study


def _sections(root: Path, files: list[Path]) -> list[str]:
    plays = {path: play for path in _ending(files, SUFFIXES) if (play := _recording(root / path))}
    events = _ending(files, ("_events.tsv",))
    shows = [path for path in events if _names_stimuli(root / path)]
    plain = next((found for ending in _BOLD if (found := _ending(files, (ending,)))), [])
    scans = [path for path in _ending(files, _BOLD) if _is_from_fmriprep(path)] or plain
    if not scans and (not plays or any(map(is_rodent, plays.values()))):
        if not (shown := list(plays) or _ending(files, images.SUFFIXES)):
            raise InputError(f"{root} holds no BOLD (*_bold.nii.gz), recordings or images.")
        size = "" if plays else "\nsize = 224   # each image is cut to its central square"
        where = (
            _patterns(shown)
            if plays
            else _quoted(os.path.commonpath([p.parent for p in shown]) or ".")
        )
        return [f"[images]\nfiles = {where}{size}", _network(files, None)]
    sources = list(plays) or shows or events
    parts = [_bold(root, scans, sources)] if scans else []
    if plays or shows:
        key = "files" if plays else "events"
        game = next((play.game for play in plays.values()), None)
        parts += [f"[recordings]\n{key} = {_patterns(sources)}", _network(files, game)]
    elif events:
        parts.append(f"[models.events]\nevents = {_patterns(events)}")
    else:
        parts.append('[models.features]\narrays = ""   # a .npy, .npz or .mat file for each run')
    return [*parts, _MORE if scans else "[rsa]"]


def _is_from_fmriprep(path: Path) -> bool:
    surface = "_space-" in path.name and path.name.endswith(_BOLD[2:])
    return (surface or "_desc-preproc_" in path.name) and path.parent.name in ("func", "")


def _bold(root: Path, scans: list[Path], sources: list[Path]) -> str:
    if not _is_from_fmriprep(scans[0]):
        idle = [
            f"{key}-{value}" for key in ("sub", "task") for value in _split(scans, sources, key)[1]
        ]
        excluded = f"exclude = {_quoted(idle)}   # these have no stimuli here\n\n" if idle else ""
        return (
            f"{excluded}[bold]\nfiles = {_patterns(scans)}   # these must be preprocessed already\n"
            '# mask = "mask.nii.gz"\n# confounds = "*_confounds.tsv"\n# tr_s = 2.0'
        )
    folders = sorted({up.parent for path in scans for up in path.parents if up.name[:4] == "sub-"})
    if not folders:
        raise InputError(f"{root} is inside fMRIPrep's output. Name a folder above the sub-* ones.")
    spaces = list(bids.fmriprep_spaces(root / folders[0]))
    space = next((name for name in spaces if name.startswith(bids.DEFAULT_SPACE)), spaces[0])
    lines = [
        f"fmriprep = {_quoted(folders[0].as_posix())}{_others(f.as_posix() for f in folders[1:])}",
        f"space = {_quoted(space)}{_others(name for name in spaces if name != space)}",
    ]
    for entity, key in (("sub", "participants"), ("task", "tasks")):
        kept, idle = _split(scans, sources, entity)
        if idle:
            lines.append(f"{key} = {_quoted(kept)}   # the others have no stimuli here")
    return "\n".join(
        ["[bold]", *lines, '# confound_columns = ["trans_?", "rot_?"]   # the default']
    )


def _network(files: list[Path], game: str | None) -> str:
    weights = [path.as_posix() for path in _ending(files, (".safetensors", *foreign.SUFFIXES[:2]))]
    included = '"agent" is the included DQN for the game. Or give' if game else "Give"
    lines = [
        "[models.network]",
        f'# {included} a weights file, or "module:function" for any torch module.',
        f'network = ""{_others(weights[:5])}',
        '# layers = ["layer1", "layer2"]   # `layermatch layers NETWORK` lists them',
    ]
    return "\n".join(lines)


def _listing(root: Path) -> list[Path]:
    """Relative paths, outside hidden folders and layermatch's own results."""
    files: list[Path] = []
    for folder, inside, names in os.walk(root, followlinks=True):
        inside[:] = sorted(name for name in inside if name[0] != "." and name not in _SKIPPED)
        inside[:] = [name for name in inside if not Path(folder, name, STATE).exists()]
        files += [Path(folder, name).relative_to(root) for name in sorted(names) if name[0] != "."]
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files. Name the study's own folder.")
    return files


def _ending(files: list[Path], endings: tuple[str, ...]) -> list[Path]:
    return [path for path in files if path.name.lower().endswith(endings)]


def _recording(path: Path) -> Recording | None:
    """Other programs write HDF5 too. fMRIPrep keeps its transforms in it."""
    with suppress(InputError):
        return read_recording(path)
    return None


def _names_stimuli(path: Path) -> bool:
    with suppress(InputError):
        return not is_missing(column(read_table(path), "stim_file", path)).all()
    return False


def _patterns(paths: list[Path]) -> str:
    """Short patterns for the files: a star stands for what differs from run to run."""

    def general(part: str) -> str:
        key, hyphen, _ = part.partition("-")
        return f"{key}-*" if hyphen and key in entities.RUN_KEYS else glob.escape(part)

    def ending(name: str) -> str:
        tail = name.rpartition("_")[2]
        return (
            f"*_{glob.escape(tail)}"
            if tail != name and tail.split(".")[0] in ("bold", "events", "play")
            else f"*{Path(name).suffix}"
        )

    found = dict.fromkeys("/".join([*map(general, p.parent.parts), ending(p.name)]) for p in paths)
    return _quoted(list(found) if len(found) > 1 else next(iter(found)))


def _split(scans: list[Path], sources: list[Path], entity: str) -> tuple[list[str], list[str]]:
    """The scans' participants or tasks that have stimuli, and if there are any, the others."""
    have, wanted = _values(scans, entity), _values(sources, entity)
    kept = [have[value] for value in have if value in wanted]
    return kept, [have[value] for value in have if kept and value not in wanted]


def _values(paths: list[Path], entity: str) -> dict[str, str]:
    named = (entities.run_file(path).entities.get(entity) for path in paths)
    return {entities.canonical(value): value for value in named if value}


def _others(names: Iterable[str]) -> str:
    listed = ", ".join(map(_quoted, names))
    return f"   # also here: {listed}" if listed else ""


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
