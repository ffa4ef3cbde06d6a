"""BOLD with a planted answer."""

from layermatch.simulate.bold import blend, distinctive, simulate_bold, write_bold
from layermatch.simulate.truth import Plant, Truth, mni_grid, plant, read_truth, write_truth

__all__ = [
    "Plant",
    "Truth",
    "blend",
    "distinctive",
    "mni_grid",
    "plant",
    "read_truth",
    "simulate_bold",
    "write_bold",
    "write_truth",
]
