"""Pictures of each layer's RDM."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis.rsa.distances import find_distance
from layermatch.report import mosaics
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.images.layers import MOST_FLAT, Layer, thumbnail
from layermatch.study.steps import Step


def steps(gallery: Gallery) -> list[Step]:
    arguments = gallery.described, gallery.spaces, gallery.shown.sample.groups, gallery.roster
    return [Step("Drawing RDMs", section, *arguments)]


def section(
    networks: dict[str, list[Layer]],
    spaces: dict[str, Layer],
    groups: NDArray[np.str_],
    roster: Roster,
) -> Section:
    part = Section("Dissimilarity matrices")
    named = {
        (n, k): v for n, own in networks.items() for k, v in zip(roster.layers, own, strict=True)
    }
    inputs = {("", name): layer for name, layer in spaces.items()}
    rows = [
        {"network": n, "layer": k} | _means(v, groups) for (n, k), v in (named | inputs).items()
    ]
    part.save("rdms", pd.DataFrame(rows))
    ranks = pd.Series(roster.models).to_frame("model").groupby("model").cumcount()
    caption = "Each tile is images by images, in order of group. Bright pairs are far apart."
    label = find_distance(roster.distance).label
    unit, highest = f"Distance ({label})", 1.2 if roster.distance == "correlation" else 1
    if any(v.rdm and v.rdm.distance != "correlation" for v in named.values()):
        caption += " RDMs of other distances than 1 - r are scaled to a largest distance of 1."
    for rank in range(ranks.max() + 1):
        tiles = {(k, n): thumbnail(v.rdm) for (n, k), v in named.items() if ranks[n] == rank}
        title = (
            f"Each layer's RDM, in network {rank + 1} of each model"
            if ranks.any()
            else "Each layer's RDM"
        )
        figure = mosaics.mosaic(tiles, "Network", "Layer", unit, (0, highest), inches=1.4)
        part.figure(f"rdms_{rank + 1}", title, figure, caption, table="rdms")
    tiles = {key: thumbnail(layer.rdm) for key, layer in inputs.items()}
    figure = mosaics.mosaic(tiles, "Space", "", unit, (0, None), inches=2.4)
    part.figure(
        "rdms_inputs",
        f"The RDM of the {' and of the '.join(spaces)}",
        figure,
        caption,
        table="rdms",
    )
    for (network, name), layer in (named | inputs).items():
        where = f"{network} {name}".strip()
        if layer.rdm is None:
            part.notes.append(
                f"{where} has no RDM: it never varies, or all its units are equal for "
                f"over {MOST_FLAT:.0%} of the images ({layer.flat_images:,})."
            )
        elif layer.flat_images:
            part.notes.append(
                f"All units of {where} are equal for {layer.flat_images:,} images, which are left "
                "out wherever its RDM is compared."
            )
    part.methods.append(f"RDMs held the {roster.distance} distance between two images' activity.")
    return part


def _means(layer: Layer, groups: NDArray[np.str_]) -> dict[str, float]:
    if (rdm := layer.rdm) is None:
        return {}
    codes = pd.factorize(groups[rdm.labels])[0]
    same = codes[:, None] == codes
    pairs = {"within_groups": same & ~np.eye(len(rdm), dtype=bool), "between_groups": ~same}
    return {k: float(rdm.distances.mean(where=v, dtype=float)) for k, v in pairs.items() if v.any()}
