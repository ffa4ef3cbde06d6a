"""The player's actions against the agent's values, and decoded from layers."""

import math
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import behaviour, decoding
from layermatch.data.errors import InputError
from layermatch.data.recording import MISSING_ACTION, Recording
from layermatch.study.runs.compute.frames import Layers, sampled_frames
from layermatch.study.schema import BehaviourSettings
from layermatch.worlds.atari import signals
from layermatch.worlds.atari.games import find_game

SIDES = ("left", "right")


@dataclass(frozen=True, eq=False)
class Moves:
    """The sampled frames on which the player moved, over all runs."""

    moved: NDArray[np.bool_]
    """For every sampled frame."""
    sides: NDArray[np.int64]
    runs: NDArray[np.str_]

    def of(self, runs: list[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(runs)[self.moved]


class Decoded(TypedDict):
    row: dict[str, float]
    """The columns of the decoding table."""
    runs: NDArray[np.float64]
    weights: dict[str, float]


def find_moves(plays: list[Recording], labels: list[str], every: int) -> Moves:
    sides = [signals.choices(play)[sampled_frames(play, every)] for play in plays]
    for label, run in zip(labels, sides, strict=True):
        if np.bincount(run[run >= 0], minlength=2).min() < 2:
            raise InputError(
                f"{label} has almost no moves to one side. Leave it out with `exclude`."
            )
    moved, runs = np.concatenate(sides) >= 0, np.repeat(labels, list(map(len, sides)))
    return Moves(moved, np.concatenate(sides)[moved], runs[moved])


def count_shuffles(moves: Moves, block: int) -> int:
    lengths = np.unique_counts(moves.runs).counts
    return math.prod(math.factorial(max(2, int(length) // block)) for length in lengths)


def action_shares(plays: list[Recording], q_values: list[NDArray[np.float32]]) -> pd.DataFrame:
    """How often the player took each action, and how often the agent would have on those frames."""
    taken = np.concatenate([signals.responses(play) for play in plays])
    best = np.array(find_game(plays[0].game).actions)[np.concatenate(q_values).argmax(1)]
    known, rows = taken != MISSING_ACTION, []
    for action in np.union1d(taken[known], best):
        for who, actions in (("player", taken), ("DQN", best)):
            rows.append(
                (signals.ACTION_NAMES[action], who, 100 * np.mean(actions[known] == action))
            )
    return pd.DataFrame(rows, columns=["action", "chooser", "frames_percent"])


def value_by_move(
    plays: list[Recording],
    q_values: list[NDArray[np.float32]],
    moves: Moves,
    settings: BehaviourSettings,
    seed: int,
) -> behaviour.Interaction:
    values = []
    for play, q in zip(plays, q_values, strict=True):
        table = signals.button_values(q, find_game(play.game).name, settings.smoothing)
        values.append(
            table[[f"{s}_value" for s in SIDES]].to_numpy()[sampled_frames(play, settings.every)]
        )
    pooled = np.concatenate(values)
    return behaviour.interaction(
        (moves.of(values) - pooled.mean(0)) / pooled.std(0).clip(1e-30),
        moves.sides,
        runs=moves.runs,
        method=settings.test,
        block=settings.block,
        permutations=settings.permutations,
        seed=seed,
    )


def decode_moves(
    samples: list[Layers], moves: Moves, settings: BehaviourSettings, seed: int, device: str
) -> Decoded:
    layers = {name: moves.of([run[name] for run in samples]) for name in samples[0]}
    fit = decoding.decode(
        np.hstack(list(layers.values())), moves.sides, runs=moves.runs, device=device
    )
    test = decoding.significance(
        fit,
        seed=seed,
        method=settings.test,
        block=settings.block,
        permutations=settings.permutations,
    )
    edges = np.cumsum([values.shape[1] for values in layers.values()])[:-1]
    weights = [np.abs(part).sum() / max(1, len(part)) for part in np.split(fit.weights, edges)]
    row = {
        "frames": len(moves.sides),
        "balanced_percent": 100 * fit.accuracy,
        "plain_percent": 100 * fit.plain_accuracy,
        "tested_percent": 100 * test.statistic,
        "null_low_percent": 100 * test.null.min(),
        "null_high_percent": 100 * test.null.max(),
        "p": test.p,
    }
    return {
        "row": row,
        "runs": fit.run_accuracies,
        "weights": dict(zip(layers, weights, strict=True)),
    }


def decode_without_layers(samples: list[Layers], moves: Moves, device: str) -> dict[str, float]:
    """Balanced accuracy in percent, without each layer in turn."""
    layers = {name: moves.of([run[name] for run in samples]) for name in samples[0]}
    others = {name: np.hstack([x for n, x in layers.items() if n != name]) for name in layers}
    return {
        name: 100 * decoding.decode(x, moves.sides, runs=moves.runs, device=device).accuracy
        for name, x in others.items()
    }
