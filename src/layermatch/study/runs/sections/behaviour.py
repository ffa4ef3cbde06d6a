"""The agent against the player's actions."""

from typing import Any, TypedDict

import pandas as pd

from layermatch.analysis.behaviour import Interaction
from layermatch.data.errors import InputError
from layermatch.report import charts
from layermatch.report.section import Section
from layermatch.report.style import NEUTRAL
from layermatch.study.runs.compute import behaviour
from layermatch.study.runs.datasets import Dataset, Subject
from layermatch.study.runs.plan import Look, Plan
from layermatch.study.schema import BehaviourSettings
from layermatch.study.steps import Step


class Result(TypedDict):
    """One dataset's part, once its steps have run."""

    subject: Subject
    shuffles: int
    shares: pd.DataFrame
    values: Interaction
    decoding: dict[str, behaviour.Decoded]
    without: dict[str, float]


def steps(plan: Plan) -> list[Step]:
    if not (settings := plan.study.behaviour):
        return []
    results = [_results(plan, dataset, settings) for dataset in plan.datasets]
    return [Step("Drawing behaviour", section, results, settings, plan.look)]


def moves(dataset: Dataset, every: int) -> Step:
    behaviour.find_moves([play.recording for play in dataset.plays], dataset.labels, every)
    return Step(None, behaviour.find_moves, [p.step for p in dataset.plays], dataset.labels, every)


def _results(plan: Plan, dataset: Dataset, settings: BehaviourSettings) -> dict[str, Any]:
    agent, seed, device = plan.agent(dataset, settings), plan.study.seed, plan.study.device
    others = [m for m in plan.models[dataset].values() if m.network]
    if settings.baselines is not None:
        others = plan.named(dataset, settings.baselines)
    if blind := [model.name for model in others if not model.network]:
        raise InputError(f"Model {blind[0]!r} sees no frames, so it cannot be a baseline.")
    plays, moved = [play.step for play in dataset.plays], moves(dataset, settings.every)
    q, values = plan.q_values(agent), behaviour.value_by_move
    samples = {model.name: plan.sampled(model, settings.every) for model in [agent, *others]}

    def decode(name: str) -> Step:
        arguments = samples[name], moved, settings, seed, device
        return plan.step(f"Decoding from {name}", dataset, behaviour.decode_moves, *arguments)

    ablation = behaviour.decode_without_layers, samples[agent.name], moved, device
    without = plan.step("Decoding without each layer", dataset, *ablation)
    return {
        "subject": dataset.subject,
        "shuffles": Step(None, behaviour.count_shuffles, moved, settings.block),
        "shares": Step(None, behaviour.action_shares, plays, q),
        "values": plan.step("Action values", dataset, values, plays, q, moved, settings, seed),
        "decoding": {name: decode(name) for name in samples},
        "without": without if len(agent.layers) > 1 else {},
    }


def section(results: list[Result], settings: BehaviourSettings, look: Look) -> Section:
    out = Section("Behaviour", simulated=look.simulated)
    shares = pd.concat([r["subject"].label(r["shares"]) for r in results])
    model = next(iter(results[0]["decoding"]))
    choosers = {"player": NEUTRAL, "DQN": look.colours[model]}
    out.save("actions", shares)
    out.figure(
        "actions",
        "Actions of the player, and of the DQN on the same frames",
        charts.bars(
            shares, "action", "frames_percent", "Frames (%)", hue="chooser", colours=choosers
        ),
        "The DQN's action is the one that it values most. Dots are participants.",
        table="actions",
    )
    _values(out, results)
    for result in results:
        if (count := result["shuffles"]) < settings.permutations:
            out.notes.append(
                f"{result['subject'].name} has so few moves that only {count} shuffles differ, so "
                f"p cannot go much below {1 / count:.2g}. A shorter `block` gives more."
            )
    _decoding(out, results, look)
    if any(result["without"] for result in results):
        _layers(out, results, look.of_layers(model, list(results[0]["without"])))
    _describe(out, settings)
    return out


