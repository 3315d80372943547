"""What a column's values are: numbers, dates or levels."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from synoro.reporting import shortened
from synoro.tables._integers import check_no_column_collision, convert_to_integers, has_large_values, is_large
from synoro.tables.arrays import Floats
from synoro.tables.sources import Coded, Column, Dates, from_pandas_times

_NUMBERS = (float, int, Decimal, np.bool_, Real)
_NUMERAL = re.compile(r"\s*[-+]?(\d+|\d*[.,]\d+)([eE][-+]?\d+)?\s*")
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(?P<offset>Z|[-+][\d:]+)?)?\s*")
# Up to this many whole numbers, written as text, are taken for codes.
MOST_CODES = 20
_MISSING = np.array([np.nan])


def is_gap(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    same = value == value
    return value is None or not (same is True or same is np.True_)


def get_present_values(column: Coded) -> list[Any]:
    """The distinct values that occur in some row and are not missing."""
    return [value for value, _ in count_present_values(column)]


def count_present_rows(column: Coded) -> int:
    return sum(count for _, count in count_present_values(column))


def count_present_values(column: Coded) -> list[tuple[Any, int]]:
    """Each of `get_present_values`, with its number of rows."""
    counts = np.bincount(column.codes + 1, minlength=len(column.distinct) + 1)[1:]
    pairs = zip(column.distinct, counts.tolist(), strict=True)
    return [(value, count) for value, count in pairs if count and not is_gap(value)]


def recognised(column: Column, name: str) -> Column:
    """A training column of objects as numbers or dates, if that is what it holds."""
    if not isinstance(column, Coded) or column.categorical:
        return column
    if column.may_hold_numerals and (numbers := parse_numerals(column.distinct)) is not None:
        return _expand_numbers(column, numbers, name)
    values = [value for value in column.distinct if not is_gap(value)]
    if not values:
        return column
    if all(isinstance(value, (*_NUMBERS, timedelta, time)) for value in values):
        return as_numbers(column, name)
    if 2 * sum(map(_is_date, values)) > len(values):
        return as_dates(column, name)
    _refuse_numbers_as_text(values, name)
    return column


def as_numbers(column: Column, name: str) -> Floats:
    if isinstance(column, Dates):
        raise ValueError(f"Column {name} holds dates, but it held numbers in training.")
    if not isinstance(column, Coded):
        return column
    return _expand_numbers(column, np.array([_number(value, name) for value in column.distinct], np.float64), name)


def parse_numerals(texts: list[Any]) -> Floats | None:
    try:
        return np.array(texts, np.float64)
    except ValueError:
        return None


def _expand_numbers(column: Coded, numbers: Floats, name: str) -> Floats:
    """Each row's number, given those of the distinct values."""
    if len(numbers) > 1 and has_large_values(numbers):
        large_values = (column.distinct[code] for code in np.flatnonzero(is_large(numbers)))
        check_no_column_collision(convert_to_integers(large_values), name)
    return np.concatenate([numbers, _MISSING])[column.codes]


def as_dates(column: Column, name: str) -> Dates:
    if isinstance(column, Dates):
        return column
    import pandas as pd

    codes, distinct, *_ = as_coded(column)
    values = [None if is_gap(value) else _moment(value) for value in distinct]
    stray = next((value for value in values if value is not None and not _is_date(value)), None)
    if stray is not None:
        raise ValueError(
            f"Column {name} must hold dates, such as '2024-01-31', or gaps, but it holds {shortened(stray)}."
        )
    offsets = {_offset(value) for value in values if value is not None}
    if None in offsets and len(offsets) > 1:
        raise ValueError(f"Column {name} has a time zone on some dates and not on others.")
    # Text that crosses a change of the clocks has several offsets.
    in_utc = len(offsets) > 1 and len({getattr(value, "tzinfo", value) for value in values if value is not None}) > 1
    try:
        dates = from_pandas_times(pd.to_datetime([*values, None], format="ISO8601", utc=in_utc))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {name} holds an impossible date: {str(error).splitlines()[0].partition('. ')[0]}"
        ) from None
    assert isinstance(dates, Dates)
    return Dates(dates.seconds[codes], dates.zone)


def as_coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    if isinstance(column, Dates):
        codes, seconds, *_ = as_coded(column.seconds)
        return Coded(codes, [None if is_gap(at) else datetime(1970, 1, 1) + timedelta(seconds=at) for at in seconds])
    distinct, codes = np.unique(column, return_inverse=True)
    return Coded(codes, distinct.tolist())


def _moment(value: Any) -> Any:
    """Text without its padding, or the start of a pandas period."""
    return value.strip() if isinstance(value, str) else getattr(value, "start_time", value)


def _is_date(value: Any) -> bool:
    value = _moment(value)
    return isinstance(value, (date, np.datetime64)) or (isinstance(value, str) and bool(_ISO_DATE.fullmatch(value)))


def _offset(value: Any) -> object:
    if isinstance(value, str):
        return match["offset"] if (match := _ISO_DATE.fullmatch(value)) else None
    return value.utcoffset() if isinstance(value, datetime) else None


def _number(value: Any, name: str) -> float:
    if is_gap(value):
        return np.nan
    try:
        if isinstance(value, time):
            return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
        return value.total_seconds() if isinstance(value, timedelta) else float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"Column {name} must hold numbers, but it holds {shortened(value)}.") from None


def _refuse_numbers_as_text(values: list[Any], name: str) -> None:
    """One stray mark, such as "?", makes text of a whole column. Coding it as levels would quietly lose its order."""
    stray = next((value for value in values if isinstance(value, complex)), None)
    if stray is not None:
        raise ValueError(f"Complex data not supported: column {name} holds {stray!r}.")
    numerals = [value for value in values if _NUMERAL.fullmatch(str(value))]
    fractions = any(re.search(r"[.,]\d*[1-9]", str(numeral)) for numeral in numerals)
    if 2 * len(numerals) > len(values) and (fractions or len(numerals) > MOST_CODES):
        stray = next((value for value in values if not _NUMERAL.fullmatch(str(value))), None)
        what = f"as text, such as {shortened(numerals[0])}" if stray is None else f"mixed with {shortened(stray)}"
        raise ValueError(
            f"Column {name} holds numbers {what}. Convert it to numbers, with NaN for a gap, or make it categorical "
            "if they are codes."
        )
