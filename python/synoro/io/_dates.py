"""Dates, times of day and durations."""

import re
from datetime import date
from typing import Any

import pandas as pd

from synoro.io._options import ColumnFormat, ReadOptions
from synoro.reporting import shortened, warn

MAX_YEARS_AHEAD = 20
_POSIX_CENTURY = 1969
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = r"(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)(:(?P<second>[0-5]\d([.,]\d+)?))?\s?(?P<period>[AP]M)?"
_TIME = re.compile(rf"((?P<days>-?\d{{1,5}}) days?,? \+?|(?P<sign>-))?{_CLOCK}", re.IGNORECASE)
_DATE_PATTERNS = [
    re.compile(rf"{pattern}([T ,]+{_CLOCK} ?(?P<zone>Z|UTC|[-+]\d\d(:?\d\d)?)?)?", re.IGNORECASE)
    for pattern in (
        # With dots or dashes and a short year, unpadded parts such as 1.2.10 are a version or a code.
        rf"(?=\d+/|\d\d.\d\d.|.*\d{{4}})(?P<left>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark){_YEAR}",
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)[- ]{_MONTH},?[- ]{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",
    )
]


def match_date(cell: str) -> dict[str, Any] | None:
    return next((match.groupdict() for pattern in _DATE_PATTERNS if (match := pattern.fullmatch(cell))), None)


def parse_seconds(cell: str) -> float | None:
    """Parse a time of day or a duration."""
    match = _TIME.fullmatch(cell)
    if match is None:
        return None
    hours = 24 * int(match["days"] or 0) + _get_hour(match.groupdict())
    seconds = 3600 * hours + 60 * int(match["minute"]) + float((match["second"] or "0").replace(",", "."))
    return -seconds if match["sign"] else seconds


def _get_hour(parts: dict[str, Any]) -> int:
    hour = int(parts["hour"] or 0)
    return hour % 12 + 12 * (parts["period"].upper() == "PM") if parts["period"] and hour <= 12 else hour


def parse_dates(values: list[str | None], options: ReadOptions, expected: ColumnFormat) -> tuple[Any, ColumnFormat]:
    """Return the dates, with NaT for invalid ones, and their format. An error's message continues a column's name."""
    dates = [match_date(value or "") for value in values]
    year_last = {value: parts for value, parts in zip(values, dates, strict=True) if parts and "left" in parts}
    date_format = _choose_date_format(year_last, options, expected.date_format) if year_last else None
    century = options.century or expected.century
    zones = {parts["zone"] for parts in dates if parts}
    if None in zones and len(zones) > 1:
        raise ValueError("has a time zone on some dates and not on others")
    texts = [parts and _format_iso_date(parts, date_format, century) for parts in dates]
    parsed = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=len(zones) > 1)
    return parsed.as_unit("us").array, ColumnFormat("date", date_format=date_format, century=century and int(century))


def _format_iso_date(parts: dict[str, Any], date_format: str | None, century: int | None) -> str:
    if "left" in parts:
        order = ("day", "month") if date_format and date_format.startswith("%d") else ("month", "day")
        parts = parts | dict(zip(order, (parts["left"], parts["middle"]), strict=True))
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        first_year = century or _POSIX_CENTURY
        year = first_year + (year - first_year) % 100
        if century is None and year > date.today().year + MAX_YEARS_AHEAD:
            raise ValueError(
                f"has the two-digit year {parts['year']}, which could be {year - 100} or {year}. Give the earliest "
                "year that the dates can have, as in century=1900"
            )
    month = parts["month"] if parts["month"].isdecimal() else _MONTHS.index(parts["month"].casefold()) + 1
    clock = f"{_get_hour(parts):02}:{parts['minute'] or '00'}:{(parts['second'] or '00').replace(',', '.')}"
    return f"{year:04}-{month:0>2}-{parts['day']:0>2}T{clock}{(parts['zone'] or '').upper().replace('UTC', 'Z')}"


def _choose_date_format(dates: dict[Any, dict[str, Any]], options: ReadOptions, saved: str | None) -> str | None:
    """Decide the order of day and month. The result is None if the order makes no difference."""
    dayfirst = options.dayfirst
    mark = next(iter(dates.values()))["mark"]
    if dayfirst is None and saved and all(parts["mark"] in saved for parts in dates.values()):
        return saved
    if dayfirst is None:
        lefts, middles, years = ({int(parts[key]) for parts in dates.values()} for key in ("left", "middle", "year"))
        # In 23-01-25, 23-01-26 and 23-01-27, the part that varies least is probably the year.
        may_start_with_year = mark != "." and len(lefts) < len(years) and max(years) <= 31 and max(middles) <= 12
        ambiguous = [value for value, parts in dates.items() if int(parts["left"]) != int(parts["middle"])]
        if not ambiguous:
            return None
        if (max(lefts) > 12) != (max(middles) > 12) and not may_start_with_year:
            dayfirst = max(lefts) > 12
        elif mark == "." and not saved:
            dayfirst = True
            if options.keeps_all_rows:
                warn(
                    f"The model has no format for {shortened(ambiguous[0])}, so the day is read first (see dayfirst=)."
                )
        else:
            raise ValueError(
                f"holds dates such as {shortened(ambiguous[0])}, in which the order of the parts is ambiguous. Give "
                "dayfirst=True or dayfirst=False, or list the column in text="
            )
    return ("%d/%m/%Y" if dayfirst else "%m/%d/%Y").replace("/", mark)
