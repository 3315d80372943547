"""What bagging and forests share: the size of a draw, warm starts, and out-of-bag estimates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro.metrics import RegressionErrors
from synoro.parameters import COUNT, FLAG, POSITIVE, Rule
from synoro.reporting import warn
from synoro.tables import Floats

OOB_SCORE = FLAG | Rule("a function of y_true and y_pred", callable)
SAMPLE_SIZE = COUNT | POSITIVE
_MOST_DRAWS = 2**31


def part_of(size: float, whole: float) -> int:
    """An integer as it is, and a float as a share, whose product is not rounded down for an error in its last bit."""
    return int(size) if isinstance(size, (int, np.integer)) else max(1, int(size * whole * (1 + 1e-12)))


def sample_size(max_samples: float | None, weights: Floats) -> int:
    size = part_of(1.0 if max_samples is None else max_samples, int(np.count_nonzero(weights)))
    if size > _MOST_DRAWS:
        raise ValueError(f"max_samples asks for {size:,} rows in a draw, and the limit is {_MOST_DRAWS:,}.")
    return size


def members_to_keep(ensemble: Any, learned: Any) -> list[Any]:
    """The members that a warm start keeps. `learned` has the new table's columns and classes."""
    kept = ensemble.__dict__.get("estimators_", []) if ensemble.warm_start else []
    if len(kept) > ensemble.n_estimators:
        raise ValueError(f"With warm_start, n_estimators must be at least the {len(kept)} members already fitted.")
    if kept and get_data_layout(ensemble) != get_data_layout(learned):
        raise ValueError("With warm_start, X must have the same columns and levels as before, and y the same classes.")
    if len(kept) == ensemble.n_estimators:
        warn("Warm-start fitting without increasing n_estimators does not fit new members.")
    return kept


def get_data_layout(model: Any) -> object:
    """The columns, categories and classes that a fitted model expects."""
    schema = getattr(model, "_schema", None)
    levels = schema and (schema.names, {place: levels.values for place, levels in schema.levels.items()})
    return model.n_features_in_, levels, list(getattr(model, "classes_", ()))


class OutOfBag:
    """Sums what each member says of the rows that it did not draw. A row that all drew is NaN, and is not scored."""

    def __init__(self, ensemble: Any, weights: Floats) -> None:
        self._ensemble, self._weights, self._classes = ensemble, weights, getattr(ensemble, "classes_", None)
        rows = len(weights) if ensemble.oob_score else 0
        self._sums, self._totals = np.zeros((rows, 1 if self._classes is None else len(self._classes))), np.zeros(rows)

    def add(self, rows: NDArray[np.intp], answers: Floats, weight: float = 1.0) -> None:
        self._sums[rows] += weight * answers
        self._totals[rows] += weight

    def finish(self, truth: NDArray[Any], to_shares: Callable[[Floats, Floats], Floats] | None = None) -> None:
        """Set the ensemble's `oob_` attributes, or remove those of an earlier fit. `truth` holds codes or values."""
        ensemble, classes = self._ensemble, self._classes
        for name in "oob_score_", "oob_prediction_", "oob_decision_function_":
            ensemble.__dict__.pop(name, None)
        if not ensemble.oob_score:
            return
        answers, seen = np.full(self._sums.shape, np.nan), self._totals > 0
        answers[seen] = (to_shares or np.divide)(self._sums[seen], self._totals[seen, None])
        scored = seen & (self._weights > 0)
        if unscored := np.count_nonzero(self._weights[~seen]):
            warn(f"Every member drew {unscored:,} of the rows, which have no out-of-bag estimate. Use more members.")
        truth, weights = truth[scored], self._weights[scored]
        if classes is None:
            ensemble.oob_prediction_, predicted = answers[:, 0], answers[scored, 0]
        else:
            ensemble.oob_decision_function_, predicted = answers, classes[answers[scored].argmax(axis=1)]
            truth = classes[truth]
        if not len(truth):
            ensemble.oob_score_ = np.nan
        elif callable(ensemble.oob_score):
            ensemble.oob_score_ = ensemble.oob_score(truth, predicted)
        elif classes is None:
            ensemble.oob_score_ = RegressionErrors(truth, predicted, sample_weight=weights).r2
        else:
            ensemble.oob_score_ = float(np.average(truth == predicted, weights=weights))
