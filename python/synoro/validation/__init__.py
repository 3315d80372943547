"""Estimating how well a model does, and choosing its parameters."""

from synoro.validation.bootstrap import Bootstrap
from synoro.validation.curves import learning_curve, validation_curve
from synoro.validation.evaluate import evaluate
from synoro.validation.search import GridSearchCV

__all__ = ["Bootstrap", "GridSearchCV", "evaluate", "learning_curve", "validation_curve"]
