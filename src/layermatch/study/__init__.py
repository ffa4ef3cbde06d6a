"""From a study file to cached steps to a report."""

from layermatch.study.cluster import Cluster
from layermatch.study.running import run_study
from layermatch.study.work import check_study

__all__ = ["Cluster", "check_study", "run_study"]
