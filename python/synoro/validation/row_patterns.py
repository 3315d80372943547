"""The distinct rows of any table, as a sparse matrix of numbers with a count for each row."""

import pickle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.tables import Floats, batches
from synoro.tables.editing import as_editable

_PROBE_COLUMN_COUNT = 16
_MIN_FREE_TEXT_LENGTH = 20


class NumericTable(NamedTuple):
    """A table in which each value that is not a number is replaced by a code."""

    values: Any  # a dense array or a CSR matrix
    categorical_columns: frozenset[int] = frozenset()
    free_text_columns: frozenset[int] = frozenset()

    def append_column(self, column: Floats) -> "NumericTable":
        if sparse.issparse(self.values):
            return self._replace(values=sparse.hstack([self.values, column[:, None]], format="csr"))
        return self._replace(values=np.column_stack([self.values, column]))


class RowPatterns(NamedTuple):
    values: Any  # a CSR matrix with one row for each pattern
    counts: NDArray[np.intp]  # the number of rows that have each pattern
    pattern_index: NDArray[np.intp]  # for each row of the table


def encode_table(X: Any) -> NumericTable:
    """Accepts whatever a pipeline may take: tables, images, documents or arbitrary objects."""
    if sparse.issparse(X):
        matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return NumericTable(matrix)
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        return NumericTable(X.reshape(len(X), -1))

    import pandas as pd

    if _is_two_dimensional(X):
        frame = as_editable(X)
        if not isinstance(frame, pd.DataFrame):
            return encode_table(frame)
        if all(getattr(dtype, "fill_value", None) == 0 for dtype in frame.dtypes):
            return encode_table(frame.sparse.to_coo())
        return _encode_frame(frame)
    codes = _factorize(pd.Series(list(X), dtype=object))[0]
    return NumericTable(codes[:, None], free_text_columns=frozenset([0]))


def find_row_patterns(table: NumericTable) -> RowPatterns | None:
    """Returns None if no two rows are equal."""
    values = table.values
    row_count, column_count = values.shape
    if sparse.issparse(values):
        hashes = sum_by_row(hash_entries(values.data, values.indices), values.indptr)
    else:
        # A few columns usually suffice to show that all rows differ.
        probe = values[:, :: max(1, column_count // _PROBE_COLUMN_COUNT)]
        if len(np.unique(_hash_dense_rows(probe))) == row_count:
            return None
        hashes = _hash_dense_rows(values)
    _, first_rows, pattern_index, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if len(counts) == row_count:
        return None
    return RowPatterns(sparse.csr_array(values[first_rows].astype(np.float64)), counts, pattern_index)


def hash_entries(values: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.uint64]:
    """A 64-bit hash of each pair of value and column index. The hash of a row is the sum of its entries' hashes."""
    # Adding zero turns -0.0 into 0.0.
    canonical = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0)
    return _mix_bits(_mix_bits(canonical.view(np.uint64)) + columns.astype(np.uint64))


def sum_by_row(entries: NDArray[Any], row_starts: NDArray[Any]) -> NDArray[Any]:
    """Sums the entries of each row of a CSR matrix. Unsigned sums wrap around."""
    sums = np.zeros(len(row_starts) - 1, entries.dtype)
    is_nonempty = np.diff(row_starts) > 0
    sums[is_nonempty] = np.add.reduceat(entries, row_starts[:-1][is_nonempty])
    return sums


def _hash_dense_rows(values: NDArray[Any]) -> NDArray[np.uint64]:
    columns = np.arange(values.shape[1])
    return np.concatenate([hash_entries(batch, columns).sum(axis=1) for batch in batches(values, 16 * len(columns))])


def _mix_bits(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of the SplitMix64 generator."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def _is_two_dimensional(X: Any) -> bool:
    if hasattr(X, "shape"):
        return len(X.shape) == 2
    are_rows = all(isinstance(row, (list, tuple, np.ndarray)) for row in X)
    return are_rows and len({len(row) for row in X}) == 1 and all(np.ndim(value) == 0 for value in X[0])


def _encode_frame(frame: Any) -> NumericTable:
    values = np.empty(frame.shape, order="F")
    categorical_columns = set()
    free_text_columns = set()
    for index, (_, column) in enumerate(frame.infer_objects().items()):
        if column.dtype.kind in "fiub":
            values[:, index] = column.to_numpy(np.float64, na_value=np.nan)
            continue
        values[:, index], distinct = _factorize(column)
        lengths = [len(value) for value in distinct[:100] if isinstance(value, (str, bytes))]
        if column.dtype.name != "category" and lengths and np.median(lengths) > _MIN_FREE_TEXT_LENGTH:
            free_text_columns.add(index)
        else:
            categorical_columns.add(index)
    return NumericTable(values, frozenset(categorical_columns), frozenset(free_text_columns))


def _factorize(column: Any) -> tuple[Floats, Any]:
    """Codes from 1, with 0 for a missing value, and the distinct values."""
    try:
        codes, distinct = column.factorize()
    except TypeError:  # The cells are lists, arrays or dicts, which cannot be hashed.
        codes, distinct = column.map(pickle.dumps).factorize()
    return codes + 1.0, distinct
