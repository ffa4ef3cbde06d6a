"""One run's scan: the volumes that are analysed, and what is regressed out of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import cleaning, timing
from layermatch.data.recording import Recording
from layermatch.io import nifti
from layermatch.io.confounds import has_own_drift, read_confounds
from layermatch.study.alignment import Alignment, align
from layermatch.study.schema import DEFAULT_DELAYS_S, BoldSettings, Study

Columns = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Imaging:
    scan: nifti.Scan
    confounds: pd.DataFrame
    mask: Path | None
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
        # The response to the start outlasts the dropped volumes, and may come early or late.
        starts = self.alignment.play_start_s + np.array([-2.0, 0.0, 2.0])
        response = timing.hrf().integral(self.scan.times_s[self.volumes, None] - starts)
        return np.hstack([self.drift(self.volumes), response])

    @property
    def nuisance(self) -> Columns:
        """All that is regressed out of the BOLD.

        Taking confounds out of the features as well would confine both to one smaller space, where
        chance correlations are larger than the test's surrogates can show.
        """
        return np.hstack([self.trends, self.confounds.to_numpy(np.float64)[self.volumes]])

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
    bold: BoldSettings,
    path: Path,
    confounds_path: Path | None,
    mask: Path | None,
    play: Recording | None,
) -> Imaging:
    space = None if bold.fmriprep else bold.space
    scan = nifti.inspect_scan(path, tr_s=bold.tr_s, start_time_s=bold.start_time_s, space=space)
    confounds, alignment = pd.DataFrame(index=range(len(scan.times_s))), None
    if confounds_path:
        confounds = read_confounds(confounds_path, len(scan.times_s), bold.confound_columns)
    if play is not None and study.recordings:
        delays = [delay for model in study.models.values() for delay in model.lags_s]
        alignment = align(play, scan, study.recordings, max(*DEFAULT_DELAYS_S, *delays))
    imaging = Imaging(scan, confounds, mask, bold.high_pass_s, alignment)
    cleaning.nuisance_basis(imaging.nuisance)  # refuses a run that its confounds would use up
    return imaging
