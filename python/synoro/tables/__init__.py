"""Input for every estimator: tables, targets and weights."""

from synoro.tables._full_table import declare_full_table
from synoro.tables.arrays import (
    Floats,
    Table,
    as_table,
    batches,
    copy_table,
    for_core,
    from_core,
    plain_array,
    row_count,
    take_rows,
)
from synoro.tables.encoder import TableEncoder
from synoro.tables.rows import forget_columns, rows_to_fit, rows_to_predict
from synoro.tables.schema import Schema
from synoro.tables.targets import class_labels, class_weights, numeric_targets, row_weights, target_columns

__all__ = [
    "Floats",
    "Schema",
    "Table",
    "TableEncoder",
    "as_table",
    "batches",
    "class_labels",
    "class_weights",
    "copy_table",
    "declare_full_table",
    "for_core",
    "forget_columns",
    "from_core",
    "numeric_targets",
    "plain_array",
    "row_count",
    "row_weights",
    "rows_to_fit",
    "rows_to_predict",
    "take_rows",
    "target_columns",
]
