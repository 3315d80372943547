"""ROC curves, and the area under them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

from synoro import plots
from synoro._blas import sum_products
from synoro.metrics.inputs import Costs, cost_table, read_truth
from synoro.metrics.intervals import Interval, critical_value
from synoro.metrics.ranking import Ranking, rankings
from synoro.reporting import shortened
from synoro.results import Result, Section, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd

_CHANCE = plots.Line("chance", [0, 1], [0, 1])


def roc(
    y_true: Any, scores: Any, positive: Any = None, *, labels: Sequence[Any] | None = None, sample_weight: Any = None
) -> Any:
    """The ROC curve of some scores: a `Roc`, or a `RocByClass` for more than two classes.

    Parameters
    ----------
    y_true : array of shape (rows,)
    scores : array of shape (rows,) or (rows, classes)
        Higher for rows that are more likely to be positive or, in columns, to have each class.
    positive : label, optional
        By default the second of two classes in sorted order, as for `decision_function`.
    labels : sequence, optional
        The classes that the columns stand for; by default those of `y_true`, sorted.
    sample_weight : array of shape (rows,), optional
    """
    truth = read_truth(y_true, labels, sample_weight)
    curves = {label: Roc(ranking, label, truth.labels) for label, ranking in rankings(truth, scores, positive).items()}
    return RocByClass(curves) if len(curves) > 1 else next(iter(curves.values()))


class AucComparison(NamedTuple):
    """The first AUC less the second, with its interval and the two-sided p-value of no difference."""

    difference: float
    low: float
    high: float
    p_value: float


class Threshold(NamedTuple):
    """Predict the positive class for scores of at least `threshold`. `cost` is then the mean cost of a row."""

    threshold: float
    cost: float
    fpr: float
    tpr: float


class _Area(Result):
    """The mean area under one or more curves on the same rows."""

    def __init__(self, parts: list[Ranking]) -> None:
        self._parts = parts
        self.auc = self._area = sum(part.auc for part in parts) / len(parts)
        self._compute_interval: Callable[[float], Interval] | None = None

    def _use_estimate(self, auc: float, compute_interval: Callable[[float], Interval]) -> None:
        """For scores pooled from several fits, whose area is biased and whose rows are not independent."""
        self.auc = auc
        self._compute_interval = compute_interval

    @cached_property
    def std_error(self) -> float:
        """DeLong's; NaN if a class has only one row."""
        return _compute_norm(self._influences())

    def interval(self, level: float = 0.95) -> Interval:
        """DeLong's interval for the AUC, taken on the logit scale so that it stays between 0 and 1."""
        if self._compute_interval is not None:
            return self._compute_interval(level)
        critical = critical_value(level)
        if 0 < self.auc < 1:
            reach = critical * self.std_error / (self.auc * (1 - self.auc))
            return Interval(*expit(logit(self.auc) + np.array([-reach, reach])).tolist())
        # The variance is then estimated as zero. But this many independent pairs all fell the same way.
        counted = slice(None) if self._parts[0].weights is None else self._parts[0].weights > 0
        pairs = min(np.bincount(part.is_positive[counted]).min() for part in self._parts)
        bound = float(((1 - level) / 2) ** (1 / pairs))
        return Interval(bound, 1.0) if self.auc else Interval(0.0, 1 - bound)

    def compare(self, other: "_Area", level: float = 0.95) -> AucComparison:
        """DeLong's paired test against other scores for the same rows."""
        same_rows = len(self._parts) == len(other._parts) and all(
            np.array_equal(ours.is_positive, theirs.is_positive) and np.array_equal(ours.weights, theirs.weights)  # type: ignore[arg-type]
            for ours, theirs in zip(self._parts, other._parts, strict=True)
        )
        if not same_rows:
            raise ValueError("A paired test needs the same rows, in the same order, with the same positive class.")
        difference = self._area - other._area
        error = _compute_norm(self._influences() - other._influences())
        p_value = float(2 * ndtr(-abs(difference) / error)) if error else float(difference == 0)
        reach = critical_value(level) * error
        return AucComparison(difference, difference - reach, difference + reach, p_value)

    def _influences(self) -> Floats:
        return np.mean([part.influences() for part in self._parts], axis=0)

    def _summary(self) -> str:
        low, high = self.interval()
        return f"AUC {figure(self.auc)} (95% interval {figure(low)} to {figure(high)})"


