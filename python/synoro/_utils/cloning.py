"""Cloning any estimator with changed parameters."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone


def clone_with_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    """Returns a clone with `params`. Estimators among the values are cloned too."""
    estimator = clone(estimator)
    # FrozenEstimator.set_params returns None.
    estimator.set_params(**clone(dict(params), safe=False))
    return estimator
