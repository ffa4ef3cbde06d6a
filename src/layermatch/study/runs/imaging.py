"""One run's scan: the volumes that are analysed, and what is regressed out of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import cleaning, timing
from layermatch.data.errors import Problems, located
from layermatch.data.recording import Recording
from layermatch.io.confounds import has_own_drift, read_confounds
from layermatch.io.entities import RunFile
from layermatch.io.scans import Scan, inspect_scan
from layermatch.study.runs.alignment import Alignment, align
from layermatch.study.schema import DEFAULT_DELAYS_S, Study

Columns = NDArray[np.float64]
_SHIFTS_S = np.array([-2.0, 0.0, 2.0])
"""A response may come early or late."""


@dataclass(frozen=True, eq=False)
class Imaging:
    scan: Scan
    confounds: pd.DataFrame
    masks: list[Path]
    high_pass_s: float
    alignment: Alignment | None

    @property
    def volumes(self) -> NDArray[np.intp]:
        """The volumes that encoding models and RSA analyse."""
        return self.alignment.volumes if self.alignment else np.arange(len(self.scan.times_s))

    @property
    def trends(self) -> Columns:
        """What is regressed out of the features too: drift, and the start of the game."""
        if not self.alignment:
            return self.drift(self.volumes)
        # The response to the start outlasts the dropped volumes.
        starts = self.alignment.play_start_s + _SHIFTS_S
        response = timing.hrf().integral(self.scan.times_s[self.volumes, None] - starts)
        return np.hstack([self.drift(self.volumes), response])

    @property
    def nuisance(self) -> Columns:
        """All that is regressed out of the BOLD.

        Taking confounds out of the features as well would confine both to one smaller space, where
        chance correlations are larger than the test's surrogates can show.
        """
        return np.hstack(
            [self.trends, self.gaps, self.confounds.to_numpy(np.float64)[self.volumes]]
        )

    @property
    def gaps(self) -> Columns:
        """The response to the blank screen between stimuli, so that on and off carry no score."""
        if not (self.alignment and len(gaps := self.alignment.gaps_s)):
            return np.zeros((len(self.volumes), 0))
        since = (self.scan.times_s[self.volumes, None] - _SHIFTS_S)[..., None, None] - gaps
        return np.asarray(-np.diff(timing.hrf().integral(since)).sum((2, 3)))

    @property
    def glm_nuisance(self) -> Columns:
        """Drift and confounds for every volume, since GLMs keep the rest periods."""
        drift = self.drift(np.arange(len(self.scan.times_s)))
        return np.hstack([drift, self.confounds.to_numpy(np.float64)])

    def drift(self, volumes: NDArray[np.intp]) -> Columns:
        """Slow cosines: fMRIPrep's own if they are among the confounds."""
        if has_own_drift(self.confounds):
            return self.confounds.filter(regex="^cosine").to_numpy(np.float64)[volumes]
        return cleaning.drift_basis(len(volumes), self.scan.tr_s, self.high_pass_s)


def read_imaging(
    study: Study,
    file: RunFile,
    confounds_path: Path | None,
    masks: list[Path],
    play: Recording | None,
    problems: Problems,
) -> Imaging:
    """Confounds or play that do not fit the scan are noted in `problems`, and left out."""
    assert study.bold
    bold, space = study.bold, None if study.bold.fmriprep else study.bold.space
    timed = {"tr_s": bold.tr_s, "start_time_s": bold.start_time_s}
    scan = inspect_scan(file.path, *file.others, **timed, space=space)
    confounds, alignment = pd.DataFrame(index=range(len(scan.times_s))), None
    with problems.noting(), located(file.label):
        if confounds_path:
            confounds = read_confounds(confounds_path, len(scan.times_s), bold.confound_columns)
    with problems.noting(), located(file.label):
        if play is not None and study.recordings:
            delays = [delay for model in study.models.values() for delay in model.lags_s]
            alignment = align(play, scan, study.recordings, max(*DEFAULT_DELAYS_S, *delays))
    imaging = Imaging(scan, confounds, masks, bold.high_pass_s, alignment)
    cleaning.nuisance_basis(imaging.nuisance)  # refuses a run that its confounds would use up
    return imaging
