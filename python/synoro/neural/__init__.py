"""Multilayer perceptrons."""

from synoro.neural.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
