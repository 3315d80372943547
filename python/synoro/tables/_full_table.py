"""Column types and checks for a fit on a subset of a table's rows, such as a fold or a bootstrap sample.

A subset has relatively more distinct values than its table, and may lack the values that decide a column's type. So
code that fits on subsets declares the full table, which then decides each ambiguous column. It is read only on demand,
because a pipeline may drop or convert a column that an estimator would reject.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from synoro.reporting import shortened
from synoro.tables.kinds import as_dates, as_numbers, count_present_rows, get_present_values, recognised
from synoro.tables.levels import Levels, check_not_identifiers
from synoro.tables.sources import Cells, Coded, Column, Dates, Source, read_column, source_of


class TypedColumn(NamedTuple):
    """A training column in its inferred type. Only a categorical column has `levels`."""

    column: Column
    levels: Levels | None = None

    @classmethod
    def infer(cls, column: Column, title: str) -> "TypedColumn":
        column = recognised(column, title)
        return cls(column, Levels.learn(column) if isinstance(column, Coded) else None)

    @classmethod
    def infer_and_check(cls, column: Column, title: str) -> "TypedColumn":
        typed = cls.infer(column, title)
        if isinstance(typed.column, Coded) and typed.levels:
            check_not_identifiers(typed.column, typed.levels, title)
        return typed

    @property
    def has_repeated_categories(self) -> bool:
        """If so, the full table cannot give the column another type, and is not read."""
        if not (isinstance(self.column, Coded) and self.levels and self.levels.values):
            return False
        return 2 * len(self.levels.values) <= count_present_rows(self.column)


class _FullColumn(NamedTuple):
    """Either `typed` or `error_message` is None."""

    values: frozenset[Any]
    typed: TypedColumn | None
    error_message: str | None


class FullTable:
    """The table whose row subsets are being fitted."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self._lock = Lock()
        self._columns: dict[Hashable, _FullColumn] | None = None
        self._width = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return FullTable, (self.X,)

    def get_source(self, subset: Any) -> Source | None:
        """`source_of(subset)`, except that rows of objects stay objects if the full table has a categorical column."""
        source = source_of(subset)
        is_untyped = isinstance(subset, (list, tuple)) or isinstance(source, Cells)
        if is_untyped and any(full.typed and full.typed.levels for full in self._get_columns().values()):
            cells = np.asarray(subset, object) if source is None else source.cells(False)
            return Cells(cells, may_be_numeric=False) if cells.ndim == 2 else source
        return source

    def infer_type(self, source: Source, index: int, column: Column, title: str) -> TypedColumn:
        """The subset's column at `index`, in the type that it has in the full table."""
        if not isinstance(column, Coded):
            return TypedColumn(column)
        try:
            typed = TypedColumn.infer(column, title)
        except ValueError:
            typed = None
        if typed and typed.has_repeated_categories:
            return typed
        full = self._find_column(source, index, column)
        if full and full.typed:
            return _convert_like(full.typed, column, title)
        # An earlier pipeline step may have removed the values for which the full column is rejected.
        is_repaired = typed is not None and not (typed.levels and typed.levels.values)
        if full and not is_repaired:
            raise ValueError(full.error_message)
        return typed or TypedColumn.infer(column, title)

    def _find_column(self, source: Source, index: int, column: Coded) -> _FullColumn | None:
        """The full column with this label or, as a pipeline may rename and move columns, with these values."""
        columns = self._get_columns()
        values = frozenset(get_present_values(column))
        label = source.labels[index] if source.labels else index
        is_label_valid = label != index or source.shape[1] == self._width
        if is_label_valid and label in columns and values <= columns[label].values:
            return columns[label]
        supersets = (full for full in columns.values() if values and values <= full.values)
        return min(supersets, key=lambda full: len(full.values), default=None)

    def _get_columns(self) -> dict[Hashable, _FullColumn]:
        with self._lock:
            if self._columns is None:
                self._columns = dict(self._read_columns())
            return self._columns

    def _read_columns(self) -> Iterator[tuple[Hashable, _FullColumn]]:
        """The columns of objects or text, by label. An input that only a pipeline can read has none."""
        try:
            source = source_of(self.X)
        except ValueError:
            return
        if source is None:
            return
        self._width = source.shape[1]
        for index, label in enumerate(source.labels or range(self._width)):
            try:
                column = read_column(source, index, shortened(label))
            except TypeError:  # Unhashable values, such as lists of tokens
                continue
            if isinstance(column, Coded):
                yield label, _check_full_column(column, shortened(label))


def _check_full_column(column: Coded, title: str) -> _FullColumn:
    values = frozenset(get_present_values(column))
    try:
        return _FullColumn(values, TypedColumn.infer_and_check(column, title), None)
    except ValueError as error:
        return _FullColumn(values, None, str(error))


def _convert_like(full: TypedColumn, column: Coded, title: str) -> TypedColumn:
    if isinstance(full.column, Coded):
        return TypedColumn(column, Levels.learn(column))
    if isinstance(full.column, Dates):
        return TypedColumn(Dates(as_dates(column, title).seconds, full.column.zone))
    return TypedColumn(as_numbers(column, title))


_full_table: ContextVar[FullTable | None] = ContextVar("full_table", default=None)
get_full_table = _full_table.get


@contextmanager
def use_full_table(table: FullTable | None) -> Iterator[None]:
    """Carries the result of `get_full_table` into another thread or process."""
    token = _full_table.set(table)
    try:
        yield
    finally:
        _full_table.reset(token)


@contextmanager
def declare_full_table(X: Any) -> Iterator[None]:
    """Fits inside this context see subsets of the rows of `X`. The outermost declaration holds."""
    with use_full_table(get_full_table() or FullTable(X)):
        yield
