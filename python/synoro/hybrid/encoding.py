"""How hybrids take raw tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from synoro._utils.introspection import has_imputer, is_thread_safe, walk_estimators
from synoro.ensemble.wrapper import Wrapper
from synoro.estimator import Estimator
from synoro.tables import Floats, Schema, Table, TableEncoder, class_labels, row_weights, take_rows
from synoro.tables.arrays import with_rows_to_take
from synoro.tables.sources import source_of

_MOST_LEVELS = 50


def scaler() -> TableEncoder:
    return TableEncoder(date_parts=["time"], max_levels=_MOST_LEVELS).set_output(transform="default")


def scaled(model: Any) -> Pipeline:
    """A default member, behind its own encoder."""
    return Pipeline([("encoder", scaler()), ("model", model)])


def filling_gaps(model: Any, X: Any) -> Any:
    """The model, behind an encoder that scales nothing if it cannot take this table's gaps or levels."""
    parts = list(walk_estimators(model))
    has_pipeline = any(isinstance(part, Pipeline) for part in parts)
    if has_imputer(model):
        return model
    # A pipeline may read text, or code levels, in its own way.
    if has_pipeline and not _holds_only_numbers(X):
        return model
    schema, native = Schema.learn(X)
    has_gaps = np.isnan(native if isinstance(native, np.ndarray) else native.data).any()
    takes_gaps = all(get_tags(part).input_tags.allow_nan for part in parts if not isinstance(part, Pipeline))
    return filled(model) if (has_gaps and not takes_gaps) or not (schema.is_numeric or is_thread_safe(model)) else model


def _holds_only_numbers(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2 and ((source := source_of(X)) is None or source.numbers() is not None)


def filled(model: Any) -> Pipeline:
    encoder = TableEncoder(scale=None, date_parts=["time"]).set_output(transform="default")
    return Pipeline([("encoder", encoder), ("model", model)])


class Hybrid(ClassifierMixin, Wrapper):
    """Hands raw rows to its members."""

    _marker = "model_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Encoding(ClassifierMixin, Estimator):
    """Learns from rows that it encodes and standardises itself."""

    classes_: NDArray[Any]
    _encoder: TableEncoder

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        return self._fitted_encoder().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self._fitted_encoder().feature_names_in_

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, NDArray[np.uint32], Floats]:
        """The rows that have weight, their places among the classes, and their weights."""
        self._encoder = scaler()
        table = self._encoder.fit_transform(X)
        self.classes_, labels = class_labels(y, table.shape[0])
        weights = row_weights(sample_weight, len(labels))
        if len(np.unique(labels[weights > 0])) < 2:
            raise ValueError(f"{type(self).__name__} needs at least two classes, but only one class has any weight.")
        if weights.all():
            return self._encoder._drop_empty_columns(table), labels, weights
        live = np.flatnonzero(weights)
        table = self._encoder.fit_transform(take_rows(with_rows_to_take(X), live))
        return self._encoder._drop_empty_columns(table), labels[live], weights[live]

    def _encode(self, X: Any) -> Table:
        encoder = self._fitted_encoder()
        return encoder._drop_empty_columns(encoder.transform(X))

    def _takes_raw_tables(self) -> bool:
        return True

    def _get_input_schema(self) -> Schema | None:
        return self._encoder._schema if "_encoder" in vars(self) else None

    def _fitted_encoder(self) -> TableEncoder:
        if "_encoder" not in vars(self):
            raise self._not_fitted()
        return self._encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
