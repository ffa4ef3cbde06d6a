"""Saving and resuming any learner."""

import pickle
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch

from layermatch.data.errors import InputError, reading
from layermatch.io.atomic import atomic

FORMAT_VERSION = 1
T = TypeVar("T")


class Learner(Protocol):
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def resume(learner: Learner, path: Path, settings: dict[str, Any]) -> None:
    """Load the checkpoint at `path`, if there is one. It must have been made with `settings`."""
    if not path.exists():
        return
    with reading(path, "a checkpoint", RuntimeError, KeyError, TypeError, pickle.UnpicklingError):
        saved = torch.load(path, map_location="cpu", weights_only=True)
        version, before = saved["format_version"], saved["settings"]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has checkpoint format {version}. Upgrade layermatch to resume it."
        )
    changes = [
        f"{k} was {before.get(k)}, now {v}" for k, v in settings.items() if before.get(k) != v
    ]
    if changes:
        raise InputError(
            f"{path} is from a run with other settings ({'; '.join(changes)}). "
            "Repeat its settings to resume it, or use another folder."
        )
    learner.load_state_dict(saved["learner"])


def checkpointed(
    rounds: Iterable[T], learner: Learner, path: Path, settings: dict[str, Any], every_s: float
) -> Iterator[T]:
    """Pass `rounds` through, saving the learner every `every_s` seconds and at the end."""

    def save() -> None:
        state = {"format_version": FORMAT_VERSION, "settings": settings}
        with atomic(path) as scratch:
            torch.save(state | {"learner": learner.state_dict()}, scratch)

    due = time.monotonic() + every_s
    for item in rounds:
        if time.monotonic() >= due:
            save()
            due = time.monotonic() + every_s
        yield item
    save()
