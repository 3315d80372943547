"""Labels, scores and costs as the metrics take them. Classes are always named by label, never by position."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from synoro.reporting import listed, shortened
from synoro.tables import Floats, class_labels, row_weights
from synoro.tables._integers import check_float_conversion

Codes: TypeAlias = NDArray[np.integer]
Costs: TypeAlias = Mapping[tuple[Any, Any], float]


class Truth(NamedTuple):
    labels: list[Any]
    codes: Codes  # each row's place among the labels
    weights: Floats | None


def read_truth(y_true: Any, labels: Sequence[Any] | None = None, sample_weight: Any = None) -> Truth:
    if not hasattr(y_true, "__len__") or not len(y_true):
        raise ValueError("There are no rows to judge.")
    classes, codes = class_labels(y_true, len(y_true))
    weights = None if sample_weight is None else row_weights(sample_weight, len(codes))
    truth = Truth(classes.tolist(), codes, weights)
    return truth if labels is None else relabelled(truth, distinct_labels(labels))


def distinct_labels(labels: Sequence[Any]) -> list[Any]:
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if len(set(plain)) < len(plain):
        raise ValueError(f"labels must all differ. Got {listed(plain)}.")
    return plain


def relabelled(truth: Truth, labels: list[Any]) -> Truth:
    if labels == truth.labels:
        return truth
    return Truth(labels, np.array([place_of(label, labels) for label in truth.labels])[truth.codes], truth.weights)


def place_of(label: Any, labels: list[Any]) -> int:
    if label not in labels:
        raise ValueError(f"There is no class {shortened(label)}; the classes are {listed(labels)}.")
    return labels.index(label)


def positive_place(positive: Any, labels: list[Any]) -> int:
    """By default the second of two in sorted order, which is the one that a classifier's scores speak for."""
    if positive is not None:
        return place_of(positive, labels)
    if len(labels) != 2:
        remedy = "Name the positive one with positive=." if labels[1:] else "Two are needed."
        raise ValueError(f"The classes are {listed(labels)}. {remedy}")
    return labels.index(max(labels))


def choose_positive_class(labels: list[Any], counts: NDArray[Any], positive: Any) -> Any:
    """The label that a validation's rates are for, given the sorted labels and their row counts.

    Of two classes, the default is 1 or True if the labels are an indicator, and otherwise the rarer.
    """
    if positive is not None:
        return labels[place_of(positive, labels)]
    if len(labels) != 2:
        return None
    is_indicator = labels in ([0, 1], [-1, 1], ["0", "1"], ["-1", "1"])
    return labels[int(is_indicator or counts[1] <= counts[0])]


def read_scores(scores: Any, truth: Truth, name: str = "scores") -> Floats:
    """Of shape (rows,) or (rows, classes)."""
    try:
        values = np.ma.filled(np.asanyarray(scores, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    check_float_conversion(np.asarray(scores), values, name)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    rows, classes = len(truth.codes), len(truth.labels)
    if values.shape not in ((rows,), (rows, classes)):
        raise ValueError(
            f"{name} has shape {values.shape}, but y_true has {rows} rows and the classes {listed(truth.labels)}. Give "
            "one value for each row, or a column for each class; labels= names the columns."
        )
    if np.isnan(values.min()):
        raise ValueError(f"{name} contains NaN in row {np.argwhere(np.isnan(values))[0, 0]}.")
    names = list(getattr(scores, "columns", ()))
    if values.ndim == 2 and len(names) == classes and all(label in names for label in truth.labels):
        return values[:, [names.index(label) for label in truth.labels]]
    return values


def cost_table(costs: Costs, labels: list[Any]) -> Floats:
    """The cost of each actual class (row) and prediction (column). An unlisted error costs 1."""
    if not isinstance(costs, Mapping) or not all(isinstance(key, tuple) and len(key) == 2 for key in costs):
        raise ValueError(f"costs must be a dict from (actual, predicted) labels to numbers. Got {shortened(costs)}.")
    table = 1 - np.eye(len(labels))
    for (actual, predicted), cost in costs.items():
        if not (isinstance(cost, (int, float, np.number)) and np.isfinite(cost)):
            raise ValueError(f"The cost of {(actual, predicted)!r} must be a finite number. Got {shortened(cost)}.")
        table[place_of(actual, labels), place_of(predicted, labels)] = cost
    return table
