"""Exact nearest neighbours."""

from synoro.neighbors.kd_tree import KDTree
from synoro.neighbors.nearest import NearestNeighbors
from synoro.neighbors.predictors import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KDTree", "KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
