"""Steps that look at a network frame by frame."""

import numpy as np
from numpy.typing import NDArray
from torch import nn

from layermatch.data.activations import Activations
from layermatch.data.basis import Basis
from layermatch.data.recording import DURATIONS, Recording
from layermatch.networks import record
from layermatch.networks.network import Network
from layermatch.networks.pieces import in_pieces
from layermatch.networks.taps import Reduce

Layers = dict[str, NDArray[np.float32]]
# As in the paper, a run's first frames are left out.
SKIPPED_FRAMES = 100


def sampled_frames(play: Recording, every: int) -> NDArray[np.intp]:
    if DURATIONS in play.signals:  # counted within each clip, so that every still image is used
        return np.flatnonzero((np.arange(len(play)) - play.episode_starts) % every == 0)
    return np.arange(min(SKIPPED_FRAMES, len(play) // 10), len(play), every)


def sample_layers(
    network: Network, kept: dict[str, Basis] | list[str], play: Recording, every: int, device: str
) -> Layers:
    """At the sampled frames, each layer's components, or its units if `kept` only names layers."""
    reduce = (
        {name: basis.project for name, basis in kept.items()} if isinstance(kept, dict) else None
    )
    return _recorded(network, play, list(kept), sampled_frames(play, every), device, reduce)


def q_values(network: Network, play: Recording, device: str) -> NDArray[np.float32]:
    return _recorded(network, play, ["output"], np.arange(len(play)), device)["output"]


def _recorded(
    network: Network,
    play: Recording,
    layers: list[str],
    frames: NDArray[np.intp],
    device: str,
    reduce: Reduce = None,
) -> Layers:
    def part(model: nn.Module, piece: NDArray[np.intp]) -> Activations:
        return record(model, play, layers, reduce=reduce, samples=piece)

    parts = list(in_pieces(part, network, frames, device))
    return {layer: np.concatenate([part[layer] for part in parts]) for layer in layers}
