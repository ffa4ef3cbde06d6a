"""Steps: function calls whose results are cached under the content of their arguments."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from layermatch.data.errors import located
from layermatch.data.progress import track
from layermatch.io.atomic import atomic
from layermatch.study import store
from layermatch.study.digests import code_digest, digest, file_digest

log = logging.getLogger(__name__)


class Step:
    """A call to make later. A step among the arguments, or in a list or dict there, stands for
    its result, and a `Path` counts by its content. An unlabelled step is cheap and is not stored.
    """

    def __init__(
        self, label: str | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> None:
        self.label, self.function = label, function
        self.arguments: list[Any] = [list(args), kwargs]

    def call(self) -> Any:
        """The result of a step that needs no other, without the cache."""
        args, kwargs = self.arguments
        return self.function(*args, **kwargs)

    def needs(self) -> Iterator["Step"]:
        found: list[Step] = []
        _replace_steps(self.arguments, found.append)
        return iter(found)


class Cache:
    """Runs steps, and keeps each result in a folder that appears whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._keys: dict[Step, str] = {}
        self._files: dict[Path, str] = {}

    def run(self, steps: Sequence[Step]) -> list[Any]:
        """The results of `steps`, computing whatever they need that is not stored yet."""
        pending: dict[str, Step] = {}
        for step in steps:
            self._schedule(step, pending)
        for step in track(list(pending.values()), "steps"):
            log.info("%s", step.label)
            with located(step.label):
                self._store(step, self._call(step))
        return [self._result(step) for step in steps]

    @property
    def inputs(self) -> list[Path]:
        """The files that the steps so far depend on."""
        return list(self._files)

    def key(self, step: Step) -> str:
        if step not in self._keys:
            code = code_digest(step.function.__module__), step.function.__qualname__
            self._keys[step] = digest([code, self._describe(step.arguments)])
        return self._keys[step]

    def _place(self, step: Step) -> Path:
        return self.folder / "steps" / f"{step.function.__name__}-{self.key(step)[:24]}"

    def _schedule(self, step: Step, pending: dict[str, Step]) -> None:
        if self.key(step) in pending or (step.label and self._is_stored(step)):
            return
        for needed in step.needs():
            self._schedule(needed, pending)
        if step.label:
            pending[self.key(step)] = step

    def _is_stored(self, step: Step) -> bool:
        """A result that was damaged after it was stored is thrown away."""
        place = self._place(step)
        if place.exists() and not store.is_whole(place):
            shutil.rmtree(place)
        return place.exists()

    def _store(self, step: Step, result: Any) -> None:
        try:
            with atomic(self._place(step)) as scratch:
                store.save(result, scratch)
        except OSError:
            if not self._is_stored(step):  # else another run got there first
                raise

    def _call(self, step: Step) -> Any:
        args, kwargs = _replace_steps(step.arguments, self._result)
        return step.function(*args, **kwargs)

    def _result(self, step: Step) -> Any:
        return store.load(self._place(step)) if step.label else self._call(step)

    def _describe(self, value: Any) -> Any:
        match value:
            case Step():
                return self.key(value)
            case Path():
                if value not in self._files:
                    self._files[value] = file_digest(value, self.folder / "digests")
                return self._files[value]
            case np.ndarray():
                return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
            case pd.DataFrame():
                return [[name, value[name].tolist()] for name in value]
            case BaseModel():
                return value.model_dump(mode="json")
            case dict():
                return [[key, self._describe(entry)] for key, entry in value.items()]
            case list() | tuple():
                return [self._describe(entry) for entry in value]
            case _ if is_dataclass(value):
                return [self._describe(getattr(value, field.name)) for field in fields(value)]
        return value


def _replace_steps(value: Any, replace: Callable[[Step], Any]) -> Any:
    if isinstance(value, Step):
        return replace(value)
    if isinstance(value, dict):
        return {key: _replace_steps(entry, replace) for key, entry in value.items()}
    if isinstance(value, list):
        return [_replace_steps(entry, replace) for entry in value]
    return value
