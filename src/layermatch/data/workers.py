"""Independent jobs on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed

from layermatch.data.progress import track

T = TypeVar("T")


def in_parallel(
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], label: str, workers: int | None
) -> Iterator[T]:
    """`function(*job)` for each job, in order. By default there is a process for each core."""
    pool = Parallel(workers or -1, return_as="generator", batch_size=1, max_nbytes=None)
    results = pool(delayed(function)(*job) for job in jobs)
    for _, result in zip(track(jobs, label), results, strict=True):
        yield result
