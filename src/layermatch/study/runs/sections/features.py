"""The principal components that the models were reduced to."""

from typing import Any

import numpy as np
import pandas as pd

from layermatch.data.basis import Basis
from layermatch.io.bases import bases_to_bytes
from layermatch.report.section import Section, file_name
from layermatch.study.runs.plan import Plan
from layermatch.study.steps import Step


def steps(plan: Plan) -> list[Step]:
    bases = {
        (model.name, dataset.game): [model.name, dataset.game, model.source, model.bases]
        for dataset, models in plan.models.items()
        for model in models.values()
        if model.bases and not plan.study.models[model.name].basis
    }
    return [Step("Saving components", section, list(bases.values()))] if bases else []


def section(fitted: list[tuple[str, str | None, str, dict[str, Basis]]]) -> Section:
    out = Section("Components")
    out.text(
        "Each layer was reduced to its leading principal components, fitted on frames alone. They "
        "are saved in the bases folder, and another study can name that file as its basis."
    )
    rows: list[dict[str, Any]] = []
    for model, game, source, bases in fitted:
        name = file_name(model) + (f"_{file_name(game, keep='_')}" if game else "")
        out.files[f"bases/{name}.npz"] = bases_to_bytes(bases, source)
        rows += [
            {
                "model": model,
                "game": game,
                "layer": layer,
                "units": len(basis.mean),
                "components": len(basis.components),
                "variance_percent": 100 * np.sum(basis.explained),
            }
            for layer, basis in bases.items()
        ]
    out.table("components", "Variance kept in each layer", pd.DataFrame(rows))
    return out
