"""Saved principal components: one NumPy archive with three arrays for each layer."""

import io
import zipfile
from pathlib import Path

import numpy as np

from layermatch.data.basis import Basis
from layermatch.data.errors import InputError, reading

FORMAT_VERSION = 1
_PARTS = ("mean", "components", "explained")


def bases_to_bytes(bases: dict[str, Basis], source: str) -> bytes:
    """`source` identifies the network, so that the basis is never applied to another one."""
    arrays = {f"{layer}/{part}": getattr(bases[layer], part) for layer in bases for part in _PARTS}
    np.savez(buffer := io.BytesIO(), format_version=FORMAT_VERSION, source=source, **arrays)
    return buffer.getvalue()


def read_bases(path: Path, layers: list[str], source: str) -> dict[str, Basis]:
    with (
        reading(path, "a saved basis", KeyError, TypeError, zipfile.BadZipFile),
        np.load(path) as file,
    ):
        if (version := file["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has basis format {version}. Upgrade layermatch to read it.")
        if str(file["source"]) != source:
            raise InputError(f"{path} was fitted on another network. Remove `basis` to fit anew.")
        if absent := [layer for layer in layers if f"{layer}/mean" not in file]:
            raise InputError(f"{path} has no components for layer {absent[0]!r}.")
        return {layer: Basis(*(file[f"{layer}/{part}"] for part in _PARTS)) for layer in layers}
