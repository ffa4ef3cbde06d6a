"""Data for tests, made without the code under test."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gamma

from layermatch.data.recording import Recording

AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])
TASKS = ("bowl", "gaps", "maze", "two_tap")


def ar(rng, runs, length, count, phi):
    """Stationary AR(1) series of unit variance, independent between runs: volumes x count."""
    noise = rng.standard_normal((count, runs, length), np.float32)
    noise[..., 0] /= np.sqrt(1 - phi**2)
    series = lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise).astype(np.float32)
    return np.ascontiguousarray(series.reshape(count, -1).T)


def labels(runs, length):
    return np.repeat(np.arange(runs), length)


def convolved(stimulus, times_s, step_s=0.01):
    """A function of time, convolved on a fine grid with a double-gamma HRF."""
    lags = np.arange(step_s / 2, 32, step_s)
    response = gamma.pdf(lags, 6) - gamma.pdf(lags, 16) / 6
    return np.array([stimulus(t - lags) @ response / response.sum() for t in times_s])


def save_image(path, data, affine=AFFINE, tr=2.0, unit="sec", dtype=None):
    image = nib.Nifti1Image(data, affine, dtype=dtype or data.dtype)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = tr
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def recording(levels, times_s=None, size=(12, 8), **fields):
    """A recording whose frame i is plain grey at `levels[i]`."""
    count = len(levels)
    frames = np.broadcast_to(np.uint8(levels)[:, None, None, None], (count, *size, 3))
    zeros = np.zeros(count, int)
    times_s = np.arange(count) / 60 if times_s is None else times_s
    defaults = {"actions": zeros, "rewards": zeros * 1.0, "episodes": zeros}
    return Recording(frames, times_s, **defaults | fields)


def write_study(folder, text, name="study.toml"):
    (folder / name).write_text(text)
    return folder / name


def table(report, name):
    return pd.read_csv(report.parent / "tables" / f"{name}.tsv", sep="\t", na_values="n/a")


def brain_map(report, name):
    return nib.load(report.parent / "maps" / f"{name}.nii.gz").get_fdata()


def block_experiment(folder, names=("run-1", "run-2", "run-3"), volumes=90, seed=0):
    """BOLD (4 x 3 x 2 voxels, TR 2 s) whose first slab follows condition a, and events files."""
    rng = np.random.default_rng(seed)
    for name in names:
        onsets = np.arange(6, 2 * volumes - 20, 14) + rng.uniform(0, 4)
        kinds = rng.permutation(np.resize(["a", "b"], len(onsets)))
        events = pd.DataFrame({"onset": onsets, "duration": 5.0, "trial_type": kinds})
        starts = onsets[kinds == "a"]
        response = convolved(
            lambda t, s=starts: ((t[:, None] >= s) & (t[:, None] < s + 5)).sum(1),
            2.0 * np.arange(volumes),
            0.1,
        )
        data = 500 + rng.standard_normal((4, 3, 2, volumes)).astype(np.float32)
        data[0] += 6 * response
        save_image(folder / f"{name}_bold.nii.gz", data)
        events.to_csv(folder / f"{name}_events.tsv", sep="\t", index=False)


BLOCK_STUDY = """
[bold]
files = "*_bold.nii.gz"
[encoding]
resamples = 1000
[models.task]
events = "*_events.tsv"
"""


def rodent_play(task, episodes=12, length=10, seed=0):
    """A stand-in for the rodent: the task tints the frames, and their brightness is its tilt."""
    rng, count = np.random.default_rng([seed, TASKS.index(task)]), episodes * length
    proprioception = rng.standard_normal((count, 107)).astype(np.float32)
    tilt = proprioception[:, 91:94] = rng.uniform(-1, 1, (count, 1))
    frames = rng.integers(0, 40, (count, 64, 64, 3)) + 50 * (1 + tilt[..., None, None])
    frames[:, :, 16 * TASKS.index(task) :][:, :, :16, 0] += 100
    return Recording(
        frames.astype(np.uint8),
        times_s=0.02 * np.arange(count),
        actions=rng.uniform(-1, 1, (count, 38)).astype(np.float32),
        rewards=rng.uniform(0, 1, count),
        episodes=np.arange(count) // length,
        info={"world": "rodent", "task": task},
        signals={"proprioception": proprioception},
    )
