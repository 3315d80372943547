"""What is known of a file before it is read: the caller's options, and the formats of a model's training file."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from synoro.parameters import COUNT, FLAG, NONE, Rule, check_parameters, integer, one_of


def _list_of(description: str, rule: Rule) -> Rule:
    return Rule(description, lambda value: isinstance(value, list | tuple | set | range) and all(map(rule[1], value)))


_STRING = Rule("a string", lambda value: isinstance(value, str))
_STRINGS = _list_of("a list of strings", _STRING)
_OPTION_RULES = {
    "format": NONE | one_of("csv", "excel", "parquet", "arff", "libsvm"),
    "encoding": NONE | _STRING,
    "sep": NONE | Rule("one character", lambda value: isinstance(value, str) and len(value.strip('"\r\n')) == 1),
    "decimal": NONE | one_of(".", ","),
    "header": NONE | FLAG | COUNT,
    "skip": _list_of("a list of line numbers", COUNT),
    "missing": NONE | _STRINGS,
    "text": _STRINGS,
    "dayfirst": NONE | FLAG,
    "century": NONE | integer("a year from 1000 to 9900", lambda value: 1000 <= value <= 9900),
    "sheet": NONE | _STRING,
    "n_features": NONE | COUNT,
}
_RECORD_RULES = {"missing": _OPTION_RULES["missing"], "decimal": _OPTION_RULES["decimal"]}
_COLUMN_RULES = {
    "type": NONE | one_of("number", "boolean", "date", "time", "text"),
    "decimal": _OPTION_RULES["decimal"],
    "has_thousands": FLAG,
    "unit": NONE | _STRING,
    "date_format": NONE | one_of(*(form.replace("/", mark) for form in ("%d/%m/%Y", "%m/%d/%Y") for mark in "/.-")),
    "century": _OPTION_RULES["century"],
    "keeps_na": FLAG,
}


class ColumnFormat(NamedTuple):
    """How a column is written. None stands for unknown."""

    type: str | None = None
    decimal: str | None = None
    has_thousands: bool = False
    unit: str | None = ""
    date_format: str | None = None
    century: int | None = None
    keeps_na: bool = False  # whether NA is a value, as it is among country codes


class ReadOptions(NamedTuple):
    """The parameters of `read_table`, and for prediction the columns that the model needs, by name, also casefolded."""

    format: str | None
    encoding: str | None
    sep: str | None
    decimal: str | None
    header: int | bool | None
    skip: Collection[int]
    missing: Collection[str] | None
    text: Collection[str]
    dayfirst: bool | None
    century: int | None
    sheet: str | None
    n_features: int | None = None
    expected_formats: Mapping[str, ColumnFormat] | None = None
    keeps_all_rows: bool = False

    def validate(self) -> None:
        check_parameters("read_table", self._asdict(), _OPTION_RULES)

    def get_expected_format(self, name: str) -> ColumnFormat | None:
        if name.casefold() in map(str.casefold, self.text):
            return ColumnFormat("text")
        formats = self.expected_formats or {}
        return formats.get(name) or formats.get(name.casefold())

    def is_passed_through(self, name: str) -> bool:
        return bool(self.expected_formats) and self.get_expected_format(name) is None


def parse_reading_record(record: Any) -> dict[str, ColumnFormat]:
    """Validate the record of how a training file was read, and return its columns' formats."""
    try:
        check_parameters("its reading record", record, _RECORD_RULES)
        formats = {name: ColumnFormat(**fields) for name, fields in record["columns"].items()}
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"Its reading record is malformed: {error!r}.") from None
    for column_format in formats.values():
        check_parameters("its reading record", column_format._asdict(), _COLUMN_RULES)
    return formats
