"""One module for each part of the report. Its `steps(plan)` gives steps that return a `Section`."""

from layermatch.study.sections import encoding, features, planted, timing

SECTIONS = (encoding.steps, planted.steps, timing.steps, features.steps)
