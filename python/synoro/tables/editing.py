"""Copies of a table with other columns."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from synoro.tables._integers import convert_to_integers, has_large_values, is_large, is_wide_integer
from synoro.tables.arrays import Floats, as_table, with_rows_to_take
from synoro.tables.kinds import parse_numerals
from synoro.tables.sources import Source, source_of


def as_editable(X: Any) -> Any:
    """A pandas frame, an array of numbers or a CSR matrix."""
    import pandas as pd

    X = with_rows_to_take(X)
    source = source_of(X)
    if source is None:
        # Conversion would reject a column of large identifiers, which the caller may be about to drop.
        is_integer_array = type(X) is np.ndarray and X.ndim == 2 and is_wide_integer(X.dtype)
        return pd.DataFrame(X) if is_integer_array and has_large_values(X) else as_table(X)
    if isinstance(X, pd.DataFrame):
        return X
    if source.labels is None:
        return pd.DataFrame({index: _get_editable_column(source, index) for index in range(source.shape[1])})
    return nw.from_native(X, eager_only=True).to_pandas()


def _get_editable_column(source: Source, index: int) -> Any:
    """A frame would reject numbers as text, so the numerals of an array of strings are converted."""
    cells = source.cells(False)[:, index]
    numbers = parse_numerals(cells.tolist()) if cells.dtype.kind in "UST" else None
    if numbers is None:
        return cells
    exact = numbers.astype(object)
    exact[is_large(numbers)] = convert_to_integers(cells[is_large(numbers)].tolist())
    return exact if has_large_values(numbers) else numbers


def with_column_of(X: Any, others: Any, place: int) -> Any:
    """An editable table, with one column from another of its shape."""
    if sparse.issparse(X):
        return sparse.hstack([X[:, :place], others[:, place : place + 1], X[:, place + 1 :]], format="csr")
    X = X.copy()
    if isinstance(X, np.ndarray):
        X[:, place] = others[:, place]
    else:
        X.isetitem(place, others.iloc[:, place].array)
    return X


def with_columns(X: Any, values: Floats, names: Sequence[str]) -> Any:
    """Adds columns of numbers to a table of any kind. The names are used only if `X` has names of its own."""
    if sparse.issparse(X):
        return sparse.hstack([X, values], format="csr")
    X = with_rows_to_take(X)
    source = source_of(X)
    if source is None:
        return np.hstack([as_table(X), values])
    if source.labels in (None, tuple(range(source.shape[1]))) and not hasattr(X, "assign"):
        return np.hstack([source.cells(False).astype(object), values])
    if hasattr(X, "assign"):
        # scikit-learn refuses a frame whose names are partly numbers.
        start = X.columns.max() + 1 if X.columns.dtype.kind == "i" else None
        table = X.copy(deep=False)
        table[list(names if start is None else range(start, start + len(names)))] = values
        return table
    frame = nw.from_native(X, eager_only=True)
    added = (nw.new_series(name, own, backend=frame.implementation) for name, own in zip(names, values.T, strict=True))
    return frame.with_columns(*added).to_native()
