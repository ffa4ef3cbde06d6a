"""Saving and resuming any learner."""

import io
import pickle
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import torch

from layermatch.data.errors import InputError, reading
from layermatch.io.atomic import atomic
from layermatch.io.locks import claimed

FORMAT_VERSION = 1
T = TypeVar("T")


class Learner:
    """Counts its steps, and saves the attributes named in `parts`."""

    parts: tuple[str, ...] = ("network", "optimizer")
    step = 0

    def state_dict(self) -> dict[str, Any]:
        return {"step": self.step} | {name: getattr(self, name).state_dict() for name in self.parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name in self.parts:
            getattr(self, name).load_state_dict(state[name])


def resume(learner: Learner, path: Path, settings: dict[str, Any], weights: Path) -> None:
    """Load the checkpoint at `path`, if there is one. It must have been made with `settings`.

    `weights` is where the run will end up, which a fresh run must not take from an earlier one.
    """
    if not path.exists():
        if weights.exists():
            raise InputError(
                f"{weights} exists, without a checkpoint to go on from. Use another folder."
            )
        return
    with reading(path, "a checkpoint", RuntimeError, KeyError, TypeError, pickle.UnpicklingError):
        saved = torch.load(path, map_location="cpu", weights_only=True)
        version, before = saved["format_version"], saved["settings"]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has checkpoint format {version}. Upgrade layermatch to resume it."
        )
    check_settings(path, before, settings)
    learner.load_state_dict(saved["learner"])


def check_settings(path: Path, before: dict[str, Any], settings: dict[str, Any]) -> None:
    changes = [
        f"{k} was {before.get(k)!s:.60}, now {v!s:.60}"
        for k, v in settings.items()
        if before.get(k) != v
    ]
    if changes:
        raise InputError(
            f"{path} is from a run with other settings ({'; '.join(changes)}). "
            "Repeat its settings to resume it, or use another folder."
        )


def checkpointed(
    rounds: Iterable[T], learner: Learner, path: Path, settings: dict[str, Any], every_s: float
) -> Iterator[T]:
    """Pass `rounds` through, saving the learner every `every_s` seconds and at the end."""

    def save() -> None:
        state = {"format_version": FORMAT_VERSION, "settings": settings}
        # Through memory, because torch's own writer does not say when the disk is full.
        torch.save(state | {"learner": learner.state_dict()}, content := io.BytesIO())
        with atomic(path) as scratch:
            scratch.write_bytes(content.getbuffer())

    with claimed(path):
        due = time.monotonic() + every_s
        for item in rounds:
            if time.monotonic() >= due:
                save()
                due = time.monotonic() + every_s
            yield item
        save()
