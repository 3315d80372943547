"""The levels of a nominal column, and how later values are matched to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from synoro.reporting import listed, warn
from synoro.tables.arrays import Floats
from synoro.tables.kinds import count_present_rows, count_present_values, is_gap
from synoro.tables.sources import Coded

Level: TypeAlias = str | int | float | bool

UNSEEN = -1.0
"""The code of a value that matches no level. That of a gap is NaN."""


_are_expected = ContextVar("unseen_levels_are_expected", default=False)


@contextmanager
def expecting_unseen_levels(are_expected: bool = True) -> Iterator[None]:
    """For a model that was fitted on part of a table and is asked about the rest, which is no mistake of the user's."""
    token = _are_expected.set(are_expected)
    try:
        yield
    finally:
        _are_expected.reset(token)


@dataclass(eq=False)
class Levels:
    """The values that training rows have, and the share of the rows that has each.

    The values are sorted, except that an ordered categorical keeps its own order.
    """

    values: tuple[Level, ...]
    shares: Floats
    missing_pattern: Floats  # The one-hot encoding of a missing or unseen value. Fitting makes it all zeros.

    @classmethod
    def learn(cls, column: Coded) -> "Levels":
        counts: Counter[Level] = Counter()
        for value, count in count_present_values(column):
            counts[_plain(value)] += count
        row_count = counts.total()
        values = tuple(
            counts if column.is_ordered else sorted(counts, key=lambda value: (isinstance(value, str), value))
        )
        return cls(values, np.array([counts[value] / row_count for value in values]), np.zeros(len(values)))

    def codes(self, column: Coded, name: str) -> Floats:
        """Each row's place among the levels."""
        table = [self._code(value) for value in column.distinct]
        codes = np.array([*table, np.nan])[column.codes]
        # A categorical column may list values that no row has.
        if UNSEEN in table and UNSEEN in codes and not _are_expected.get():
            unseen = [column.distinct[place] for place in np.unique(column.codes[codes == UNSEEN])]
            warn(
                f"Column {name} has values that match no single training level, and count as missing: {listed(unseen)}."
            )
        return codes

    def _code(self, value: Any) -> float:
        if is_gap(value):
            return np.nan
        exact = self._exactly.get(_plain(value))
        return self._loosely.get(spelling(value), UNSEEN) if exact is None else exact

    @cached_property
    def _exactly(self) -> dict[Level, float]:
        return {value: float(code) for code, value in enumerate(self.values)}

    @cached_property
    def _loosely(self) -> dict[str, float]:
        codes: dict[str, float] = {}
        for code, spelt in enumerate(map(spelling, self.values)):
            codes[spelt] = UNSEEN if spelt in codes else float(code)
        return codes

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values, "shares": self.shares, "missing_pattern": self.missing_pattern}


def are_identifiers(levels: int, rows: float, categorical: bool) -> bool:
    return (levels > 20 and levels > 0.9 * rows) or (levels > 200 and levels > 0.5 * rows and not categorical)


def check_not_identifiers(column: Coded, levels: Levels, title: str) -> None:
    category_count = len(levels.values)
    row_count = count_present_rows(column)
    if are_identifiers(category_count, row_count, column.categorical):
        raise ValueError(
            f"Column {title} has {category_count:,} different values in {row_count:,} rows, so it looks like "
            "identifiers or free text, which say nothing about new rows. Drop it, or turn it into numbers or fewer "
            "levels."
        )


def lookalikes(values: Iterable[Any]) -> list[Any]:
    """The first two that are probably one word typed in two ways. Single letters may well differ by case."""
    seen: dict[str, Any] = {}
    for value in values:
        if isinstance(value, str) and seen.setdefault(key := spelling(value).rstrip("."), value) != value and key[1:]:
            return [seen[key], value]
    return []


def _plain(value: Any) -> Level:
    if isinstance(value, (np.number, np.bool_, np.str_)):
        value = value.item()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if type(value) in (str, int, float, bool) else str(value)


def spelling(value: Any) -> str:
    """What is left without case, accents, padding, or the difference between 1, 1.0 and "1"."""
    # Greek, for one, drops its accents in capitals.
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", str(_plain(value)))).casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.split()))
