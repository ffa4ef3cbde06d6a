"""Similarity between RDMs. Each method maps an RDM to a vector, and takes inner products."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis.rsa.matrices import RDM
from layermatch.data.errors import InputError, located, unknown
from layermatch.data.workers import in_threads

MIN_SAMPLES = 4
"""For estimates that average over four distinct samples."""

_PAIRS_AT_ONCE = 2**14
Vector = NDArray[np.float64]
Pairs = NDArray[np.bool_]


def centred_ranks(values: NDArray[np.float32]) -> Vector:
    """Mean ranks, less their mean.

    Floats sort like their bits, once those of negative ones are turned over. So one integer can
    hold both the value and its place.
    """
    bits = (values + np.float32(0)).view(np.int32)  # adding 0 turns -0 into 0
    if bits.min() < 0:
        bits ^= (bits >> 31) & np.int32(2**31 - 1)
    packed = np.arange(len(values), dtype="<i8")
    places, ordered = packed.view("<i4").reshape(-1, 2).T
    ordered[:] = bits
    packed.sort()
    begins = np.ones(len(values) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:-1])
    edges, doubled = np.flatnonzero(begins).astype(np.int32), np.empty(len(values), np.int32)
    doubled[places] = (edges[:-1] + edges[1:] - len(values))[np.cumsum(begins[:-1]) - 1]
    return doubled / 2


def _unit(vector: Vector) -> Vector:
    if not (length := np.sqrt(np.einsum("i,i", vector, vector))):
        raise InputError("all its distances are equal, so it has no correlation with another.")
    vector /= length
    return vector


def _pearson(rdm: RDM, pairs: Pairs) -> Vector:
    values = rdm.distances[pairs].astype(np.float64)
    return _unit(values - values.mean())


def _spearman(rdm: RDM, pairs: Pairs) -> Vector:
    return _unit(centred_ranks(rdm.distances[pairs]))


def _rho_a(rdm: RDM, pairs: Pairs) -> Vector:
    """Spearman's rho, averaged over all ways to break ties."""
    ranks = centred_ranks(rdm.distances[pairs])
    return np.asarray(ranks * np.sqrt(12 / (float(len(ranks)) ** 3 - len(ranks))))


def _whitened_cosine(rdm: RDM, pairs: Pairs) -> Vector:
    """Whitening for the pairs' shared items is the same as centring rows and columns."""
    _needs_all(rdm, pairs, "the whitened cosine")
    means = rdm.distances.mean(0, dtype=np.float64)
    centred = rdm.distances - means
    centred -= (means - means.mean())[:, None]
    return _unit(np.append(centred[pairs], centred.diagonal() / np.sqrt(2)))


def _cka(rdm: RDM, pairs: Pairs) -> Vector:
    """Squared distances, centred so that no item's product with itself counts."""
    _needs_all(rdm, pairs, "CKA")
    if rdm.distance != "euclidean" or (n := len(rdm)) < MIN_SAMPLES:
        raise InputError(f"CKA needs Euclidean distances among {MIN_SAMPLES} or more items.")
    squared = np.square(rdm.distances, dtype=np.float64)
    means, scale = squared.sum(0) / (n - 2), squared.max()
    squared -= means
    squared -= (means - means.sum() / (n - 1))[:, None]
    centred = squared[pairs]
    # Where one item alone differs from the rest, nothing but rounding error is left.
    return _unit(centred * (np.abs(centred).max() > 1e-6 * scale))


def _needs_all(rdm: RDM, pairs: Pairs, method: str) -> None:
    if np.count_nonzero(pairs) < len(rdm) * (len(rdm) - 1) // 2:
        raise InputError(f"{method} needs every pair, so it cannot be used with groups.")


METHODS: dict[str, Callable[[RDM, Pairs], Vector]] = {
    "spearman": _spearman,
    "rho_a": _rho_a,
    "pearson": _pearson,
    "whitened_cosine": _whitened_cosine,
    "cka": _cka,
}


def compare(rdms: Mapping[Any, RDM], method: str = "spearman") -> pd.DataFrame:
    """Names x names. Items are aligned by label, and only pairs that every RDM has are used."""
    aligned, pairs = align(rdms)
    vectors = list(in_threads(lambda n: embed(n, aligned[n], pairs, method), list(aligned), 4))
    products = np.zeros((len(vectors), len(vectors)))
    for start in range(0, len(vectors[0]), _PAIRS_AT_ONCE):
        block = np.array([vector[start : start + _PAIRS_AT_ONCE] for vector in vectors])
        products += block @ block.T
    return pd.DataFrame(np.clip(products, -1, 1), index=list(rdms), columns=list(rdms))


def align(rdms: Mapping[Any, RDM]) -> tuple[dict[Any, RDM], Pairs]:
    """The RDMs in the first one's order of items, and the pairs that they share."""
    if not rdms or not all(isinstance(rdm, RDM) for rdm in rdms.values()):
        raise InputError("Give a dict of names and RDMs from `rsa.rdm`.")
    first = next(iter(rdms.values()))
    for rdm in rdms.values():
        if odd := set(first.labels.tolist()) ^ set(rdm.labels.tolist()):
            raise InputError(
                f"The RDMs are of different items: only one has {min(odd, key=str)!r}."
            )
    aligned = {name: rdm.subset(first.labels) for name, rdm in rdms.items()}
    pairs = first.pairs
    for rdm in aligned.values():
        if rdm.groups is not None and not np.array_equal(rdm.groups, first.groups):  # type: ignore[arg-type]
            pairs &= rdm.pairs
    if pairs.sum() < 2:
        raise InputError(f"The RDMs share {pairs.sum()} pairs, and a comparison needs 2 or more.")
    return aligned, pairs


def embed(name: Any, rdm: RDM, pairs: Pairs, method: str) -> Vector:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    with located(f"RDM {name!r}"):
        return METHODS[method](rdm, pairs)
