"""How well a network does what it was trained for."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from layermatch.analysis.probes import r_squared
from layermatch.networks.heads import Autoencoder, Cloner, Contrastive, Predictor
from layermatch.training.objectives import Batch

_AT_ONCE = 128


@torch.no_grad()
def scores(network: nn.Module, batch: Batch, seed: int) -> dict[str, float]:
    """By the name of each measure. A network without a head has none."""
    images = batch["images"]
    if isinstance(network, Autoencoder):
        error = (_in_parts(network.reconstruct, images) - images / 255).square().mean()
        return {"Reconstruction error (MSE)": float(error)}
    if isinstance(network, Contrastive):
        now, then = (_in_parts(network, batch[name]) for name in ("images", "following"))
        odds, order = network.match(now, then), np.random.default_rng(seed).permutation(len(now))
        by_task = order[np.argsort(batch["task"].numpy()[order], kind="stable")]
        hits = (odds.diagonal() > 0).float().mean()
        return {
            name: float(hits + (odds[rows, np.roll(rows, 1)] <= 0).float().mean()) / 2
            for name, rows in [
                ("Contrastive accuracy", order),
                ("Contrastive, within task", by_task),
            ]
        }
    found = {}
    for name, guess in _predictions(network, batch) if isinstance(network, Predictor) else ():
        if name not in batch:  # its objective makes up its own targets
            continue
        if batch[name].is_floating_point():
            found[f"{name.capitalize()} r²"] = float(r_squared(guess, batch[name]).mean())
        else:
            right = guess.argmax(1) == batch[name]
            found[f"{name.capitalize()} accuracy"] = float(right.float().mean())
    return found


@torch.no_grad()
def cloning_scores(network: Cloner, batch: Batch) -> dict[str, NDArray[np.float64]]:
    """Each actuator's r-squared, by what the network is given."""
    given = [
        name
        for name, part in [("vision", network.vision), ("proprioception", network.body)]
        if part
    ]
    conditions = {" + ".join(given): batch}
    if len(given) == 2:
        conditions["both, vision zeroed"] = batch | {"images": torch.zeros_like(batch["images"])}
    return {
        name: r_squared(dict(_predictions(network, shown))["action"], batch["action"])
        for name, shown in conditions.items()
    }


def _predictions(network: Predictor | Cloner, batch: Batch) -> list[tuple[str, Tensor]]:
    rows = torch.arange(len(batch["images"])).split(_AT_ONCE)
    parts = [network.predict({name: values[r] for name, values in batch.items()}) for r in rows]
    return [(name, torch.cat([part[name] for part in parts])) for name in parts[0]]


def _in_parts(function: Any, images: Tensor) -> Tensor:
    return torch.cat([function(part) for part in images.split(_AT_ONCE)])
