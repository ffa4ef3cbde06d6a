"""Running a study's jobs on Dask. Results pass through the cache, so all need one file system."""

import logging
import shutil
import subprocess
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import torch

from layermatch.data.errors import InputError
from layermatch.data.progress import track
from layermatch.study.digests import code_digest
from layermatch.study.jobs import Job
from layermatch.study.schema import SlurmSettings

log = logging.getLogger(__name__)

_PROGRAM = "layermatch.study.running"
# Seeds and plot styles are global to a process.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Cluster:
    """Give one: a number of local `workers`, a `scheduler`'s address or file, or `slurm`."""

    workers: int | None = None
    scheduler: str | None = None
    slurm: bool = False

    def check(self, settings: SlurmSettings | None) -> None:
        if sum(map(bool, (self.workers, self.scheduler, self.slurm))) != 1:
            raise InputError("Choose one of --workers, --scheduler and --slurm.")
        _require("dask_jobqueue" if self.slurm else "distributed")
        if self.slurm and not settings:
            raise InputError("--slurm needs a [slurm] section in the study.")
        if self.slurm and not shutil.which("sbatch"):
            raise InputError("--slurm needs `sbatch`. Run it on the cluster.")

    def run(self, settings: SlurmSettings | None, folder: Path, jobs: list[Job]) -> None:
        dask = _require("distributed")
        with self.connect(settings, folder) as (client, threads):
            futures: dict[Path, Any] = {}
            labels, code, run = {}, code_digest(_PROGRAM), uuid.uuid4().hex[:8]
            for job in jobs:
                needs = [futures[place] for place in job.needs if place in futures]
                task = _Task(job, folder, code, threads)
                futures[job.place] = client.submit(task, *needs, key=f"{job.place.name}-{run}")
                labels[futures[job.place]] = job.label
            finished = dask.as_completed(futures.values(), loop=client.loop)
            for _, future in zip(track(jobs, "steps"), finished, strict=False):
                try:
                    future.result()
                except dask.KilledWorker:
                    raise InputError(
                        f"Workers keep dying before {labels[future]!r} is done. They may need more "
                        "memory or time. Finished steps are kept."
                    ) from None
                log.info("%s", labels[future])

    @contextmanager
    def connect(self, settings: SlurmSettings | None, folder: Path) -> Iterator[tuple[Any, int]]:
        """A client, and the threads for each worker, or 0 to leave that to the worker."""
        dask = _require("distributed")
        with ExitStack() as stack:
            if self.scheduler:
                kind = "scheduler_file" if Path(self.scheduler).is_file() else "address"
                target, threads = {kind: self.scheduler}, 0
            elif self.slurm and settings:
                cluster = stack.enter_context(_slurm(settings, folder))
                target, threads = {"address": cluster}, settings.cores
            else:
                cluster = stack.enter_context(_local(self.workers or 1))
                target, threads = (
                    {"address": cluster},
                    joblib.cpu_count() // (self.workers or 1) or 1,
                )
            yield stack.enter_context(dask.Client(**target, set_as_default=False)), threads


class _Task:
    """What a worker calls. Dask would take a dataclass apart to look for futures."""

    def __init__(self, job: Job, folder: Path, code: str, threads: int) -> None:
        self.job, self.folder, self.code, self.threads = job, folder, code, threads

    def __call__(self, *_needs: None) -> None:
        if not self.folder.is_dir():
            raise InputError(f"A worker cannot see {self.folder}. All must share that file system.")
        if code_digest(_PROGRAM) != self.code:
            raise InputError("A worker has another version of layermatch or of its libraries.")
        with _ONE_AT_A_TIME:
            if self.threads:
                torch.set_num_threads(self.threads)
            self.job.perform()


# A scheduler runs any code that it is sent, so ours take only holders of a key made for the run,
# and serve no web pages.
_PRIVATE: dict[str, Any] = {"security": True, "protocol": "tls://"}
_NO_PAGES = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def _local(workers: int) -> Iterator[Any]:
    with _without_routes():
        cluster = _require("distributed").LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=_NO_PAGES,
            silence_logs=logging.ERROR,
            **_PRIVATE,
        )
        with cluster:
            yield cluster


@contextmanager
def _slurm(settings: SlurmSettings, folder: Path) -> Iterator[Any]:
    if len(str(folder).split()) > 1:
        raise InputError(
            f"Slurm's job script cannot name {folder}. Set an `output` without spaces."
        )
    options = {
        "cores": 1,
        "job_cpu": settings.cores,
        "memory": f"{settings.memory_gb}GB",
        "walltime": settings.walltime,
        "queue": settings.partition,
        "account": settings.account,
        "interface": settings.interface,
        "job_extra_directives": settings.directives,
        "job_script_prologue": settings.setup,
        "worker_extra_args": ["--memory-limit", "0", "--no-dashboard"],
        "job_name": "layermatch",
        "log_directory": str(folder / "slurm"),
        "shared_temp_directory": str(folder),
        "scheduler_options": dict(_NO_PAGES),
    }
    with (
        _without_routes(),
        _require("dask_jobqueue").SLURMCluster(**options, **_PRIVATE) as cluster,
    ):
        # Dask would log a refused job and wait for it for ever.
        command = ["sbatch", "--test-only"]
        trial = subprocess.run(command, input=cluster.job_script(), capture_output=True, text=True)
        if trial.returncode:
            raise InputError(f"Slurm refuses the job. Check [slurm].\n{trial.stderr.strip()}")
        log.info("Waiting for Slurm. Its jobs log to %s", folder / "slurm")
        cluster.adapt(minimum_jobs=settings.jobs, maximum_jobs=settings.jobs)
        yield cluster


def _without_routes() -> Any:
    routes: dict[str, list[str]] = {
        f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
    }
    return _require("dask").config.set(routes)


def _require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            "Clusters need Dask. In layermatch's folder, run: pip install '.[cluster]'"
        ) from error
