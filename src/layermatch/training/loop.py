"""The one training loop: it resumes any learner, passes on its rounds and saves it."""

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

    network: Any
    optimizer: torch.optim.Optimizer
    parts: tuple[str, ...] = ("network", "optimizer")
    step = 0

    def descend(self, loss: torch.Tensor, rate: float, max_norm: float | None = None) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), max_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        return {"step": self.step} | {name: getattr(self, name).state_dict() for name in self.parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name in self.parts:
            getattr(self, name).load_state_dict(state[name])


def run_training(
    learner: Learner,
    rounds: Iterable[T],
    settings: dict[str, Any],
    checkpoint: Path,
    weights: Path,
    every_s: float,
) -> Iterator[T]:
    """Resume from `checkpoint`, then pass on `rounds`, saving every `every_s` and at the end.

    `rounds` must not have begun. A checkpoint must have been made with the same `settings`.
    `weights` is where the run will end up, which a fresh run must not take from an earlier one.
    """
    with claimed(checkpoint):
        _resume(learner, checkpoint, settings, weights)
        due = time.monotonic() + every_s
        for item in rounds:
            if time.monotonic() >= due:
                _save(learner, checkpoint, settings)
                due = time.monotonic() + every_s
            yield item
        _save(learner, checkpoint, settings)


def _resume(learner: Learner, path: Path, settings: dict[str, Any], weights: Path) -> None:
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


def _save(learner: Learner, path: Path, settings: dict[str, Any]) -> None:
    state = {"format_version": FORMAT_VERSION, "settings": settings}
    # Through memory, because torch's own writer does not say when the disk is full.
    torch.save(state | {"learner": learner.state_dict()}, content := io.BytesIO())
    with atomic(path) as scratch:
        scratch.write_bytes(content.getbuffer())
