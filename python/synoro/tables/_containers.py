"""Conversion of the containers that `fit` accepts to those whose rows and columns can be indexed."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


def is_pandas_frame(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def normalize_container(data: Any) -> Any:
    """The same values in a container that supports indexing. Most containers are returned as they are."""
    if isinstance(data, np.ndarray):
        return _convert_records(data) if data.dtype.names and data.ndim == 1 else data
    if is_pandas_frame(data):
        return data
    data = nw.to_native(data, pass_through=True)
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is None:
        return data
    if isinstance(data, (pyarrow.Table, pyarrow.RecordBatch)):
        return _normalize_arrow_table(data)
    if isinstance(data, (pyarrow.Array, pyarrow.ChunkedArray)):
        return _normalize_arrow_column(data)
    return data


def normalize_pandas(data: Any) -> Any:
    """`normalize_container` for Arrow columns in pandas. It is separate so that prediction skips its cost."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series) and _needs_conversion(data.dtype):
        return pandas.Series(_normalize_pandas_array(data.array), data.index, name=data.name)
    if not is_pandas_frame(data):
        return data
    indices = [index for index, dtype in enumerate(data.dtypes.tolist()) if _needs_conversion(dtype)]
    frame = data.copy(deep=False) if indices else data
    for index in indices:
        frame.isetitem(index, _normalize_pandas_array(data.iloc[:, index].array))
    return frame


def _convert_records(records: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(records)


def _needs_conversion(pandas_dtype: Any) -> bool:
    arrow_type = getattr(pandas_dtype, "pyarrow_dtype", None)
    return arrow_type is not None and _get_indexable_type(arrow_type) != arrow_type


def _normalize_pandas_array(array: Any) -> Any:
    import pyarrow as pa

    return type(array)(_normalize_arrow_column(pa.array(array)))


def _normalize_arrow_table(table: Any) -> Any:
    import pyarrow as pa

    if isinstance(table, pa.Table) and all(_get_indexable_type(type_) == type_ for type_ in table.schema.types):
        return table
    return pa.table([_normalize_arrow_column(column) for column in table.columns], names=table.column_names)


def _normalize_arrow_column(column: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    arrow_type = _get_indexable_type(column.type)
    return column if arrow_type == column.type else column.cast(arrow_type)


def _get_indexable_type(arrow_type: Any) -> Any:
    """Arrow has no `take` kernel for view types, which Polars exports, or for run-end encoding."""
    import pyarrow as pa

    if pa.types.is_string_view(arrow_type):
        return pa.large_string()
    if pa.types.is_binary_view(arrow_type):
        return pa.large_binary()
    if pa.types.is_dictionary(arrow_type):
        return pa.dictionary(arrow_type.index_type, _get_indexable_type(arrow_type.value_type), arrow_type.ordered)
    if pa.types.is_run_end_encoded(arrow_type):
        return _get_indexable_type(arrow_type.value_type)
    return arrow_type
