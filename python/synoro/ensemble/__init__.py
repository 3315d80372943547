"""Ensembles of our estimators, or of any that follow scikit-learn's protocol."""

from synoro.ensemble.bagging import BaggingClassifier, BaggingRegressor
from synoro.ensemble.boosting import AdaBoostClassifier
from synoro.ensemble.forest import RandomForestClassifier, RandomForestRegressor
from synoro.ensemble.stacking import StackingClassifier
from synoro.ensemble.voting import VotingClassifier

__all__ = [
    "AdaBoostClassifier",
    "BaggingClassifier",
    "BaggingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "StackingClassifier",
    "VotingClassifier",
]