class Roc(_Area):
    """An ROC curve, with a point for each distinct score and one for predicting nothing positive.

    Attributes
    ----------
    auc : float
    fpr, tpr, thresholds : arrays
        The rates when scores of at least the threshold count as positive. Tied scores make a sloping step.
    positive : label
    """

    def __init__(self, ranking: Ranking, positive: Any, labels: list[Any]) -> None:
        super().__init__([ranking])
        self._ranking, self.positive, self._labels = ranking, positive, labels

    @cached_property
    def fpr(self) -> Floats:
        return _cumulative_share(self._ranking.steps.negatives)

    @cached_property
    def tpr(self) -> Floats:
        return _cumulative_share(self._ranking.steps.positives)

    @cached_property
    def thresholds(self) -> Floats:
        return np.append(np.inf, self._ranking.steps.thresholds)

    def best_threshold(self, costs: Costs | None = None) -> Threshold:
        """The highest threshold of least cost on these rows, given `{(actual, predicted): cost}` for two classes."""
        if len(self._labels) != 2:
            raise ValueError("A threshold of least cost needs exactly two classes.")
        order = sorted(self._labels, key=lambda label: label != self.positive)
        (hit, miss), (alarm, rejection) = cost_table({} if costs is None else costs, order)
        share = self._ranking.totals[0] / sum(self._ranking.totals)
        cost = share * (miss + (hit - miss) * self.tpr) + (1 - share) * (rejection + (alarm - rejection) * self.fpr)
        at = np.argmax(cost <= cost.min() + 1e-12 * np.abs(cost).max())
        return Threshold(*(float(values[at]) for values in (self.thresholds, cost, self.fpr, self.tpr)))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"threshold": self.thresholds, "fpr": self.fpr, "tpr": self.tpr})

    def plot(self, ax: Any = None, name: object = None) -> Any:
        """`name` labels the curve, for several on the same axes."""
        line = plots.Line(f"{self.positive if name is None else name} (AUC {self.auc:.3f})", self.fpr, self.tpr)
        return plots.lines(ax, [line], "false positive rate", "true positive rate", reference=_CHANCE)

    def _sections(self) -> list[Section]:
        return [f"ROC for class {shortened(self.positive)} on {len(self._ranking.scores):,} rows: {self._summary()}."]


class RocByClass(_Area):
    """Each class's curve against the rest, in `curves` by label. `auc` is their plain mean."""

    def __init__(self, curves: dict[Any, Roc]) -> None:
        super().__init__([curve._ranking for curve in curves.values()])
        self.curves = curves

    def to_frame(self) -> "pd.DataFrame":
        """Each class's AUC and its 95% interval."""
        import pandas as pd

        rows = [(curve.auc, *curve.interval()) for curve in self.curves.values()]
        return pd.DataFrame(rows, pd.Index(list(self.curves), name="class"), ["auc", "low", "high"])

    def plot(self, ax: Any = None) -> Any:
        for curve in self.curves.values():
            ax = curve.plot(ax)
        return ax

    def _sections(self) -> list[Section]:
        return [f"ROC for each class against the rest: mean {self._summary()}.", self.to_frame()]


def _cumulative_share(weights: Floats) -> Floats:
    sums = np.append(0, weights.cumsum())
    return sums / sums[-1]


def _compute_norm(values: Floats) -> float:
    return sum_products(values, values) ** 0.5
