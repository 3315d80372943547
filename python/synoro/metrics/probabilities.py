"""Judging probabilities: log loss, Brier score and calibration."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from synoro import plots
from synoro.metrics.inputs import Truth, place_of, positive_place, read_scores, read_truth
from synoro.metrics.intervals import critical_value, wilson
from synoro.parameters import check_parameters, integer, one_of
from synoro.reporting import shortened
from synoro.results import Result, Section, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd

_LEAST_PROBABILITY = np.finfo(np.float64).eps


def log_loss(
    y_true: Any,
    probabilities: Any,
    positive: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean of minus the natural logarithm of the true class's probability, which counts as at least 2.2e-16.

    `probabilities` has a column for each class, or is that of the positive one. The other parameters are `roc`'s.
    """
    return mean_log_loss(*_read(y_true, probabilities, positive, labels, sample_weight))


def brier_score(
    y_true: Any,
    probabilities: Any,
    positive: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean squared error of one class's probability or, for more than two, the sum of that over the classes."""
    return mean_brier(*_read(y_true, probabilities, positive, labels, sample_weight))


def calibration_curve(
    y_true: Any,
    probabilities: Any,
    positive: Any = None,
    *,
    n_bins: int = 10,
    strategy: str = "quantile",
    labels: Sequence[Any] | None = None,
    sample_weight: Any = None,
) -> "CalibrationCurve":
    """How often the positive class occurs among rows that were given about the same probability of it.

    The bins hold equal numbers of rows or, with `strategy="uniform"`, are of equal width.
    """
    rules = {
        "n_bins": integer("from 1 to 10,000", lambda n: 1 <= n <= 10_000),
        "strategy": one_of("quantile", "uniform"),
    }
    check_parameters("calibration_curve", {"n_bins": n_bins, "strategy": strategy}, rules)
    truth, table = _read(y_true, probabilities, positive, labels, sample_weight)
    place = 1 if truth.labels[0] is None else positive_place(positive, truth.labels)
    own, edges = table[:, place], np.linspace(0, 1, n_bins + 1)[1:-1]
    if strategy == "quantile" and truth.weights is None:
        edges = np.quantile(np.sort(own), edges, overwrite_input=True)
    elif strategy == "quantile" and truth.weights is not None:
        order = own.argsort()
        edges = own[order[truth.weights[order].cumsum().searchsorted(edges * truth.weights.sum())]]
    return CalibrationCurve(truth, place, own, edges)


def mean_log_loss(truth: Truth, table: Floats) -> float:
    own = table[np.arange(len(table)), truth.codes]
    return float(np.average(-np.log(np.maximum(own, _LEAST_PROBABILITY)), weights=truth.weights))


def mean_brier(truth: Truth, table: Floats) -> float:
    squares = sum(np.square(own - (truth.codes == place)) for place, own in enumerate(table.T))
    return float(np.average(squares, weights=truth.weights) / (2 if table.shape[1] == 2 else 1))


def _read(y_true: Any, probabilities: Any, positive: Any, labels: Any, sample_weight: Any) -> tuple[Truth, Floats]:
    """The truth, and a column of probabilities for each of its classes."""
    truth = read_truth(y_true, labels, sample_weight)
    table = read_scores(probabilities, truth, "probabilities")
    if table.min() < 0 or table.max() > 1 + 1e-6:
        raise ValueError(f"probabilities must be from 0 to 1, but they reach from {table.min():g} to {table.max():g}.")
    if table.ndim == 1:
        return _one_against_the_rest(truth, positive, table)
    excess = np.abs(table.sum(axis=1) - 1)
    if excess.max() > 0.02:
        raise ValueError(
            f"The probabilities of row {excess.argmax()} add up to {table[excess.argmax()].sum():g}, not 1."
        )
    return (
        (truth, table)
        if positive is None
        else _one_against_the_rest(truth, positive, table[:, place_of(positive, truth.labels)])
    )


def _one_against_the_rest(truth: Truth, positive: Any, own: Floats) -> tuple[Truth, Floats]:
    place = positive_place(positive, truth.labels)
    codes = (truth.codes == place).astype(np.intp)
    return Truth([None, truth.labels[place]], codes, truth.weights), np.array([1 - own, own]).T


def _bins(values: Floats, edges: Floats) -> Any:
    """For a few edges, counting those below is faster than a search, whose branches cannot be predicted."""
    if len(edges) > 40 or len(values) < 1000:
        return edges.searchsorted(values)
    return sum(((values > edge).view(np.uint8) for edge in edges), np.zeros(len(values), np.uint8)).astype(np.intp)


class CalibrationCurve(Result):
    """For each bin that has rows: the mean `predicted` probability, the `observed` share, and its `low` and `high`."""

    def __init__(self, truth: Truth, place: int, probabilities: Floats, edges: Floats) -> None:
        bins, weights = _bins(probabilities, edges), truth.weights
        totals = np.bincount(bins, weights).astype(float)
        predicted, observed = (
            np.bincount(bins, values if weights is None else weights * values)[totals > 0]
            for values in (probabilities, truth.codes == place)
        )
        squares = (totals if weights is None else np.bincount(bins, weights**2))[totals > 0]
        self.positive, self.rows = truth.labels[place], totals[totals > 0]
        self.predicted, self.observed = predicted / self.rows, observed / self.rows
        self.low, self.high = wilson(self.observed, self.rows**2 / squares, critical_value(0.95))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({name: getattr(self, name) for name in ("predicted", "observed", "low", "high", "rows")})

    def plot(self, ax: Any = None, name: object = None) -> Any:
        line = plots.Line(
            self.positive if name is None else name, self.predicted, self.observed, (self.low, self.high), "o-"
        )
        return plots.lines(
            ax, [line], "predicted probability", "observed share", reference=plots.Line("perfect", [0, 1], [0, 1])
        )

    def _sections(self) -> list[Section]:
        gap = float(np.average(np.abs(self.observed - self.predicted), weights=self.rows))
        return [f"Calibration for class {shortened(self.positive)}: the mean gap is {figure(gap)}.", self.to_frame()]
