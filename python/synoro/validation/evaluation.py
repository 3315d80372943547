"""The result of `evaluate`."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from synoro import plots
from synoro.metrics import ConfusionMatrix, RegressionErrors, precision_recall, roc
from synoro.metrics.confusion import RATES
from synoro.metrics.intervals import Interval
from synoro.metrics.roc import RocByClass
from synoro.reporting import shortened
from synoro.results import Result, Section
from synoro.tables import Floats
from synoro.validation.bootstrap import blend_632
from synoro.validation.measures import Judged, Measure, classification_measures, regression_measures
from synoro.validation.uncertainty import Difference, Uncertainty

if TYPE_CHECKING:
    import pandas as pd


_FOLD_AUC = "fold_auc"  # another name for "auc"


class _PooledConfusionMatrix(ConfusionMatrix):
    """Leaves the overall metrics to the evaluation, whose intervals allow for the overlap of training sets."""

    def _summarize(self) -> list[str]:
        return []


@dataclass(eq=False, repr=False)
class Evaluation(Result):
    """How a model did on rows that it was not trained on. `evaluation["accuracy"]` gives one metric.

    Attributes
    ----------
    metrics, training : dict
        Each metric, from the pooled held-out predictions, and from the models' own training rows. The AUC counts only
        pairs of rows that one fit scored.
    rows : array
        The rows that were tested, in order: all of them, under cross-validation.
    predictions, scores : arrays
        Their out-of-fold answers, from the first split that tested each. Scores are probabilities if the model has
        them and otherwise decision values: the positive class's, or a column for each of `classes`.
    folds : frame
        The metrics, sizes and times of each split.
    held_out : frame
        Every held-out prediction, with its row and split.
    confusion, roc, precision_recall, errors
        The `ConfusionMatrix`, curves or `RegressionErrors` of `predictions` and `scores`.
    fit_time, predict_time : float
        Mean seconds for a split.
    scheme : str
    optimistic : bool
        Whether any tested row was also trained on.
    """

    name: str
    scheme: str
    optimistic: bool
    classes: NDArray[Any] | None
    positive: Any
    _held_out: Judged  # split by split
    _rows: NDArray[np.intp]
    _units: NDArray[np.intp]
    _sizes: NDArray[np.intp]  # (training, test) for each split
    _times: Floats  # (fit, predict) for each split
    _training: Judged
    _are_probabilities: bool
    _costs: Floats | None
    _bootstrap: str | None
    _fixed_model: bool
    _is_forward: bool
    _auc_evaluation: "Evaluation | None" = None  # on folds that hold several classes, if these splits do not

    def __getitem__(self, metric: str) -> float:
        return self.metrics[self._known(metric)]

    @cached_property
    def metrics(self) -> dict[str, float]:
        estimates = self._pooled if self._bootstrap in (None, "oob") else self._blend_bootstrap_estimates()
        if self._auc_evaluation is not None:
            estimates = estimates | {"auc": self._auc_evaluation["auc"]}
        return _add_fold_auc(estimates)

    def _blend_bootstrap_estimates(self) -> dict[str, float]:
        uninformed = self._training.uninformed() if self._bootstrap == ".632+" else None
        blended = {}
        for name, measure in self._measures.items():
            sign = -1 if measure.higher_is_better else 1
            chance = None if uninformed is None else sign * measure(uninformed)
            blended[name] = sign * blend_632(sign * self._pooled[name], sign * self.training[name], chance)
        return blended | ({"rmse": blended["mse"] ** 0.5} if "mse" in blended else {})

    @cached_property
    def training(self) -> dict[str, float]:
        measures = self._measures_for(self._training)
        return _add_fold_auc({name: measure(self._training) for name, measure in measures.items()})

    def interval(self, metric: str | None = None, level: float = 0.95) -> Interval:
        """For the method's performance on new rows when trained on tables like this; by default, of accuracy or r²."""
        name = self._known(metric or next(iter(self._measures)))
        if name == "auc" and self._auc_evaluation is not None:
            return self._auc_evaluation.interval(name, level)
        return self._uncertainty.interval(name, self.metrics[name], level)

    def compare(self, other: "Evaluation", metric: str | None = None, level: float = 0.95) -> Difference:
        """A paired test against another model on the same splits, which allows for their overlapping training rows."""
        name = other._known(self._known(metric or next(iter(self._measures))))
        pairs = (self._rows, other._rows), (self._sizes, other._sizes), (self._held_out.actual, other._held_out.actual)
        if not all(np.array_equal(*pair) for pair in (*pairs, (self._units, other._units))):
            raise ValueError("A paired test needs the same rows and splits. Give both the same cv and random_state.")
        if name == "auc" and self._auc_evaluation is not None and other._auc_evaluation is not None:
            return self._auc_evaluation.compare(other._auc_evaluation, name, level)
        return self._uncertainty.difference(other._uncertainty, name, self[name] - other[name], level)

    @property
    def rows(self) -> NDArray[np.intp]:
        return self._rows[self._firsts]

    @cached_property
    def predictions(self) -> NDArray[Any]:
        return self._as_given(self._once.predicted)

    @cached_property
    def scores(self) -> Floats | None:
        scores = self._once.scores
        return scores if scores is None or scores.shape[1] > 2 else scores[:, self._places(self._held_out)[0]]

    @property
    def confusion(self) -> ConfusionMatrix:
        if self.classes is None:
            raise AttributeError("A regression has no confusion matrix; see errors.")
        actual, labels = self._as_given(self._once.actual), self.classes.tolist()
        return _PooledConfusionMatrix(actual, self.predictions, labels=labels, sample_weight=self._once.weights)

    @property
    def roc(self) -> Any:
        curve = self._curve(roc)
        curve._use_estimate(self["auc"], partial(self.interval, "auc"))
        if self.positive is None and isinstance(curve, RocByClass):
            for label, class_curve in curve.curves.items():
                for_class = self._with_positive_class(label)
                class_curve._use_estimate(for_class["auc"], partial(for_class.interval, "auc"))
        return curve

    def _with_positive_class(self, label: Any) -> "Evaluation":
        auc_evaluation = self._auc_evaluation and self._auc_evaluation._with_positive_class(label)
        return replace(self, positive=label, _auc_evaluation=auc_evaluation)

    @property
    def precision_recall(self) -> Any:
        return self._curve(precision_recall)

    def _curve(self, kind: Callable[..., Any]) -> Any:
        once = self._once
        if once.scores is None or self.classes is None:
            raise AttributeError("There is no curve, as the model gives no scores for classes.")
        present = self._held_out.classes if len(self.classes) > 2 else [0, 1]
        actual, labels = self._as_given(once.actual), self.classes[present].tolist()
        return kind(actual, once.scores[:, present], self.positive, labels=labels, sample_weight=once.weights)

    @property
    def errors(self) -> RegressionErrors:
        if self.classes is not None:
            raise AttributeError("A classifier has no regression errors; see confusion.")
        return self._once.errors

    @property
    def fit_time(self) -> float:
        return float(self._times[:, 0].mean())

    @property
    def predict_time(self) -> float:
        return float(self._times[:, 1].mean())

    @cached_property
    def folds(self) -> "pd.DataFrame":
        import pandas as pd

        ends = self._sizes[:, 1].cumsum()
        parts = (self._held_out.take(slice(end - size, end)) for end, size in zip(ends, self._sizes[:, 1], strict=True))
        frame = pd.DataFrame(
            [[measure(part) for measure in self._measures.values()] for part in parts], columns=list(self._measures)
        )
        frame[["train_rows", "test_rows"]], frame[["fit_time", "predict_time"]] = self._sizes, self._times
        return frame.rename_axis("split")

    @property
    def held_out(self) -> "pd.DataFrame":
        import pandas as pd

        judged = self._held_out
        columns = {"split": np.arange(len(self._sizes)).repeat(self._sizes[:, 1]), "row": self._rows}
        columns |= {"actual": self._as_given(judged.actual), "predicted": self._as_given(judged.predicted)}
        if judged.scores is not None and judged.labels:
            columns |= {f"score:{label}": scores for label, scores in zip(judged.labels, judged.scores.T, strict=True)}
        return pd.DataFrame(columns)

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """Each metric's estimate, its interval, and its value on the training rows."""
        import pandas as pd

        self._uncertainty.prepare(self._measures)
        rows = [(self.metrics[name], *self.interval(name, level), self.training[name]) for name in self._measures]
        return pd.DataFrame(
            rows, pd.Index(list(self._measures), name="metric"), ["estimate", "low", "high", "training"]
        )

    def plot(self, ax: Any = None) -> Any:
        """Actual against predicted or, for a classifier, the rates with their intervals and their training values."""
        if self.classes is None:
            return self.errors.plot(ax)
        frame = self.to_frame().drop(["log_loss", "brier", "cost"], errors="ignore")
        legend = "estimate and 95% interval", "on the training rows"
        return plots.interval_dots(
            ax, frame.index, frame["estimate"], frame[["low", "high"]].to_numpy(), frame["training"], legend
        )

    def _known(self, metric: str) -> str:
        metric = "auc" if metric == _FOLD_AUC else metric
        if metric not in self._measures:
            raise KeyError(f"This evaluation has no metric {metric!r}; it has {', '.join(self._measures)}.")
        return metric

    def _as_given(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.classes is None else self.classes[values]

    @cached_property
    def _firsts(self) -> NDArray[np.intp]:
        return np.unique(self._rows, return_index=True)[1]

    @cached_property
    def _once(self) -> Judged:
        return self._held_out.take(self._firsts)

    def _places(self, judged: Judged) -> list[int]:
        return judged.classes if self.positive is None else [(judged.labels or []).index(self.positive)]

    @cached_property
    def _measures(self) -> dict[str, Measure]:
        return self._measures_for(self._held_out)

    def _measures_for(self, judged: Judged) -> dict[str, Measure]:
        if self.classes is None:
            return regression_measures()
        return classification_measures(
            judged.classes,
            self._places(judged),
            self._held_out.scores is not None,
            self._has_pairs_within_splits,
            self._are_probabilities,
            self._costs,
        )

    @cached_property
    def _has_pairs_within_splits(self) -> bool:
        held_out = self._held_out
        return len(self._sizes) > 1 and bool(((np.diff(held_out.actual) != 0) & (np.diff(held_out.splits) == 0)).any())

    @cached_property
    def _for_pooling(self) -> Judged:
        """Under the bootstrap each row counts once, however often it was out of the bag."""
        judged = self._held_out.take(slice(None))
        if self._bootstrap:
            judged.weights = (1 if judged.weights is None else judged.weights) / np.bincount(self._rows)[self._rows]
        return judged

    @cached_property
    def _pooled(self) -> dict[str, float]:
        return {name: measure(self._for_pooling) for name, measure in self._measures.items()}

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        training_rows = np.inf if self._fixed_model else self._sizes[:, 0].mean() * (0.632 if self._bootstrap else 1)
        time_order = self._rows if self._is_forward else None
        return Uncertainty(
            self._for_pooling, self._units, len(self._firsts), training_rows, self._measures, time_order=time_order
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _sections(self) -> list[Section]:
        notes = [
            f"Intervals are 95%. A fit takes {self.fit_time:.2g} s, and its predictions {self.predict_time:.2g} s."
        ]
        if self.classes is not None:
            which = "averaged over the classes" if self.positive is None else f"for class {shortened(self.positive)}"
            notes.insert(0, f"Rates and AUC are {which}.")
            notes += filter(
                None,
                (
                    self._for_pooling.confusion._undefined(name, RATES[name], self._places(self._held_out))
                    for name in ("recall", "precision")
                ),
            )
        if self._auc_evaluation is not None:
            notes.append(f"The AUC needs both classes in a test set, so it comes from {self._auc_evaluation.scheme}.")
        elif "auc" in self.metrics and len(self._sizes) > 1 and not self._has_pairs_within_splits:
            notes.append("No split tests two classes, so the AUC compares the scores of different fits.")
        return [f"{self.name} on {len(self._firsts):,} rows, by {self.scheme}.", self.to_frame(), " ".join(notes)]


def _add_fold_auc(values: dict[str, float]) -> dict[str, float]:
    return values | {_FOLD_AUC: values["auc"]} if "auc" in values else values
