"""Every headline job beside its peer: time, peak memory, ratio, and whether the results agree.

python -m benchmarks [--full] [JOB ...]
"""

import argparse

import torch

from benchmarks.jobs import CUDA_JOBS, JOBS
from benchmarks.jobs.job import Job
from benchmarks.measuring import head, machine, measure, row, seconds


def compare(job: Job) -> bool:
    """The peer is timed under each of its settings, and the fastest counts."""
    ours = measure(job.ours)
    tried = {name: measure(job.peer, name) for name in job.peers}
    name, peer = min(tried.items(), key=lambda item: item[1].seconds)
    peer_s, (agree, how) = peer.seconds / job.peer_share, job.agree(ours.result, peer.result)
    scaled = f", scaled from {job.peer_part}" if job.peer_share < 1 else ""
    ratio = peer_s / ours.seconds
    row(
        job.title,
        f"{seconds(ours.seconds)}, {ours.peak_gb:.1f} GB",
        f"{name}: {seconds(peer_s)}{scaled}, {peer.peak_gb:.1f} GB",
        f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x",
        f"{job.goal:g}x",
        how if agree else f"DIFFERENT: {how}",
    )
    return agree


def main() -> None:
    known = JOBS | (CUDA_JOBS if torch.cuda.is_available() else {})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(known))
    parser.add_argument("--full", action="store_true", help="the papers' sizes; else smaller ones")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(known):
        parser.error(f"there is no job {unknown.pop()}")
    print(machine(), end="\n\n")
    head("Job", "layermatch", "Peer", "Ratio", "Goal", "Agreement")
    if not all([compare(known[name](options.full)) for name in options.jobs or known]):  # noqa: C419
        raise SystemExit("Some results differ.")


if __name__ == "__main__":
    main()
