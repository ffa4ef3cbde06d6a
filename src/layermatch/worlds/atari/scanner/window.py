"""The real window and keyboard. This is the only module that imports pygame."""

import os
import time

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.worlds.atari.scanner.buttons import ABORT, UNFOCUSED, Keys

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

_WINDOW_SIZE = (800, 600)
_TELEVISION = (4, 3)


class Window:
    now_s = staticmethod(time.perf_counter)

    def __init__(self, keys: Keys, windowed: bool, monitor: int) -> None:
        try:
            pygame.display.init()
            self._roles = _roles_by_code(keys)
            self._surface = _open(windowed, monitor)
        except (pygame.error, InputError) as error:
            self.close()
            raise InputError(f"The window cannot be opened. {error}") from error
        pygame.font.init()
        pygame.display.set_caption("layermatch")
        pygame.mouse.set_visible(windowed)
        pygame.key.stop_text_input()  # an input method would swallow keys
        self._area = pygame.Rect((0, 0), _TELEVISION).fit(self._surface.get_rect())
        self._picture = self._surface.subsurface(self._area)

    def close(self) -> None:
        pygame.quit()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def poll(self) -> list[tuple[str, bool]]:
        changes = []
        for event in pygame.event.get():
            if event.type in (pygame.KEYDOWN, pygame.KEYUP) and event.key in self._roles:
                changes.append((self._roles[event.key], event.type == pygame.KEYDOWN))
            elif event.type == pygame.QUIT:
                changes.append((ABORT, True))
            elif event.type == pygame.WINDOWFOCUSLOST:
                changes.append((UNFOCUSED, True))
            elif event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
        return changes

    def show_frame(self, frame: NDArray[np.uint8]) -> None:
        small = pygame.image.frombuffer(frame.data, frame.shape[1::-1], "RGB")
        pygame.transform.scale(small.convert(self._picture), self._area.size, self._picture)
        pygame.display.update(self._area)

    def show_cross(self) -> None:
        self._picture.fill("black")
        arm, width = self._area.height // 16, max(self._area.height // 150, 2)
        for size in ((arm, width), (width, arm)):
            bar = pygame.Rect((0, 0), size).move_to(center=self._picture.get_rect().center)
            self._picture.fill("white", bar)
        pygame.display.flip()

    def show_text(self, text: str) -> None:
        self._picture.fill("black")
        words = pygame.font.Font(None, self._area.height // 14).render(text, True, "white")
        self._picture.blit(words, words.get_rect(center=self._picture.get_rect().center))
        pygame.display.flip()


def _open(windowed: bool, monitor: int) -> pygame.Surface:
    driver = pygame.display.get_driver()
    if driver in ("offscreen", "dummy") and driver != os.environ.get("SDL_VIDEODRIVER"):
        raise InputError("There is no display. Run the command on the stimulus computer's desktop.")
    if monitor >= (count := pygame.display.get_num_displays()):
        raise InputError(f"--monitor is {monitor}, but the monitors are 0 to {count - 1}.")
    if driver == "x11":  # otherwise SDL copies through OpenGL, which may be done in software
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
    size, flags = (_WINDOW_SIZE, 0) if windowed else ((0, 0), pygame.FULLSCREEN)
    return pygame.display.set_mode(size, flags, display=monitor)


def _roles_by_code(keys: Keys) -> dict[int, str]:
    roles: dict[int, str] = {}
    for role, name in keys.roles.items():
        try:
            code = pygame.key.key_code(name)
        except ValueError:
            code = pygame.K_UNKNOWN
        if code == pygame.K_UNKNOWN:
            raise InputError(
                f"Unknown key {name!r} for {role}. Use a name such as 5, t, space, left, "
                "or [5] for the keypad."
            )
        if code in roles:
            raise InputError(f"The key {name!r} is both {roles[code]} and {role}. Choose another.")
        roles[code] = role
    return roles
