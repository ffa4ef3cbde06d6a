"""Writes that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The real name comes last because libraries pick a format from the suffix.
    scratch = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        if scratch.is_file():  # so that a power cut cannot leave the name without the content
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        os.replace(scratch, path)
    except OSError as error:
        raise OSError(f"{path} could not be written. Is the disk full? ({error})") from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)
