"""What a model remembers of its training table, and how later tables are read by it.

A table's *native* form has one column of float64 for each of its own: a number as it is, a date as seconds since 1970,
a level as its code, and a gap as NaN.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synoro.reporting import listed, shortened, warn
from synoro.tables._full_table import TypedColumn, get_full_table
from synoro.tables._integers import find_large_columns
from synoro.tables.arrays import Floats, Table, as_table, lies_by_columns, plain_array
from synoro.tables.kinds import as_coded, as_dates, as_numbers
from synoro.tables.levels import Levels
from synoro.tables.sources import Cells, Column, Dates, Source, Zone, read_column, source_of, with_absent_columns

_FEW_ROWS = 16


@dataclass(eq=False)
class Schema:
    width: int
    names: tuple[Hashable, ...] | None = None
    levels: dict[int, Levels] = field(default_factory=dict)
    zones: dict[int, Zone] = field(default_factory=dict)  # of the columns of dates

    @classmethod
    def learn(cls, X: Any) -> tuple["Schema", Table]:
        """The schema of a training table, and its native form."""
        full_table = get_full_table()
        source = full_table.get_source(X) if full_table else source_of(X)
        if source is None:
            table = as_table(X)
            return cls(table.shape[1]), table
        _refuse_empty(source)
        schema = cls(source.shape[1], None if source.labels == tuple(range(source.shape[1])) else source.labels)
        _refuse_repeats(schema.names or ())
        numbers = source.numbers()
        if numbers is not None:
            return schema, schema._convert_numbers(source, numbers)
        columns = np.empty(source.shape[::-1])
        for place in range(schema.width):
            column = schema._column(source, place)
            if full_table:
                column, levels = full_table.infer_type(source, place, column, schema.title(place))
            else:
                column, levels = TypedColumn.infer_and_check(column, schema.title(place))
            if levels:
                schema.levels[place] = levels
            elif isinstance(column, Dates):
                schema.zones[place] = column.zone
            columns[place] = schema._native(column, place)
        return schema, plain_array(columns.T)

    def read(self, X: Any, owner: str, by_columns: bool = False) -> Table:
        """The native form of a table with these columns. With `by_columns`, numbers that lie by columns stay so."""
        source = source_of(with_absent_columns(X, self.names))
        if source is None and self.levels and isinstance(X, (np.ndarray, list, tuple)):
            source = _get_integer_cells(X)
        if source is None:
            table = X if by_columns and lies_by_columns(X) else as_table(X)
            self._check_positions(table.shape[1], owner, named=False)
            if self.is_numeric:
                return table
            source = Cells(table if isinstance(table, np.ndarray) else table.toarray())
        else:
            _refuse_empty(source)
            source = self._matched(source, owner)
        reader = Cells(source.cells(self.is_numeric)) if source.shape[0] <= _FEW_ROWS else source
        numbers = reader.numbers() if self.is_numeric else None
        if numbers is not None:
            return self._convert_numbers(source, numbers, by_columns)
        return plain_array(np.array([self._native(self._column(reader, at), at) for at in range(self.width)]).T)

    @property
    def is_numeric(self) -> bool:
        return not (self.levels or self.zones)

    def name(self, place: int) -> str:
        """A column's name, or scikit-learn's stand-in for it."""
        return f"x{place}" if self.names is None else str(self.names[place])

    def title(self, place: int) -> str:
        """A column as a message names it."""
        return str(place) if self.names is None else shortened(self.names[place])

    def place_of(self, column: Any, parameter: str) -> int:
        """Of a column that a parameter gives by name or, failing that, by position."""
        if self.names and column in self.names:
            return self.names.index(column)
        if isinstance(column, (int, np.integer)) and 0 <= column < self.width:
            return int(column)
        raise ValueError(f"{parameter} names {shortened(column)}, which is not a column of X.")

    def refuse_infinity(self, table: Table) -> None:
        self.check_values(table, None)

    def check_values(self, table: Table, remedy: str | None, name: str = "X") -> None:
        """Name the column of any infinity and, given a remedy for them, of any gap."""
        values = table if isinstance(table, np.ndarray) else table.data
        if np.isfinite(values).all():
            return
        bad = np.isinf(values) if remedy is None else ~np.isfinite(values)
        if bad.any():
            at = int(bad.argmax())
            row, place = divmod(at, self.width) if values is table else (table.tocoo().row[at], table.indices[at])
            where = f"in row {row}, column {self.title(place)}."
            gap = np.isnan(values.flat[at])
            message = f"{name} contains NaN {where} {remedy}" if gap else f"{name} contains infinity {where}"
            raise ValueError(message) from None

    def _matched(self, source: Source, owner: str) -> Source:
        labels, positions = source.labels, tuple(range(self.width))
        wanted = self.names or positions
        if labels == wanted:
            return source
        if labels is None or labels == positions or (self.names is None and set(labels) != set(positions)):
            named = labels is not None and any(isinstance(label, str) for label in labels)
            self._check_positions(source.shape[1], owner, named)
            return source
        return source.select(self.places_in(labels, owner))

    def places_in(self, labels: tuple[Hashable, ...], owner: str) -> list[int]:
        """Where a frame with these labels has each of the columns."""
        wanted, places = self.names or range(self.width), {label: place for place, label in enumerate(labels)}
        missing = [name for name in wanted if name not in places]
        if missing:
            what = "columns" if missing[1:] else "a column"
            raise ValueError(f"X lacks {what} that {owner} was fitted on: {listed(missing)}.")
        if len(places) < len(labels):
            _refuse_repeats(tuple(label for label in labels if label in wanted))
        return [places[name] for name in wanted]

    def _check_positions(self, width: int, owner: str, named: bool) -> None:
        if width != self.width:
            raise ValueError(f"X has {width} features, but {owner} is expecting {self.width} features as input.")
        if self.names is not None:
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
        elif named:
            warn(f"X has feature names, but {owner} was fitted without feature names")

    def _column(self, source: Source, place: int) -> Column:
        return read_column(source, place, self.title(place), is_categorical=place in self.levels)

    def _convert_numbers(self, source: Source, numbers: Any, by_columns: bool = False) -> Table:
        """The native form of `source.numbers()`."""
        if by_columns and lies_by_columns(numbers):
            table = numbers
        else:
            table = as_table(plain_array(numbers) if isinstance(numbers, np.ndarray) else numbers.astype(np.float64))
        # In a few rows, scanning the values takes less time than looking up the columns' types.
        if 1 < source.shape[0] <= _FEW_ROWS or (source.shape[0] > _FEW_ROWS and source.has_wide_integers()):
            for index in find_large_columns(table):
                as_numbers(self._column(source, index), self.title(index))  # Raises if integers collide.
        return table

    def _native(self, column: Column, place: int) -> Floats:
        if place in self.levels:
            return self.levels[place].codes(as_coded(column), self.title(place))
        if place not in self.zones:
            return as_numbers(column, self.title(place))
        seconds, zone = as_dates(column, self.title(place))
        if (zone is None) != (self.zones[place] is None) and not np.isnan(seconds).all():
            now, then = ("no", "one") if zone is None else ("a", "none")
            raise ValueError(f"Column {self.title(place)} has {now} time zone, but it had {then} in training.")
        return seconds


def _get_integer_cells(X: Any) -> Cells | None:
    """Rows of numbers without conversion to float64, which would round a large integer that is a category."""
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    return Cells(cells) if type(cells) is np.ndarray and cells.ndim == 2 and cells.dtype.kind in "iuO" else None


def _refuse_empty(source: Source) -> None:
    if 0 in source.shape:
        what = "feature(s)" if source.shape[0] else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={source.shape}) while a minimum of 1 is required.")


def _refuse_repeats(names: tuple[Hashable, ...]) -> None:
    if len(set(names)) < len(names):
        [(name, count)] = Counter(names).most_common(1)
        raise ValueError(f"X has {count} columns named {shortened(name)}; give each its own name.")
