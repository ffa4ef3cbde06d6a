import os
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from helpers import BLOCK_STUDY, block_experiment, recording, write_study

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.study import Cluster, run_study

DYING = """
import os, signal
from pathlib import Path
from torch import nn

def build():
    marker = Path(__file__).with_name("alive")
    if os.getpid() != int(os.environ["TEST_PARENT"]) and marker.exists():
        marker.rename(marker.with_name("killed"))
        os.kill(os.getpid(), signal.SIGKILL)
    return nn.Sequential(nn.Flatten(), nn.Linear(288, 4))
"""


def results(report):
    files = [*report.parent.glob("maps/*"), *report.parent.glob("tables/*")]
    return {path.name: path.read_bytes() for path in files}


def test_two_workers_give_the_same_numbers_though_one_is_killed(tmp_path, monkeypatch):
    block_experiment(tmp_path)
    for run in (1, 2, 3):
        levels = np.random.default_rng(run).integers(0, 255, 170)
        write_recording(recording(levels, np.arange(170.0)), tmp_path / f"run-{run}.h5")
    (tmp_path / "dying.py").write_text(DYING)
    (tmp_path / "alive").touch()
    monkeypatch.setenv("TEST_PARENT", str(os.getpid()))
    text = (
        BLOCK_STUDY
        + '[recordings]\nfiles = "*.h5"\n[models.net]\nnetwork = "dying:build"\nlayers = "1"\n'
    )
    alone = results(run_study(write_study(tmp_path, text, "alone.toml")))
    monkeypatch.chdir(tmp_path)
    together = results(run_study(write_study(Path(), text, "together.toml"), Cluster(workers=2)))
    assert (tmp_path / "killed").exists()
    assert len(alone) > 12
    assert together == alone


def test_a_local_cluster_listens_on_loopback_and_needs_a_key(tmp_path):
    with Cluster(workers=1).connect(None, tmp_path) as (client, _):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://")


def test_an_existing_scheduler_is_used_and_left_running(tmp_path):
    block_experiment(tmp_path)
    (tmp_path / "run-2_bold.nii.gz").write_bytes((tmp_path / "run-1_bold.nii.gz").read_bytes())
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **options) as theirs:
        with pytest.raises(InputError, match=r"Cleaning BOLD.*holds the same data"):
            run_study(
                write_study(tmp_path, BLOCK_STUDY), Cluster(scheduler=theirs.scheduler_address)
            )
        assert theirs.scheduler.n_tasks > 0
        assert len(theirs.scheduler.workers) == 1


@pytest.mark.parametrize(
    ("cluster", "message"),
    [(Cluster(workers=2, slurm=True), "Choose one"), (Cluster(slurm=True), r"\[slurm\] section")],
)
def test_mistakes_are_named(tmp_path, cluster, message):
    block_experiment(tmp_path)
    with pytest.raises(InputError, match=message):
        run_study(write_study(tmp_path, BLOCK_STUDY), cluster)
