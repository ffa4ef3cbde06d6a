"""Each game's state, read from its pixels. Positions are rows and columns of a 210 x 160 screen."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording

Frame = NDArray[np.uint8]
Colour = tuple[int, int, int]
_TOLERANCE = 3

_FIELD_TOP, _FIELD_BOTTOM = 34, 194
_BALL, _LEFT_PADDLE, _RIGHT_PADDLE = (236, 236, 236), (213, 130, 74), (92, 186, 92)
_BALL_HEIGHT, _PADDLE_HEIGHT = 4, 16
_FASTEST_BALL = 8  # pixels a frame; a longer jump is a new serve

_GROUND = {
    (0, 68, 0): "sunny",
    (236, 236, 236): "snow",
    (20, 60, 0): "blue dusk",
    (48, 56, 0): "red dusk",
    (0, 0, 0): "night",
    (74, 74, 74): "fog",
}
_SUNRISE_SKY = (111, 111, 111)

_INVADER, _DIGIT, _CANNON = (134, 134, 29), (162, 134, 56), (50, 132, 50)
# Sprites are told apart by their number of pixels. An invader's four explosions have other sizes.
_INVADER_SIZES = (30, 32, 34, 36, 39, 44, 46)
_EXPLODING_CANNON_SIZES = (36, 40)
_LIVES_BY_SIZE = {96: 0, 64: 1, 88: 3}  # a 2 is as large as a 3, but has a stroke at lower left


def pong(play: Recording) -> pd.DataFrame:
    """The ball's top left corner and velocity in pixels a frame, and the paddles' top rows."""
    table = each_frame(play, _pong_frame, ["ball_x", "ball_y", "left_paddle", "right_paddle"])
    # Some speeds alternate between frames, so velocity is taken over two.
    velocity = table[["ball_x", "ball_y"]].groupby(play.episode_starts).diff(2) / 2
    velocity = velocity.where(velocity.abs().max(axis=1) <= _FASTEST_BALL)
    table.insert(2, "ball_vx", velocity["ball_x"])
    table.insert(3, "ball_vy", velocity["ball_y"])
    return table


def enduro(play: Recording) -> pd.DataFrame:
    return each_frame(play, _enduro_frame, ["weather"])


def space_invaders(play: Recording) -> pd.DataFrame:
    """Lives are shown only when one begins, and are carried on to the end of the episode.

    `hit` is 1 while the player's cannon explodes.
    """
    table = each_frame(play, _invaders_frame, ["invaders", "lives", "hit"])
    return table.assign(lives=table["lives"].groupby(play.episode_starts).ffill())


def each_frame(
    play: Recording, read: Callable[[Frame], tuple[Any, ...]], columns: list[str]
) -> pd.DataFrame:
    """A row of `columns` from `read` of each frame."""
    if play.frames.shape[1:3] != (210, 160):
        raise InputError(f"Annotations need 210 x 160 screens, not {play.frames.shape[1:3]}.")
    starts = track(range(0, len(play), 128), "frames")
    rows = [read(frame) for start in starts for frame in play.frames[start : start + 128]]
    return pd.DataFrame(rows, columns=columns)


def _is(pixels: Frame, colour: Colour) -> Any:
    low, high = (tuple(value + sign * _TOLERANCE for value in colour) for sign in (-1, 1))
    return cv2.inRange(pixels, low, high)


def _corner(pixels: Frame, colour: Colour, height: int) -> tuple[float, float]:
    """Of an object in Pong's field. One that is partly under the top wall is placed by its foot."""
    x, y, _, visible = cv2.boundingRect(_is(pixels, colour))
    if not visible:
        return np.nan, np.nan
    return x, _FIELD_TOP + (y if y else min(0, visible - height))


def _pong_frame(frame: Frame) -> tuple[float, ...]:
    field = frame[_FIELD_TOP:_FIELD_BOTTOM]
    left = _corner(field[:, 14:22], _LEFT_PADDLE, _PADDLE_HEIGHT)[1]
    right = _corner(field[:, 138:146], _RIGHT_PADDLE, _PADDLE_HEIGHT)[1]
    return *_corner(field, _BALL, _BALL_HEIGHT), left, right


def _enduro_frame(frame: Frame) -> tuple[str | float]:
    ground, sky = frame[60:61, 10:11], frame[3:4, 10:11]
    weather = next((name for colour, name in _GROUND.items() if _is(ground, colour).any()), np.nan)
    return ("sunrise" if weather == "night" and _is(sky, _SUNRISE_SKY).any() else weather,)


def _invaders_frame(frame: Frame) -> tuple[float, ...]:
    invaders, bottom = _is(frame[20:196], _INVADER), frame[185:195]
    count, blobs = cv2.connectedComponents(cv2.dilate(invaders, np.ones((4, 4), np.uint8)))
    sizes = np.bincount(blobs[invaders > 0], minlength=count).tolist()
    digit = _is(bottom[:, 80:100], _DIGIT)
    lives = _LIVES_BY_SIZE.get(cv2.countNonZero(digit), np.nan)
    return (
        sum(size in _INVADER_SIZES for size in sizes),
        2 if lives == 3 and digit[6:8, :7].any() else lives,
        int(cv2.countNonZero(_is(bottom, _CANNON)) in _EXPLODING_CANNON_SIZES),
    )
