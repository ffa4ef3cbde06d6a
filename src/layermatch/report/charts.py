"""Charts of scores."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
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
    task_title,
)


@styled
def score_histograms(
    scores: dict[str, NDArray[np.float64]],
    significant: dict[str, NDArray[np.bool_]],
    colours: dict[str, str],
) -> Figure:
    width = min(9.6, 2 + 3.6 * len(scores))
    figure, axes = panels(len(scores), 2.7, width=width, sharex=True, sharey=True)
    pooled = np.concatenate(list(scores.values()))
    bins = np.histogram_bin_edges(pooled[np.isfinite(pooled)], 60)
    for ax, (name, r) in zip(axes, scores.items(), strict=True):
        for values, fill in ((r[np.isfinite(r)], FAINT), (r[significant[name]], colours[name])):
            ax.stairs(np.histogram(values, bins)[0], bins, fill=True, color=fill)
        ax.axvline(0, color=MUTED, linewidth=0.8)
        ax.set(title=name, xlabel="Held-out r", yscale="log")
        ax.yaxis.set(
            major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter()
        )
    axes[0].set_ylim(bottom=0.7)
    for ax in axes[::3]:
        ax.set_ylabel("Voxels")
    return figure


@styled
def layer_summary(scores: pd.DataFrame, best: "pd.Series[int]", colours: list[str]) -> Figure:
    """`scores` is voxels x layers, and `best` counts the voxels that each layer wins."""
    figure, (left, right) = panels(2, 2.7)
    boxes = left.boxplot(
        scores.to_numpy(),
        tick_labels=scores.columns,
        whis=(5, 95),
        showfliers=False,
        patch_artist=True,
        medianprops={"color": INK},
    )
    for box, fill in zip(boxes["boxes"], colours, strict=True):
        box.set_facecolor(fill)
    left.set(title="Scores", xlabel="Layer", ylabel="Held-out r")
    right.bar(best.index, best.to_numpy(), color=colours, width=0.6)
    right.set(title="Voxels where the layer is best", xlabel="Layer", ylabel="Voxels")
    return figure


@styled
def heatmaps(
    tables: dict[str, pd.DataFrame],
    unit: str,
    xlabel: str = "",
    ylabel: str = "",
    *,
    columns: int = 3,
) -> Figure:
    """A panel for each table, on one colour scale. Cells show their values where they fit."""
    rows, cells = (max(table.shape[axis] for table in tables.values()) for axis in (0, 1))
    columns = min(columns, len(tables))
    width = min(WIDTH, columns * (2 + 0.7 * cells) + 1.4)
    cell = min(0.36, (width / columns - 1.2) / cells)
    figure, axes = panels(
        len(tables), 1.2 + max(0.7 * cell, 0.17) * rows, columns=columns, width=width
    )
    pooled = np.concatenate([table.to_numpy(float).ravel() for table in tables.values()])
    scale = Normalize(*np.nanpercentile(np.append(pooled, 0), [0, 100]))
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        values = table.to_numpy(float)
        image = ax.imshow(values, cmap="viridis", norm=scale, aspect="auto")
        for (row, column), value in np.ndenumerate(values if cell > 0.28 else values[:0]):
            shade, text = "white" if scale(value) < 0.6 else INK, f"{value:z.2f}".replace("nan", "")
            ax.text(column, row, text, ha="center", va="center", color=shade, size=8)
        label_categories(ax, list(table.columns), width / columns - 1.2)
        ax.set_yticks(range(len(table)), table.index)
        ax.set_title(title)
        ax.spines[:].set_visible(False)
    for ax in axes[::columns]:
        ax.set_ylabel(ylabel)
    for ax in axes[-columns:]:
        ax.set_xlabel(xlabel)
    figure.colorbar(image, ax=axes, label=unit, fraction=0.03, pad=0.02).outline.set_visible(False)
    return figure


@styled
def bars(
    table: pd.DataFrame,
    x: str,
    y: str,
    ylabel: str,
    *,
    hue: str | None = None,
    colours: dict[str, str] | None = None,
    baseline: float = 0,
    marked: str | None = None,
) -> Figure:
    """A panel for each `task`. Bars are means over the rows of a `participant` each, shown as dots.

    A star marks a bar where the column `marked` is true for every participant.
    """
    series = list(dict.fromkeys(table[hue])) if hue else [""]
    tasks, slots = table.groupby("task", sort=False), table[x].nunique() * (len(series) + 0.5)
    columns = min(tasks.ngroups, 3 if slots <= 16 else 1)
    width = min(WIDTH, columns * (1.4 + 0.45 * slots) + (1.2 if hue else 0))
    stacked = columns == 1 and len({tuple(rows[x].unique()) for _, rows in tasks}) == 1
    height = 1.5 + 1.1 / tasks.ngroups if stacked else 2.7
    figure, axes = panels(tasks.ngroups, height, columns=columns, width=width, sharey=True)
    fills = {name: (colours or {}).get(name, own) for name, own in other_colours(series).items()}
    for ax, (task, rows) in zip(axes, tasks, strict=True):
        categories, step = list(dict.fromkeys(rows[x])), 0.8 / len(series)
        for (category, name), own in rows.groupby([x, rows[hue] if hue else [""] * len(rows)]):
            place = categories.index(category) + step * (series.index(name) + 0.5) - 0.4
            fill = fills[str(name)] if hue else (colours or {}).get(str(category), NEUTRAL)
            ax.bar(place, own[y].mean() - baseline, 0.92 * step, bottom=baseline, color=fill)
            spread = place + step * np.linspace(-0.4, 0.4, len(own) + 2)[1:-1]
            ax.plot(spread, own[y], "o", color=INK, ms=3 if slots < 40 else 2, mec="w", mew=0.3)
            if marked and own[marked].fillna(False).all():
                ax.annotate("*", (place, max(baseline, own[y].max())), ha="center", va="bottom")
        ax.axhline(baseline, color=MUTED, linewidth=0.8)
        label_categories(ax, categories, width / columns - 1.2)
        ax.set(title=task_title(str(task)), xlabel=x.capitalize())
        ax.use_sticky_edges = False
        ax.margins(0.02, 0.1)
    for ax in axes[:-1] if stacked else ():
        ax.set(xlabel="", xticklabels=[])
    if len(axes) > columns:
        figure.supylabel(ylabel, size="medium")
    else:
        axes[0].set_ylabel(textwrap.fill(ylabel, 24))
    if hue:
        legend(figure, fills, hue.capitalize())
    return figure


@styled
def scatters(tables: dict[str, pd.DataFrame], x: str, y: str, xlabel: str, ylabel: str) -> Figure:
    """A panel for each table, with its correlation in the title."""
    figure, axes = panels(len(tables), 2.9, width=min(WIDTH, 0.6 + 3.2 * len(tables)))
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        ax.plot(table[x], table[y], "o", color=MUTED, markersize=3.5, alpha=0.75)
        ax.set(title=f"{title}: r = {table[x].corr(table[y]):z.2f}", xlabel=xlabel, ylabel=ylabel)
    return figure
