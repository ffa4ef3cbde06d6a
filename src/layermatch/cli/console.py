"""Progress bars, log lines and errors, all on standard error."""

import logging
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from statistics import mean

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from layermatch.data.errors import InputError
from layermatch.data.progress import listening

_LINES = 50


class Display(logging.Handler):
    """Shows a bar for each loop that is under way, and log messages above them."""

    def __init__(self) -> None:
        super().__init__()
        self.console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self.console,
            transient=True,
            disable=not self.console.is_terminal,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._bars: dict[str, TaskID] = {}
        self._start = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.console.print(f"Note: {record.getMessage()}", style="yellow")
        else:
            self.say(record.getMessage())

    def say(self, text: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - self._start), 60)
        self.console.print(f"{minutes:3}:{seconds:02}  {text}")

    def scores(self, rounds: Iterable[tuple[int, list[tuple[str, float]]]], steps: int) -> None:
        """Follow a training run, with the mean of each task's last 20 episodes now and then."""
        recent, line = defaultdict[str, deque[float]](lambda: deque(maxlen=20)), -1
        for step, scores in rounds:
            for task, score in scores:
                recent[task].append(score)
            self.advance("steps", step, steps)
            if line < (line := step * _LINES // steps):
                means = "".join(f", {task} {mean(own):.1f}" for task, own in sorted(recent.items()))
                self.say(f"step {step:,} of {steps:,}{means}")

    def advance(self, label: str, done: int, total: int) -> None:
        if label not in self._bars:
            self._bars[label] = self.progress.add_task(label, total=total, completed=done)
        self.progress.update(self._bars[label], completed=done, total=total)
        if done >= total:
            self.progress.remove_task(self._bars.pop(label))


@contextmanager
def reporting() -> Iterator[Display]:
    """Show progress, and end on a user's mistake with its message and no traceback."""
    display, logger = Display(), logging.getLogger("layermatch")
    logger.setLevel(logging.INFO)
    logger.addHandler(display)
    logger.propagate = False  # dm_control gives the root logger a handler, which would repeat us
    try:
        with display.progress, listening(display.advance):
            yield display
    except (InputError, OSError) as error:
        display.console.print(f"Error: {error}", style="red")
        raise typer.Exit(1) from None
    finally:
        logger.removeHandler(display)
        logger.propagate = True
