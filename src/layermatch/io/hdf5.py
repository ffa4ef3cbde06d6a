"""Reading HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Through a plain file, so that it takes no lock and clashes with no other open handle."""
    with path.open("rb") as file, h5py.File(file) as content:
        yield content
