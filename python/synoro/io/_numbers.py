"""Numbers with either decimal separator, thousands separators, a currency or a unit."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

THOUSANDS_SEPARATORS = {".": "[,' ]", ",": "[.' ]"}
CURRENCIES = frozenset("$€£¥₹₽₩₺")
_MAX_LENGTH = 64


def _build_pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:{THOUSANDS_SEPARATORS[decimal]}\d{{3}})+"
    lakh = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    return rf"(?:(?:{grouped}{lakh}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|(?i:infinity|inf)"


_PATTERNS = {decimal: _build_pattern(decimal) for decimal in ".,"}
_CURRENCY = f"[{''.join(sorted(CURRENCIES))}]"
_AFFIXED = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+]?) ?(?P<prefix>{_CURRENCY}?) ?(?P<inner_sign>-?)"
    rf"(?P<digits>(?a:{_PATTERNS['.']}|{_PATTERNS[',']}))"
    rf"(?P<trailing_sign>-?) ?(?P<suffix>%|{_CURRENCY}|(?<= )(?:°|[^\W\d])[\w/.]*|)(?(bracket)\))"
)


def split_number(cell: str) -> tuple[str, str] | None:
    """Return the signed digits and the unit, or None if `cell` is not a number."""
    normalized = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")
    match = _AFFIXED.fullmatch(normalized) if len(normalized) <= _MAX_LENGTH else None
    if match is None:
        return None
    is_negative = match["bracket"] or "-" in match.group("sign", "inner_sign", "trailing_sign")
    return ("-" if is_negative else "") + match["digits"], match["prefix"] + match["suffix"]


def strip_unit(values: Any) -> tuple[Any, str]:
    """Return the digits of the values that have the most frequent unit, and that unit. A currency sign is optional."""
    numbers = [split_number(value or "") for value in values.to_pylist()]
    counts = Counter(number[1] for number in numbers if number)
    unit = max(counts, key=lambda unit: (unit in CURRENCIES, counts[unit]), default="")
    accepted_units = (unit, "") if unit in CURRENCIES else (unit,)
    digits = [number[0] if number and number[1] in accepted_units else None for number in numbers]
    return pa.array(digits, values.type), unit


def parse_numbers(values: Any, decimal: str) -> Any:
    """Return integers if possible and otherwise floats, with null where a value is not a number under `decimal`."""
    is_number = pc.match_substring_regex(values, f"^[-+]?(?:{_PATTERNS[decimal]})$")
    digits = pc.replace_substring_regex(pc.if_else(is_number, values, None), rf"\+|{THOUSANDS_SEPARATORS[decimal]}", "")
    if not has_match(digits, r"[^-\d]"):
        with suppress(pa.ArrowInvalid):
            return digits.cast(pa.int64())
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def has_match(values: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())
