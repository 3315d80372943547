"""How neighbours' targets become a prediction."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from synoro.parameters import NONE, Rule, check_parameters, one_of
from synoro.tables import Floats

Weighting: TypeAlias = str | Callable[[Floats], Any] | None

WEIGHTING = one_of("uniform", "distance") | Rule("a callable", callable) | NONE


def vote_weights(distances: Floats, weighting: Weighting) -> Floats | None:
    """Each neighbour's vote, of which a row's largest is 1, or None if all are equal. Distances must be sorted."""
    if weighting is None or weighting == "uniform":
        return None
    if weighting == "distance":
        if distances[:, 0].all():
            return distances[:, :1] / distances
        # Neighbours at distance zero share the whole vote.
        return np.divide(distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0)
    check_parameters("the estimator", {"weights": weighting}, {"weights": WEIGHTING})
    assert callable(weighting)
    with np.errstate(divide="ignore"):
        votes = np.asarray(weighting(distances.copy()), dtype=np.float64)
    if votes.shape != distances.shape:
        raise ValueError(f"The weights function returned shape {votes.shape} for distances of {distances.shape}.")
    if not (votes >= 0).all():
        raise ValueError("The weights function returned NaN or a negative number.")
    largest = votes.max(axis=1, keepdims=True)
    if not largest.all():
        raise ValueError("The weights function gave all of a row's neighbours a weight of zero.")
    return np.divide(votes, largest, out=np.ones(votes.shape), where=votes < np.inf)


def mean_target(targets: Floats, votes: Floats | None) -> Floats:
    """From the neighbours' targets, of shape (rows, k), their weighted mean."""
    if votes is None:
        return targets.sum(axis=1) / targets.shape[1]
    return (targets * votes).sum(axis=1) / votes.sum(axis=1)
