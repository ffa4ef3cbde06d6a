"""Voxelwise encoding models: `ridge` fits and scores them, and `significance` tests the scores."""

from layermatch.analysis.encoding.fit import EncodingFit, mean_absolute_weights, ridge
from layermatch.analysis.encoding.inference import Significance, significance

__all__ = ["EncodingFit", "Significance", "mean_absolute_weights", "ridge", "significance"]
