"""How an estimator takes `X`: in native form, or with nominal columns coded one-hot and no gaps."""

from typing import Any

import numpy as np

from synoro.tables.arrays import FLOAT, Table
from synoro.tables.one_hot import one_hot, refuse_too_many_levels
from synoro.tables.schema import Schema

FILL_GAPS = "Fill the gaps first, as TableEncoder does."


def native_to_fit(estimator: Any, X: Any) -> Table:
    """Convert `X`, and have the estimator remember its columns."""
    schema, table = Schema.learn(X)
    forget_columns(estimator)
    estimator._schema, estimator.n_features_in_ = schema, schema.width
    if schema.names and all(isinstance(name, str) for name in schema.names):
        estimator.feature_names_in_ = np.array(schema.names, dtype=object)
    return table


def forget_columns(estimator: Any) -> None:
    for name in "_schema", "n_features_in_", "feature_names_in_":
        estimator.__dict__.pop(name, None)


def native_to_predict(estimator: Any, X: Any, by_columns: bool = False) -> Table:
    """Convert `X`, which must have the columns that the estimator remembers."""
    schema = estimator._schema
    return X if _is_ready(X, schema) else schema.read(X, type(estimator).__name__, by_columns)


def rows_to_fit(estimator: Any, X: Any) -> Table:
    table = native_to_fit(estimator, X)
    refuse_too_many_levels(estimator._schema, estimator._schema.levels, table.shape[0])
    return coded_rows(estimator._schema, table)


def rows_to_predict(estimator: Any, X: Any) -> Table:
    schema = estimator._schema
    return X if _is_ready(X, schema) else coded_rows(schema, schema.read(X, type(estimator).__name__))


def coded_pair(X: Any, Y: Any) -> tuple[Table, Table]:
    """Both tables, coded as a model that was fitted on `Y` would code them."""
    schema, right = Schema.learn(Y)
    refuse_too_many_levels(schema, schema.levels, right.shape[0])
    if X is Y:
        coded = coded_rows(schema, right)
        return coded, coded
    shape: Any = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    if schema.names is None and len(shape) == 2 and shape[1] != schema.width:
        raise ValueError(f"X has {shape[1]} columns and Y has {schema.width}; they must have the same.")
    return coded_rows(schema, schema.read(X, "the kernel")), coded_rows(schema, right, name="Y")


def coded_rows(schema: Schema, native: Table, name: str = "X") -> Table:
    # The core finds gaps in passing, but knows columns only by their place in the coded table.
    if schema.names or schema.levels:
        schema.check_values(native, FILL_GAPS, name)
    return one_hot(native, schema.levels)


def _is_ready(X: Any, schema: Schema) -> bool:
    """Whether `X` needs nothing done to it. One-row prediction takes little longer than this test."""
    return (
        type(X) is np.ndarray
        and X.dtype is FLOAT
        and X.ndim == 2
        and X.flags.carray
        and X.shape[1] == schema.width
        and not (schema.names or schema.levels or schema.zones)
        and len(X) > 0
    )
