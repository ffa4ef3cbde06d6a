"""What a linear read-out finds in each network's last layer."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import probes
from layermatch.data.errors import InputError, located
from layermatch.report import points
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.images.layers import PROBE_FEATURES, Layer
from layermatch.study.steps import Step
from layermatch.worlds.rodent import samples


def steps(gallery: Gallery) -> list[Step]:
    study, sample, rodent = gallery.study, gallery.shown.sample, gallery.shown.rodent
    if not study.probes:
        return []
    targets: dict[str, NDArray[Any]] = {}
    if len(set(sample.groups)) > 1:
        targets["Task accuracy" if rodent else "Group accuracy"] = sample.groups
    if rodent:
        known = samples.targets(sample)
        targets |= {f"{name.capitalize()} r²": known[name] for name in ("reward", "orientation")}
    with located("[probes]"):
        if not targets:
            raise InputError("there is nothing to read out. Put the images in a folder per class.")
        count = study.probes.splits
        splits = probes.split_episodes(sample.episodes, sample.groups, count=count, seed=study.seed)
    scored = {
        m.name: Step(
            f"Probing {m.name}", probe, gallery.layer(m, -1), targets, splits, study.device
        )
        for m in gallery.members
    }
    return [Step("Drawing probes", section, scored, gallery.roster)]


def probe(
    layer: Layer, targets: dict[str, NDArray[Any]], splits: probes.Splits, device: str
) -> dict[str, NDArray[np.float64]]:
    if layer.features is None:
        return {name: np.full(len(splits), np.nan) for name in targets}
    return {
        name: (probes.regress if target.dtype.kind == "f" else probes.classify)(
            layer.features, target, splits, by_unit=layer.units <= PROBE_FEATURES, device=device
        )
        for name, target in targets.items()
    }


def section(scored: dict[str, dict[str, NDArray[np.float64]]], roster: Roster) -> Section:
    part = Section("Probes")
    table = pd.DataFrame(
        {"model": roster.models[name], "network": name, "measure": measure, "split": n, "score": s}
        for name, measures in scored.items()
        for measure, scores in measures.items()
        for n, s in enumerate(scores, 1)
    )
    by_network = table.groupby(["model", "network", "measure"], sort=False)["score"]
    summary = by_network.agg(mean="mean", sd="std").reset_index()
    part.save("probe_splits", table)
    part.save("probes", summary)
    figure = points.dots(summary, "measure", "mean", roster.colours, spread="sd")
    count = table["split"].max()
    caption = (
        f"Each dot is one network: its mean over {count} splits by episode, with one standard "
        "deviation. An r² below 0 is worse than guessing the mean."
    )
    part.figure(
        "probes",
        f"What a linear read-out finds in {roster.layers[-1]}",
        figure,
        caption,
        table="probes",
    )
    part.methods.append(
        f"Probes read the last layer, or its first {PROBE_FEATURES} principal components if it has "
        "more units. Classes were read by L1 logistic regression of each against the rest and "
        "scored by balanced accuracy, and other targets by ridge regression. In each of "
        f"{count} splits a quarter of each group's episodes was held out, and the penalty was "
        "chosen on a quarter of the others. An image file counts as an episode."
    )
    return part
