"""Training a DQN, turning frames into features, and stepping the rodent."""

import tempfile
from dataclasses import replace
from itertools import islice
from multiprocessing.util import Finalize
from pathlib import Path

import numpy as np

from benchmarks.jobs.job import Job
from benchmarks.measuring import Work

ENVS, WARM_UP = 8, 400


class DqnTraining(Job):
    """Both take 1-step targets and Adam in 8 environments. Learning curves are not compared."""

    goal, peers = 2, ("Stable-Baselines3", "Stable-Baselines3, SubprocVecEnv")

    def __init__(self, full: bool, mixed: bool = True) -> None:
        self.steps, self.mixed = 4000 if full else 800, mixed
        precision = "bfloat16 where there is one" if mixed else "float32"
        self.title = f"DQN training, {precision}: {self.steps:,} steps, batch 32 every 4"

    def ours(self) -> Work:
        import torch

        from layermatch.networks.dqn import DQN
        from layermatch.training.qlearning import QLearner
        from layermatch.worlds.atari import GAMES, RECIPES, games

        alike = {"n_envs": ENVS, "replay_steps": 20_000, "warmup_steps": WARM_UP}
        recipe = replace(RECIPES["paper"], optimizer="adam", mixed_precision=self.mixed, **alike)
        learner = QLearner(DQN(3), recipe, 0, torch.device("cpu"))
        rounds = learner.run(games.make_envs(GAMES["pong"], ENVS, torch.get_num_threads()))
        list(islice(rounds, 2 * WARM_UP // ENVS))
        return self._counted(learner.optimizer, lambda: list(islice(rounds, self.steps // ENVS)))

    def peer(self, settings: str) -> Work:
        from stable_baselines3 import DQN
        from stable_baselines3.common.env_util import make_atari_env
        from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

        kind = SubprocVecEnv if "Subproc" in settings else None
        envs = VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", ENVS, vec_env_cls=kind), 4)
        alike = {"buffer_size": 20_000, "learning_starts": WARM_UP, "gradient_steps": ENVS // 4}
        model = DQN("CnnPolicy", envs, train_freq=1, batch_size=32, device="cpu", **alike)
        model.learn(2 * WARM_UP)
        Finalize(None, envs.close, exitpriority=0)
        return self._counted(
            model.policy.optimizer, lambda: model.learn(self.steps, reset_num_timesteps=False)
        )

    def agree(self, ours: int, theirs: int) -> tuple[bool, str]:
        return ours == theirs == self.steps // 4, f"{ours:,} and {theirs:,} updates"

    @staticmethod
    def _counted(optimizer, train: Work) -> Work:
        updates = []
        optimizer.register_step_post_hook(lambda *_: updates.append(1))

        def work() -> int:
            updates.clear()
            train()
            return len(updates)

        return work


class Features(Job):
    """From a file to 100 components of each layer, at two delays and through the HRF.

    The peer is the same network on stacks that lie ready in memory.
    """

    goal, peers, tolerance = 0.7, ("the bare network",), 1e-4

    def __init__(self, full: bool, game: str = "pong") -> None:
        from layermatch.io import write_recording
        from layermatch.worlds import atari

        self.game, seconds = game, 240 if full else 60
        self.title = f"Frames on disk to DQN features: {60 * seconds:,} of {game}"
        self._folder = tempfile.TemporaryDirectory()
        self.path, self.times_s = Path(self._folder.name) / "play.h5", np.arange(seconds + 0.0)
        write_recording(atari.collect(game, atari.load_agent(game), seconds=seconds)[0], self.path)

    def __getstate__(self) -> dict:
        return vars(self) | {"_folder": None}

    def ours(self) -> Work:
        from layermatch.data.basis import Basis
        from layermatch.study.runs.compute.features import Sampling, fit_bases, layer_features

        agent, play = self._open()
        bases = fit_bases(agent, list(agent.feature_layers), [play], 100, 300, 0, "cpu")
        count = len(agent.q.weight)
        bases["q"] = Basis(np.zeros(count, np.float32), np.eye(count, dtype=np.float32), np.ones(1))
        sampling = Sampling(self.times_s, 1, (5, 6))
        return lambda: layer_features(agent, bases, play, sampling, "cpu").values[:, 0, -count:]

    def peer(self, settings: str) -> Work:
        import torch

        agent, play = self._open()
        batches = agent.preprocessing(play, np.arange(len(play))).split(128)
        return torch.no_grad()(lambda: torch.cat([agent(batch) for batch in batches]).numpy())

    def agree(self, ours: np.ndarray, q_values: np.ndarray) -> tuple[bool, str]:
        """A delay of 5 s averages the frames from 5.5 s to 4.5 s before each volume."""
        means = q_values[30:-30].reshape(-1, 60, q_values.shape[1]).mean(1)
        return super().agree(ours[6:], means[: len(ours) - 6])

    def _open(self) -> tuple:
        from layermatch.io import read_recording
        from layermatch.worlds import atari

        return atari.load_agent(self.game), read_recording(self.path)


class RodentSteps(Job):
    """Our fast look against dm_control's own. Each task's episode is begun before the clock."""

    goal, peers, tolerance = 4, ("dm_control",), 0

    def __init__(self, full: bool) -> None:
        self.actions = np.random.default_rng(0).uniform(-0.2, 0.2, (60 if full else 15, 38))
        self.title = f"Rodent steps with the camera: {len(self.actions)} in each of 4 tasks"

    def ours(self) -> Work:
        from layermatch.data.rodent import TASKS
        from layermatch.worlds.rodent.world import World

        worlds = [World(task, 0) for task in TASKS]
        for world in worlds:
            world.reset()

        def step(world, action) -> np.ndarray:
            world.step(action), world.image(), world.proprioception()
            return world.data.qpos[-67:].copy()

        return self._stepping(worlds, step)

    def peer(self, settings: str) -> Work:
        from layermatch.data.rodent import TASKS
        from layermatch.data.seeds import seeded_globally
        from layermatch.worlds.rodent.simulator import BUILDERS

        envs = []
        for task in TASKS:
            with seeded_globally(0):
                envs.append(BUILDERS[task](np.random.RandomState(0)))
            with seeded_globally(1):
                envs[-1].reset()

        def step(env, action) -> np.ndarray:
            env.step(action)
            return env.physics.data.qpos[-67:].copy()

        return self._stepping(envs, step)

    def _stepping(self, worlds: list, step) -> Work:
        """Repeats go on from where they are, so the result is always the first call's postures."""
        postures = []

        def work() -> np.ndarray:
            postures.append(np.array([[step(w, a) for a in self.actions] for w in worlds]))
            return postures[0]

        return work
