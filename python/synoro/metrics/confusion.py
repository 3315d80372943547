"""The confusion matrix, and every metric that is a formula over it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from synoro import plots
from synoro.metrics.inputs import Codes, Costs, cost_table, distinct_labels, place_of, read_truth, relabelled
from synoro.metrics.intervals import Interval, critical_value, wilson
from synoro.reporting import listed, warn
from synoro.results import Result, Section, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd

MOST_CLASSES = 5000


class Cells(NamedTuple):
    """Each class against the rest."""

    tp: Floats
    fn: Floats
    fp: Floats
    tn: Floats

    @classmethod
    def of(cls, counts: Floats) -> "Cells":
        tp = counts.diagonal()
        errors = counts - np.diag(tp)
        fn, fp = errors.sum(axis=1), errors.sum(axis=0)
        # Summed rather than subtracted, so that an empty cell is exactly zero whatever the weights.
        return cls(tp, fn, fp, ((counts.sum(axis=1, keepdims=True) - counts) * (1 - np.eye(len(tp)))).sum(axis=0))


class Rate(NamedTuple):
    """`part / (part + rest)`"""

    parts: Callable[[Cells], tuple[Floats, Floats]]
    undefined_because: str


RATES = {
    "recall": Rate(lambda c: (c.tp, c.fn), "no row has"),
    "fp_rate": Rate(lambda c: (c.fp, c.tn), "every row has"),
    "specificity": Rate(lambda c: (c.tn, c.fp), "every row has"),
    "precision": Rate(lambda c: (c.tp, c.fp), "no row is predicted as"),
    "npv": Rate(lambda c: (c.tn, c.fn), "every row is predicted as"),
}
_ALIASES = {"tp_rate": "recall", "sensitivity": "recall"}
_AVERAGES = ("macro", "weighted", "micro")


def f_rate(beta: float) -> Rate:
    if not 0 < beta < np.inf:
        raise ValueError(f"beta must be a finite number above 0. Got {beta!r}.")
    return Rate(lambda c: ((1 + beta**2) * c.tp, beta**2 * c.fn + c.fp), "no row has or is predicted as")


def tabulate(actual: Codes, predicted: Codes, classes: int, weights: Floats | None) -> Floats:
    if classes > MOST_CLASSES:
        raise ValueError(f"There are {classes:,} classes; a confusion matrix takes at most {MOST_CLASSES:,}.")
    cells = actual.astype(np.intp) * classes + predicted
    return np.bincount(cells, weights, classes**2).reshape(classes, classes).astype(np.float64)


def _ratio(part: Any, whole: Any) -> Any:
    return np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=whole > 0)


class ConfusionMatrix(Result):
    """How often each actual class (row) was predicted as each class (column).

    Parameters
    ----------
    y_true, y_pred : arrays of shape (rows,)
    labels : sequence, optional
        The classes, in order. By default those in either array, sorted.
    sample_weight : array of shape (rows,), optional

    Attributes
    ----------
    labels : list
    counts : array of shape (classes, classes)

    Notes
    -----
    The rates (`recall`, `precision` and so on) take a class's label, or `average="macro"`, `"weighted"` or `"micro"`,
    or nothing for a series with every class. A rate with nothing to divide by is NaN, as is an average over it, and
    warns with the class's name.
    """

    def __init__(
        self, y_true: Any, y_pred: Any, *, labels: Sequence[Any] | None = None, sample_weight: Any = None
    ) -> None:
        actual, predicted = read_truth(y_true, None, sample_weight), read_truth(y_pred)
        if len(actual.codes) != len(predicted.codes):
            raise ValueError(f"y_true has {len(actual.codes)} rows and y_pred has {len(predicted.codes)}.")
        if isinstance(actual.labels[0], str) != isinstance(predicted.labels[0], str):
            raise ValueError(f"y_true has labels such as {actual.labels[0]!r}, but y_pred {predicted.labels[0]!r}.")
        self.labels = sorted({*actual.labels, *predicted.labels}) if labels is None else distinct_labels(labels)
        codes = relabelled(actual, self.labels).codes, relabelled(predicted, self.labels).codes
        self.counts = tabulate(*codes, len(self.labels), actual.weights)
        self._squares = self.counts if actual.weights is None else tabulate(*codes, len(self.labels), actual.weights**2)

    @classmethod
    def from_counts(cls, counts: Any, labels: Sequence[Any] | None = None) -> Self:
        """From a square table with a row for each actual class. A pandas frame brings its own labels."""
        if hasattr(counts, "reindex"):
            labels = list(dict.fromkeys([*counts.index, *counts.columns])) if labels is None else labels
            for label in *counts.index, *counts.columns:
                place_of(label, list(labels))
            counts = counts.reindex(index=labels, columns=labels, fill_value=0)
        table = np.array(counts, dtype=np.float64)
        if table.ndim != 2 or table.shape[0] != table.shape[1] or (labels is not None and len(labels) != len(table)):
            raise ValueError(f"counts must be square, with a row for each label. Got shape {table.shape}.")
        if not (np.isfinite(table).all() and (table >= 0).all() and table.any()):
            raise ValueError("counts must be finite, not negative and not all zero.")
        matrix = cls.__new__(cls)
        matrix.labels = distinct_labels(range(len(table)) if labels is None else labels)
        matrix.counts = matrix._squares = table
        return matrix

    @property
    def accuracy(self) -> float:
        return float(min(self.counts.trace() / self.counts.sum(), 1))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that some row has."""
        return float(np.nanmean(self._per_class(RATES["recall"])))

    @property
    def kappa(self) -> float:
        """Cohen's kappa; NaN if there is only one class among the actual and the predicted."""
        actual, predicted = self._margins
        return float(_ratio(self.accuracy - actual @ predicted, 1 - actual @ predicted))

    @property
    def mcc(self) -> float:
        """Matthews's correlation. It is 0 if every prediction is the same, and NaN if every actual class is."""
        actual, predicted = self._margins
        if np.count_nonzero(actual) > 1 and np.count_nonzero(predicted) == 1:
            return 0.0
        spread = np.sqrt((1 - actual @ actual) * (1 - predicted @ predicted))
        return float(np.clip(_ratio(self.accuracy - actual @ predicted, spread), -1, 1))

    def cost(self, costs: Costs) -> float:
        """The mean cost of a row, given `{(actual, predicted): cost}`. An unlisted error costs 1."""
        return float((self.counts * cost_table(costs, self.labels)).sum() / self.counts.sum())

    def recall(self, label: Any = None, *, average: str | None = None) -> Any:
        """The share of a class's rows that are predicted as it: the TP rate, or sensitivity."""
        return self._report("recall", RATES["recall"], label, average)

    tp_rate = sensitivity = recall

    def fp_rate(self, label: Any = None, *, average: str | None = None) -> Any:
        """The share of the other rows that are predicted as the class."""
        return self._report("fp_rate", RATES["fp_rate"], label, average)

    def specificity(self, label: Any = None, *, average: str | None = None) -> Any:
        """One minus the FP rate."""
        return self._report("specificity", RATES["specificity"], label, average)

    def precision(self, label: Any = None, *, average: str | None = None) -> Any:
        """The share of the rows predicted as a class that have it."""
        return self._report("precision", RATES["precision"], label, average)

    def npv(self, label: Any = None, *, average: str | None = None) -> Any:
        """The negative predictive value: the share of the rows not predicted as a class that do not have it."""
        return self._report("npv", RATES["npv"], label, average)

    def f_score(self, label: Any = None, *, beta: float = 1.0, average: str | None = None) -> Any:
        """The harmonic mean of precision and recall, with recall `beta` times as important."""
        return self._report("f_score", f_rate(beta), label, average)

    def interval(self, metric: str = "accuracy", label: Any = None, *, level: float = 0.95) -> Interval:
        """Wilson's interval for the accuracy, or for one class's rate. It takes the rows to be independent."""
        name = _ALIASES.get(metric, metric)
        if name == "accuracy":
            share, rows = self.accuracy, self.counts.sum() ** 2 / self._squares.sum()
        elif name in RATES:
            at, parts = place_of(label, self.labels), RATES[name].parts
            share = self._report(name, RATES[name], label, None)
            # Unequal weights count for fewer rows (Kish).
            rows = _ratio(np.add(*parts(self._cells)) ** 2, np.add(*parts(Cells.of(self._squares))))[at]
        else:
            raise ValueError(f"Intervals are for the proportions: accuracy, {', '.join(RATES)}. Got {metric!r}.")
        return Interval(*map(float, wilson(share, rows, critical_value(level))))

    def to_frame(self) -> "pd.DataFrame":
        """The rates and the number of rows, for each class."""
        import pandas as pd

        rates = {name: self._per_class(rate) for name, rate in {**RATES, "f1": f_rate(1)}.items()}
        return pd.DataFrame({**rates, "rows": self.counts.sum(axis=1)}, pd.Index(self.labels, name="class"))

    def plot(self, ax: Any = None) -> Any:
        return plots.count_grid(ax, self.counts, self.labels, "actual", "predicted")

    @cached_property
    def _cells(self) -> Cells:
        return Cells.of(self.counts)

    @property
    def _margins(self) -> tuple[Floats, Floats]:
        actual, predicted = self.counts.sum(axis=1), self.counts.sum(axis=0)
        return actual / actual.sum(), predicted / predicted.sum()

    def _per_class(self, rate: Rate) -> Floats:
        part, rest = rate.parts(self._cells)
        return _ratio(part, part + rest)

    def _report(self, name: str, rate: Rate, label: Any, average: str | None) -> Any:
        if average not in (None, *_AVERAGES) or (average and label is not None):
            raise ValueError(f"Give a label, or an average that is one of {listed(_AVERAGES)}.")
        if average == "micro":
            part, rest = rate.parts(self._cells)
            return float(_ratio(part.sum(), (part + rest).sum()))
        values, weights = (
            self._per_class(rate),
            self._margins[0] if average == "weighted" else np.ones(len(self.labels)),
        )
        used = np.flatnonzero(weights) if label is None else np.array([place_of(label, self.labels)])
        if note := self._undefined(name, rate, used):
            warn(note)
        if average or label is not None:
            return float(np.average(values[used], weights=weights[used]))
        import pandas as pd

        return pd.Series(values, pd.Index(self.labels, name="class"), name=name)

    def _undefined(self, name: str, rate: Rate, places: Any) -> str | None:
        values = self._per_class(rate)
        classes = [self.labels[at] for at in places if np.isnan(values[at])]
        return f"{name} is undefined, as {rate.undefined_because} class {listed(classes)}." if classes else None

    def _summarize(self) -> list[str]:
        low, high = self.interval()
        return [
            f"Accuracy {figure(self.accuracy)} (95% interval {figure(low)} to {figure(high)}), balanced accuracy "
            f"{figure(self.balanced_accuracy)}, kappa {figure(self.kappa)}, MCC {figure(self.mcc)}."
        ]

    def _sections(self) -> list[Section]:
        import pandas as pd

        def whole(values: Any) -> Any:
            return values.astype(np.int64) if (self.counts % 1 == 0).all() and self.counts.sum() < 2**62 else values

        counts = pd.DataFrame(
            whole(self.counts), pd.Index(self.labels, name="actual"), pd.Index(self.labels, name="predicted")
        )
        rates = self.to_frame()
        notes = (self._undefined(name, rate, range(len(self.labels))) for name, rate in RATES.items())
        return [
            counts,
            rates.assign(rows=whole(rates["rows"])),
            *self._summarize(),
            *filter(None, notes),
        ]
