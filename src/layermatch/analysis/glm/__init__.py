"""General linear models with autoregressive noise, and cluster-level inference on their maps."""

from layermatch.analysis.glm.clusters import Clusters, find_clusters
from layermatch.analysis.glm.model import GlmFit, Statistic, fit_glm

__all__ = ["Clusters", "GlmFit", "Statistic", "find_clusters", "fit_glm"]
