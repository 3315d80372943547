"""Parquet files, which declare their own types."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from synoro.io._columns import make_unique_name
from synoro.io._limits import check_shape


def read_parquet(content: bytes) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        group_sizes = (file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
        check_shape(max(file.metadata.num_rows, sum(group_sizes)), file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        table = pa.table(_collect_columns(table))
        frame = table.to_pandas()
    except (AttributeError, KeyError, OSError, TypeError, UnicodeError, pa.ArrowException) as error:
        raise ValueError(f"It is not a complete Parquet file: {str(error)[:200]!r}") from None
    for index, column in enumerate(table.columns):
        if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
            dtype = str(column.type).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
            frame.isetitem(index, pd.api.types.pandas_dtype(dtype).__from_arrow__(column))
    return frame


def _collect_columns(table: Any) -> dict[str, Any]:
    """Return the columns under unique names. A pandas index is data if it has a name and is not a column's copy."""
    metadata = table.schema.pandas_metadata or {}
    index_names = {field.get("field_name"): field["name"] for field in metadata.get("columns", ())}
    named_columns = list(zip(table.column_names, table.columns, strict=True))
    for index in metadata.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None:  # A range is stored in the metadata alone.
            values = range(index["start"], index["stop"], index["step"])[: len(table)]
            index_names["__index_level_range"] = index["name"]
            named_columns.append(("__index_level_range", pa.chunked_array([pa.array(values)])))
    columns: dict[str, Any] = {}
    for number, (name, column) in enumerate(named_columns, 1):
        if name.startswith("__index_level_"):
            name = index_names.get(name)
            if name is None or "__index_level_" in str(name) or (name in columns and column.equals(columns[name])):
                continue
        columns[make_unique_name(str(name), number, columns)] = column
    return columns
