"""From a model's `network` to the step that loads it, and the check that it runs."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import nn

from layermatch.data.activations import Activations
from layermatch.data.errors import InputError
from layermatch.data.recording import Recording
from layermatch.networks import external, load_network, record
from layermatch.networks.dqn import DQN
from layermatch.networks.frames import Normalised
from layermatch.networks.listing import list_layers
from layermatch.networks.network import Network
from layermatch.networks.pixels import Pixels
from layermatch.networks.recording import view_of
from layermatch.networks.recurrent import is_recurrent
from layermatch.networks.weights import identity, seeded
from layermatch.study.schema import BUILDER, ModelSettings
from layermatch.study.steps import Step
from layermatch.worlds.atari.agents import agent_path
from layermatch.worlds.atari.games import GAMES, find_game
from layermatch.worlds.rodent.agents import AGENT

MAX_ACTIVATION_BYTES = 16 * 10**9
INCLUDED = ("agent", "untrained", *GAMES, "rodent")


def untrained(n_actions: int, seed: int) -> Network:
    with seeded(seed):
        return DQN(n_actions)


@dataclass(frozen=True, eq=False)
class Opened:
    step: Step
    """Gives the network to other steps."""
    network: nn.Module
    description: str
    layers: list[str]
    units: int

    def size_for(self, frames: int, key: str) -> int:
        """The bytes that its layers take for some frames. `key` is the setting that lowers it."""
        if (size := 4 * frames * self.units) > MAX_ACTIVATION_BYTES:
            raise InputError(
                f"its layers would take {size / 1e9:.0f} GB for {frames:,} images, past the limit "
                f"of {MAX_ACTIVATION_BYTES / 1e9:.0f}. Name fewer or smaller `layers`, or lower "
                f"`{key}`."
            )
        return size


def open_network(
    name: str | None, settings: ModelSettings, root: Path, seed: int, recording: Recording
) -> Opened:
    """Load the network, or without a `name` the pixels, and try it on one frame."""
    if not settings.is_built:
        step, what = _stored(name, root, seed, recording.game) if name else (Step(None, Pixels), "")
        first = _tried(network := step.call(), settings, recording)
        if name not in INCLUDED and (steps := network.provenance.get("steps")):
            what += f", trained for {steps:,} steps"
    else:
        spacing = settings.spacing or (4 if settings.stack else 1)
        scale = tuple(settings.mean), tuple(settings.std)
        view = Normalised(settings.size, settings.stack, spacing, *scale)
        arguments = str(name), str(root.absolute()), view, seed
        network, files = external.build_with_sources(*arguments)
        first, what = _tried(network, settings, recording), f"the network from {name}"
        # Its response covers whatever else the function read, such as a file of settings.
        response = [zlib.crc32(values.tobytes()) for values in first.values()]
        step = Step(None, external.build, *arguments, identity(network), [files, response])
        again = _tried(step.call(), settings, recording)
        if odd := [name for name in first if not _alike(first[name], again[name])]:
            raise InputError(f"layer {odd[0]!r} responds at random. Take the noise out of it.")
    return Opened(step, network, what, list(first), sum(a[0].size for a in first.values()))


def list_named(name: str, size: int | None, stack: int | None) -> pd.DataFrame:
    """The layers of what a study in the current folder would call `name`."""
    if re.fullmatch(BUILDER, name):
        view = Normalised(size or (None if stack else 224), stack)
        return list_layers(external.build(name, str(Path.cwd()), view, 0))
    return list_layers(_stored(name, Path(), 0, None)[0].call())


def _tried(network: nn.Module, settings: ModelSettings, recording: Recording) -> Activations:
    own = network.feature_layers if isinstance(network, Network) else ()
    if not (layers := list(dict.fromkeys(settings.layers or own))):
        raise InputError(f"set `layers`. To list them: layermatch layers {settings.network}")
    # A run's first frame may be blank, and a state takes some steps to show.
    middle, steps = len(recording) // 2, 4 * getattr(view_of(network), "spacing", 1)
    frames = slice(steps) if is_recurrent(network) else [middle]
    try:
        return record(network, recording, layers, samples=frames)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"it cannot take the images. Check `size` and `stack`. ({type(error).__name__}: "
            f"{error})"
        ) from error


def _alike(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return bool(np.allclose(a, b, rtol=1e-4, atol=1e-6, equal_nan=True))


def _stored(name: str, root: Path, seed: int, game: str | None) -> tuple[Step, str]:
    if not game and (name in ("agent", "untrained") or "{game}" in name):
        raise InputError(f"{name!r} needs recordings that name their game. Give a weights file.")
    if name == "untrained":
        return Step(None, untrained, len(find_game(game).actions), seed), "an untrained DQN"
    if name == "rodent":
        return Step(None, load_network, AGENT), "layermatch's rodent agent"
    if name in INCLUDED:
        what = f"layermatch's {name} DQN" if name in GAMES else "layermatch's DQN for the game"
        return Step(None, load_network, agent_path(name if name in GAMES else game or "")), what
    path = root / Path(name.replace("{game}", game or "")).expanduser()
    if not path.exists() and not path.suffix:
        raise InputError(
            f"`network` is {name!r}. Give a weights file, `module:function`, or one of: "
            f"{', '.join(INCLUDED)}."
        )
    return Step(None, load_network, path), f"the network in {name}"
