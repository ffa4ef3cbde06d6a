"""What the task needs of the outside world: a display, keys and a clock."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.worlds.atari.scanner.buttons import Keys


class Screen(Protocol):
    def now_s(self) -> float:
        """A clock that never runs backward."""

    def sleep(self, seconds: float) -> None: ...

    def poll(self) -> list[tuple[str, bool]]:
        """Every change since the last call, in order: a key's role, and whether it went down."""

    def show_frame(self, frame: NDArray[np.uint8]) -> None: ...

    def show_cross(self) -> None: ...

    def show_text(self, text: str) -> None: ...


@contextmanager
def open_window(keys: Keys, *, windowed: bool = False, monitor: int = 0) -> Iterator[Screen]:
    """Nothing is opened until the block is entered."""
    if find_spec("pygame") is None:
        raise InputError("The scanner task needs pygame-ce. Run: pip install '.[play]'")
    from layermatch.worlds.atari.scanner.window import Window

    with closing(Window(keys, windowed, monitor)) as window:
        yield window
