"""How each network moves from pixels through its layers, and how alike those paths are."""

from dataclasses import replace

import numpy as np
import pandas as pd

from layermatch.report import charts, mosaics, points
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.images.layers import Layer, comparable
from layermatch.study.images.sections.similarity import compare_usable, long_form, summarise
from layermatch.study.steps import Step

_MIN_PAIRS = 6


def steps(gallery: Gallery) -> list[Step]:
    spaces, roster = gallery.spaces, gallery.roster
    layered = {m.name: m.model for m in gallery.members if len(m.layers) == len(roster.layers)}
    squares = {
        name: Step(f"Comparing the layers of {name}", within, described, spaces, roster.layers)
        for name, described in gallery.described.items()
        if name in layered
    }
    return [
        Step("Drawing each network's layers", section, squares, replace(roster, models=layered))
    ]


def within(layers: list[Layer], spaces: dict[str, Layer], names: list[str]) -> pd.DataFrame:
    """Pearson's r among the RDMs of the pixels, the layers and the actions."""
    own = {f"{k} (layer)" if k in spaces else k: v for k, v in zip(names, layers, strict=True)}
    stages = {"pixels": spaces["pixels"]} | own | spaces
    rdms = comparable({name: layer.rdm for name, layer in stages.items()})
    return compare_usable(rdms, "pearson").reindex(index=list(stages), columns=list(stages))


def section(squares: dict[str, pd.DataFrame], roster: Roster) -> Section:
    part = Section("Within each network")
    columns = {"network": "stage", "other": "other_stage", "similarity": "r"}
    table = pd.concat(
        long_form(square).rename(columns=columns).assign(network=name)
        for name, square in squares.items()
    )
    part.save("within", table[["network", *columns.values()]])
    figure = charts.heatmaps(squares, "Pearson's r of RDMs", "Stage", "Stage", columns=5)
    caption = (
        "Each panel is one network. Its first row shows how much of the pixels' geometry each "
        "layer keeps."
    )
    part.figure(
        "within",
        "How alike the pixels and the layers of one network are",
        figure,
        caption,
        table="within",
    )
    part.methods.append(
        "Within each network, the RDMs of its layers and of the pixels, and of the "
        "actions where there are any, were compared by Pearson's r. Two networks' matrices of "
        "those values were compared by Spearman's rho."
    )
    upper = np.triu_indices(len(next(iter(squares.values()))), 1)
    if len(squares) > 1 and len(upper[0]) >= _MIN_PAIRS:
        paths = pd.DataFrame({name: square.to_numpy()[upper] for name, square in squares.items()})
        _across(part, paths.corr("spearman", min_periods=len(paths)), roster)
    return part


def _across(part: Section, alike: pd.DataFrame, roster: Roster) -> None:
    part.save("within_across", long_form(alike))
    figure = mosaics.network_matrices({"": alike}, roster.models, "Spearman's rho")
    caption = "Each cell compares two networks' panels above. It is blank if one lacks a stage."
    part.figure(
        "within_across",
        "Whether networks transform their input in the same way",
        figure,
        caption,
        table="within_across",
    )
    if (summary := summarise(long_form(alike), [], roster))["to_others"].notna().any():
        part.save("within_summary", summary)
        rows = summary.assign(panel="Spearman's rho")
        figure = points.dots(rows, "panel", "to_others", roster.colours, spread="sd")
        caption = "Mean and standard deviation over pairs with the other models' networks."
        title = "How far each model transforms its input like all others"
        part.figure("within_summary", title, figure, caption, table="within_summary")
