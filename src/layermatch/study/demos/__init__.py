"""Ordinary study folders to try layermatch on: real frames, trained agents, simulated BOLD."""

from layermatch.study.demos.full import FullDemo, write_full_demo
from layermatch.study.demos.small import Demo, write_demo

__all__ = ["Demo", "FullDemo", "write_demo", "write_full_demo"]
