"""The jobs that have a peer."""

from functools import partial

from benchmarks.jobs.encoding import Filters, Ridge
from benchmarks.jobs.rsa import CorrelationRdm, Permutations, RdmOfFrames, Spearman
from benchmarks.jobs.series import Information, Lowess
from benchmarks.jobs.worlds import DqnTraining, Features, RodentSteps

JOBS = {
    "ridge": Ridge,
    "filters": Filters,
    "rdm": CorrelationRdm,
    "rdm-frames": RdmOfFrames,
    "spearman": Spearman,
    "permutations": Permutations,
    "information-classes": partial(Information, discrete=True),
    "information-continuous": partial(Information, discrete=False),
    "lowess": Lowess,
    "dqn": DqnTraining,
    "dqn-float32": partial(DqnTraining, mixed=False),
    "features": Features,
    "features-enduro": partial(Features, game="enduro"),
    "rodent": RodentSteps,
}
CUDA_JOBS = {
    "ridge-cuda": partial(Ridge, device="cuda"),
    "rdm-cuda": partial(CorrelationRdm, device="cuda"),
}
