"""The best that can be done without looking at a row.

Where each split trains on all the rows that it does not test, the answer comes from the whole table. Learned in the
folds it would be too easy to beat: a class that is common in the training rows is for that reason rare in the rest.

Forward in time, a target that drifts is predicted better by its recent values than by all of them. A model that only
follows the drift has learned nothing from the features, so the baseline may use a window of the latest rows.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from synoro.comparison.goal import Goal
from synoro.estimator import Estimator, Explanation
from synoro.metrics.inputs import Costs, cost_table
from synoro.parameters import COUNT, FINITE, FLAG, NONE, Rule
from synoro.tables import Floats, row_count

_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))


def baseline_for(y: NDArray[Any], goal: Goal, is_fixed: bool) -> Any:
    if goal.labels is None:
        baseline = BaselineRegressor(median=goal.metric == "mae")
        return baseline.set_params(answer=baseline.fit(None, y).answer_ if is_fixed else None)
    counts = np.unique(y, return_counts=True)[1].tolist()
    costs = goal.costs if goal.metric == "cost" else None
    if goal.metric == "f1":
        costs = {(label, goal.positive): 0 for label in goal.labels}
    return BaselineClassifier(goal.labels, counts if is_fixed else None, costs)


def make_window_baselines(y: NDArray[Any], goal: Goal) -> list[Any]:
    """Baselines that learn from the last 1, 3, 9, ... training rows."""
    windows = [3**power for power in range(int(np.log(len(y) / 2) / np.log(3)) + 1)]
    baselines = [baseline_for(y, goal, is_fixed=False).set_params(window=window) for window in windows]
    # Always predicting the positive class is best for F1 only when nothing is known of a row.
    return [baseline.set_params(costs=None) for baseline in baselines] if goal.metric == "f1" else baselines


class BaselineClassifier(ClassifierMixin, Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "labels": Rule("a list", lambda value: isinstance(value, list)),
        "counts": NONE | Rule("a list", lambda value: isinstance(value, list)),
        "costs": NONE | _DICT,
        "window": NONE | COUNT,
    }
    _explanation = Explanation.CONSTANT

    labels: list[Any]
    counts: list[int] | None
    costs: Costs | None
    window: int | None

    def __init__(
        self, labels: list[Any], counts: list[int] | None = None, costs: Costs | None = None, window: int | None = None
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any) -> Self:
        with self._fitting():
            self.classes_ = np.array(self.labels)
            counts = np.array(self.counts or [int(np.sum(y == label)) for label in self.labels])
            self.shares_ = counts / counts.sum()
            if self.window:
                # One row's worth of the overall frequencies keeps the probabilities above zero.
                recent_counts = np.array([np.sum(y[-self.window :] == label) for label in self.labels])
                self.shares_ = (recent_counts + self.shares_) / (recent_counts.sum() + 1)
            self.answer_ = self.labels[(self.shares_ @ cost_table(self.costs or {}, self.labels)).argmin()]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[np.full(row_count(X), self.labels.index(self.answer_))]

    def predict_proba(self, X: Any) -> Floats:
        return np.tile(self.shares_, (row_count(X), 1))


class BaselineRegressor(RegressorMixin, Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {"answer": NONE | FINITE, "median": FLAG, "window": NONE | COUNT}
    _explanation = Explanation.CONSTANT

    answer: float | None
    median: bool
    window: int | None

    def __init__(self, answer: float | None = None, median: bool = False, window: int | None = None) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any) -> Self:
        with self._fitting():
            y = y[-self.window :] if self.window else y
            self.answer_ = float((np.median(y) if self.median else np.mean(y)) if self.answer is None else self.answer)
        return self

    def predict(self, X: Any) -> Floats:
        return np.full(row_count(X), self.answer_)
