"""How alike the networks are at each layer."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.analysis import rsa
from layermatch.data.errors import InputError
from layermatch.report import mosaics, points
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Roster
from layermatch.study.images.layers import Layer, comparable
from layermatch.study.steps import Step

METHODS = {
    "whitened_cosine": "Whitened cosine",
    "spearman": "Spearman's rho",
    "cka": "Debiased CKA",
}
_MIN_GROUP = 8


def steps(gallery: Gallery) -> list[Step]:
    roster, groups = gallery.roster, gallery.shown.sample.groups
    if len(gallery.members) < 2:
        return []
    tables = {
        name: Step(
            f"Comparing networks at {name}",
            compare_layer,
            {member.name: gallery.layer(member, depth) for member in gallery.members},
            groups,
        )
        for depth, name in enumerate(roster.layers)
    }
    return [Step("Drawing similarity", section, tables, roster)]


def compare_layer(layers: dict[str, Layer], groups: NDArray[np.str_]) -> pd.DataFrame:
    """Every pair of networks: over all images, and as the mean over groups of 8 or more."""
    rows = []
    for method in METHODS:
        kind = "euclidean" if method == "cka" else "rdm"
        if not (rdms := comparable({name: getattr(layer, kind) for name, layer in layers.items()})):
            continue
        labels = next(iter(rdms.values())).labels
        members = [labels[groups[labels] == group] for group in np.unique(groups)]
        squares = {"all": compare_usable(rdms, method)}
        if len(members) > 1 and (large := [own for own in members if len(own) >= _MIN_GROUP]):
            subsets = ({name: rdm.subset(own) for name, rdm in rdms.items()} for own in large)
            parts = pd.concat(compare_usable(subset, method) for subset in subsets)
            squares["within groups"] = parts.groupby(level=0, sort=False).mean()
        for scope, square in squares.items():
            rows.append(long_form(square).assign(method=method, images=scope))
    return pd.concat(rows) if rows else pd.DataFrame()


def long_form(square: pd.DataFrame) -> pd.DataFrame:
    pairs = pd.MultiIndex.from_product([square.index, square.columns], names=["network", "other"])
    return pairs.to_frame(index=False).assign(similarity=square.to_numpy(float).ravel())


def summarise(pairs: pd.DataFrame, by: list[str], roster: Roster) -> pd.DataFrame:
    """Each model's mean similarity to other models' networks, and among its own."""
    pairs = pairs[pairs["network"] != pairs["other"]]
    own, others = (pairs[column].map(roster.models) for column in ("network", "other"))
    split = pairs.assign(
        model=own,
        across=pairs["similarity"].where(own != others),
        within=pairs["similarity"].where(own == others),
    )
    columns = {"to_others": ("across", "mean"), "sd": ("across", "std")}
    grouped = split.groupby([*by, "model"], sort=False)
    summary = grouped.agg(**columns, among_own=("within", "mean")).reset_index()
    order = summary["model"].map(list(roster.colours).index)
    return summary.loc[order.sort_values(kind="stable").index].reset_index(drop=True)


def section(tables: dict[str, pd.DataFrame], roster: Roster) -> Section:
    part = Section("Similarity across networks")
    pairs = pd.concat(table.assign(layer=name) for name, table in tables.items())
    if pairs.empty:
        return part
    pairs = pairs[["method", "images", "layer", "network", "other", "similarity"]]
    part.save("similarity", pairs)
    for method, rows in pairs[pairs["images"] == "all"].groupby("method", sort=False):
        squares = {
            str(layer): own.pivot(index="network", columns="other", values="similarity")
            for layer, own in rows.groupby("layer", sort=False)
        }
        label = METHODS[str(method)]
        figure = mosaics.network_matrices(squares, roster.models, label)
        caption = (
            "Each cell compares two networks. A block on the diagonal is one model's networks."
        )
        part.figure(
            f"similarity_{method}",
            f"How alike the networks are at each layer: {label}",
            figure,
            caption,
            table="similarity",
        )
    summary = summarise(pairs, ["method", "images", "layer"], roster)
    part.save("similarity_summary", summary)
    if summary["to_others"].notna().any():
        panel = (
            summary["method"].map(METHODS) + ", " + summary["images"].replace("all", "all images")
        )
        ordered = summary.assign(panel=panel).sort_values("images", kind="stable")
        figure = points.layer_lines(
            ordered, "panel", "to_others", "sd", "Similarity", roster.colours
        )
        caption = (
            "Mean and standard deviation over pairs with the other models' networks. Any two "
            "networks agree somewhat just by telling the groups apart, which the comparison within "
            "groups leaves out. The table also has the similarity among a model's own networks."
        )
        title = "How far each model resembles all others, layer by layer"
        part.figure("similarity_summary", title, figure, caption, table="similarity_summary")
    part.methods.append(
        "Networks were compared at each layer by the whitened cosine and Spearman's rho of their "
        "RDMs, and by debiased linear CKA of their activations: over all images, and "
        f"as the mean over groups with {_MIN_GROUP} or more images."
    )
    return part


def compare_usable(rdms: dict[str, rsa.RDM], method: str) -> pd.DataFrame:
    """Like `rsa.compare`, but NaN for a layer that treats all these images alike."""
    try:
        return rsa.compare(rdms, method)
    except InputError:
        usable = {name: rdm for name, rdm in rdms.items() if _has_shape(rdm, method)}
    square = rsa.compare(usable, method) if usable else pd.DataFrame()
    return square.reindex(index=list(rdms), columns=list(rdms))


def _has_shape(rdm: rsa.RDM, method: str) -> bool:
    try:
        rsa.compare({"": rdm}, method)
    except InputError:
        return False
    return True
