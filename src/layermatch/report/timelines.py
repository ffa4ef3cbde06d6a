"""Figures about timing."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from layermatch.report.style import FAINT, INK, MUTED, NEUTRAL, panels, styled

Seconds = NDArray[np.float64]


@styled
def runs_against_scans(runs: pd.DataFrame, pulses: dict[str, tuple[Seconds, Seconds]]) -> Figure:
    """`pulses` gives each run's pulse times and their distances from the nearest volume."""
    logged = any(len(times) for times, _ in pulses.values())
    figure, axes = panels(1 + logged, max(2.4, 1.1 + 0.26 * len(runs)))
    spans = (
        ("Scan", 0, runs["volumes"] * runs["tr_s"], FAINT, 0.8),
        ("Play", runs["play_from_s"], runs["play_to_s"], NEUTRAL, 0.56),
        ("Analysed", runs["analysed_from_s"], runs["analysed_to_s"], INK, 0.24),
    )
    for label, start, end, fill, height in spans:
        axes[0].barh(runs["run"], end - start, height, left=start, color=fill, label=label)
    axes[0].invert_yaxis()
    axes[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    for ax in axes:
        ax.set_xlabel("Time from the first volume (s)")
    if logged:
        times, errors = (np.concatenate(parts) for parts in zip(*pulses.values(), strict=True))
        axes[1].plot(times, 1000 * errors, ".", markersize=2, color=INK, rasterized=True)
        axes[1].axhline(0, color=MUTED, linewidth=0.8)
        limit = max(50, 1100 * np.abs(errors).max())
        axes[1].set(title="Logged pulses", ylabel="Pulse less volume (ms)", ylim=(-limit, limit))
    return figure


@styled
def offset_curve(offsets_s: Seconds, scores: NDArray[np.float64]) -> Figure:
    figure, (ax,) = panels(1, 2.5, width=5.6)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.plot(offsets_s, scores, "o-", color=INK, markersize=4)
    ax.set(xlabel="Features moved later by (s)", ylabel="Mean r of the best 1% of voxels")
    ax.set_ylim(bottom=min(0, scores.min()))
    return figure


@styled
def regressor_trace(
    frames_s: Seconds,
    values: NDArray[np.float64],
    volumes_s: Seconds,
    convolved: NDArray[np.float64],
) -> Figure:
    figure, (ax,) = panels(1, 2.2)
    ax.plot(frames_s, values, color=FAINT, linewidth=1, label="At each frame")
    ax.plot(volumes_s, convolved, ".-", color=INK, markersize=4, label="Through the HRF")
    ax.set(xlabel="Time from the first volume (s)", ylabel="Action value (z)")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure
