"""Recording an agent at play, frame by frame."""

from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.io.spool import Spool
from layermatch.networks.frames import FrameStack
from layermatch.networks.network import Network
from layermatch.training.policy import EpsilonGreedy
from layermatch.worlds.atari.agents import check_agent
from layermatch.worlds.atari.games import FRAME_RATE_HZ, MAX_NOOPS, emulator, find_game


def collect(
    game: str,
    agent: Network,
    *,
    runs: int = 1,
    seconds: float = 480,
    start_s: float = 0,
    epsilon: float = 0.05,
    seed: int = 0,
) -> list[Recording]:
    """`runs` recordings of `seconds` each, at 60 frames a second from `start_s` on.

    A game that ends starts again. The agent acts at random for a share `epsilon` of its steps.
    """
    check_agent(agent, game)
    n_frames, actions = round(seconds * FRAME_RATE_HZ), find_game(game).actions
    if n_frames < 2 or runs < 1:
        raise InputError(f"There is nothing to record in {runs} runs of {seconds} s.")
    rng = np.random.default_rng(seed)
    view = agent.preprocessing
    assert isinstance(view, FrameStack)
    consoles = [_Console(game, view, child) for child in rng.spawn(runs)]
    policy, spacing = EpsilonGreedy(agent, runs, rng), view.spacing
    for done in track(range(0, n_frames, spacing), "frames"):
        choices = policy(np.array([console.screens for console in consoles]), epsilon)
        for console, choice in zip(consoles, choices, strict=True):
            console.hold(actions[choice], min(spacing, n_frames - done))
    info = {"game": game, "player": "agent", "epsilon": epsilon, "seed": seed}
    return [
        replace(console.recording(start_s), info=info | {"run": str(run)})
        for run, console in enumerate(consoles, 1)
    ]


class _Console:
    """An emulator that keeps all it has shown, and the screens that the agent sees."""

    frame: NDArray[np.uint8]

    def __init__(self, game: str, view: FrameStack, rng: np.random.Generator) -> None:
        self.ale, self.view, self.rng = emulator(game, int(rng.integers(2**30))), view, rng
        self.screens: deque[NDArray[np.uint8]] = deque(maxlen=view.history)
        self.spool = Spool()
        self.log: list[tuple[int, float, int]] = []
        self.episode = -1
        self._restart()

    def hold(self, action: int, n_frames: int) -> None:
        for _ in range(n_frames):
            if self.ale.game_over():
                self._restart()
            self.log.append((action, self.ale.act(action), self.episode))
            previous, self.frame = self.frame, self.ale.getScreenRGB()
            self.spool.add(self.frame)
        self.screens.append(self._screen(previous))

    def recording(self, start_s: float) -> Recording:
        frames = self.spool.frames()
        actions, rewards, episodes = np.array(self.log, np.float64).T
        times_s = start_s + np.arange(len(frames)) / FRAME_RATE_HZ
        return Recording(frames, times_s, actions.astype(int), rewards, episodes.astype(int))

    def _restart(self) -> None:
        self.ale.reset_game()
        for _ in range(self.rng.integers(1, MAX_NOOPS + 1)):
            self.ale.act(0)
        self.episode += 1
        self.frame = self.ale.getScreenRGB()
        self.screens.extend([self._screen(self.frame)] * self.view.history)

    def _screen(self, previous: NDArray[np.uint8]) -> NDArray[np.uint8]:
        pair = np.stack([self.frame, previous])
        return np.asarray(self.view.screens(pair, [0], [int(self.view.max_pool)])[0])
