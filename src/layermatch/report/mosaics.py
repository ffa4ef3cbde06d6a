"""Many small matrices or images side by side."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from layermatch.report.style import WIDTH, label_categories, panels, styled

Tiles = dict[tuple[str, str], NDArray[Any]]
"""By row and column. All have one shape."""


@styled
def mosaic(
    tiles: Tiles,
    xlabel: str,
    ylabel: str,
    unit: str = "",
    limits: tuple[Any, Any] = (None, None),
    *,
    inches: float = 1,
) -> Figure:
    """Matrices on one colour scale, or without a `unit`, RGB images from 0 to 1."""
    rows, columns = (list(dict.fromkeys(key[axis] for key in tiles)) for axis in (0, 1))
    height, width, *colours = next(iter(tiles.values())).shape
    down, across = (side + max(1, side // 24) for side in (height, width))
    sheet = np.full((len(rows) * down, len(columns) * across, *colours), 1.0 if colours else np.nan)
    for (row, column), tile in tiles.items():
        sheet[rows.index(row) * down :, columns.index(column) * across :][:height, :width] = tile
    inches = min(inches, (WIDTH - 1.6) / len(columns))
    tall = 0.85 + inches * len(rows) * down / across
    figure, (ax,) = panels(1, tall, width=1.6 + inches * len(columns))
    left, top = -width / across / 2, -height / down / 2
    extent = (left, left + len(columns), top + len(rows), top)
    look = {"cmap": "viridis", "vmin": limits[0], "vmax": limits[1], "aspect": down / across}
    image = ax.imshow(sheet, extent=extent, **look)
    label_categories(ax, columns, 1.15 * inches * len(columns))
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if unit:
        bar = figure.colorbar(image, ax=ax, label=unit, fraction=0.04, pad=0.02, shrink=0.9)
        bar.outline.set_visible(False)
    return figure


@styled
def network_matrices(squares: dict[str, pd.DataFrame], models: dict[str, str], unit: str) -> Figure:
    """Networks x networks, in blocks by model. `models` gives each network's."""
    columns = min(4, len(squares))
    side = min(3.6, (WIDTH - 1.8) / columns)
    figure, axes = panels(len(squares), side + 1.15, columns=columns, width=1.8 + side * columns)
    places = pd.Series(range(len(models))).groupby(list(models.values()), sort=False)
    lowest = min(np.nanmin(square.to_numpy(float), initial=0) for square in squares.values())
    for number, (ax, (title, square)) in enumerate(zip(axes, squares.items(), strict=True)):
        shown = square.reindex(index=list(models), columns=list(models))
        image = ax.imshow(shown, cmap="viridis", vmin=lowest, vmax=1)
        ax.set_xticks(places.mean(), places.mean().index, rotation=90, size=8)
        ax.set_yticks(places.mean(), places.mean().index, size=8)
        ax.tick_params(length=0, labelleft=number % columns == 0)
        for edge in places.max().iloc[:-1] + 0.5:
            ax.axhline(edge, color="white", linewidth=0.5)
            ax.axvline(edge, color="white", linewidth=0.5)
        ax.spines[:].set_visible(False)
        ax.set(title=title, xlabel="Model", ylabel="" if number % columns else "Model")
    figure.colorbar(image, ax=axes, label=unit, fraction=0.02, pad=0.02).outline.set_visible(False)
    return figure
