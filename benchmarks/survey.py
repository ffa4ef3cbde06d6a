"""Time and peak memory of everything that users call, on small and large inputs.

    python -m benchmarks.survey [WORD ...]

Words choose the rows whose names hold them.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.calls import CALLS
from benchmarks.measuring import command, head, machine, measure, python, row, seconds


def commands(folder: Path) -> dict[str, partial]:
    """The later ones use the demo, which is written first if need be."""
    study = folder / "study.toml"

    def on_demo(*args: object):
        if not study.exists():
            command("demo", folder)
        return best(command, *args)

    def best(run, *args: object):
        return min(run(*args) for _ in range(3))

    return {
        "`layermatch --help`": partial(best, command, "--help"),
        "`import torch`, for comparison": partial(best, python, "-c", "import torch"),
        "`import layermatch.analysis.rsa`": partial(
            best, python, "-c", "import layermatch.analysis.rsa"
        ),
        "`layermatch layers pong`": partial(best, command, "layers", "pong"),
        "`layermatch demo`": partial(command, "demo", folder),
        "`layermatch demo` again": partial(on_demo, "demo", folder),
        "`layermatch check` of the demo": partial(on_demo, "check", study),
    }


def main() -> None:
    print(machine(), end="\n\n")
    head("Call", "Time", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        rows = {name: partial(measure, *call) for name, call in CALLS.items()}
        for name, run in (commands(Path(folder)) | rows).items():
            if any(word in name for word in sys.argv[1:] or [""]):
                time_s, peak_gb, _ = run()
                row(name, seconds(time_s), f"{peak_gb:.1f} GB")


if __name__ == "__main__":
    main()
