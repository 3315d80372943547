"""Numeric tables as the core reads them: C-ordered float64, or CSR with sorted, distinct indices.

Clean input passes through untouched. NaN and infinity are left to the core, which finds them in passing.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from synoro.tables._containers import normalize_container, normalize_pandas
from synoro.tables._declarations import copy_declaration
from synoro.tables._integers import (
    check_no_column_collision,
    convert_to_integers,
    find_large_columns,
    is_large,
    is_wide_integer,
)
from synoro.tables._stored_columns import select_columns

Floats: TypeAlias = NDArray[np.float64]
Table: TypeAlias = Any  # Floats, or a SciPy CSR matrix or array

FLOAT = np.dtype(np.float64)
BATCH_VALUES = 2**22
_CSR = (sparse.csr_array, sparse.csr_matrix)


def as_table(X: Any) -> Table:
    """Convert a table that holds only numbers."""
    table = _convert_to_floats(X)
    if table is not X and (not hasattr(X, "dtype") or X.dtype.kind == "O" or is_wide_integer(X.dtype)):
        _check_integer_columns(X, table)
    return table


def _check_integer_columns(X: Any, table: Table) -> None:
    """`table` is `X` in float64."""
    indices = find_large_columns(table) if table.shape[0] > 1 else []
    if not indices:
        return
    if sparse.issparse(X):
        columns = X.tocsc(copy=True)
        columns.sum_duplicates()
        for index in indices:
            check_no_column_collision(columns.data[columns.indptr[index] : columns.indptr[index + 1]], index)
        return
    cells = np.asarray(X, None if hasattr(X, "dtype") else object)
    for index in indices:
        values = cells[is_large(table[:, index]), index]
        check_no_column_collision(convert_to_integers(values) if values.dtype == object else values, index)


def _convert_to_floats(X: Any) -> Table:
    if isinstance(X, np.ma.MaskedArray):
        # A masked value is missing, though conversion would quietly use the number under the mask.
        X = np.ma.filled(X.astype(float), np.nan)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return plain_array(X)
    if not (isinstance(X, _CSR) and X.ndim == 2 and X.dtype == FLOAT and 0 not in X.shape):
        X = check_array(X, input_name="X", accept_sparse="csr", dtype=FLOAT, order="C", ensure_all_finite=False)
    if isinstance(X, np.ndarray):
        return plain_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def row_count(X: Any) -> int:
    if not hasattr(X, "__len__") and hasattr(X, "__array__"):
        X = np.asarray(X)
    if not hasattr(X, "__len__") or getattr(X, "shape", None) == ():
        raise ValueError(f"X must be a sequence of rows. Got {X!r}.")
    return X.shape[0] if hasattr(X, "shape") else len(X)


def with_rows_to_take(table: Any) -> Any:
    if sparse.issparse(table):
        return table.tocsr()
    if hasattr(table, "__array__") and not hasattr(table, "__len__"):
        return np.asarray(table)
    return normalize_pandas(normalize_container(table))


def take_rows(X: Any, rows: NDArray[np.integer] | slice) -> Any:
    """Some rows of an array, a sparse matrix, a frame or a list."""
    subset = X[rows] if isinstance(X, (np.ndarray, *_CSR)) else _safe_indexing(with_rows_to_take(X), rows)
    return copy_declaration(X, subset)


def copy_table(X: Any) -> Any:
    """A deep copy that keeps what `TableEncoder` declared about the columns."""
    return copy_declaration(X, deepcopy(X))


def take_columns(X: Any, places: NDArray[np.intp]) -> Any:
    """Some columns of an array, a sparse matrix, a frame or a list of rows."""
    X = with_rows_to_take(X)
    if hasattr(X, "column_names"):
        return X.select(places.tolist())
    if sparse.issparse(X) and (np.diff(places) > 0).all():
        return select_columns(X, places)
    return _safe_indexing(np.array(X, object) if isinstance(X, (list, tuple)) else X, places, axis=1)


def batches(X: Any, values_per_row: int, check: Callable[[Any], None] | None = None) -> Iterator[Any]:
    """Runs of rows, short enough that this many values for each take little memory.

    If there are several, `check` sees the whole table first, so that an error can give a row's true number.
    """
    step, rows = max(1, BATCH_VALUES // max(1, values_per_row)), row_count(X)
    if rows <= step:
        return iter([X])
    if check:
        check(X)
    return (take_rows(X, slice(first, first + step)) for first in range(0, rows, step))


def for_core(table: Table) -> Any:
    if type(table) is np.ndarray:
        return table if table.flags.carray else plain_array(table)
    parts = (table.indptr, np.int64), (table.indices, np.int32), (table.data, np.float64)
    return *(plain_array(part, dtype) for part, dtype in parts), table.shape[1]


def from_core(table: Any) -> Table:
    if type(table) is np.ndarray:
        return table
    starts, columns, values, width = table
    return sparse.csr_array((values, columns, starts), (len(starts) - 1, width))


def make_read_only(table: Table) -> Table:
    """Reject in-place edits of an array, or of a sparse matrix's stored values. Returns `table` itself."""
    (table if isinstance(table, np.ndarray) else table.data).setflags(write=False)
    return table


def lies_by_columns(values: Any) -> bool:
    """Whether this is a float64 table that is not in C order, but has each column in one piece."""
    if type(values) is not np.ndarray or values.flags.c_contiguous:
        return False
    return values.ndim == 2 and values.dtype is FLOAT and values.strides[0] == FLOAT.itemsize and values.flags.aligned


def plain_array(values: Any, dtype: type = np.float64) -> NDArray[Any]:
    """An aligned, C-ordered array in the machine's byte order, copied only if need be."""
    if type(values) is np.ndarray and values.size > 2**17 and values.ndim == 2 and not values.flags.c_contiguous:
        # NumPy transposes several times faster in pieces that fit the cache.
        array: NDArray[Any] = np.empty(values.shape, dtype)
        step = max(64, 2**15 // values.shape[1])
        for first in range(0, len(values), step):
            array[first : first + step] = values[first : first + step]
        return array
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.aligned else array.copy()
