"""How well each network does what it was trained for, on held-out episodes."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from layermatch.data.errors import InputError
from layermatch.data.sample import Sample
from layermatch.networks.heads import Autoencoder
from layermatch.report import mosaics, points
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.steps import Step
from layermatch.worlds.rodent import samples, scoring

_EXAMPLES = 8


def steps(gallery: Gallery) -> list[Step]:
    if not gallery.study.performance:
        return []
    if not gallery.shown.rodent:
        raise InputError("[performance] needs recordings of the rodent in [images].")
    shown, seed = gallery.shown.step, gallery.study.seed
    scored = {
        m.name: Step(f"Scoring {m.name}", score, m.network, shown, seed)
        for m in gallery.members
        if m.network
    }
    return [Step("Drawing performance", section, scored, shown, gallery.roster)]


def score(
    network: nn.Module, sample: Sample, seed: int
) -> tuple[dict[str, float], NDArray[np.float32] | None]:
    """Its measures, and an autoencoder's versions of the examples."""
    largest = getattr(network, "provenance", {}).get("settings", {}).get("largest_rewards")
    batch, drawn = samples.batch(sample, largest, following=True), None
    if isinstance(network, Autoencoder):
        with torch.no_grad():
            drawn = network.reconstruct(batch["images"][_examples(sample)]).permute(0, 2, 3, 1)
    return scoring.scores(network, batch, seed), None if drawn is None else drawn.numpy()


def section(
    scored: dict[str, tuple[dict[str, float], NDArray[np.float32] | None]],
    sample: Sample,
    roster: Roster,
) -> Section:
    part = Section("Performance")
    rows = [
        {"model": roster.models[name], "network": name, "measure": measure, "score": value}
        for name, (measures, _) in scored.items()
        for measure, value in measures.items()
    ]
    if not rows:
        part.text("No network has a head from `layermatch train resnets`, so none has a score.")
        return part
    table = pd.DataFrame(rows)
    part.save("performance", table)
    failed = table[table["measure"].str.endswith("r²") & (table["score"] <= 0)]
    part.notes += [
        f"{name} has not learnt its objective: its {measure.lower()} is no better than the mean's."
        for name, measure in zip(failed["network"], failed["measure"], strict=True)
    ]
    figure = points.dots(table, "measure", "score", roster.colours, columns=3)
    caption = (
        "Each dot is one network on held-out episodes, and pixels go from 0 to 1. Chance is 0.5 "
        "for contrastive accuracy, but knowing only which of four tasks an image shows gives "
        "0.875, so it is also scored against other frames of the same task."
    )
    part.figure(
        "performance",
        "Each network's score on its own objective",
        figure,
        caption,
        table="performance",
    )
    shown: dict[str, NDArray[np.floating]] = {"input": sample.frames()[_examples(sample)] / 255}
    for name, (_, drawn) in scored.items():
        if drawn is not None:
            shown.setdefault(roster.models[name], drawn)
    _reconstructions(part, shown)
    part.methods.append(
        "Each network was scored on the images shown. Orientation is the upward direction "
        "in the torso's frame, and its r² is the mean over three axes. The reward is the "
        "one after the frame, over the largest in that task's recordings, with a linear ramp of "
        f"{samples.RAMP_FRAMES} frames up to each orb. Contrastive accuracy is over each image's "
        "next frame and one random other image's next frame."
    )
    return part


def _reconstructions(part: Section, shown: dict[str, NDArray[np.floating]]) -> None:
    tiles = {(k, str(n)): image for k, row in shown.items() for n, image in enumerate(row, 1)}
    if len(shown) > 1:
        caption = "Held-out images, and below them what each model's first network makes of them."
        figure = mosaics.mosaic(tiles, "Example", "Model")
        part.figure(
            "reconstructions",
            "What the autoencoders reconstruct",
            figure,
            caption,
            table="performance",
        )


def _examples(sample: Sample) -> NDArray[np.intp]:
    return ((np.arange(_EXAMPLES) + 0.5) * len(sample) / _EXAMPLES).astype(np.intp)
