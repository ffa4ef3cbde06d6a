"""Charts of scores."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from numpy.typing import NDArray

from layermatch.report.style import FAINT, INK, MUTED, colour, panels, styled


@styled
def score_histograms(
    scores: dict[str, NDArray[np.float64]], significant: dict[str, NDArray[np.bool_]]
) -> Figure:
    width = min(9.6, 2 + 3.6 * len(scores))
    figure, axes = panels(len(scores), 2.7, width=width, sharex=True, sharey=True)
    pooled = np.concatenate(list(scores.values()))
    bins = np.histogram_bin_edges(pooled[np.isfinite(pooled)], 60)
    for number, (ax, (name, r)) in enumerate(zip(axes, scores.items(), strict=True)):
        for values, fill in ((r[np.isfinite(r)], FAINT), (r[significant[name]], colour(number))):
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
def layer_summary(scores: pd.DataFrame, best: "pd.Series[int]") -> Figure:
    """`scores` is voxels x layers, and `best` counts the voxels that each layer wins."""
    figure, (left, right) = panels(2, 2.7)
    colours = [colour(number) for number in range(len(best))]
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
def heatmap(values: pd.DataFrame, xlabel: str, ylabel: str, unit: str) -> Figure:
    """Each cell is labelled with its value."""
    rows, columns = values.shape
    figure, (ax,) = panels(1, 1.0 + 0.42 * rows, width=min(9.6, 3.6 + 0.8 * columns))
    image = ax.imshow(values.to_numpy(float), cmap="viridis", aspect="auto")
    for (row, column), value in np.ndenumerate(values.to_numpy(float)):
        shade = "white" if image.norm(value) < 0.6 else INK
        ax.text(column, row, f"{round(value, 2) + 0:.2f}", ha="center", va="center", color=shade)
    ax.set_xticks(range(columns), values.columns)
    ax.set_yticks(range(rows), values.index)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[:].set_visible(False)
    figure.colorbar(image, label=unit).outline.set_visible(False)
    return figure
