"""One participant and game at the Atari paper's size, from files on disk to the report.

    python -m benchmarks.participant FOLDER [--game enduro] [STUDY ...]

It first writes the data, 1.5 GB, unless FOLDER has them. Each study starts with an empty cache.
"""

import argparse
import re
import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path

from benchmarks import participant_data
from benchmarks.measuring import command, head, machine, row, seconds
from benchmarks.participant_data import ENCODING


def studies(game: str) -> dict[str, str]:
    return {
        "encoding": ENCODING.format(play="play", mask="mask"),
        "tenth-of-frames": ENCODING.format(play="play-tenth", mask="mask"),
        "tenth-of-voxels": ENCODING.format(play="play", mask="mask-tenth"),
        "every-analysis": participant_data.every_analysis(game),
    }


def longest_steps(log: str, total_s: float) -> str:
    """Each line of the log has the time at which its step began."""
    lines = [(60 * int(m), int(s), what) for m, s, what in re.findall(r"(\d+):(\d\d)  (.*)", log)]
    spent: Counter[str] = Counter()
    for (m, s, what), (end_m, end_s, _) in pairwise([*lines, (0, round(total_s), "")]):
        spent[what.partition(" sub-")[0]] += end_m + end_s - m - s
    return "; ".join(f"{what} {time} s" for what, time in spent.most_common(6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", help=", ".join(studies("pong")))
    parser.add_argument("--game", default="enduro")
    options = parser.parse_args()
    participant_data.write(options.folder, options.game)
    print(machine(), end="\n\n")
    head("Study", "Time", "Peak memory", "Longest steps")
    for name in options.studies or studies(options.game):
        (study := options.folder / f"{name}.toml").write_text(studies(options.game)[name])
        shutil.rmtree(options.folder / f"{name}_results", ignore_errors=True)
        time_s, peak_gb, log = command("run", study)
        study.with_suffix(".log").write_text(log)
        row(name, seconds(time_s), f"{peak_gb:.1f} GB", longest_steps(log, time_s))


if __name__ == "__main__":
    main()
