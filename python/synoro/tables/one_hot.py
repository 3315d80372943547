"""One column for each level of a nominal column."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from synoro import _core
from synoro.tables.arrays import Floats, Table, plain_array
from synoro.tables.levels import UNSEEN, Levels
from synoro.tables.schema import Schema

MOST_LEVELS = 1000
MOST_CELLS = 2**28
_NUMERIC_PATTERN = np.zeros(1)


def refuse_too_many_levels(schema: Schema, levels: Mapping[int, Levels], rows: int) -> None:
    for place, column in levels.items():
        count = len(column.values)
        if count > MOST_LEVELS or (count > 100 and count * rows > MOST_CELLS):
            raise ValueError(
                f"Column {schema.title(place)} has {count:,} levels, too many to code one-hot for {rows:,} rows. Drop "
                "it, or keep its commonest levels with TableEncoder(max_levels=...)."
            )


def origins(width: int, levels: Mapping[int, Levels]) -> NDArray[np.intp]:
    """For each coded column, the column that it comes from."""
    counts = np.ones(width, np.intp)
    counts[list(levels)] = [len(column.values) for column in levels.values()]
    return np.arange(width).repeat(counts)


def one_hot_names(names: list[str], levels: Mapping[int, Levels]) -> NDArray[np.object_]:
    coded = (
        [f"{name}={value}" for value in levels[place].values] if place in levels else [name]
        for place, name in enumerate(names)
    )
    return np.array([name for names in coded for name in names], dtype=object)


def fill_missing_categories(native: Table, levels: Mapping[int, Levels]) -> Table:
    """A native table in which a missing category is `UNSEEN`, so that any NaN left is in a numeric column."""
    if not (levels and (is_missing := np.isnan(native)).any()):
        return native
    is_categorical = np.isin(np.arange(native.shape[1]), list(levels))
    return np.where(is_missing & is_categorical, UNSEEN, native)


def one_hot(table: Table, levels: Mapping[int, Levels], adjustments: Sequence[Floats] | None = None) -> Table:
    """Expand a native table. `UNSEEN` gets its column's `missing_pattern`, and NaN is NaN throughout.

    `adjustments` come first: for each column, what fills a gap, what is subtracted, and what that is divided by.
    """
    if not (levels or adjustments):
        return table
    counts = np.full(table.shape[1], -1, np.int64)
    patterns = [_NUMERIC_PATTERN] * table.shape[1]
    for index, column in levels.items():
        counts[index] = len(column.values)
        patterns[index] = column.missing_pattern
    return _core.encode(plain_array(table), counts, np.concatenate(patterns), adjustments, lambda: 1)
