"""What a recording of a game says, frame by frame, about the screen, the player and the agent."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from ale_py import Action
from numpy.typing import NDArray

from layermatch.analysis.behaviour import advantages
from layermatch.analysis.smoothing import lowess
from layermatch.data.recording import MISSING_ACTION, LazyFrames, Recording
from layermatch.worlds.atari.games import GAMES, emulator, find_game

ACTION_NAMES = [Action(number).name for number in range(18)]
BUTTONS = {"left": "LEFT", "right": "RIGHT", "fire": "FIRE", "brake": "DOWN"}
MOTOR = ("left_hand", "right_hand")
# The paper's covariates for every game, beside each one's own.
COVARIATES = (*MOTOR, "reward", "punishment")
IMPULSES = ("reward", "punishment")
NO_CHOICE = -1
_SCOREBOARD_FRAME = 1500
_HIT_FRAMES, _DYING_FRAMES = 8, 200


def annotate(play: Recording) -> pd.DataFrame:
    """A row for each frame, from pixels alone, with NaN where something is not visible.

    Pong: `ball_x`, `ball_y`, `ball_vx`, `ball_vy`, `left_paddle`, `right_paddle`.
    Enduro: `weather`. Space Invaders: `invaders`, `lives`, `hit`.
    """
    return find_game(play.game).annotate(play)


def signals(play: Recording) -> pd.DataFrame:
    """The annotations, with what the hands do and what is won and lost.

    The left hand moves and the right hand fires or brakes. A lost life counts as a punishment, and
    so does a game that ends without one, as when the invaders land.
    """
    table = annotate(play)
    lost = np.maximum(-play.rewards, 0)
    if "hit" in table:
        lasting = table["hit"][::-1].rolling(_HIT_FRAMES).min()[::-1] == 1
        hit = lasting & ~lasting.shift(fill_value=False)
        over = np.append(np.diff(play.episodes) != 0, False)
        landed = over & (hit.rolling(_DYING_FRAMES, min_periods=1).sum() == 0)
        lost = lost + (hit | landed).to_numpy()
    return table.assign(
        left_hand=1.0 * (presses(play.actions, "left") | presses(play.actions, "right")),
        right_hand=1.0 * (presses(play.actions, "fire") | presses(play.actions, "brake")),
        reward=np.maximum(play.rewards, 0),
        punishment=lost,
    )


def presses(actions: NDArray[np.integer], button: str) -> NDArray[np.bool_]:
    """Whether each ALE action includes the button, alone or with others."""
    return np.isin(actions, [n for n, name in enumerate(ACTION_NAMES) if BUTTONS[button] in name])


def responses(play: Recording) -> NDArray[np.int64]:
    """The action taken on seeing each frame, which the log stores with the next one."""
    same_episode = play.episodes[1:] == play.episodes[:-1]
    return np.append(np.where(same_episode, play.actions[1:], MISSING_ACTION), MISSING_ACTION)


def choices(play: Recording) -> NDArray[np.int64]:
    """For each frame 0 if the player then moved left, 1 if right, and otherwise `NO_CHOICE`."""
    actions = responses(play)
    return np.select([presses(actions, "left"), presses(actions, "right")], [0, 1], NO_CHOICE)


def button_values(q_values: NDArray[np.floating], game: str, smoothing: float) -> pd.DataFrame:
    """Frames x `left_value` and so on: the smoothed advantage of the best action with each button.

    `action_value` is the better of moving left and moving right.
    """
    actions, gains = np.array(find_game(game).actions), advantages(q_values)
    values = {
        f"{button}_value": gains[:, presses(actions, button)].max(1)
        for button in BUTTONS
        if presses(actions, button).any()
    }
    values["action_value"] = np.maximum(values["left_value"], values["right_value"])
    return pd.DataFrame({name: lowess(series, smoothing) for name, series in values.items()})


def freeze_scoreboard(play: Recording) -> Recording:
    """Show one scoreboard from early in a level throughout, in games where it misleads the agent.

    Once Enduro's scoreboard shows a level as won, the agent expects no reward from any action.
    """
    if play.game not in GAMES or not (area := GAMES[play.game].scoreboard):
        return play
    board = _early_screen(play.game)[area]

    def read(indices: NDArray[np.intp]) -> NDArray[np.uint8]:
        frames = play.frames[indices]
        if frames.shape[1:3] == (210, 160):
            frames[:, area[0], area[1]] = board
        return frames

    return replace(play, frames=LazyFrames(play.frames.shape, read))


@cache
def _early_screen(game: str) -> NDArray[np.uint8]:
    ale = emulator(game, 0)
    ale.reset_game()
    for _ in range(_SCOREBOARD_FRAME):
        ale.act(Action.FIRE)
    return ale.getScreenRGB()
