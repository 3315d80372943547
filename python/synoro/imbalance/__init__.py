"""Rare classes, and errors of unequal cost."""

from synoro.imbalance.costs import CostSensitiveClassifier
from synoro.imbalance.resampled import ResampledClassifier

__all__ = ["CostSensitiveClassifier", "ResampledClassifier"]
