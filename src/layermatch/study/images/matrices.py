"""Pictures of each layer's RDM."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.report import mosaics
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.images.layers import MOST_FLAT, Layer, thumbnail
from layermatch.study.steps import Step

_DISTANCE = "Distance (1 - r)"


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
    part.table("rdms", "Mean distances", pd.DataFrame(rows), shown=False)
    ranks = pd.Series(roster.models).to_frame("model").groupby("model").cumcount()
    caption = "Each tile is images by images, in order of group. Bright pairs are far apart."
    if any(v.correlation and v.correlation.distance == "given" for v in named.values()):
        caption += " RDMs that were given are scaled to a largest distance of 1."
    for rank in range(ranks.max() + 1):
        tiles = {
            (k, n): thumbnail(v.correlation) for (n, k), v in named.items() if ranks[n] == rank
        }
        title = f"Network {rank + 1} of each model" if ranks.any() else "Each network and layer"
        figure = mosaics.mosaic(tiles, _DISTANCE, (0, 1.2), inches=1.4)
        part.figure(f"rdms_{rank + 1}", title, figure, caption, table="rdms")
    tiles = {key: thumbnail(layer.correlation) for key, layer in inputs.items()}
    figure = mosaics.mosaic(tiles, _DISTANCE, (0, None), inches=2.4)
    part.figure("rdms_inputs", " and ".join(spaces).capitalize(), figure, caption, table="rdms")
    for (network, name), layer in (named | inputs).items():
        where = f"{network} {name}".strip()
        if layer.correlation is None:
            part.notes.append(
                f"{where} has no correlation RDM: it never varies, or all its units are equal for "
                f"over {MOST_FLAT:.0%} of the images ({layer.flat_images:,})."
            )
        elif layer.flat_images:
            part.notes.append(
                f"All units of {where} are equal for {layer.flat_images:,} images, which are left "
                "out wherever its correlation RDM is compared."
            )
    part.methods.append("An RDM holds one minus the Pearson correlation of two images' activity.")
    return part


def _means(layer: Layer, groups: NDArray[np.str_]) -> dict[str, float]:
    if (rdm := layer.correlation) is None:
        return {}
    codes = pd.factorize(groups[rdm.labels])[0]
    same = codes[:, None] == codes
    pairs = {"within_groups": same & ~np.eye(len(rdm), dtype=bool), "between_groups": ~same}
    return {k: float(rdm.distances.mean(where=v, dtype=float)) for k, v in pairs.items() if v.any()}
