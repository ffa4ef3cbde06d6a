"""Independent jobs on this machine's cores."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from joblib import Parallel, delayed

from layermatch.data.progress import track

T = TypeVar("T")
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def in_parallel(
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], label: str, workers: int | None
) -> Iterator[T]:
    """`function(*job)` for each job, in order. By default there is a process for each core."""
    pool = Parallel(
        workers or -1,
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
        initializer=keep_memory,
    )
    results = pool(delayed(function)(*job) for job in jobs)
    for _, result in zip(track(jobs, label), results, strict=True):
        yield result


def in_threads(
    function: Callable[[Any], T], items: Sequence[Any], most: int | None = None
) -> Iterator[T]:
    """`function(item)` for each item, in order, with torch's threads working on one item each.

    `most` limits how many are under way at once, where each takes much memory.
    """
    threads = torch.get_num_threads()
    if min(threads, len(items)) < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(
        min(threads, most or threads), initializer=torch.set_num_threads, initargs=(1,)
    )
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def keep_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again is a fifth of training."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**28)
