"""The whole Atari study in small: three games, several participants and two days."""

import logging
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layermatch import simulate
from layermatch.analysis.spatial import spheres
from layermatch.data.bold import Grid
from layermatch.data.errors import unknown
from layermatch.io import entities, read_recording, write_recording
from layermatch.study.demos import folders
from layermatch.study.demos.folders import REST_S, TR_S
from layermatch.study.outputs import STATE
from layermatch.study.runs import filter_steps
from layermatch.study.runs.compute.features import Sampling
from layermatch.study.runs.compute.glm import VALUE
from layermatch.study.runs.datasets import Dataset
from layermatch.study.runs.inputs import read_inputs
from layermatch.study.runs.plan import Plan
from layermatch.study.runs.sections import comparison, glm
from layermatch.study.schema import Study
from layermatch.study.steps import Cache, Step
from layermatch.worlds import atari

log = logging.getLogger(__name__)

Sources = list[dict[str, NDArray[np.floating]]]
GAMES = ("pong", "enduro", "space_invaders")
DAYS, RUNS_A_DAY = 2, 2
FRAME_RATE_HZ = 30  # slowed down, as the paper's games were
FILTERS_A_SOURCE = 4
# Spheres near the paper's regions, and the kind of filter that drives each.
PLANTS = tuple(
    simulate.Plant(region, source, centre, 15)
    for region, source, centre in (
        ("V1/V2", "sensitive", (10, -90, 2)),
        ("V3/V4", "middling", (28, -78, -14)),
        ("LOC inferior", "middling", (48, -72, 2)),
        ("MTG", "noise", (60, -30, -6)),
        ("IT", "noise", (52, -42, -24)),
        ("LOC superior", "invariant", (32, -76, 32)),
        ("SPL", "invariant", (28, -52, 58)),
        ("SMG", "invariant", (56, -36, 38)),
        ("precuneus", "invariant", (6, -60, 38)),
        ("motor", "value", (38, -14, 54)),
        ("SMA", "value", (6, 0, 58)),
        ("SFG", "middling", (18, 28, 50)),
    )
)
MODELS = ("dqn", "vae")


@dataclass(frozen=True)
class FullDemo:
    """`model` is the one that is planted. `seconds` is the length of each run."""

    model: str = "dqn"
    participants: int = 3
    seconds: float = 150
    vae_steps: int = 100
    voxel_mm: float = 7
    r: float = 0.7
    seed: int = 0


def write_full_demo(folder: Path, demo: FullDemo) -> Path:
    """Write the study unless it is there already, and return its file.

    The planted signals come from the study's own cached steps, which it then need not repeat.
    """
    if demo.model not in MODELS:
        raise unknown("model to plant", demo.model, MODELS)
    folders.claim(folder, demo)
    if (study := folder / "study.toml").exists():
        return study
    for game in GAMES:
        _record(folder, game, demo)
    text = folders.template("full")
    if demo.model == "vae":
        text = re.sub(
            r"The DQN drives(.*?)V1/V2 is.*?least\. ", r"The VAE drives\1", text, flags=re.S
        )
    plan = Plan(read_inputs(Study.model_validate(tomllib.loads(text) | {"bold": None}), folder))
    plan.inputs.problems.raise_any()
    brain = simulate.mni_grid(demo.voxel_mm)
    box = Grid(np.ones_like(brain.mask), brain.affine)
    air = spheres(box, comparison.MNI_CONTROL_CENTRES_MM, 14).reshape(brain.mask.shape)
    grid = replace(brain, mask=brain.mask | air)
    truth = simulate.plant(PLANTS, grid, demo.r)
    truth.table.loc[truth.table["source"] == "noise", "r"] = 0.0
    for number, datasets in enumerate(plan.by_task().values()):
        _simulate(plan, datasets, truth, grid, demo, seed=100 * demo.seed + 10 * number)
    simulate.write_truth(truth, grid, folder / "bold/planted.nii.gz")
    folders.write_mask(brain.mask[grid.mask], grid, folder / "bold/mask.nii.gz")
    folders.write_text(study, text)
    return study


