"""Representational similarity: dissimilarity matrices, their comparison, and tests of it."""

from layermatch.analysis.rsa.alignment import cka
from layermatch.analysis.rsa.comparing import compare
from layermatch.analysis.rsa.exchange import as_rdm, from_rsatoolbox, to_rsatoolbox
from layermatch.analysis.rsa.inference import RsaTest, permutation_test, whole_blocks
from layermatch.analysis.rsa.matrices import RDM, rdm

__all__ = [
    "RDM",
    "RsaTest",
    "as_rdm",
    "cka",
    "compare",
    "from_rsatoolbox",
    "permutation_test",
    "rdm",
    "to_rsatoolbox",
    "whole_blocks",
]
