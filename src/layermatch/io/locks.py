"""One process at a time for each result."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from layermatch.data.errors import InputError
from layermatch.io.atomic import PARTIAL_PREFIX


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Refuse if another process is writing `path`. The system lets go when a process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another layermatch is writing {path}. Wait for it, or use another folder."
        ) from None
    try:
        sweep(path.parent, path.name)
        yield
    finally:
        if not path.exists():  # nothing is left to guard
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


def sweep(folder: Path, name: str | None = None) -> None:
    """Remove the half-written files that a killed process left in a folder, or those of `name`."""
    for path in folder.glob(f"{PARTIAL_PREFIX}????????-{glob.escape(name) if name else '*'}"):
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
