"""From each run's features to the matrix that encoding models and RSA see."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from layermatch.analysis import cleaning
from layermatch.analysis.arrays import varies
from layermatch.data.errors import InputError
from layermatch.study.runs.compute.features import Features


@dataclass(frozen=True, eq=False)
class Design:
    """The columns that an analysis sees: filtered like the BOLD, and scaled to unit variance."""

    values: NDArray[np.float32]
    names: list[str]
    layers: list[str]
    kernels: NDArray[np.intp]
    """Which of the model's delays each column has."""
    scales: NDArray[np.float64]
    """Each column's standard deviation before scaling."""
    runs: NDArray[np.str_]
    trends: list[NDArray[np.float64]]
    """What was regressed out of each run."""
    notes: list[str]

    def of_layer(self, layer: str) -> NDArray[np.float32]:
        return self.values[:, np.array(self.layers) == layer]


def make_design(
    features: list[Features],
    volumes: list[NDArray[np.intp]],
    trends: list[NDArray[np.float64]],
    labels: list[str] | None = None,
) -> Design:
    """Join runs, matching columns by name. A condition that a run lacks is 0 there."""
    layer_of = {
        n: layer for run in features for n, layer in zip(run.names, run.layers, strict=True)
    }
    place = {name: number for number, name in enumerate(layer_of)}
    parts = []
    for run, kept, trend in zip(features, volumes, trends, strict=True):
        full = np.zeros((len(kept), run.values.shape[1], len(place)))
        full[:, :, [place[name] for name in run.names]] = run.values[kept]
        parts.append(cleaning.regress_out(full.reshape(len(kept), -1), trend))
    values = np.concatenate(parts)
    names = np.tile(list(place), features[0].values.shape[1])
    if not (alive := varies(values)).any():
        raise InputError("no feature varies once drift is removed.")
    scales = values[:, alive].std(0)
    kept_names = names[alive].tolist()
    return Design(
        values=(values[:, alive] / scales).astype(np.float32),
        names=kept_names,
        layers=[layer_of[name] for name in kept_names],
        kernels=np.flatnonzero(alive) // len(place),
        scales=scales,
        runs=np.repeat(labels or list(map(str, range(len(parts)))), list(map(len, parts))),
        trends=trends,
        notes=_notes(features, list(place), set(kept_names)),
    )


def _notes(features: list[Features], names: list[str], kept: set[str]) -> list[str]:
    present = [set(run.names) for run in features]
    dropped = [name for name in names if name not in kept]
    partial = [name for name in names if name in kept and not all(name in p for p in present)]
    lists = {"Dropped because they never vary": dropped, "Absent from some runs": partial}
    return [f"{what}: {', '.join(found)}." for what, found in lists.items() if found]
