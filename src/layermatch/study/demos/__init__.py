"""Ordinary study folders to try layermatch on. Frames are real, and any BOLD is simulated."""

from layermatch.study.demos.full import FullDemo, write_full_demo
from layermatch.study.demos.rodent import RodentDemo, write_rodent_demo
from layermatch.study.demos.small import Demo, write_demo

__all__ = ["Demo", "FullDemo", "RodentDemo", "write_demo", "write_full_demo", "write_rodent_demo"]
