"""Voxelwise encoding models: `ridge` fits and scores them, and `significance` tests the scores."""

from layermatch.analysis.encoding.fit import EncodingFit, ridge
from layermatch.analysis.encoding.inference import Significance, significance

__all__ = ["EncodingFit", "Significance", "ridge", "significance"]
