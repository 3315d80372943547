"""What a comparison ranks by."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro.metrics.inputs import Costs, choose_positive_class, cost_table
from synoro.reporting import shortened

# Precision and recall are absent, because a model can be perfect at either without learning anything.
CLASSIFICATION = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "kappa": "kappa",
    "mcc": "Matthews correlation",
    "f1": "F1",
    "auc": "AUC",
    "log_loss": "log loss",
    "brier": "Brier score",
    "cost": "cost per row",
}
REGRESSION = {"rmse": "RMSE", "mae": "mean absolute error", "mse": "mean squared error", "r2": "r²"}
BY_PROBABILITY = ("log_loss", "brier")
_LOPSIDED = 0.8
_FEWEST_FOR_RECALL = 10


class Goal(NamedTuple):
    metric: str
    labels: list[Any] | None  # None for a regression
    costs: Costs | None = None
    positive: Any = None
    reason: str = ""  # why the metric is not the usual one, if the user did not choose it

    @property
    def title(self) -> str:
        return (CLASSIFICATION | REGRESSION)[self.metric]

    def decisions(self, resample: str | None, is_own_model: bool) -> Costs | str | None:
        """What a model should decide by, in place of the most probable class. See `TunedClassifier`."""
        if self.costs or resample or (is_own_model and not self.reason):
            return self.costs
        return {"balanced_accuracy": "balanced", "f1": "tuned", "kappa": "tuned", "mcc": "tuned"}.get(self.metric)


def choose_goal(y: NDArray[Any], has_classes: bool, metric: str | None, costs: Costs | None, positive: Any) -> Goal:
    known = CLASSIFICATION if has_classes else REGRESSION
    metric = metric.lower() if isinstance(metric, str) else metric
    if metric is not None and metric not in list(known):
        kind = "classes" if has_classes else "a quantity"
        raise ValueError(f"For {kind}, metric must be one of {', '.join(known)}. Got {shortened(metric)}.")
    if not has_classes:
        if costs is not None or positive is not None:
            raise ValueError("costs and positive apply to classes, but the target is a quantity.")
        return Goal(metric or "rmse", None)
    classes, counts = np.unique(y, return_counts=True)
    labels, reason = classes.tolist(), ""
    positive = choose_positive_class(labels, counts, positive)
    if costs is not None:
        cost_table(costs, labels)
    elif metric == "cost":
        raise ValueError("To rank by cost, give costs.")
    if metric == "f1" and positive is None:
        raise ValueError("With more than two classes, f1 needs positive=. Or rank by balanced_accuracy.")
    if metric is None and costs is None and counts.max() > _LOPSIDED * len(y):
        # The recall of a class of two rows would drown everything else in chance.
        metric = "balanced_accuracy" if counts.min() >= _FEWEST_FOR_RECALL or len(labels) == 2 else "kappa"
        reason = f"Plain accuracy would mislead, as {counts.max() / len(y):.0%} of the rows have one class."
    return Goal(metric or ("accuracy" if costs is None else "cost"), labels, costs, positive, reason)
