"""Passing on some of a table's columns."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin

from synoro.estimator import ColumnOrigin, Estimator
from synoro.parameters import Rule
from synoro.tables._containers import normalize_container
from synoro.tables.arrays import take_columns, with_rows_to_take
from synoro.tables.schema import Schema
from synoro.tables.sources import source_of, with_absent_columns


class ColumnSelector(TransformerMixin, Estimator):
    """Keeps the columns at these places. A later frame is matched by name, and may lack the others."""

    _rules: ClassVar[Mapping[str, Rule]] = {"places": Rule("a list", lambda value: isinstance(value, list))}

    places: Sequence[int]

    def __init__(self, places: Sequence[int]) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        with self._fitting():
            labels, self.n_features_in_ = _labels(X), width_of(X)
            self._names = None if labels is None else tuple(labels[place] for place in self.places)
        return self

    def transform(self, X: Any) -> Any:
        if "_names" not in vars(self):
            raise self._not_fitted()
        X = with_absent_columns(with_rows_to_take(X), self._names)
        labels = _labels(X)
        if self._names and labels:
            return take_columns(X, np.array(Schema(len(self._names), self._names).places_in(labels, "the model")))
        if width_of(X) != self.n_features_in_:
            raise ValueError(
                f"X has {width_of(X)} features, but ColumnSelector is expecting {self.n_features_in_} "
                "features as input."
            )
        kept = take_columns(X, np.array(self.places))
        # A frame without names would keep its old positions as names.
        return kept.set_axis(range(len(self.places)), axis=1) if hasattr(kept, "set_axis") and not labels else kept

    def _get_column_origin(self, index: int) -> ColumnOrigin:
        source_index = self.places[index]
        return ColumnOrigin(source_index, f"x{source_index}" if self._names is None else str(self._names[index]))


def _labels(X: Any) -> tuple[Any, ...] | None:
    source = source_of(X)
    return None if source is None or source.labels == tuple(range(source.shape[1])) else source.labels


def width_of(X: Any) -> int:
    X = normalize_container(X)
    shape = X.shape if hasattr(X, "shape") else np.asarray(X, object).shape
    if len(shape) != 2:
        raise ValueError("X has one dimension. Reshape your data into a table; one row of a frame is X.iloc[[row]].")
    return shape[1]
