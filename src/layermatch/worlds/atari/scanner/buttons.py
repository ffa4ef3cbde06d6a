"""The button box: which key is which button, and which action the buttons make."""

from dataclasses import dataclass

import numpy as np

from layermatch.data.errors import InputError
from layermatch.worlds.atari.games import Game
from layermatch.worlds.atari.signals import ACTION_NAMES, BUTTONS, presses

BOX = ("left", "right", "brake", "fire")
PULSE, ABORT, UNFOCUSED = "pulse", "abort", "unfocused"


@dataclass(frozen=True)
class Keys:
    """Keys by pygame's names."""

    buttons: tuple[str, ...] = ("1", "2", "3", "4")
    """Left, right, brake and fire."""
    trigger: str = "5"

    def __post_init__(self) -> None:
        if len(self.buttons) != len(BOX):
            raise InputError(
                f"--buttons needs 4 keys ({', '.join(BOX)}) with commas between them, "
                f"but has {len(self.buttons)}: {','.join(self.buttons)}."
            )

    @property
    def roles(self) -> dict[str, str]:
        """The key for each button, for the pulse and for an abort."""
        return dict(zip(BOX, self.buttons, strict=True)) | {PULSE: self.trigger, ABORT: "escape"}


class ButtonBox:
    """Turns presses and releases into one of the game's actions for each frame."""

    def __init__(self, game: Game) -> None:
        self._used = [button for button in BOX if presses(np.array(game.actions), button).any()]
        self._shortest = game.steers_every
        self._held: set[str] = set()
        self._owed: dict[str, int] = {}
        """Frames for which each active button counts even if released, in the order of pressing."""

    def change(self, button: str, down: bool) -> None:
        if not down:
            self._held.discard(button)
        elif button in self._used:
            self._held.add(button)
            self._owed.pop(button, None)
            self._owed[button] = self._shortest

    def forget_taps(self) -> None:
        self._owed = {button: 0 for button in self._owed if button in self._held}

    def take_action(self) -> int:
        """ALE's action for the next frame. Of one thumb's two buttons, the later press wins."""
        active = [button for button, owed in self._owed.items() if owed > 0 or button in self._held]
        self._owed = {button: self._owed[button] - 1 for button in active}
        move, other = (
            next((BUTTONS[button] for button in reversed(active) if button in thumb), "")
            for thumb in (BOX[:2], BOX[2:])
        )
        name = other + move if other == BUTTONS["brake"] else move + other
        return ACTION_NAMES.index(name or "NOOP")
