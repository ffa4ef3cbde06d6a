"""Sparsity and dimensionality of every layer."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from layermatch.report import points
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.images.layers import SHARE, Layer
from layermatch.study.steps import Step

_COUNTS = {
    "participation_ratio": ("Participation ratio", "How many components share the variance."),
    "components": (f"Components to {SHARE:.0%}", f"How many reach {SHARE:.0%} of the variance."),
}


def steps(gallery: Gallery) -> list[Step]:
    return [Step("Drawing geometry", section, gallery.described, gallery.spaces, gallery.roster)]


def section(networks: dict[str, list[Layer]], spaces: dict[str, Layer], roster: Roster) -> Section:
    part, rows = Section("Sparsity and dimensionality"), []
    units: dict[str, dict[str, Any]] = {name: {} for name in roster.layers}
    for network, layers in networks.items():
        for name, layer in zip(roster.layers, layers, strict=True):
            model = roster.models[network]
            rows.append({"model": model, "network": network, "layer": name} | _measures(layer))
            if layer.sparsity is not None:
                firing = layer.sparsity[~np.isnan(layer.sparsity)]
                units[name][model] = np.append(units[name].get(model, []), firing)
    table = pd.DataFrame(rows)
    inputs = pd.DataFrame({"layer": name} | _measures(layer) for name, layer in spaces.items())
    part.save("geometry", pd.concat([table, inputs]))
    if shapes := {name: models for name, models in units.items() if models}:
        caption = (
            "The units of all a model's networks, with their median. 0 is the same response to "
            "every image, and 1 a response to only one. Units that never fire are counted in the "
            "table, and a layer with negative values has no sparsity."
        )
        figure = points.violins(shapes, "Lifetime sparsity", roster.colours)
        part.figure(
            "sparsity",
            "How selective the units of each layer are",
            figure,
            caption,
            table="geometry",
        )
    ends = list(zip([roster.layers[0], roster.layers[-1]], inputs.to_dict("records"), strict=False))
    for column, (label, meaning) in _COUNTS.items() if "components" in table else ():
        levels = {at: (space["layer"], space.get(column, np.nan)) for at, space in ends[::-1]}
        figure = points.dots(
            table, "layer", column, roster.colours, ylabel=label, levels=levels, log=True
        )
        caption = (
            f"{meaning} Each dot is one network, on a log scale. Dashed lines are for reference."
        )
        part.figure(
            column, f"Dimensions of each layer: {label.lower()}", figure, caption, table="geometry"
        )
    part.methods.append(
        "Lifetime sparsity follows Vinje and Gallant. Dimensionality is the participation ratio of "
        f"the principal components' variances, and the number that reach {SHARE:.0%} of the "
        "variance. The table's corrected ratio removes the bias of a finite number of independent "
        "images."
    )
    return part


def _measures(layer: Layer) -> dict[str, Any]:
    measures: dict[str, Any] = {"units": layer.units}
    if layer.sparsity is not None:
        values = pd.Series(layer.sparsity)
        measures |= {
            "silent_units": values.isna().sum(),
            "median_sparsity": values.dropna().median(),
        }
    return measures | (asdict(layer.dimensions) if layer.dimensions else {})
