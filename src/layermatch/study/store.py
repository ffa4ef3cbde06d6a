"""Results of steps as folders of plain files. Loading one never runs code from it."""

import importlib
import json
from dataclasses import fields, is_dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from layermatch.data.recording import Recording
from layermatch.io.recordings import read_recording, write_recording

INDEX, SIZES = "index.json", "sizes.json"


def save(value: Any, folder: Path) -> None:
    """Store nested lists, dicts and our dataclasses of arrays, tables, bytes and recordings."""
    folder.mkdir()
    numbers = count()

    def file(suffix: str) -> Path:
        return folder / f"{next(numbers)}.{suffix}"

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            np.save(path := file("npy"), item, allow_pickle=False)
        elif isinstance(item, bytes):
            (path := file("bin")).write_bytes(item)
        elif isinstance(item, Recording):
            write_recording(item, path := file("h5"))
        elif isinstance(item, pd.DataFrame):
            columns = {name: item[name].tolist() for name in item}
            return {
                "table": encode(columns),
                "index": item.index.tolist() if item.index.dtype.kind != "i" else None,
            }
        elif is_dataclass(item):
            content = {field.name: getattr(item, field.name) for field in fields(item)}
            return {"class": [type(item).__module__, type(item).__name__, encode(content)]}
        elif isinstance(item, dict):
            return {"dict": [[key, encode(entry)] for key, entry in item.items()]}
        elif isinstance(item, list | tuple):
            return [encode(entry) for entry in item]
        else:
            return item.item() if isinstance(item, np.generic) else item
        return {"file": path.name}

    (folder / INDEX).write_text(json.dumps(encode(value)))
    (folder / SIZES).write_text(_sizes(folder))


def is_whole(folder: Path) -> bool:
    """Whether every file is still there, at the size it was written with."""
    return (folder / SIZES).is_file() and (folder / SIZES).read_bytes() == _sizes(folder).encode()


def _sizes(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.name != SIZES)
    return json.dumps({path.name: path.stat().st_size for path in files})


def load(folder: Path) -> Any:
    """What `save` stored. Arrays are mapped into memory, so only the parts in use are read."""

    def decode(item: Any) -> Any:
        match item:
            case list():
                return [decode(entry) for entry in item]
            case {"file": name}:
                return _READERS[Path(name).suffix](folder / Path(name).name)
            case {"table": columns, "index": index}:
                return pd.DataFrame(decode(columns), index)
            case {"class": [module, name, content]}:
                return _own_dataclass(module, name)(**decode(content))
            case {"dict": pairs}:
                return {key: decode(entry) for key, entry in pairs}
        return item

    return decode(json.loads((folder / INDEX).read_text()))


def _read_array(path: Path) -> Any:
    # Small arrays are read whole, because each mapping holds a file open.
    return np.asarray(np.load(path, mmap_mode="c" if path.stat().st_size > 2**23 else None))


_READERS: dict[str, Any] = {".npy": _read_array, ".bin": Path.read_bytes, ".h5": read_recording}


def _own_dataclass(module: str, name: str) -> Any:
    kind = module.startswith("layermatch.") and getattr(importlib.import_module(module), name)
    if not is_dataclass(kind):
        raise ValueError(f"{module}.{name} is not a layermatch result")
    return kind
