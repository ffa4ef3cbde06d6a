"""RDMs and their comparison beside rsatoolbox, and block permutations beside SciPy."""

import numpy as np
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from benchmarks.jobs.job import Job, autocorrelated
from benchmarks.measuring import Work


def patterns(items: int, units: int, seed: int = 0) -> np.ndarray:
    """Rectified activity with 50 dimensions that all seeds share, and noise of its own."""
    shared, rng = (
        np.random.default_rng(99).standard_normal((items, 50)),
        np.random.default_rng(seed),
    )
    mixed = shared @ rng.standard_normal((50, units)) / 7 + rng.standard_normal((items, units))
    return np.maximum(mixed, 0).astype(np.float32)


class CorrelationRdm(Job):
    goal, peers, tolerance = 30, ("rsatoolbox",), 1e-5

    def __init__(self, full: bool, device: str = "cpu") -> None:
        self.shape, self.device = (2048, 4096) if full else (1024, 2048), device
        self.title = f"Correlation RDM on {device.upper()}: {self.shape[0]:,} x {self.shape[1]:,}"
        if device == "cuda":
            self.goal, self.peers = 1, ("torch.corrcoef",)

    def ours(self) -> Work:
        from layermatch.analysis import rsa

        x = self._patterns()
        return lambda: rsa.rdm(x, device=self.device).distances

    def peer(self, settings: str) -> Work:
        import rsatoolbox
        import torch

        x = self._patterns()
        if self.device == "cuda":
            return lambda: (1 - torch.from_numpy(x).cuda().corrcoef()).cpu().numpy()
        data = rsatoolbox.data.Dataset(x)
        return lambda: rsatoolbox.rdm.calc_rdm(data, method="correlation").dissimilarities[0]

    def agree(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        return super().agree(ours, theirs if theirs.ndim == 2 else squareform(theirs))

    def _patterns(self) -> np.ndarray:
        return patterns(*self.shape)


class RdmOfFrames(CorrelationRdm):
    """A DQN's third layer at play, where many frames are nearly alike and need float64."""

    def __init__(self, full: bool) -> None:
        from layermatch.networks import record
        from layermatch.worlds import atari

        agent, count, self.device = atari.load_agent("pong"), 2048 if full else 512, "cpu"
        (play,) = atari.collect("pong", agent, seconds=count * 5 / 60)
        self.x = record(agent, play, ["conv3"], samples=slice(0, None, 5))["conv3"].reshape(
            count, -1
        )
        self.title = f"Correlation RDM of Pong frames: {count:,} x {self.x.shape[1]:,}"

    def _patterns(self) -> np.ndarray:
        return self.x

    def agree(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        """rsatoolbox's own rounding shows here, so both are held against float64."""
        exact = 1 - np.corrcoef(self.x.astype(np.float64))
        own, peers = (np.abs(found - exact).max() for found in (ours, squareform(theirs)))
        agree = own <= self.tolerance and peers <= 10 * self.tolerance
        return agree, f"within {own:.0e} of float64, and the peer {peers:.0e}"


class Spearman(Job):
    goal, peers, tolerance = 15, ("rsatoolbox",), 1e-9

    def __init__(self, full: bool) -> None:
        self.items = 2048 if full else 1024
        self.title = f"Spearman among 6 RDMs of {self.items:,} items"

    def ours(self) -> Work:
        from layermatch.analysis import rsa

        rdms = self._rdms()
        return lambda: rsa.compare(rdms, "spearman").to_numpy()

    def peer(self, settings: str) -> Work:
        import rsatoolbox

        from layermatch.analysis import rsa

        rdms = rsa.to_rsatoolbox(self._rdms())
        return lambda: rsatoolbox.rdm.compare(rdms, rdms, method="spearman")

    def _rdms(self) -> dict:
        from layermatch.analysis import rsa

        return {n: rsa.rdm(patterns(self.items, 4096, n), device="cpu") for n in range(6)}


class Permutations(Job):
    """Ours includes making both RDMs. The peer has the model's ranks ready."""

    goal, peers, tolerance = 100, ("SciPy",), 1e-5
    count, block, peer_share, peer_part = 1000, 40, 3 / 1000, "3 permutations"

    def __init__(self, full: bool) -> None:
        self.runs = np.repeat(np.arange(11 if full else 4), 480)
        self.title = f"1,000 RSA block permutations: {len(self.runs):,} volumes"

    def ours(self) -> Work:
        from layermatch.analysis import rsa

        sides = self._series()
        options = {"runs": self.runs, "method": "spearman", "test": "paper", "device": "cpu"}

        def work() -> np.ndarray:
            brain, model = ({"": rsa.rdm(x, groups=self.runs, device="cpu")} for x in sides)
            test = rsa.permutation_test(brain, model, permutations=self.count, **options)
            return test.null[:, 0, 0]

        return work

    def peer(self, settings: str) -> Work:
        from layermatch.analysis.resampling import block_orders

        (brain, model), rng = self._series(), np.random.default_rng(0)
        pairs = np.triu(self.runs[:, None] != self.runs)
        ranks = rankdata(-np.corrcoef(model)[pairs])
        blocks = np.arange(len(brain)).reshape(self.runs[-1] + 1, -1, self.block)
        orders = np.hstack([run[block_orders(len(run), 1, self.count, rng)] for run in blocks])

        def one(order: np.ndarray) -> float:
            return np.corrcoef(rankdata(-np.corrcoef(brain[order])[pairs]), ranks)[0, 1]

        return lambda: [one(order.ravel()) for order in orders[:3]]

    def _series(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        return [autocorrelated(rng, self.runs[-1] + 1, 480, n, 0.6) for n in (500, 100)]
