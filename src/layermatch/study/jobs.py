"""Steps that are ready to run anywhere that sees the cache, and running them here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from layermatch.data.errors import located
from layermatch.data.progress import track
from layermatch.io.atomic import atomic
from layermatch.study import store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    label: str
    compute: Callable[[], Any]
    place: Path
    """The folder that its result is stored in."""
    needs: list[Path]
    """The places of the results that it reads."""

    def perform(self) -> None:
        if store.is_whole(self.place):
            return
        with located(self.label):
            result = self.compute()
            try:
                with atomic(self.place) as scratch:
                    store.save(result, scratch)
            except OSError:
                if not store.is_whole(self.place):  # else another worker got there first
                    raise


Runner = Callable[[list[Job]], None]
"""Performs jobs, each of which comes after those that it needs."""


def run_here(jobs: list[Job]) -> None:
    for job in track(jobs, "steps"):
        log.info("%s", job.label)
        job.perform()
