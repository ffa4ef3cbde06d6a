"""Steps: function calls whose results are cached under the content of their arguments."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from layermatch.study import store
from layermatch.study.digests import code_digest, digest, file_digest
from layermatch.study.jobs import Job, Runner, run_here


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
        """Its result and that of every step it needs, without the cache."""
        args, kwargs = _replace_steps(self.arguments, Step.call)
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

    def run(self, steps: Sequence[Step], runner: Runner = run_here) -> list[Any]:
        """The results of `steps`. `runner` computes whatever they need that is not stored yet."""
        pending: dict[str, Job] = {}
        for step in steps:
            self._schedule(step, pending)
        if pending:
            runner(list(pending.values()))
        return [self._from_cache(step, []).call() for step in steps]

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

    def _schedule(self, step: Step, pending: dict[str, Job]) -> None:
        if self.key(step) in pending or (step.label and self._is_stored(step)):
            return
        for needed in step.needs():
            self._schedule(needed, pending)
        if step.label:
            needs: list[Path] = []
            compute = self._detached(step, needs).call
            pending[self.key(step)] = Job(step.label, compute, self._place(step), needs)

    def _is_stored(self, step: Step) -> bool:
        """A result that was damaged after it was stored is thrown away."""
        place = self._place(step)
        if place.exists() and not store.is_whole(place):
            shutil.rmtree(place)
        return place.exists()

    def _detached(self, step: Step, needs: list[Path]) -> Step:
        """The step with its arguments read from the cache, at the places that `needs` collects."""
        args, kwargs = _replace_steps(step.arguments, lambda s: self._from_cache(s, needs))
        return Step(None, step.function, *args, **kwargs)

    def _from_cache(self, step: Step, needs: list[Path]) -> Step:
        if not step.label:
            return self._detached(step, needs)
        needs.append(self._place(step))
        return Step(None, store.load, self._place(step))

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
