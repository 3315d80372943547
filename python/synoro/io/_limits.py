"""The largest inputs that are read. Anything larger is rejected before it takes the memory."""

MAX_TABLE_BYTES = 2**31
MAX_CELLS = 2**29
MAX_COLUMNS = 250_000
MAX_SHEET_CELLS = 2**26
MAX_MODEL_BYTES = 2**34
MAX_INDEX_BYTES = 2**28
MAX_NESTING = 100


def check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ValueError(f"It has {count:,} {unit}, and the limit is {limit:,}.")


def check_shape(row_count: int, column_count: int) -> None:
    check_limit(column_count, MAX_COLUMNS, "columns")
    check_limit(row_count * column_count, MAX_CELLS, "cells")
