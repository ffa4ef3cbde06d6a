"""Representational similarity: dissimilarity matrices, their comparison, and tests of it."""

from layermatch.analysis.rsa.alignment import cka
from layermatch.analysis.rsa.comparing import compare
from layermatch.analysis.rsa.inference import RsaTest, permutation_test, whole_blocks
from layermatch.analysis.rsa.matrices import RDM, rdm

__all__ = ["RDM", "RsaTest", "cka", "compare", "permutation_test", "rdm", "whole_blocks"]
