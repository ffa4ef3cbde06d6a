"""Studies of networks on a set of images. Each section's `steps(gallery)` gives `Section`s."""

from layermatch.study.images import (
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
