"""What was shown, and to which networks."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from layermatch.data.sample import Sample
from layermatch.report import mosaics
from layermatch.report.section import Section
from layermatch.study.images.gallery import Gallery, Member
from layermatch.study.steps import Step

_EXAMPLES, _GROUPS, _PIXELS = 8, 6, 160


def steps(gallery: Gallery) -> list[Step]:
    shown, networks = gallery.shown, pd.DataFrame(map(_row, gallery.members))
    arguments = shown.step, shown.sources, shown.description, networks.dropna(axis=1, how="all")
    agents = {m.name: m.provenance["steps"] for m in gallery.members if "gait" in m.provenance}
    return [Step("Drawing the images", section, *arguments, agents)]


def section(
    sample: Sample, sources: pd.DataFrame, what: str, networks: pd.DataFrame, agents: dict[str, int]
) -> Section:
    part = Section("Images and networks")
    part.text(f"Every network was shown the same {what}.")
    part.methods.append(f"We showed each network {what}.")
    frames = sample.frames()
    tiles: mosaics.Tiles = {}
    for group in list(dict.fromkeys(sample.groups))[:_GROUPS]:
        own = np.flatnonzero(sample.groups == group)
        spaced = own[np.unique(np.linspace(0, len(own) - 1, _EXAMPLES).astype(int))]
        tiles |= {(str(group), str(n)): _small(frames[at]) for n, at in enumerate(spaced, 1)}
    part.save("images", sources)
    caption = f"Examples of up to {_GROUPS} groups. The table lists all images, in the RDMs' order."
    part.figure(
        "images",
        "Examples of the images that were shown",
        mosaics.mosaic(tiles, "Example", "Group"),
        caption,
        table="images",
    )
    if "epochs" in networks:
        part.text(
            "The networks that were trained on recordings had at most "
            f"{networks['epochs'].max():.1f} epochs over {networks['training_frames'].max():,.0f} "
            "frames. The rodent paper's had 75 epochs."
        )
    for name, strides in agents.items():
        part.text(
            f"“{name}” is an agent that learnt to steer a fixed gait over {strides:,} strides, "
            "from a shaped reward. That is far less training than the paper's agent had."
        )
    whole = {name: "Int64" for name in ("training_steps", "training_frames") if name in networks}
    part.table("networks", "Networks", networks.astype(whole))
    if pieces := sum(play.info.get("pieces", 0) for play in sample.recordings):
        part.notes.append(
            f"{pieces:,} episodes lack their start, which is in no imported shard, and were not "
            "used."
        )
    return part


def _small(frame: NDArray[np.uint8]) -> NDArray[np.float64]:
    image = Image.fromarray(frame)
    image.thumbnail((_PIXELS, _PIXELS))
    return np.asarray(image, np.float64) / 255.0


def _row(member: Member) -> dict[str, object]:
    steps, settings = member.provenance.get("steps"), member.provenance.get("settings", {})
    row: dict[str, object] = {
        "network": member.name,
        "source": member.source,
        "layers": ", ".join(member.layers),
    }
    row["held_out_loss"] = member.provenance.get("held_out_loss")
    if not (steps and settings):
        return row | {"training_steps": steps}
    frames = settings["frames"]
    epochs = steps / -(-frames // settings["batch_size"])
    return row | {"training_steps": steps, "epochs": epochs, "training_frames": frames}
