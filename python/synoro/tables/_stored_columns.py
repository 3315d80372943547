"""Working on the stored columns of a wide sparse table, in memory that does not depend on its width."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core

# Arrays with an element for every column of a narrower table are too small to matter.
_MIN_WIDTH_FOR_COMPACTION = 2**16


def find_stored_columns(table: Any) -> NDArray[np.intp] | None:
    """The sorted columns that have a stored value, at least one. None unless there are more columns than values."""
    if not sparse.issparse(table) or table.shape[1] <= max(_MIN_WIDTH_FOR_COMPACTION, table.nnz):
        return None
    return np.unique(table.tocsr().indices).astype(np.intp) if table.nnz else np.zeros(1, np.intp)


def locate_columns(columns: NDArray[np.intp], indices: NDArray[np.integer]) -> NDArray[np.int32]:
    """The position of each index in the sorted `columns`, or -1 if it is absent."""
    return _core.locate_columns(np.require(columns, np.intp, ["C", "A"]), np.require(indices, np.int32, ["C", "A"]))


def select_columns(table: Any, columns: NDArray[np.intp] | None) -> Any:
    """`table[:, columns]` for sorted, distinct columns, or all of them for None.

    SciPy's indexing allocates an array as long as the table is wide.
    """
    if columns is None or len(columns) == table.shape[1]:
        return table
    if not sparse.issparse(table) or table.shape[1] <= max(_MIN_WIDTH_FOR_COMPACTION, table.nnz):
        return table[:, columns]
    positions = locate_columns(columns, table.indices)
    kept = np.flatnonzero(positions >= 0)
    index_dtype = table.indptr.dtype
    parts = table.data[kept], positions[kept].astype(index_dtype), kept.searchsorted(table.indptr).astype(index_dtype)
    return type(table)(parts, (table.shape[0], len(columns)))
