"""One class's scores against the rest's, from which the ROC and precision-recall curves are both read."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro import _core
from synoro._blas import sum_products
from synoro.metrics.inputs import Truth, positive_place, read_scores
from synoro.reporting import shortened
from synoro.tables import Floats
from synoro.threads import thread_count

_WORTH_A_THREAD = 200_000


class Steps(NamedTuple):
    """The distinct scores from the highest down, and the weight of each side that has each."""

    thresholds: Floats
    positives: Floats
    negatives: Floats


class Ranking:
    def __init__(self, scores: Floats, is_positive: NDArray[np.bool_], weights: Floats | None) -> None:
        self.scores, self.is_positive, self.weights = scores, is_positive, weights
        if weights is None:
            positives = np.count_nonzero(is_positive)
            self.totals = float(positives), float(len(scores) - positives)
        else:
            self.totals = float(weights[is_positive].sum()), float(weights[~is_positive].sum())

    @cached_property
    def auc(self) -> float:
        """The chance that a positive row outscores a negative one, with a tie counted as half."""
        if not all(self.totals):
            return np.nan
        if self.weights is not None:
            return min(sum_products(self.steps.positives, self._beaten[0]) / self.totals[0], 1.0)
        return _core.pairs_won(*self._sorted_sides()) / (self.totals[0] * self.totals[1])

    @cached_property
    def steps(self) -> Steps:
        if self.weights is None:
            steps, count = _core.count_distinct(*self._sorted_sides())
            return Steps(*steps[:, :count])
        (thresholds, places), sides = self._places, (self.is_positive, ~self.is_positive)
        return Steps(thresholds, *(np.bincount(places, self.weights * side).astype(np.float64) for side in sides))

    def influences(self) -> Floats:
        """Each row's pull on the AUC. Their squares add up to the variance of DeLong, DeLong and Clarke-Pearson."""
        places, pulls = self._places[1], np.zeros(len(self.scores))
        for side, shares, total in zip((self.is_positive, ~self.is_positive), self._beaten, self.totals, strict=True):
            weights = np.ones(np.count_nonzero(side)) if self.weights is None else self.weights[side]
            rows = np.count_nonzero(weights)
            correction = np.sqrt(rows / (rows - 1)) if rows > 1 else np.nan
            pulls[side] = (shares[places[side]] - self.auc) * weights / total * correction
        return pulls

    @cached_property
    def _places(self) -> tuple[Floats, NDArray[np.intp]]:
        ascending, places = np.unique(self.scores, return_inverse=True)
        return ascending[::-1], len(ascending) - 1 - places

    @cached_property
    def _beaten(self) -> tuple[Floats, Floats]:
        """At each threshold, the share of pairs that are in the right order: for a positive row, and for a negative."""
        _, positives, negatives = self.steps
        return 1 - (negatives.cumsum() - negatives / 2) / self.totals[1], (
            positives.cumsum() - positives / 2
        ) / self.totals[0]

    def _sorted_sides(self) -> tuple[Floats, Floats]:
        def side(chosen: NDArray[np.bool_]) -> Floats:
            scores = self.scores.take(np.flatnonzero(chosen))
            scores.sort()
            return scores

        if len(self.scores) < _WORTH_A_THREAD or thread_count(None) == 1:
            return side(self.is_positive), side(~self.is_positive)
        with ThreadPoolExecutor(1) as helper:
            positives = helper.submit(side, self.is_positive)
            negatives = side(~self.is_positive)
        return positives.result(), negatives


def rankings(truth: Truth, scores: Any, positive: Any) -> dict[Any, Ranking]:
    """By label: the positive class's or, given scores for many classes and no positive one, every class's."""
    values = read_scores(scores, truth)
    many = values.ndim == 2 and len(truth.labels) > 2 and positive is None
    found = {}
    for place in range(len(truth.labels)) if many else [positive_place(positive, truth.labels)]:
        # A copy, since the curve is read later.
        own = (values if values.ndim == 1 else values[:, place]).copy()
        ranking = found[truth.labels[place]] = Ranking(own, truth.codes == place, truth.weights)
        if not all(ranking.totals):
            which = "every" if ranking.totals[0] else "no"
            raise ValueError(f"The curve is undefined, as {which} row has class {shortened(truth.labels[place])}.")
    return found
