"""Digests of files and of our own code, from which cache keys are made."""

import hashlib
import json
import re
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

import layermatch
from layermatch.data.errors import reading
from layermatch.io.atomic import atomic

LIBRARIES = (
    *("torch", "numpy", "scipy", "pandas", "numba", "nibabel", "nilearn"),
    *("opencv-python-headless", "pillow", "matplotlib"),
)
# A file that changed this recently could change again within one tick of its clock.
_SETTLED_NS = 3 * 10**9
_IMPORT = re.compile(r"^ *from (layermatch[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def file_digest(path: Path, notebook: Path) -> str:
    """The digest of a file's content, or of all files in a folder.

    It is noted in the folder `notebook` under the files' sizes, inodes and change times. No copy
    can keep a change time, so a file that is replaced is always read again.
    """
    with reading(path, "a file"):
        files = sorted(p for p in path.iterdir() if p.is_file()) if path.is_dir() else [path]
        stats = [file.stat() for file in files]
        states = [(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
        note = notebook / digest([str(path.absolute()), states])
        if note.exists() and (noted := note.read_text()):
            return noted
        names = [file.name for file in files] if path.is_dir() else []
        result = digest([names, [content_digest(file) for file in files]])
    if all(time.time_ns() - stat.st_ctime_ns > _SETTLED_NS for stat in stats):
        with atomic(note) as scratch:
            scratch.write_text(result)
    return result


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def versions() -> dict[str, str]:
    return {"layermatch": layermatch.__version__} | {name: version(name) for name in LIBRARIES}


@cache
def code_digest(module: str) -> str:
    """Covers a module, all of ours that it imports however indirectly, and the main libraries."""
    seen, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in seen and (found := _source(name)):
            seen[name], imports = found
            waiting += imports
    return digest([versions(), sorted(seen.items())])


@cache
def _source(module: str) -> tuple[str, list[str]] | None:
    """A module's digest and the names that it imports, or None if it is no module of ours."""
    package, *parts = module.split(".")
    base = Path(layermatch.__file__).parent.joinpath(*parts)
    paths = [path for path in (base / "__init__.py", base.with_suffix(".py")) if path.is_file()]
    if package != "layermatch" or not paths:
        return None
    imports = []
    for source, names in _IMPORT.findall(paths[0].read_text(encoding="utf-8")):
        imports += [source, *(f"{source}.{name}" for name in re.findall(r"\w+", names))]
    return content_digest(paths[0]), imports
