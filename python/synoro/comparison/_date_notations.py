"""Dates that are written as text or numbers. They are read only to find the order of a table's rows."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from synoro.tables import Floats
from synoro.tables.kinds import is_gap

_TIME_NAME = re.compile(r"date|time|year|month|day|period|(?<![a-z])(yr|dt|ts)(?![a-z])", re.IGNORECASE)
_YEAR_RANGE = (1800, 2100)
# A year alone is not among them, since it is as often an attribute of a row, such as a year of birth.
_NUMERIC_DATE_RANGES = (
    (1800_01, 2100_12),  # YYYYMM
    (1800_01_01, 2100_12_31),  # YYYYMMDD
    *((3e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)),  # Unix time, from seconds to nanoseconds
)
_DATE_LIKE = re.compile(r"\d{4}|\d[-/. ]\w+[-/. ]\d")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_QUARTER = r"^(\d{4})[- ]?Q([1-4])$"
# For text without its time of day, and with one space for each separator.
_DATE_FORMATS = (
    *(f"{day_and_month} {year}" for day_and_month in ("%m %d", "%d %m", "%d %b", "%b %d") for year in ("%Y", "%y")),
    *("%d %B %Y", "%B %d %Y", "%Y %m %d", "%Y %m", "%YM%m", "%m %Y", "%b %Y", "%B %Y"),
)


def has_time_name(name: Any) -> bool:
    return isinstance(name, str) and _TIME_NAME.search(name) is not None


def parse_date_notations(series: pd.Series) -> Iterator[Floats]:
    """Yields each possible reading of `series` as dates, as numbers that increase with time, or NaN."""
    first_text = next((str(value).strip() for value in series if not is_gap(value)), "")
    if series.dtype.kind in "fiu" or (first_text.isdecimal() and has_time_name(series.name)):
        numbers = pd.to_numeric(series, errors="coerce").astype(np.float64)
        if any(low <= numbers.min() and numbers.max() <= high for low, high in _NUMERIC_DATE_RANGES):
            yield numbers.to_numpy()
    elif _DATE_LIKE.search(first_text):
        codes, distinct = series.factorize()
        for times in _parse_texts(pd.Series([str(value).strip() for value in distinct]), first_text):
            yield np.append(times, np.nan)[codes]


def _parse_texts(texts: pd.Series, first_text: str) -> Iterator[Floats]:
    """`first_text` decides which formats are tried."""
    if _ISO_DATE.match(first_text):
        yield _parse_seconds(texts, "ISO8601")
    elif re.match(_QUARTER, first_text):
        parts = texts.str.extract(_QUARTER).astype(np.float64)
        yield (4 * parts[0] + parts[1]).to_numpy()
    else:
        first_date = _normalize_dates(pd.Series([first_text]))
        for date_format in _DATE_FORMATS:
            if not np.isnan(_parse_seconds(first_date, date_format)[0]):
                yield _parse_seconds(_normalize_dates(texts), date_format)


def _normalize_dates(texts: pd.Series) -> pd.Series:
    return texts.str.replace(r"[T ,]+\d+:.*", "", regex=True).str.replace(r"[-/., ]+", " ", regex=True)


def _parse_seconds(texts: pd.Series, date_format: str) -> Floats:
    dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    # A code such as 1001-2 also parses, as a month.
    dates = dates.where(dates.dt.year.between(*_YEAR_RANGE)) if date_format != "ISO8601" else dates
    return (dates - dates.min()).dt.total_seconds().to_numpy(np.float64)
