"""One module for each part of the report. Its `steps(gallery)` gives `Section` steps."""

from layermatch.study.images.sections import (
    cloning,
    geometry,
    matrices,
    overview,
    performance,
    probes,
    similarity,
    transformations,
)

_ORDER = (overview, performance, probes, matrices, similarity, transformations, geometry, cloning)
SECTIONS = tuple(module.steps for module in _ORDER)
