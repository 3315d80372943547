"""The type of a single cell, and the tokens for a missing value."""

from collections import Counter
from collections.abc import Iterable

from synoro.io._dates import match_date, parse_seconds
from synoro.io._numbers import split_number
from synoro.io._options import ReadOptions

PADDING = " \t\r\n\x1a\u00a0\u2007\u202f\u3000\u200b\ufeff"
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_NOT_AVAILABLE = ("NA", "N/A", "n/a", "N.A.", "n.a.", "<NA>")
_MISSING = ("", "?", "NaN", "nan", "NAN", "NULL", "null", "Null", "\\N", *_NOT_AVAILABLE, *_SPREADSHEET_ERRORS)
# In a text column, each of these can be a category.
_MISSING_IF_TYPED = (
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "..",
    "na",
    "None",
    "none",
    "NONE",
    "missing",
    "Missing",
    "NaT",
)
_ALL_MISSING = frozenset(_MISSING + _MISSING_IF_TYPED)


def get_missing_tokens(options: ReadOptions, is_text: bool = False) -> list[str]:
    if options.missing is not None:
        return ["", *options.missing]
    return list(_MISSING if is_text else _ALL_MISSING)


def classify_cell(cell: str) -> str:
    """Return "missing", "number", "boolean", "time", "date" or "text". A unit word is appended, as in "number kg"."""
    if cell in _ALL_MISSING:
        return "missing"
    if cell.isascii() and cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return "number"
    if number := split_number(cell):
        return f"number {number[1]}" if number[1][:1].isalpha() else "number"
    if cell.lower() in ("true", "false"):
        return "boolean"
    if parse_seconds(cell) is not None:
        return "time"
    return "date" if match_date(cell) else "text"


def infer_type(cells: Iterable[str]) -> str:
    """Return the type of over half of the cells that are not missing, or else "text"."""
    counts = Counter(map(classify_cell, cells))
    del counts["missing"]
    return next((cell_type for cell_type, count in counts.items() if 2 * count > counts.total()), "text")
