"""Judging predictions and scores."""

from synoro.metrics.confusion import ConfusionMatrix
from synoro.metrics.precision_recall import precision_recall
from synoro.metrics.probabilities import brier_score, calibration_curve, log_loss
from synoro.metrics.regression import RegressionErrors
from synoro.metrics.roc import roc

__all__ = [
    "ConfusionMatrix",
    "RegressionErrors",
    "brier_score",
    "calibration_curve",
    "log_loss",
    "precision_recall",
    "roc",
]
