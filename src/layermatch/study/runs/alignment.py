"""Checking gameplay against its scan, and choosing the volumes that belong to play."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.recording import DURATIONS, Recording
from layermatch.io.scans import Scan
from layermatch.study.schema import RecordingSettings

MIN_VOLUMES = 10
MIN_PULSES = 10
SHORTEST_GAP_S = 0.05
# Pulses are logged a frame late at most, so a share of a TR this large means another clock or TR.
MAX_PULSE_ERROR_TR = 0.2


@dataclass(frozen=True, eq=False)
class Alignment:
    """How one run's play lies in its scan. Times count from the first volume."""

    play_start_s: float
    play_end_s: float
    frames: int
    longest_frame_s: float
    pulses_s: NDArray[np.float64]
    pulse_errors_s: NDArray[np.float64]
    """From each pulse to the nearest start of a volume."""
    volumes: NDArray[np.intp]
    """The volumes that are analysed."""
    gaps_s: NDArray[np.float64]
    """The start and end of each stretch between two stimuli, in which nothing was shown."""


def align(play: Recording, scan: Scan, settings: RecordingSettings, delay_s: float) -> Alignment:
    """Keep the volumes from `delay_s` after play starts, so that no lag reaches into the rest."""
    start, end = float(play.times_s[0]), float(play.ends_s[-1])
    _check_extent(start, end, scan.duration_s, settings)
    if DURATIONS not in play.signals:
        _check_pauses(play, settings.max_frame_s)
    # An offset may mend the log's whole clock, pulses included, or only the frames'.
    options = [play.pulses_s, play.pulses_s - settings.offset_s]
    pulses = min(options, key=lambda times: np.abs(_errors(times, scan.tr_s)).sum())
    errors = _errors(pulses, scan.tr_s)
    _check_pulses(pulses, errors, scan.tr_s)
    settled = scan.times_s - scan.tr_s / 2 - delay_s >= start - 1e-9
    volumes = np.flatnonzero(settled & (scan.times_s <= end))
    if len(volumes) < MIN_VOLUMES:
        raise InputError(
            f"only {len(volumes)} volumes fall within gameplay, which lasts from {start:.1f} s "
            f"to {end:.1f} s. At least {MIN_VOLUMES} are needed."
        )
    longest, gaps = float((play.ends_s - play.times_s).max()), _gaps(play)
    return Alignment(start, end, len(play), longest, pulses, errors, volumes, gaps)


def _gaps(play: Recording) -> NDArray[np.float64]:
    between = np.column_stack([play.ends_s[:-1], play.times_s[1:]])
    return between[between[:, 1] - between[:, 0] > SHORTEST_GAP_S]


def _errors(pulses_s: NDArray[np.float64], tr_s: float) -> NDArray[np.float64]:
    return (pulses_s + tr_s / 2) % tr_s - tr_s / 2


def _check_pauses(play: Recording, max_frame_s: float) -> None:
    durations = np.diff(play.times_s)
    if durations.max() > max_frame_s:
        raise InputError(
            f"no frame is logged for {durations.max():.1f} s from "
            f"{play.times_s[durations.argmax()]:.1f} s on. A pause would let game on or off carry "
            "the score, so cut the run there. If that frame is the stimulus for so long, raise "
            "`max_frame_s` in [recordings]."
        )


def _check_extent(start: float, end: float, scan_end: float, settings: RecordingSettings) -> None:
    ends = f"gameplay ends at {end:.1f} s but the scans end at {scan_end:.1f} s."
    if end > scan_end + settings.max_overrun_s or start < -settings.max_overrun_s:
        raise InputError(
            f"gameplay lasts from {start:.1f} s to {end:.1f} s but the scans from 0 s to "
            f"{scan_end:.1f} s. Check the TR, and that the scan is complete. If play really went "
            "on unscanned, raise `max_overrun_s` in [recordings]."
        )
    if scan_end - end > settings.max_rest_s:
        raise InputError(
            f"{ends} Check that the log is complete, and the TR. If the rest really was that "
            "long, raise `max_rest_s` in [recordings]."
        )


def _check_pulses(pulses: NDArray[np.float64], errors: NDArray[np.float64], tr_s: float) -> None:
    if len(pulses) >= MIN_PULSES and np.quantile(np.abs(errors), 0.75) > MAX_PULSE_ERROR_TR * tr_s:
        raise InputError(
            f"the logged pulses do not fall on volumes {tr_s:g} s apart: they are "
            f"{np.median(np.diff(pulses)):.3f} s apart, and up to {np.abs(errors).max():.2f} s "
            "off. Check the TR, and that the recording's times count from the first volume."
        )
