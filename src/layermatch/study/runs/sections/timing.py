"""Whether the stimulus and the scans are on the same clock."""

from typing import Any

import numpy as np
import pandas as pd

from layermatch.report import timelines
from layermatch.report.section import Section
from layermatch.study.runs.alignment import Alignment
from layermatch.study.runs.compute import fits
from layermatch.study.runs.datasets import Run
from layermatch.study.runs.imaging import Imaging
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.steps import Step

# A peak this far from 0, and this much higher, is more than differences in haemodynamics explain.
SUSPECT_OFFSET_S, SUSPECT_GAIN_R = 4, 0.05


def steps(plan: Plan) -> list[Step]:
    found = []
    for dataset, models in plan.models.items():
        if not (dataset.imaging and models):
            continue
        first = next(iter(models.values()))
        runs = dict(zip(dataset.labels, dataset.imaging, strict=True))
        data = first.design, plan.bold(dataset), dataset.imaging[0].scan.tr_s, plan.study.seed
        sweep = Step(f"Checking timing {dataset.name}".strip(), fits.sweep_offsets, *data)
        alignments = {label: run.alignment for label, run in runs.items() if run.alignment}
        table = pd.DataFrame([_row(label, run) for label, run in runs.items()])
        files = pd.DataFrame([_files(run) for run in dataset.runs])
        arguments = dataset.name, first.name, table, files, alignments, sweep, plan.look
        found.append(Step(f"Drawing timing {dataset.name}".strip(), section, *arguments))
    return found


def section(
    subject: str,
    model: str,
    runs: pd.DataFrame,
    files: pd.DataFrame,
    alignments: dict[str, Alignment],
    sweep: pd.DataFrame,
    look: Look,
) -> Section:
    out = Section("Timing check", subject, look.simulated, folded=look.many)
    out.table("timing", "Runs", runs)
    out.save("files", files)
    if alignments:
        pulses = {run: (a.pulses_s, a.pulse_errors_s) for run, a in alignments.items()}
        out.figure(
            "timing",
            "Gameplay against scans",
            timelines.runs_against_scans(runs, pulses),
            "Play should lie within its scan. Where the recordings logged scanner pulses, their "
            "distance from the nearest volume should stay within a frame of 0 and not drift.",
            table="timing",
        )
    if not sweep.empty:
        _sweep_figure(out, subject, model, sweep)
    return out


def _sweep_figure(out: Section, subject: str, model: str, sweep: pd.DataFrame) -> None:
    out.save("offsets", sweep)
    offsets, scores = sweep["offset_s"].to_numpy(), sweep["top_r"].to_numpy()
    peak = offsets[scores.argmax()]
    out.figure(
        "offsets",
        f"Score of {model} when its features are moved in time",
        timelines.offset_curve(offsets, scores),
        f"A reduced model is refitted at each offset. The peak is at {peak:g} s. With correct "
        "timing it lies within about 2 s of 0. A flat curve means that there is too little signal "
        "to tell, or that the clocks are further apart than this range.",
        table="offsets",
    )
    gain = scores.max() - np.interp(0, offsets, scores)
    if abs(peak) >= SUSPECT_OFFSET_S and gain >= SUSPECT_GAIN_R:
        out.notes.append(
            f"{subject} Model {model!r} fits better when moved by {peak:+g} s. Check that the "
            "stimulus times count from the first volume in the file.".strip()
        )


def _files(run: Run) -> dict[str, str]:
    paths = {"bold": run.file.path} | ({"recording": run.play.path} if run.play else {})
    paths |= {f"model {name}": path for name, path in run.sources.items()}
    return {"run": run.file.label} | {kind: path.name for kind, path in paths.items()}


def _row(label: str, run: Imaging) -> dict[str, Any]:
    scan, analysed = run.scan, run.scan.times_s[run.volumes]
    row = {
        "run": label,
        "tr_s": scan.tr_s,
        "volumes": len(scan.times_s),
        "analysed": len(analysed),
        "analysed_from_s": analysed[0],
        "analysed_to_s": analysed[-1],
    }
    if not (a := run.alignment):
        return row
    return row | {
        "play_from_s": a.play_start_s,
        "play_to_s": a.play_end_s,
        "frames_per_s": a.frames / (a.play_end_s - a.play_start_s),
        "longest_frame_ms": 1000 * a.longest_frame_s,
        "pulses": len(a.pulses_s),
        "pulse_error_ms": 1000 * np.median(a.pulse_errors_s) if len(a.pulses_s) else np.nan,
    }