def _values(out: Section, results: list[Result]) -> None:
    means = [
        r["subject"].columns
        | {"player moved": moved, "value of": valued, "advantage": r["values"].means[i, j]}
        for r in results
        for i, moved in enumerate(behaviour.SIDES)
        for j, valued in enumerate(behaviour.SIDES)
    ]
    out.save("advantages", table := pd.DataFrame(means))
    out.figure(
        "advantages",
        "The DQN's value of each direction, by the direction that the player took",
        charts.bars(table, "player moved", "advantage", "Action advantage (z)", hue="value of"),
        "If the DQN's policy resembles the player's, each direction is valued more when it is the "
        "one taken. Dots are participants.",
        table="advantages",
    )
    tests = [
        r["subject"].columns | {"interaction": r["values"].effect, "p": r["values"].p}
        for r in results
    ]
    out.table("interaction", "Test of that interaction", pd.DataFrame(tests))


def _decoding(out: Section, results: list[Result], look: Look) -> None:
    rows, by_run = [], []
    for result in results:
        subject = result["subject"]
        for name, decoded in result["decoding"].items():
            rows.append(subject.columns | {"model": name} | decoded["row"])
            runs = pd.DataFrame(
                {"model": name, "run": subject.labels, "balanced_percent": 100 * decoded["runs"]}
            )
            by_run.append(subject.label(runs))
    table = pd.DataFrame(rows)
    out.figure(
        "decoding",
        "Decoding left against right from each model",
        charts.bars(
            table,
            "model",
            "balanced_percent",
            "Balanced accuracy (%)",
            colours=look.colours,
            baseline=50,
        ),
        "Chance is 50%. A held button moves the player's sprite, so any view of the screen decodes "
        "it somewhat: compare the DQN with the other bars, not only with chance. Dots are "
        "participants.",
        table="decoding",
    )
    out.table(
        "decoding", "Decoding, and the accuracy that was tested beside the range of its null", table
    )
    out.save("decoding-runs", pd.concat(by_run))


def _layers(out: Section, results: list[Result], colours: dict[str, str]) -> None:
    rows = [
        r["subject"].columns
        | {
            "layer": layer,
            "mean_weight": main["weights"][layer],
            "added_points": main["row"]["balanced_percent"] - without,
        }
        for r in results
        for main in list(r["decoding"].values())[:1]
        for layer, without in r["without"].items()
    ]
    out.save("decoding-layers", table := pd.DataFrame(rows))
    out.figure(
        "decoding-weights",
        "Weight of each layer in the decoder",
        charts.bars(table, "layer", "mean_weight", "Mean absolute weight", colours=colours),
        "From a fit to all runs. Layers are correlated, so a large weight does not show that a "
        "layer is needed.",
        table="decoding-layers",
    )
    out.figure(
        "decoding-added",
        "Accuracy that each layer alone adds",
        charts.bars(table, "layer", "added_points", "Balanced accuracy (points)", colours=colours),
        "Held-out accuracy with all layers, less that without this one.",
        table="decoding-layers",
    )


def _describe(out: Section, settings: BehaviourSettings) -> None:
    shuffles = (
        f"{settings.permutations:,} shuffles of the moves in blocks of {settings.block} within "
        f"runs (smallest possible p {1 / (settings.permutations + 1):.1e})"
    )
    tests = (
        f"Both were tested, one-sided, against {shuffles}. The decoder was trained again on each "
        "shuffle, and for the test its penalty was fixed at 0.5 over the root of the number of "
        "frames."
    )
    if settings.test == "paper":
        tests = (
            "As in Cross et al., the interaction was tested in a linear model over frames, and the "
            f"decoder against {shuffles} with its predictions fixed."
        )
        out.notes.append(
            "The behaviour tests are Cross et al.'s, which give too many false positives."
        )
    out.methods.append(
        f"Behaviour was analysed on one frame in {settings.every}, where the player's next action "
        "moved left or right. Advantages were Q-values less their mean over actions, smoothed by "
        f"LOWESS over {settings.smoothing:g} of a run and z-scored, and we measured their "
        "interaction with the move. Moves were decoded from each model's components by L1 logistic "
        "regression with balanced classes, leaving out one run at a time, with the penalty chosen "
        f"on the training runs. {tests}"
    )
