"""The games, and the emulator set up as the agents see it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from layermatch.data.errors import unknown
from layermatch.networks.frames import FrameStack

FRAME_RATE_HZ = 60
MAX_NOOPS = 30
PREPROCESSING = FrameStack()


@dataclass(frozen=True)
class Game:
    """A ROM and the ALE action behind each of the agent's outputs."""

    name: str
    actions: tuple[int, ...]


GAMES = {
    game.name: game
    for game in (
        Game("pong", actions=(0, 3, 4)),
        Game("enduro", actions=(0, 1, 3, 4, 5, 8, 9, 11, 12)),
        Game("space_invaders", actions=(0, 1, 3, 4, 11, 12)),
    )
}


def find_game(name: str) -> Game:
    if name not in GAMES:
        raise unknown("game", name, GAMES)
    return GAMES[name]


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
