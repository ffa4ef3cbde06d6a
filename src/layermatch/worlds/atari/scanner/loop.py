"""One run as it happens: trigger, fixation, play and fixation, on one clock."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.io.journal import Entry
from layermatch.worlds.atari.games import FRAME_RATE_HZ, Game, emulator
from layermatch.worlds.atari.scanner.buttons import ABORT, BOX, PULSE, UNFOCUSED, ButtonBox
from layermatch.worlds.atari.scanner.screen import Screen

# pygame does not say when a key went down, so its time is that of the poll that finds it.
_POLL_S = 0.001

Log = Callable[[Entry, NDArray[np.uint8] | None], None]


@dataclass(frozen=True)
class Timing:
    before_s: float = 60
    play_s: float = 480
    after_s: float = 60

    def __post_init__(self) -> None:
        for name, seconds in asdict(self).items():
            least = 1 if name == "play_s" else 0
            if not least <= seconds < math.inf:
                option = name.replace("_", "-")
                raise InputError(f"--{option} must be {least} or more seconds, but is {seconds}.")


class _Aborted(Exception):
    pass


class Task:
    """Shows one game, and tells `log` all that happens. Nothing here touches the disk."""

    def __init__(self, game: Game, screen: Screen, log: Log) -> None:
        self._screen, self._log = screen, log
        self._ale, self._box = emulator(game.name, 0), ButtonBox(game)
        self._ale.reset_game()
        self._zero_s: float | None = None
        self._episode = 0

    def run(self, timing: Timing, *, wait: bool = True) -> bool:
        """Whether the run reached its end. Time 0 is the first pulse, or without `wait`, now."""
        completed, stop_s = True, timing.before_s + timing.play_s
        with _no_garbage_collection():
            try:
                self._begin(wait)
                self._fixate(timing.before_s, timing.before_s)
                self._play(timing.before_s, timing.play_s)
                self._fixate(timing.after_s, stop_s + timing.after_s)
            except (_Aborted, KeyboardInterrupt):
                completed = False
        if self._zero_s is not None:
            self._note("completed" if completed else "aborted")
        return completed

    def _begin(self, wait: bool) -> None:
        if not wait:
            self._zero_s = self._screen.now_s()
        while self._zero_s is None:
            self._screen.sleep(_POLL_S)
            self._poll()

    def _fixate(self, length_s: float, until_s: float) -> None:
        if length_s:
            self._screen.show_cross()
            self._note("fixation")
        self._wait(until_s)
        self._box.forget_taps()

    def _play(self, start_s: float, length_s: float) -> None:
        """Each frame has a slot on a fixed grid, so that delays never add up."""
        slot = 0
        while slot < round(length_s * FRAME_RATE_HZ):
            self._wait(start_s + slot / FRAME_RATE_HZ)
            entry, frame = self._step()
            self._screen.show_frame(frame)
            shown_s = self._time_s()
            reached = math.floor((shown_s - start_s) * FRAME_RATE_HZ)
            self._log(entry | {"time_s": shown_s, "late": reached > slot}, frame)
            # Slots that have passed are given up. Catching up would speed the game past the player.
            slot = max(slot + 1, reached)
        self._wait(start_s + length_s)

    def _step(self) -> tuple[Entry, NDArray[np.uint8]]:
        if self._ale.game_over():
            self._ale.reset_game()
            self._episode += 1
        action = self._box.take_action()
        reward = self._ale.act(action)
        entry = {"kind": "frame", "action": action, "reward": reward, "episode": self._episode}
        return entry, self._ale.getScreenRGB()

    def _wait(self, until_s: float) -> None:
        self._poll()
        while (left_s := until_s - self._time_s()) > 0:
            self._screen.sleep(min(left_s, _POLL_S))
            self._poll()

    def _poll(self) -> None:
        changes, now_s = self._screen.poll(), self._screen.now_s()
        for role, down in changes:
            if role in BOX:
                self._box.change(role, down)
            elif down:
                if role == PULSE and self._zero_s is None:
                    self._zero_s = now_s
                if role in (PULSE, UNFOCUSED) and self._zero_s is not None:
                    self._log({"kind": role, "time_s": now_s - self._zero_s}, None)
        if (ABORT, True) in changes:
            raise _Aborted

    def _note(self, kind: str) -> None:
        self._log({"kind": kind, "time_s": self._time_s()}, None)

    def _time_s(self) -> float:
        assert self._zero_s is not None
        return self._screen.now_s() - self._zero_s


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """With torch loaded, one full collection lasts several frames. The loop makes no cycles."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
