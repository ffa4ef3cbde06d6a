"""Figures made of images: dissimilarity matrices, frames and gradients."""

from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from layermatch.report.style import WIDTH, panels, styled


@styled
def rdm_images(ranks: dict[str, NDArray[np.floating]]) -> Figure:
    """Square matrices of distances, as percentiles."""
    columns = min(len(ranks), 4)
    width = min(WIDTH, 1 + 2.6 * columns)
    figure, axes = panels(len(ranks), 2.4, columns=columns, width=width)
    for ax, (name, square) in zip(axes, ranks.items(), strict=True):
        image = ax.imshow(square, cmap="cividis", vmin=0, vmax=100)
        ax.set(title=name, xlabel="Sampled frame")
    for ax in axes[::columns]:
        ax.set_ylabel("Sampled frame")
    bar = figure.colorbar(image, ax=axes, label="Distance (percentile)", fraction=0.02, pad=0.02)
    bar.outline.set_visible(False)
    return figure


@styled
def frames_with_gradients(
    titles: list[str], frames: NDArray[np.uint8], gradients: NDArray[Any], columns: int
) -> Figure:
    """Each frame with its gradient (history x height x width) to its left."""
    figure, axes = panels(len(titles), 0.25 + 0.66 * WIDTH / columns, columns=columns)
    for ax, title, frame, gradient in zip(axes, titles, frames, gradients, strict=True):
        ax.imshow(_pair(frame, gradient))
        ax.set_title(title)
        ax.title.set_size(8)
        ax.set_axis_off()
    return figure


def contact_sheet(frames: NDArray[np.uint8], gradients: NDArray[Any], columns: int = 8) -> bytes:
    """The same for many filters, numbered, as one PNG."""
    pairs = [_pair(frame, gradient) for frame, gradient in zip(frames, gradients, strict=True)]
    for number, pair in enumerate(pairs):
        cv2.putText(pair, str(number), (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0))
    pairs += [np.zeros_like(pairs[0])] * (-len(pairs) % columns)
    sheet = np.vstack([np.hstack(pairs[at : at + columns]) for at in range(0, len(pairs), columns)])
    return cv2.imencode(".png", sheet[..., ::-1])[1].tobytes()


def _pair(frame: NDArray[np.uint8], gradient: NDArray[Any]) -> NDArray[np.uint8]:
    """The last three screens of a stack give red, green and blue, so colour shows motion."""
    recent = np.resize(gradient[-3:], (3, *gradient.shape[1:])).transpose(1, 2, 0)
    grey = (127.5 + 127.5 * recent / (np.abs(recent).max() or 1)).astype(np.uint8)
    return np.hstack([cv2.resize(grey, frame.shape[1::-1]), frame], dtype=np.uint8)
