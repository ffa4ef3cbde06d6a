"""Training the control VAE on recorded play."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.data.recording import Recording
from layermatch.networks.vae import VAE
from layermatch.networks.weights import save_network, seeded
from layermatch.training.fitting import Fitter, Progress, Schedule
from layermatch.training.loop import run_training
from layermatch.training.objectives import Batch, negative_elbo
from layermatch.worlds.atari.signals import freeze_scoreboard

EVERY = 5
HELD_OUT_SHARE = 3 / 11


def train_vae(
    plays: Sequence[Recording],
    folder: Path,
    schedule: Schedule,
    *,
    held_out_frames: int = 2000,
    seed: int = 0,
    device: Device = None,
    checkpoint_s: float = 60,
) -> Iterator[Progress]:
    """Train on every fifth frame, and score on a sample of the last 3 in 11 recordings.

    Resumes from `folder/checkpoint.pt`, and leaves `folder/vae.safetensors` when it is done.
    """
    if len(plays) < 2 or len({play.game for play in plays}) > 1:
        raise InputError("A VAE needs two or more recordings of one game, so that one is held out.")
    with seeded(seed):
        network = VAE().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    split = len(plays) - max(1, round(HELD_OUT_SHARE * len(plays)))
    sparse = max(EVERY, sum(map(len, plays[split:])) // held_out_frames)
    training = _screens(network, plays[:split], EVERY)
    held_out = _screens(network, plays[split:], sparse)
    names = ("batch_size", "learning_rate", "mixed_precision")
    fixed = {name: getattr(schedule, name) for name in names}
    images = training["images"]
    fixed |= {"game": plays[0].game, "seed": seed, "frames": len(images)}
    fixed["frames_checksum"] = int(images.numpy().sum(dtype=np.int64))
    fitter = Fitter(network, negative_elbo, schedule, seed, choose_device(device))
    checkpoint, weights = folder / "checkpoint.pt", folder / "vae.safetensors"
    rounds = fitter.run(training, held_out)
    yield from run_training(fitter, rounds, fixed, checkpoint, weights, checkpoint_s)
    network.provenance = fixed | {"steps": fitter.step}
    save_network(network, weights)


def _screens(network: VAE, plays: Sequence[Recording], every: int) -> Batch:
    shown = [freeze_scoreboard(play) for play in plays]
    parts = [network.preprocessing(p, np.arange(0, len(p), every)) for p in track(shown, "runs")]
    return {"images": torch.cat(parts)}
