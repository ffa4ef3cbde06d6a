"""From a study file to cached steps, and from those to tables, maps and a report."""

from layermatch.study.running import run_study

__all__ = ["run_study"]
