"""One module for each part of the report. Its `steps(plan)` gives steps that return a `Section`."""

from layermatch.study.runs.sections import (
    behaviour,
    comparison,
    encoding,
    features,
    filters,
    glm,
    invariance,
    planted,
    regions,
    rsa,
    timing,
)

_ORDER = (
    behaviour,
    encoding,
    planted,
    regions,
    comparison,
    rsa,
    glm,
    filters,
    invariance,
    timing,
    features,
)
SECTIONS = tuple(module.steps for module in _ORDER)
