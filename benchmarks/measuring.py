"""Time and peak memory, each measured in a process of its own."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

REPEAT_FOR_S, MOST_CALLS = 3, 100
Work = Callable[[], Any]


class Measured(NamedTuple):
    seconds: float
    peak_gb: float
    """Of the whole process, with its libraries and inputs."""
    result: Any


def measure(prepare: Callable[..., Work], *args: Any) -> Measured:
    """Time the work that `prepare(*args)` returns. Short work is repeated, and its best counts."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(_timed, prepare, args).result()


def command(*args: Any) -> Measured:
    """Time `layermatch ARGS`. The result is its log."""
    return python("-m", "layermatch", *args)


def python(*args: Any) -> Measured:
    line, start = [sys.executable, *map(str, args)], time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    log = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(log)
    return Measured(time.perf_counter() - start, usage.ru_maxrss / 1e6, log)


def machine() -> str:
    """Found in another process, since a command would inherit this one's peak memory."""
    return measure(partial, _machine).result


def _machine() -> str:
    import torch

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    cpu = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    return f"{torch.get_num_threads()} cores of {cpu}, {gpu}, torch {torch.__version__}"


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def seconds(value: float) -> str:
    return f"{value:,.0f} s" if value >= 100 else f"{value:.3g} s"


def _timed(prepare: Callable[..., Work], args: tuple[Any, ...]) -> Measured:
    work, times = prepare(*args), []
    while len(times) < MOST_CALLS and sum(times[1:]) < REPEAT_FOR_S and sum(times[:1]) < 10:
        result, start = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return Measured(min(times), int(peak_kb) / 1e6, result)
