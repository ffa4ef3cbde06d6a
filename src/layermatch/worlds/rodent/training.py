"""Training the ResNet under each objective, on recordings of the rodent."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from layermatch.data.device import Device, choose_device
from layermatch.data.errors import InputError, unknown
from layermatch.data.workers import in_parallel
from layermatch.io.recordings import read_recording
from layermatch.networks.resnet import initialise
from layermatch.networks.weights import load_network, save_network, seeded
from layermatch.training.fitting import Fitter
from layermatch.training.loop import check_settings, run_training
from layermatch.worlds.rodent import samples
from layermatch.worlds.rodent.objectives import OBJECTIVES, Preset

_HELD_OUT_FRAMES = 512


def train_resnets(
    recordings: Sequence[Path],
    folder: Path,
    preset: Preset,
    *,
    objectives: Sequence[str] = tuple(OBJECTIVES),
    seed: int = 0,
    device: Device = None,
    workers: int | None = None,
    checkpoint_s: float = 60,
) -> Iterator[tuple[Path, float | None]]:
    """Yields each network's file, `folder/<objective>_seed-<n>.safetensors`, and held-out loss.

    Finished networks are kept, and the others resume from their checkpoints.
    """
    if odd := [name for name in objectives if name not in OBJECTIVES]:
        raise unknown("objective", odd[0], OBJECTIVES)
    if not recordings:
        raise InputError("Name the recordings to train on.")
    paths, home = sorted({path.absolute() for path in recordings}), choose_device(device)
    samples.sample(list(map(read_recording, paths)), preset.frames, held_out=True, seed=0)
    jobs = [
        (paths, folder.absolute(), name, number, preset, home, checkpoint_s)
        for name in dict.fromkeys(objectives)
        for number in range(seed, seed + preset.seeds)
    ]
    yield from in_parallel(_train, jobs, "networks", workers if home.type == "cpu" else 1)


def _train(
    paths: list[Path],
    folder: Path,
    name: str,
    seed: int,
    preset: Preset,
    device: torch.device,
    checkpoint_s: float,
) -> tuple[Path, float | None]:
    objective, plays = OBJECTIVES[name], list(map(read_recording, paths))
    # Objectives that shared their first weights would look more alike than they are.
    own_seed = zlib.crc32(f"{name} {seed}".encode())
    with seeded(own_seed):
        network = objective.build()
        initialise(network, objective.initialisation)
    chosen = samples.sample(plays, preset.frames, held_out=False, seed=0)
    settings: dict[str, Any] = {"objective": name, "seed": seed, "frames": len(chosen)}
    settings |= asdict(preset.schedule) | {"drops": list(preset.schedule.drops)}
    settings["frames_checksum"] = zlib.crc32(samples.targets(chosen)["proprioception"].tobytes())
    settings["largest_rewards"] = largest = samples.largest_rewards(plays)
    weights = folder / f"{name}_seed-{seed}.safetensors"
    if weights.exists():
        before = load_network(weights).provenance
        check_settings(weights, before.get("settings", {}), settings)
        return weights, before["held_out_loss"]
    steps, loss, checkpoint = 0, None, weights.with_suffix(".checkpoint.pt")
    if objective.loss:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        fitter = Fitter(network, objective.loss, preset.schedule, own_seed, device)
        unseen = samples.sample(plays, _HELD_OUT_FRAMES, held_out=True, seed=0)
        training, held_out = (
            samples.batch(part, largest, following=objective.following) for part in (chosen, unseen)
        )
        rounds = fitter.run(training, held_out)
        for _ in run_training(fitter, rounds, settings, checkpoint, weights, checkpoint_s):
            pass
        steps, loss = fitter.step, fitter.score(held_out)
    network.provenance = {"objective": name, "steps": steps, "held_out_loss": loss}
    network.provenance["settings"] = settings
    save_network(network, weights)
    checkpoint.unlink(missing_ok=True)
    return weights, loss
