"""The blind motor prior: a periodic, steerable pattern of actions."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import reading
from layermatch.data.rodent import ACTUATORS
from layermatch.io.atomic import atomic

STRIDE = 10
"""Control steps in one period."""
DECISION = 2 + len(ACTUATORS)
"""An agent's output for a stride: drive, turn and a residual for each actuator."""
SHIPPED = Path(__file__).parent / "weights" / "gait.json"

_RESIDUAL = 0.08
_PHASES = 2 * np.pi * np.arange(STRIDE) / STRIDE
_WAVES = np.stack([np.ones(STRIDE), np.sin(_PHASES), np.cos(_PHASES)], 1)


@dataclass(frozen=True)
class Gait:
    """Each pattern is 3 x 38: an offset, a sine and a cosine for every actuator."""

    walking: NDArray[np.float64]
    turning: NDArray[np.float64]

    def stride(
        self, drive: float, turn: float, residuals: NDArray[np.floating] | float = 0.0
    ) -> NDArray[np.float64]:
        """The actions of one period, steps x 38, from -1 to 1.

        `drive` goes from 0 (stand) to 1 (full speed), and `turn` from -1 (right) to 1 (left).
        """
        pattern = self.walking * np.array([[1], [drive], [drive]]) + turn * self.turning
        return np.asarray(np.clip(_WAVES @ pattern + residuals, -1, 1))

    def follow(self, decision: NDArray[np.floating]) -> NDArray[np.float64]:
        """The stride for an agent's unbounded decision. Zeros walk straight on at 3/4 drive."""
        drive, turn = np.clip(0.75 + decision[0] / 2, 0, 1), np.clip(decision[1], -1, 1)
        return self.stride(drive, turn, _RESIDUAL * decision[2:])

    def to_dict(self) -> dict[str, dict[str, list[float]]]:
        return {
            name: dict(zip(ACTUATORS, pattern.T.round(4).tolist(), strict=True))
            for name, pattern in vars(self).items()
        }

    @classmethod
    def from_dict(cls, patterns: dict[str, dict[str, list[float]]]) -> "Gait":
        return cls(**{k: np.array([v[name] for name in ACTUATORS]).T for k, v in patterns.items()})


def read_gait(path: Path | None = None) -> Gait:
    """The default is the included one."""
    with reading(path or SHIPPED, "a gait", KeyError, TypeError, AttributeError):
        return Gait.from_dict(json.loads((path or SHIPPED).read_text(encoding="utf-8")))


def write_gait(gait: Gait, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(gait.to_dict()), encoding="utf-8")
