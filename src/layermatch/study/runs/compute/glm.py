"""The action-value GLM, and the GLM in which models compete."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import glm, timing
from layermatch.analysis.arrays import varies
from layermatch.analysis.spatial import smooth
from layermatch.data.bold import Grid
from layermatch.data.recording import Recording
from layermatch.data.workers import in_threads
from layermatch.io.scans import Scan, read_bold
from layermatch.study.runs.compute.bold import RUNS_AT_ONCE
from layermatch.study.runs.compute.features import Features, layer_label
from layermatch.study.schema import GlmSettings
from layermatch.worlds.atari.games import find_game
from layermatch.worlds.atari.signals import COVARIATES, IMPULSES, button_values

VALUE = "action_value"
EXAMPLE_S = 60


@dataclass(frozen=True, eq=False)
class Regressors:
    """One run's volumes x regressors, and the first minute of its action value."""

    table: pd.DataFrame
    example: list[NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class Result:
    statistic: glm.Statistic
    clusters: glm.Clusters


@dataclass(frozen=True, eq=False)
class Glms:
    value: Result
    competing: dict[str, Result]
    regressors: list[str]
    dropped: list[str]


def game_regressors(
    play: Recording,
    signals: pd.DataFrame,
    q_values: NDArray[np.float32],
    times_s: NDArray[np.float64],
    smoothing: float,
) -> Regressors:
    """Values and counts are z-scored over play, so that they add nothing to the game being on."""
    game, kernels = find_game(play.game), [timing.hrf()]
    table = signals.join(button_values(q_values, game.name, smoothing))
    graded = table[[VALUE, *game.covariates]].ffill().bfill().fillna(0)
    graded = (
        (graded - graded.mean()) / graded.std(ddof=0).where(varies(graded.to_numpy()))
    ).fillna(0)
    held = graded.join(table[[name for name in COVARIATES if name not in IMPULSES]]).assign(
        game_on=1.0
    )
    steps = timing.to_volumes(held.to_numpy(float), play.times_s, play.ends_s, times_s, kernels)
    sizes, instants = table[list(IMPULSES)].to_numpy(float), np.zeros(len(play))
    impulses = timing.events_to_volumes(sizes, play.times_s, instants, times_s, kernels)
    regressors = pd.DataFrame(np.hstack([steps[:, 0], impulses[:, 0]]), columns=[*held, *IMPULSES])
    frames, volumes = (t < play.times_s[0] + EXAMPLE_S for t in (play.times_s, times_s))
    volumes &= times_s >= play.times_s[0]
    example = [
        play.times_s[frames],
        graded[VALUE].to_numpy()[frames],
        times_s[volumes],
        steps[volumes, 0, 0],
    ]
    return Regressors(regressors, example)


def fit_glms(
    regressors: list[Regressors],
    competitors: dict[str, list[Features]],
    scans: list[Scan],
    grid: Grid,
    nuisance: list[NDArray[np.float64]],
    settings: GlmSettings,
    seed: int,
) -> Glms:
    bold = list(
        in_threads(lambda scan: _smoothed(scan, grid, settings.fwhm_mm), scans, RUNS_AT_ONCE)
    )

    options = {"ar_order": settings.ar_order, "fields": settings.resamples, "seed": seed}

    def test(
        tables: list[pd.DataFrame], tests: dict[str, Any]
    ) -> tuple[dict[str, Result], list[str]]:
        fit = glm.fit_glm(tables, bold, tests, nuisance=nuisance, **options)
        clusters = {n: glm.find_clusters(fit, n, grid, settings.threshold_p) for n in tests}
        return {n: Result(fit.statistics[n], clusters[n]) for n in tests}, fit.dropped

    tables = [run.table for run in regressors]
    value, dropped = test(tables, {VALUE: VALUE})
    competing: dict[str, Result] = {}
    if competitors:
        groups = [_leading(competitors, run, settings.components) for run in range(len(tables))]
        joined = [table.join(list(g.values())) for table, g in zip(tables, groups, strict=True)]
        competing, _ = test(joined, {name: list(own.columns) for name, own in groups[0].items()})
    used = [name for name in tables[0].columns if name not in dropped]
    return Glms(value[VALUE], competing, used, dropped)


def _smoothed(scan: Scan, grid: Grid, fwhm_mm: float) -> NDArray[np.float32]:
    """A dead voxel neither spreads nor comes back to life."""
    raw = read_bold(scan, grid)
    alive = varies(raw)
    raw[:, ~alive] = 0
    smoothed = smooth(raw - raw.mean(0), grid, fwhm_mm)
    smoothed[:, ~alive] = 0
    return smoothed


def _leading(models: dict[str, list[Features]], run: int, count: int) -> dict[str, pd.DataFrame]:
    """The first components of each layer, through the HRF."""
    groups = {}
    for model, runs in models.items():
        features, layers = runs[run], list(dict.fromkeys(runs[run].layers))
        assert features.convolved is not None
        for layer in layers:
            name = layer_label(model, layer, layers)
            values = features.convolved[:, np.array(features.layers) == layer][:, :count]
            groups[name] = pd.DataFrame(values).add_prefix(f"{name} PC")
    return groups
