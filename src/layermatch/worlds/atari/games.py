"""The games, and the emulator set up as the agents see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from layermatch.data.errors import InputError, unknown
from layermatch.data.recording import Recording
from layermatch.networks.frames import FrameStack
from layermatch.worlds.atari import screens

FRAME_RATE_HZ = 60
MAX_NOOPS = 30
PREPROCESSING = FrameStack()


@dataclass(frozen=True)
class Game:
    """All that layermatch knows about one game."""

    name: str
    """ALE's name for the ROM."""
    actions: tuple[int, ...]
    """The ALE action behind each of the agent's outputs."""
    annotate: Callable[[Recording], pd.DataFrame]
    objects: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Annotations that make up the game's state, in groups."""
    nuisance: str | None = None
    """An annotation that changes the screen much and the right action little."""
    covariates: tuple[str, ...] = ()
    """Signals that the action-value GLM controls for, beyond those that every game has."""
    scoreboard: tuple[slice, slice] | None = None
    """Rows and columns that are frozen before analysis."""
    steers_every: int = 1
    """Frames between two looks at the buttons. The game would miss a shorter press."""


GAMES = {
    game.name: game
    for game in (
        Game(
            "pong",
            actions=(0, 3, 4),
            annotate=screens.pong,
            objects={
                "ball position": ("ball_x", "ball_y"),
                "ball velocity": ("ball_vx", "ball_vy"),
                "paddles": ("left_paddle", "right_paddle"),
            },
        ),
        Game(
            "enduro",
            actions=(0, 1, 3, 4, 5, 8, 9, 11, 12),
            annotate=screens.enduro,
            nuisance="weather",
            covariates=("brake_value",),
            scoreboard=(slice(161, 191), slice(48, 112)),
            steers_every=4,
        ),
        Game(
            "space_invaders",
            actions=(0, 1, 3, 4, 11, 12),
            annotate=screens.space_invaders,
            nuisance="invaders",
            covariates=("fire_value", "invaders"),
            steers_every=2,
        ),
    )
}


def find_game(name: str | None) -> Game:
    if name is None:
        raise InputError(f"The recording's `info` must name its game: {', '.join(GAMES)}.")
    if name not in GAMES:
        raise unknown("game", name, GAMES)
    return GAMES[name]


def emulator(game: str, seed: int) -> ALEInterface:
    """One console without sticky actions."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(str(roms.get_rom_path(game)))
    return ale


class _AgentView(VectorWrapper[Any, Any, Any]):
    """Offers only the game's own actions, and reports lost lives in the info."""

    def __init__(self, envs: AtariVectorEnv, game: Game) -> None:
        super().__init__(envs)
        self._actions = np.array(game.actions)
        self._lives = np.zeros(envs.num_envs, int)
        self.single_action_space = Discrete(len(game.actions))
        self.action_space = batch_space(self.single_action_space, envs.num_envs)

    def step(self, actions: Any) -> Any:
        *outcome, info = self.env.step(self._actions[actions])
        info["life_lost"], self._lives = info["lives"] < self._lives, info["lives"].copy()
        return (*outcome, info)


def make_envs(game: Game, n_envs: int, threads: int = 0) -> VectorEnv[Any, Any, Any]:
    """ALE's native vector environment: no-op starts, no sticky actions, unclipped rewards."""
    envs = AtariVectorEnv(
        game.name,
        n_envs,
        num_threads=threads,
        full_action_space=True,
        img_height=PREPROCESSING.size,
        img_width=PREPROCESSING.size,
        stack_num=PREPROCESSING.history,
        frameskip=PREPROCESSING.spacing,
        maxpool=PREPROCESSING.max_pool,
        noop_max=MAX_NOOPS,
        reward_clipping=False,
        use_fire_reset=False,
    )
    return _AgentView(envs, game)
