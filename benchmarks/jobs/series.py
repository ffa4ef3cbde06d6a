"""Mutual information beside scikit-learn, and LOWESS beside statsmodels."""

import numpy as np

from benchmarks.jobs.job import Job
from benchmarks.measuring import Work


class Information(Job):
    """The units have no ties, since at ties the two estimates differ on purpose."""

    peers, tolerance = ("scikit-learn", "scikit-learn, n_jobs=-1"), 1e-3

    def __init__(self, full: bool, discrete: bool) -> None:
        self.samples, self.discrete = 5000 if full else 2000, discrete
        self.goal, kind = (20, "classes") if discrete else (5, "continuous")
        self.title = f"Mutual information, {kind}: {self.samples:,} x 49"

    def ours(self) -> Work:
        from layermatch.analysis import information

        x, target = self._data()
        return lambda: information.mutual_information(x, target, discrete=self.discrete)

    def peer(self, settings: str) -> Work:
        from joblib import parallel_config
        from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

        estimate = mutual_info_classif if self.discrete else mutual_info_regression
        (x, target), jobs = self._data(), -1 if "n_jobs" in settings else None
        parallel_config("loky", idle_worker_timeout=2)  # or idle workers hold up the process's end
        return lambda: estimate(x, target, random_state=0, n_jobs=jobs)

    def _data(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        target = rng.integers(7, size=self.samples) if self.discrete else rng.random(self.samples)
        x = np.outer(target / target.std(), np.linspace(0, 2, 49))
        return x + rng.standard_normal(x.shape), target


class Lowess(Job):
    goal, peers, tolerance = 30, ("statsmodels",), 1e-8

    def __init__(self, full: bool) -> None:
        self.series = np.random.default_rng(0).standard_normal(28_800 if full else 10_000).cumsum()
        self.title = f"LOWESS: {len(self.series):,} frames, fraction 0.005"

    def ours(self) -> Work:
        from layermatch.analysis.smoothing import lowess

        return lambda: lowess(self.series, 0.005)

    def peer(self, settings: str) -> Work:
        from statsmodels.nonparametric.smoothers_lowess import lowess

        frames, quick = np.arange(len(self.series)), {"is_sorted": True, "missing": "none"}
        return lambda: lowess(self.series, frames, 0.005, return_sorted=False, **quick)
