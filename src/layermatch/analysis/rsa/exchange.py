"""RDMs from elsewhere, and to and from rsatoolbox."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform

from layermatch.analysis.rsa.comparing import align
from layermatch.analysis.rsa.matrices import RDM, item_labels
from layermatch.data.errors import InputError, located


def as_rdm(distances: ArrayLike, labels: ArrayLike | None = None) -> RDM:
    """From a symmetric matrix with zeros on its diagonal, or a vector in `pdist` order.

    Distances may be negative, as cross-validated ones are. NaN may mark the pairs within groups.
    """
    square = np.array(distances, np.float32).squeeze()
    if square.ndim == 1:
        if (items := round(np.sqrt(2 * len(square)) + 0.5)) * (items - 1) != 2 * len(square):
            raise InputError(f"{len(square)} values are not all pairs of any number of items.")
        square = squareform(square, checks=False)
    if square.ndim != 2 or square.shape[0] != square.shape[1] or np.isinf(square).any():
        raise InputError(f"An RDM must be square and finite, but its shape is {square.shape}.")
    error = 1e-4 * np.abs(np.nan_to_num(square)).max()
    if (np.abs(square.diagonal()) > error).any():
        raise InputError("An RDM has zeros on its diagonal. Are these similarities?")
    if not np.allclose(square, square.T, rtol=0, atol=error, equal_nan=True):
        raise InputError(
            "An RDM must be symmetric. Fill in both triangles, or give one as a vector."
        )
    absent = np.isnan(square) | np.eye(len(square), dtype=bool)
    groups = absent.argmax(1)
    if not np.array_equal(absent, groups[:, None] == groups):
        raise InputError(
            "The RDM has NaN for pairs that do not form groups. Leave those items out."
        )
    values = np.where(absent, np.float32(0), (square + square.T) / 2)
    grouped = absent.sum() > len(square)
    return RDM(values, item_labels(labels, len(square)), groups if grouped else None, "given")


def to_rsatoolbox(rdms: Mapping[Any, RDM]) -> Any:
    """An `rsatoolbox.rdm.RDMs`, with the descriptors `name` and `label`. Left-out pairs are NaN."""
    try:
        from rsatoolbox.rdm.rdms import RDMs
    except ImportError as error:
        raise InputError("This needs rsatoolbox: pip install rsatoolbox") from error
    aligned = list(align(rdms)[0].values())
    vectors = [squareform(np.asarray(rdm, np.float64), checks=False) for rdm in aligned]
    return RDMs(
        np.stack(vectors),
        dissimilarity_measure=", ".join(dict.fromkeys(rdm.distance for rdm in aligned)),
        rdm_descriptors={"name": list(rdms)},
        pattern_descriptors={"label": aligned[0].labels.tolist()},
    )


def from_rsatoolbox(
    rdms: Any, *, name: str | None = None, label: str | None = None
) -> dict[Any, RDM]:
    """`name` and `label` are the descriptors that name the RDMs and their items.

    The default is the only descriptor beside `index`, or `index` where there is no other.
    """
    names = _descriptor(rdms.rdm_descriptors, name, "name")
    labels, found = _descriptor(rdms.pattern_descriptors, label, "label"), {}
    if len(set(names)) < len(names):
        raise InputError('The RDMs\' names repeat. Choose other ones, as with name="index".')
    for key, vector in zip(names, rdms.get_vectors(), strict=True):
        with located(f"RDM {key!r}"):
            found[key] = as_rdm(vector, labels)
    return found


def _descriptor(descriptors: dict[str, Any], chosen: str | None, role: str) -> list[Any]:
    options = [key for key in descriptors if key != "index"] or ["index"]
    key = chosen or (role if role in options else options[0] if len(options) == 1 else None)
    if key not in descriptors:
        raise InputError(f"Set `{role}` to one of the descriptors {', '.join(descriptors)}.")
    return list(np.asarray(descriptors[key]).tolist())
