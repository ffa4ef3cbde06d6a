"""Weights files: safetensors that carry their architecture, preprocessing and recipe."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from layermatch.data.errors import InputError, reading, unknown
from layermatch.io.atomic import atomic
from layermatch.networks import foreign
from layermatch.networks.agent import Agent
from layermatch.networks.dqn import DQN
from layermatch.networks.frames import WrappedStack
from layermatch.networks.heads import Autoencoder, Cloner, Contrastive, Predictor
from layermatch.networks.network import Network
from layermatch.networks.recording import view_of
from layermatch.networks.resnet import ResNet
from layermatch.networks.vae import VAE

FORMAT_VERSION = 1
_KINDS: tuple[type[Network], ...]
_KINDS = (DQN, VAE, ResNet, Agent, Predictor, Autoencoder, Contrastive, Cloner)
ARCHITECTURES = {kind.architecture: kind for kind in _KINDS}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the initial weights of networks built in the block, and nothing outside it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def identity(network: nn.Module) -> str:
    """A digest of the weights and of how the network is shown frames."""
    content = hashlib.sha256(repr(view_of(network)).encode())
    for tensor in (*network.parameters(), *network.buffers()):
        content.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().tobytes())
    return content.hexdigest()


def save_network(network: Network, path: Path) -> None:
    """Write the weights in half precision."""
    if isinstance(network.preprocessing, WrappedStack):
        raise InputError("A DQN from another library is read from its own file. Keep that file.")
    description = {
        "format_version": FORMAT_VERSION,
        "architecture": network.architecture,
        "arguments": network.arguments,
        "preprocessing": asdict(network.preprocessing),
        "training": network.provenance,
    }
    tensors = {k: v.cpu().half().contiguous() for k, v in network.state_dict().items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, {"layermatch": json.dumps(description)}))


def load_network(path: str | Path) -> Network:
    """Read our weights, or a DQN from Stable-Baselines3 or CleanRL, into float32 on the CPU.

    No code in the file is run.
    """
    if Path(path).suffix.lower() in foreign.SUFFIXES:
        with seeded(0):
            return foreign.load_foreign(Path(path))
    failures = (SafetensorError, KeyError, TypeError, RuntimeError)
    with reading(path, "weights from `layermatch train`", *failures), safe_open(path, "pt") as file:
        description = json.loads((file.metadata() or {})["layermatch"])
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has weights format {version}. Upgrade layermatch to read it.")
        if (architecture := description["architecture"]) not in ARCHITECTURES:
            raise InputError(f"{path}: {unknown('architecture', architecture, ARCHITECTURES)}")
        with seeded(0):
            network = ARCHITECTURES[architecture](**description["arguments"])
        network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
        network.preprocessing = replace(network.preprocessing, **description["preprocessing"])
        network.provenance = description["training"]
    return network.eval()