def _record(folder: Path, game: str, demo: FullDemo) -> None:
    """Each participant's runs are parts of one long game, so that they see all of its weather."""
    count, length = DAYS * RUNS_A_DAY, round(demo.seconds * FRAME_RATE_HZ)
    stem = "play/sub-{:02}_ses-{}_task-" + entities.plain(game) + "_run-{}.h5"
    paths = {
        (sub, run): folder / stem.format(sub + 1, run // RUNS_A_DAY + 1, run % RUNS_A_DAY + 1)
        for sub in range(demo.participants)
        for run in range(count)
    }
    if not all(path.exists() for path in paths.values()):
        log.info("Recording %s", game)
        options: dict[str, Any] = {"runs": demo.participants, "epsilon": 0.2, "seed": demo.seed}
        games = atari.collect(game, atari.load_agent(game), seconds=count * length / 60, **options)
        rng, times_s = np.random.default_rng(demo.seed), REST_S + np.arange(length) / FRAME_RATE_HZ
        for (sub, run), path in paths.items():
            part = replace(
                games[sub].part(slice(run * length, (run + 1) * length)), times_s=times_s
            )
            write_recording(folders.with_pulses(part, rng), path)
    if not (folder / "vae" / game / "vae.safetensors").exists():
        log.info("Training a VAE on %s", game)
        plays = [read_recording(paths[0, run]) for run in range(count)]
        schedule = replace(atari.VAE_RECIPES["quick"], steps=demo.vae_steps, batch_size=8)
        for _ in atari.train_vae(plays, folder / "vae" / game, schedule, held_out_frames=16):
            pass


def _simulate(
    plan: Plan,
    datasets: list[Dataset],
    truth: simulate.Truth,
    grid: Grid,
    demo: FullDemo,
    seed: int,
) -> None:
    cache = Cache(plan.inputs.root / STATE)
    active = [folders.in_play(play.recording) for dataset in datasets for play in dataset.plays]
    models = [run for dataset in datasets for run in _models(plan, cache, dataset)]
    if demo.model == "vae":
        # A barely trained VAE has nearly all its variance in one direction, which every model has.
        spread = np.concatenate([run["vae"] - run["vae"].mean(0) for run in models]).std(0)
        models = [run | {"vae": run["vae"] / spread} for run in models]
    own = [run[demo.model] for run in simulate.distinctive(models, TR_S, active, count=6)]
    kinds = [dict.fromkeys(("sensitive", "middling", "invariant"), run) for run in own]
    if demo.model == "dqn":
        kinds = _filters(plan, cache, datasets)
    values = [run for dataset in datasets for run in _action_values(plan, cache, dataset)]
    parts = [kind | {"own": run} for kind, run in zip(kinds, own, strict=True)]
    mixes = {name: [name, name, name, "own"] for name in kinds[0]}  # three parts to one
    sources = simulate.blend(parts, mixes | {"value": ["own"], "noise": ["own"]}, TR_S, active)
    shared, count = [{"value": run[:, 0]} for run in values], DAYS * RUNS_A_DAY
    for number, dataset in enumerate(datasets):
        log.info("Simulating BOLD %s", dataset.name)
        rows = slice(number * count, (number + 1) * count)
        runs = simulate.simulate_bold(
            sources[rows],
            truth,
            grid,
            TR_S,
            active=active[rows],
            shared=shared[rows],
            seed=seed + number,
        )
        for label, series in zip(dataset.labels, runs, strict=True):
            path = plan.inputs.root / "bold" / folders.bold_name(label, grid)
            simulate.write_bold(series, grid, TR_S, path)


def _samplings(dataset: Dataset, delays_s: tuple[float, ...]) -> list[Sampling]:
    return [Sampling(folders.volume_times(p.recording), TR_S, delays_s) for p in dataset.plays]


def _models(plan: Plan, cache: Cache, dataset: Dataset) -> Sources:
    """Every model of frames, through the HRF."""
    found = {
        name: cache.run(
            list(map(model.features_of, dataset.runs, _samplings(dataset, model.settings.lags_s)))
        )
        for name, model in plan.models[dataset].items()
        if model.network
    }
    return [
        {name: runs[n].convolved for name, runs in found.items()} for n in range(len(dataset.runs))
    ]


def _action_values(plan: Plan, cache: Cache, dataset: Dataset) -> list[NDArray[np.floating]]:
    assert plan.study.glm
    times = [sampling.times_s for sampling in _samplings(dataset, ())]
    runs = cache.run(glm.regressors(plan, dataset, times, plan.study.glm))
    return [run.table[[VALUE]].to_numpy() for run in runs]


def _filters(plan: Plan, cache: Cache, datasets: list[Dataset]) -> Sources:
    """Units of the filters that say most, middling and least about the nuisance, or the ball."""
    settings = plan.study.filters
    assert settings
    nuisance = atari.GAMES[datasets[0].task].nuisance
    (said,) = cache.run(
        [filter_steps.information(plan, datasets, nuisance or "ball_y", bool(nuisance), settings)]
    )
    order, count = np.argsort(said)[: np.isfinite(said).sum()], FILTERS_A_SOURCE
    middle = (len(order) - count) // 2
    kinds = {
        "sensitive": order[-count:],
        "middling": order[middle:][:count],
        "invariant": order[:count],
    }
    steps: list[Step] = []
    for dataset in datasets:
        model = plan.main(dataset, settings)
        steps += filter_steps.units(
            plan, model, _samplings(dataset, model.settings.lags_s), settings
        )
    return [
        {k: run.convolved[:, np.isin(np.array(run.layers, int), own)] for k, own in kinds.items()}
        for run in cache.run(steps)
    ]
