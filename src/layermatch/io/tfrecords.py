"""Gzipped TFRecord files of `tf.Example`, read without TensorFlow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import gzip_ng, zlib_ng

from layermatch.data.errors import reading

MAX_RECORD_BYTES = 2**30
_LISTS = {1: "u1", 2: "<f4"}
"""The kinds of feature that are read, by their field number: bytes and floats."""
_FIXED_BYTES = {1: 8, 5: 4}


def read_examples(path: Path) -> Iterator[dict[str, NDArray[Any]]]:
    """Each example's byte and float features, as flat arrays.

    Damage is caught by gzip's checksum at the end of the file, so the records' own are skipped.
    """
    failures: Any = (IndexError, KeyError, zlib_ng.error)
    with reading(path, "a gzipped TFRecord file", *failures), gzip_ng.open(path) as file:
        while header := file.read(12):
            size = int.from_bytes(header[:8], "little")
            if size > MAX_RECORD_BYTES or len(record := file.read(size + 4)) < size + 4:
                raise ValueError("a record is cut short or too long")
            yield _features(memoryview(record)[:size])


def _features(example: memoryview) -> dict[str, NDArray[Any]]:
    features = {}
    for _, entry in _fields(dict(_fields(example))[1]):
        parts = dict(_fields(entry))
        for kind, values in _fields(parts[2]):
            if kind in _LISTS:
                content = b"".join(value for _, value in _fields(values))
                features[bytes(parts[1]).decode()] = np.frombuffer(content, _LISTS[kind])
    return features


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and bytes of each field of a protocol buffer that holds no bare integers."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        size, at = _varint(message, at) if tag & 7 == 2 else (_FIXED_BYTES[tag & 7], at)
        yield tag >> 3, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value, at = value | (message[at] & 127) << shift, at + 1
        if message[at - 1] < 128:
            break
    return value, at
