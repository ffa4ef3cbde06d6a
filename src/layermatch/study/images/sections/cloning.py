"""How well the rodent's actions can be predicted from vision and from proprioception."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from layermatch.data.errors import InputError
from layermatch.data.rodent import ACTUATORS
from layermatch.data.sample import Sample
from layermatch.networks import load_network
from layermatch.networks.heads import Cloner
from layermatch.report import points
from layermatch.report.section import Section
from layermatch.report.style import other_colours
from layermatch.study.images.gallery import Gallery
from layermatch.study.images.shown import matching
from layermatch.study.steps import Step
from layermatch.worlds.rodent import samples, scoring


def steps(gallery: Gallery) -> list[Step]:
    if not (settings := gallery.study.cloning):
        return []
    if not gallery.shown.rodent:
        raise InputError("[cloning] needs recordings of the rodent in [images].")
    scored = []
    for path in matching(settings.networks, gallery.root):
        network = Step(None, load_network, path)
        if not isinstance(network.call(), Cloner):
            raise InputError(f"[cloning] {path} was not trained on one of the clone objectives.")
        scored.append([path.name, Step(f"Scoring {path.name}", score, network, gallery.shown.step)])
    return [Step("Drawing cloning", section, scored, gallery.shown.step)]


def score(network: Cloner, sample: Sample) -> dict[str, NDArray[np.float64]]:
    return scoring.cloning_scores(network, samples.batch(sample))


def section(scored: list[tuple[str, dict[str, NDArray[np.float64]]]], sample: Sample) -> Section:
    part = Section("Behavioural cloning")
    if any(play.info.get("player") == "agent" for play in sample.recordings):
        part.text(
            "These actions come from a rhythmic gait, which makes them easy to predict from "
            "proprioception, and whose phase also shows in the sway of the head. Only RL Unplugged "
            "data tests the paper's claim that vision alone fails to predict actions."
        )
    table = pd.DataFrame(
        {"input": given, "network": name, "actuator": actuator, "r_squared": value}
        for name, conditions in scored
        for given, values in conditions.items()
        for actuator, value in zip(ACTUATORS, values, strict=True)
    )
    variances = samples.targets(sample)["action"].var(0)
    overall = pd.DataFrame(
        {"input": given, "network": name, "average": average, "r_squared": value}
        for name, conditions in scored
        for given, values in conditions.items()
        for average, value in [
            ("Mean over actuators", np.nanmean(values)),
            ("Weighted by their variance", np.nansum(values * variances) / variances.sum()),
        ]
    )
    part.save("cloning", overall)
    colours = other_colours(overall["input"])
    figure = points.dots(overall, "average", "r_squared", colours, x="input", ylabel="Held-out r²")
    caption = (
        "Each dot is one network. The plain mean is the paper's, in which an actuator that hardly "
        "moves counts as much as any other."
    )
    part.figure(
        "cloning",
        "Predicting the next action from each kind of input",
        figure,
        caption,
        table="cloning",
    )
    part.save("cloning_actuators", table)
    means = table.groupby(["input", "actuator"], sort=False)["r_squared"].mean().reset_index()
    figure = points.rows_of_dots(means, "actuator", "r_squared", "input", "Held-out r²")
    caption = (
        "The mean over networks. An actuator that hardly moves leaves little to predict. "
        "Below -1 the scale is logarithmic."
    )
    part.figure(
        "cloning_actuators",
        "Predicting each actuator's next action",
        figure,
        caption,
        table="cloning_actuators",
    )
    part.methods.append(
        "Cloning networks predicted the 38 actions that followed each frame. The one with both "
        "inputs was also scored with black images."
    )
    return part
