"""Nested leave-one-run-out ridge, with an alpha for each voxel, beside himalaya."""

import numpy as np
from scipy.stats import pearsonr

from benchmarks.jobs.job import Job, encoding_data
from benchmarks.measuring import Work

RUNS, VOLUMES = 11, 480
ALPHAS = np.logspace(1, 8, 10)


class Ridge(Job):
    goal, peers = 10, ("himalaya, numpy", "himalaya, torch")
    models, features = 1, 800

    def __init__(self, full: bool, device: str = "cpu") -> None:
        self.device, self.voxels, self.folds = device, 20_000 if full else 2000, 2 if full else 1
        if device == "cuda":
            self.goal, self.peers, self.voxels = 5, ("himalaya, torch_cuda",), 5 * self.voxels
        self.title = f"Nested ridge on {device.upper()}: 800 features, {self.voxels:,} voxels"
        self.peer_share, self.peer_part = self.folds / RUNS, f"{self.folds} of {RUNS} folds"

    def ours(self) -> Work:
        from layermatch.analysis import encoding

        models, y, runs = self._data()
        options = {"runs": runs, "alphas": ALPHAS, "device": self.device}
        return lambda: [encoding.ridge(x, y, **options).run_scores for x in models][0]  # noqa: RUF015

    def peer(self, settings: str) -> Work:
        """Runs are centred, so it needs no intercept."""
        from himalaya.backend import set_backend
        from himalaya.ridge import RidgeCV
        from sklearn.model_selection import LeaveOneGroupOut

        backend = set_backend(settings.partition(", ")[2])
        (x, *_), y, runs = self._data()

        def fold(train: np.ndarray) -> np.ndarray:
            inner = list(LeaveOneGroupOut().split(x[train], groups=runs[train]))
            batches = {"n_targets_batch": 5000, "n_targets_batch_refit": 5000}
            model = RidgeCV(ALPHAS, cv=inner, solver_params=batches).fit(x[train], y[train])
            return pearsonr(backend.to_numpy(model.predict(x[~train])), y[~train]).statistic

        return lambda: np.array([fold(runs != run) for run in range(self.folds)])

    def agree(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        """Where two alphas fit alike to rounding, either may be chosen."""
        share = np.mean(np.abs(ours[: len(theirs)] - theirs) < 1e-4)
        return share > 0.99, f"r within 1e-4 for {share:.2%}"

    def _data(self) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        x, y, runs = encoding_data(RUNS, VOLUMES, self.models * self.features, self.voxels)
        return np.split(x, self.models, axis=1), y, runs


class Filters(Ridge):
    """A filter of a DQN's third layer has 49 units, each at two delays."""

    features = 98

    def __init__(self, full: bool) -> None:
        self.device, self.folds = "cpu", RUNS
        self.models, self.voxels = (64, 3600) if full else (8, 1000)
        self.title = f"{self.models} single-filter models: 98 features, {self.voxels:,} voxels"
        self.peer_share, self.peer_part = 1 / self.models, "one filter"
