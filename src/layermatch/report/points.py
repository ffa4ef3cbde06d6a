"""Charts with a mark for each network."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator
from numpy.typing import NDArray

from layermatch.report.style import (
    FAINT,
    INK,
    MUTED,
    NEUTRAL,
    WIDTH,
    label_categories,
    legend,
    other_colours,
    panels,
    styled,
)

_MARKERS = "osD^vP<X>*"
_EDGED = {"markersize": 4.5, "markeredgecolor": INK, "markeredgewidth": 0.4}


@styled
def dots(
    table: pd.DataFrame,
    panel: str,
    y: str,
    colours: dict[str, str],
    *,
    x: str = "model",
    ylabel: str | None = None,
    spread: str | None = None,
    columns: int = 4,
    levels: dict[str, tuple[str, float]] | None = None,
    log: bool = False,
) -> Figure:
    """A dot for each row, with a bar of one `spread` each way. `levels` are named dashed lines.

    With a `ylabel` the panels share their scale, and without one each is named on its axis.
    """
    parts = table.groupby(panel, sort=False)
    columns = min(columns, parts.ngroups)
    width = min(WIDTH, columns * max(1.9, 1 + 0.55 * parts[x].nunique().max()))
    figure, axes = panels(parts.ngroups, 3.1, columns=columns, width=width, sharey=bool(ylabel))
    for ax, (name, rows) in zip(axes, parts, strict=True):
        for place, (category, own) in enumerate(rows.groupby(x, sort=False)):
            across = place + np.linspace(-0.3, 0.3, len(own) + 2)[1:-1]
            fill, errors = colours.get(str(category), NEUTRAL), own[spread] if spread else None
            ax.errorbar(across, own[y], errors, fmt="o", color=fill, elinewidth=0.8, **_EDGED)
        if level := (levels or {}).get(str(name)):
            ax.axhline(level[1], color=INK, linestyle="--", linewidth=0.8, label=level[0])
            ax.legend(loc="best", fontsize=8)
        label_categories(ax, list(rows[x].unique()), width / columns - 0.7)
        ax.set(xlim=(-0.6, rows[x].nunique() - 0.4), yscale="log" if log else "linear")
        ax.set_xlabel(x.capitalize())
        ax.set(title=name) if ylabel else ax.set(ylabel=name)
        ax.grid(axis="y", color=FAINT, linewidth=0.4)
    for ax in axes[::columns] if ylabel else ():
        ax.set_ylabel(ylabel)
    for ax in axes if log else ():
        ax.yaxis.set_major_formatter("{x:g}")
    return figure


@styled
def layer_lines(
    table: pd.DataFrame, panel: str, y: str, spread: str, ylabel: str, colours: dict[str, str]
) -> Figure:
    """A line for each `model` across each `layer`."""
    parts, layers = table.groupby(panel, sort=False), list(table["layer"].unique())
    models = list(table["model"].unique())
    figure, axes = panels(parts.ngroups, 2.8, width=min(WIDTH, 2 + 3 * parts.ngroups), sharey=True)
    shifts = np.linspace(-0.2, 0.2, len(models) + 2)[1:-1]
    for ax, (name, rows) in zip(axes, parts, strict=True):
        for model, own in rows.groupby("model", sort=False):
            number = models.index(model)
            across = own["layer"].map(layers.index) + shifts[number]
            look = {"color": colours[str(model)], "marker": _MARKERS[number % len(_MARKERS)]}
            ax.errorbar(across, own[y], own[spread], elinewidth=0.5, label=model, **look, **_EDGED)
        label_categories(ax, layers, 2.2)
        ax.set(title=name, xlabel="Layer")
    for ax in axes[::3]:
        ax.set_ylabel(ylabel)
    handles = axes[0].containers
    figure.legend(handles, [h.get_label() for h in handles], loc="outside right center")
    return figure


@styled
def violins(
    values: dict[str, dict[str, NDArray[np.float64]]], ylabel: str, colours: dict[str, str]
) -> Figure:
    """A panel for each outer key, and a shape for each model, with its median."""
    figure, axes = panels(len(values), 2.6, columns=2, sharey=True)
    for ax, (name, models) in zip(axes, values.items(), strict=True):
        for place, (model, units) in enumerate(models.items()):
            if len(units) and np.ptp(units) > 0:
                shape = ax.violinplot([units], [place], widths=0.85, showextrema=False)["bodies"][0]
                shape.set(facecolor=colours[model], edgecolor=MUTED, linewidth=0.4, alpha=1)
            ax.plot(place, np.median(units) if len(units) else np.nan, "ow", **_EDGED)
        label_categories(ax, list(models), WIDTH / 2 - 0.8)
        ax.set(title=name, xlabel="Model")
    for ax in axes[::2]:
        ax.set_ylabel(ylabel)
    return figure


@styled
def rows_of_dots(table: pd.DataFrame, y: str, x: str, hue: str, xlabel: str) -> Figure:
    """A row for each `y`, which suits many long names. `x` is at most 1, as r-squared is."""
    names = list(table[y].unique())
    figure, (ax,) = panels(1, 0.9 + 0.16 * len(names), width=7.5)
    fills = other_colours(table[hue])
    for number, (name, own) in enumerate(table.groupby(hue, sort=False)):
        rows = own[y].map(names.index) + 0.16 * (number - (len(fills) - 1) / 2)
        ax.plot(own[x], rows, "o", color=fills[str(name)], markersize=3)
    ax.set_yticks(range(len(names)), names, size=8)
    ax.set(xlabel=xlabel, ylabel=y.capitalize(), ylim=(len(names), -1))
    ax.set_xscale("symlog", linthresh=1, linscale=2)
    ax.xaxis.set(
        major_locator=FixedLocator([-100, -10, -1, -0.5, 0, 0.5, 1]), major_formatter="{x:g}"
    )
    ax.grid(color=FAINT, linewidth=0.4)
    legend(figure, fills, hue.capitalize())
    return figure
