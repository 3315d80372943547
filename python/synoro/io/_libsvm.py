"""LIBSVM's format: a label, and then `index:value` for each value that is not zero."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from synoro.io._limits import MAX_COLUMNS, check_limit
from synoro.reporting import shortened
from synoro.tables.sources import ABSENT_IS_ZERO

MAX_DENSE_CELLS = 2**24
_MAX_UNUSED_INDICES = 10_000
_LABELS = r"[-+]?[\d.][\d.,eE+-]*+"
_FIRST_ROWS = re.compile(rf"(?:\s|#.*|{_LABELS}[ \t]*(?=[#\r\n]))*+(?:{_LABELS}[ \t]+)?(qid:\d+[ \t]+)?\d+:[-+\d.]")
_TIME_OF_DAY = re.compile(r"(?m)^[^:]*?(?<![^ \t\n])[012]?\d:[0-5]\d(:\d\d|[^:\d.]|$)")


def is_libsvm(head: str, suffix: str) -> bool:
    """A pair such as 1:30 is also a time of day, which only the suffix can rule out."""
    lines = [line for line in head.splitlines()[:100] if ":" in line and not line.startswith("#")]
    has_only_times = all(line.count(":") < 3 and _TIME_OF_DAY.match(line) for line in lines)
    is_possible = suffix in (".libsvm", ".svm", ".svmlight") or not (has_only_times or suffix in (".csv", ".tsv"))
    return is_possible and bool(_FIRST_ROWS.match(head))


def read_libsvm(content: bytes, n_features: int | None) -> pd.DataFrame:
    """Index 7 is always the column "x7", whichever others the file uses. The last column is "label"."""
    content = content.replace(b"\r", b"\n") if b"\n" not in content else content
    try:
        X, y = _parse_rows(content)
    except (OverflowError, ValueError):
        raise ValueError(_describe_invalid_line(content.split(b"\n"))) from None
    if not len(y):
        raise ValueError("It has no rows.")
    if n_features and X.shape[1] - 1 > n_features:
        raise ValueError(f"It uses index {X.shape[1] - 1:,}, which is above n_features={n_features}.")
    max_index = max(n_features or 1, X.shape[1] - 1)
    indices = np.unique(X.indices)
    first_index = 0 if 0 in indices else 1
    column_count = max_index + 1 - first_index
    has_all_indices = n_features or column_count - len(indices) <= max(_MAX_UNUSED_INDICES, X.nnz)
    check_limit(column_count if has_all_indices else len(indices), MAX_COLUMNS, "columns")
    if has_all_indices:
        indices = np.arange(first_index, max_index + 1)
    # SciPy's column selection would allocate an entry for each unused index.
    X = sparse.csr_matrix((X.data, np.searchsorted(indices, X.indices), X.indptr), (len(y), len(indices)))
    names = [f"x{index}" for index in indices]
    if len(y) * len(names) <= MAX_DENSE_CELLS:
        frame = pd.DataFrame(X.toarray(), columns=names, copy=False)
    else:
        X = X.tocsc()
        columns = zip(names, np.split(X.data, X.indptr[1:-1]), np.split(X.indices, X.indptr[1:-1]), strict=True)
        arrays = {name: make_sparse_column(values, rows, len(y)) for name, values, rows in columns}
        frame = pd.DataFrame(arrays, copy=False)
    is_integer = (np.abs(y) < 2**53).all() and not (y % 1).any()
    frame = pd.concat([frame, pd.Series(y.astype(np.int64) if is_integer else y, name="label")], axis=1)
    frame.attrs = {"target": "label", ABSENT_IS_ZERO: True}
    return frame


def make_sparse_column(values: Any, row_indices: Any, row_count: int) -> Any:
    return pd.arrays.SparseArray.from_spmatrix(
        sparse.csc_matrix((values, row_indices, [0, len(values)]), (row_count, 1))
    )


def _parse_rows(content: bytes) -> Any:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO(content), zero_based=True)


def _describe_invalid_line(lines: list[bytes]) -> str:
    """The library names no line, so bisect for it."""
    start = 0
    stop = len(lines)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            _parse_rows(b"\n".join(lines[start:middle]))
            start = middle
        except (OverflowError, ValueError):
            stop = middle
    line = lines[start].decode()
    if re.match(r"\s*\d+[,:]", line):
        return f"Line {start + 1:,} has several labels or none. Multi-label files are not supported: {shortened(line)}."
    return f"Line {start + 1:,} is not a label and index:value pairs with increasing indices: {shortened(line)}."
