"""The metrics that an evaluation reports, each as a function of a set of judged rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro._blas import sum_products
from synoro.metrics import ConfusionMatrix, RegressionErrors
from synoro.metrics.confusion import RATES, Rate, f_rate, tabulate
from synoro.metrics.inputs import Truth
from synoro.metrics.probabilities import mean_brier, mean_log_loss
from synoro.metrics.ranking import Ranking
from synoro.tables import Floats
from synoro.validation.answers import Answers

_MOST_PAIRINGS = 2_000_000


@dataclass(eq=False)
class Judged:
    """Rows with their truth and a model's answers. Classes are given by their places."""

    actual: NDArray[Any]
    predicted: NDArray[Any]
    scores: Floats | None
    weights: Floats | None
    labels: list[Any] | None
    splits: NDArray[np.intp]  # the fit that answered each row

    @classmethod
    def of(
        cls,
        actual: Sequence[NDArray[Any]],
        answers: Sequence[Answers],
        labels: list[Any] | None,
        weights: Floats | None = None,
    ) -> "Judged":
        """From each split's truth and answers."""
        scores = [part.scores for part in answers if part.scores is not None]
        return cls(
            actual=np.concatenate(actual),
            predicted=np.concatenate([part.predicted for part in answers]),
            scores=np.vstack(scores) if len(scores) == len(answers) else None,
            weights=weights,
            labels=labels,
            splits=np.arange(len(actual)).repeat([len(part) for part in actual]),
        )

    def take(self, rows: Any) -> "Judged":
        scores, weights = (None if values is None else values[rows] for values in (self.scores, self.weights))
        return Judged(self.actual[rows], self.predicted[rows], scores, weights, self.labels, self.splits[rows])

    def uninformed(self) -> "Judged":
        """Every answer paired with every target, as if the model knew nothing. Large tables are thinned."""
        weights = np.ones(len(self.actual)) if self.weights is None else self.weights
        values, places = np.unique(self.actual, return_inverse=True)
        shares = np.bincount(places, weights) / weights.sum()
        if self.labels is None and len(values) > 1000:
            values, shares = values[shares.cumsum().searchsorted((np.arange(1000) + 0.5) / 1000)], np.full(1000, 1e-3)
        width = len(values) * (1 if self.scores is None else self.scores.shape[1])
        rows = np.flatnonzero(weights)
        rows = np.random.default_rng(0).permutation(rows)[: max(200, _MOST_PAIRINGS // width)]
        paired = self.take(rows.repeat(len(values)))
        paired.actual, paired.weights = np.tile(values, len(rows)), np.outer(weights[rows], shares).ravel()
        return paired

    @cached_property
    def confusion(self) -> ConfusionMatrix:
        assert self.labels
        return ConfusionMatrix.from_counts(
            tabulate(self.actual, self.predicted, len(self.labels), self.weights), self.labels
        )

    @cached_property
    def errors(self) -> RegressionErrors:
        return RegressionErrors(self.actual, self.predicted, sample_weight=self.weights)

    @property
    def classes(self) -> list[int]:
        """The places of the classes that any row has."""
        return np.flatnonzero(np.bincount(self.actual, self.weights)).tolist()

    def auc_within_splits(self, place: int) -> float:
        """The AUC over the pairs of rows that one fit scored."""
        assert self.scores is not None
        is_positive, weights = self.actual == place, np.ones(len(self.actual)) if self.weights is None else self.weights
        positives, negatives = (np.bincount(self.splits, weights * side) for side in (is_positive, ~is_positive))
        pair_count = sum_products(positives, negatives)
        if not pair_count:
            return np.nan
        # Ranked by split first, a pair from two splits is won just when the positive row's is the later.
        ranks = np.unique(self.scores[:, place], return_inverse=True)[1] + self.splits * float(len(self.actual))
        won = Ranking(ranks, is_positive, self.weights).auc * positives.sum() * negatives.sum()
        won_across_splits = sum_products(positives, negatives.cumsum() - negatives)
        # The subtraction magnifies rounding errors, and a perfect ranking must give exactly 1.
        return float(np.clip(round((won - won_across_splits) / pair_count, 12), 0, 1))

    @property
    def truth(self) -> Truth:
        return Truth(self.labels or [], self.actual, self.weights)


class Measure(NamedTuple):
    function: Callable[[Any], float]
    higher_is_better: bool
    lowest: float
    highest: float
    by_class: bool = False  # whether the smallest class, and not the whole table, limits what is known of it

    def __call__(self, judged: Judged) -> float:
        has_rows = len(judged.actual) and (judged.weights is None or judged.weights.any())
        return float(self.function(judged)) if has_rows else np.nan


def regression_measures() -> dict[str, Measure]:
    return {
        "r2": Measure(lambda rows: rows.errors.r2, True, -np.inf, 1),
        "rmse": Measure(lambda rows: rows.errors.rmse, False, 0, np.inf),
        "mse": Measure(lambda rows: rows.errors.mse, False, 0, np.inf),
        "mae": Measure(lambda rows: rows.errors.mae, False, 0, np.inf),
    }


def classification_measures(
    classes: list[int], places: list[int], scores: bool, by_split: bool, probabilities: bool, costs: Floats | None
) -> dict[str, Measure]:
    """`classes` are those that the judged rows have. The rates and the AUC are means over `places`: one, or all."""

    def rate(formula: Rate) -> Measure:
        return Measure(lambda rows: rows.confusion._per_class(formula)[places].mean(), True, 0, 1, by_class=True)

    def auc(rows: Any) -> float:
        # Scores of different fits differ by their intercepts, so they are compared only if no fit scored two classes.
        if by_split:
            return float(np.mean([rows.auc_within_splits(at) for at in places]))
        return float(np.mean([Ranking(rows.scores[:, at], rows.actual == at, rows.weights).auc for at in places]))

    def balanced_accuracy(rows: Judged) -> float:
        # Over all the table's classes: a fold that lacks one has no comparable value.
        return float(rows.confusion._per_class(RATES["recall"])[classes].mean())

    measures = {
        "accuracy": Measure(lambda rows: rows.confusion.accuracy, True, 0, 1),
        "balanced_accuracy": Measure(balanced_accuracy, True, 0, 1, by_class=True),
        "kappa": Measure(lambda rows: rows.confusion.kappa, True, -1, 1, by_class=True),
        "mcc": Measure(lambda rows: rows.confusion.mcc, True, -1, 1, by_class=True),
        **{name: rate(RATES[name]) for name in ("precision", "recall", "specificity")},
        "f1": rate(f_rate(1)),
    }
    if scores:
        measures["auc"] = Measure(auc, True, 0, 1, by_class=True)
    if probabilities:
        measures["log_loss"] = Measure(lambda rows: mean_log_loss(rows.truth, rows.scores), False, 0, np.inf)
        measures["brier"] = Measure(lambda rows: mean_brier(rows.truth, rows.scores), False, 0, 1 + (len(classes) > 2))
    if costs is not None:
        measures["cost"] = Measure(
            lambda rows: np.average(costs[rows.actual, rows.predicted], weights=rows.weights),
            False,
            costs.min(),
            costs.max(),
        )
    return measures
