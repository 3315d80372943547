"""Converting Arrow columns to a data frame, by inference or by the formats of a training file."""

import re
import unicodedata
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synoro.io._cells import PADDING, get_missing_tokens, infer_type
from synoro.io._dates import parse_dates, parse_seconds
from synoro.io._numbers import CURRENCIES, THOUSANDS_SEPARATORS, has_match, parse_numbers, strip_unit
from synoro.io._options import ColumnFormat, ReadOptions
from synoro.io._rows import RawTable, release_memory
from synoro.reporting import shortened
from synoro.tables.kinds import MOST_CODES
from synoro.threads import thread_count

_MIN_ROWS_FOR_PARALLEL = 20_000
_SAMPLE_CELLS = 30
_DISTINCTNESS_SAMPLE_CELLS = 2000
_REGION_CODE = "^([A-Z]{2}|EMEA|APAC|LATAM)$"
_DATE_LIKE_CODE = r"^\d\d(\.(00|1[3-9]|[2-9]\d)\.|-(00|3[2-9]|[4-9]\d)-)\d\d$|^(00|3[2-9]|[4-9]\d)[-.]\d\d[-.]\d\d$"
_IDENTIFIER = re.compile(r"[A-Za-z]{1,3}-?\d+[A-Za-z]?|\d+[A-Za-z]")


def build_frame(table: RawTable, options: ReadOptions) -> tuple[pd.DataFrame, dict[str, ColumnFormat]]:
    """Return the frame and the format of each column."""
    options = options._replace(text=[*options.text, *table.layout.discrete_columns])
    cells_by_name: dict[str, Any] = {}
    for number, (header_name, cells) in enumerate(zip(table.layout.names, table.columns, strict=True), 1):
        name = make_unique_name(header_name or f"column{number}", number, cells_by_name)
        # Separators at the ends of the lines make a column with neither a name nor values.
        is_optional = not header_name and (any(table.layout.names) or number == len(table.columns))
        if not is_optional or options.get_expected_format(name) or _has_values(cells):
            cells_by_name[name] = cells
    table.columns.clear()

    def convert_column(name: str) -> Column:
        # Each input is released once it is converted, so that the table is never in memory twice.
        column = Column(name, cells_by_name.pop(name), table.lines, options, table.decimal)
        release_memory(len(table.lines))
        return column

    with ThreadPoolExecutor(thread_count(None)) as pool:
        map_columns: Any = pool.map if len(table.lines) >= _MIN_ROWS_FOR_PARALLEL else map
        columns = list(map_columns(convert_column, list(cells_by_name)))
    decimals = {column.format.decimal for column in columns}
    # In prediction, other columns overrule a saved separator only if they contradict their own.
    unexpected = {column.format.decimal for column in columns if column.format.decimal != column.expected.decimal}
    for column in columns:
        column.resolve_decimal(_get_sole_decimal(unexpected), table.default_decimal)
        if column.format.type == "number" and not column.format.decimal:
            column.format = column.format._replace(decimal=_get_sole_decimal(decimals))
    frame = pd.DataFrame({column.name: column.array for column in columns}, copy=False)
    return frame, {column.name: column.format for column in columns}


def make_unique_name(name: str, column_number: int, used_names: Container[str]) -> str:
    while name in used_names:
        name = f"{name} ({column_number})"
    return name


def _get_sole_decimal(decimals: set[str | None]) -> str | None:
    return None if {".", ","} <= decimals else next(filter(None, decimals), None)


def _has_values(cells: Any) -> bool:
    return has_match(cells, f"[^{PADDING}]") if cells.type == pa.string() else cells.null_count < len(cells)


def convert_to_pandas(array: Any) -> Any:
    """Numbers with nulls become floats, unless those would merge long integers."""
    numbers = np.require(array.to_numpy(zero_copy_only=False), requirements="W")
    if array.null_count and pa.types.is_integer(array.type) and (np.abs(numbers) >= 2**53).any():
        return array.to_pandas(types_mapper=lambda _: pd.Int64Dtype()).array
    return numbers


class Column:
    """Sets `array` and `format`. Text is parsed once for each distinct value."""

    def __init__(self, name: str, cells: Any, lines: Any, options: ReadOptions, parsed_decimal: str = "") -> None:
        expected = options.get_expected_format(name)
        self.name = name
        self.expected = expected or ColumnFormat(unit=None)
        self.format = ColumnFormat("text")
        self._is_inferred = expected is None
        self._lines = lines
        self._options = options
        self._readings: dict[str, Any] = {}
        if cells.type != pa.string():
            self._check_unit("", cells)
            self.format = ColumnFormat("number", (parsed_decimal or None) if cells.type == pa.float64() else None)
            self.array = convert_to_pandas(cells)
        elif options.is_passed_through(name):
            self.array = pc.if_else(pc.equal(cells, ""), None, cells).to_pandas().array
        else:
            self._indices, dictionary = _encode_cells(cells)
            self._texts = _normalize_text(dictionary)
            self._values = _mask_tokens(self._texts, get_missing_tokens(options))
            column_type = self.expected.type or self._infer_type()
            parsers = {"number": self._parse_numbers, "date": self._parse_dates, "text": self._parse_text}
            self.array = parsers.get(column_type, lambda: self._parse_booleans_or_times(column_type))()
            if not self._readings:
                del self._indices, self._texts, self._values

    def _infer_type(self) -> str:
        is_valid = self._values.is_valid().to_numpy(zero_copy_only=False)
        indices = self._indices if is_valid.all() else self._indices[is_valid[self._indices]]
        if not len(indices):
            texts = _mask_tokens(self._texts, get_missing_tokens(self._options, is_text=True))
            return "text" if self._is_inferred and has_match(texts, "[A-Za-z]") else "number"
        positions = np.linspace(0, len(indices) - 1, min(len(indices), _SAMPLE_CELLS)).astype(int)
        return infer_type(self._values.take(indices[positions]).to_pylist()).partition(" ")[0]

    def _parse_text(self, is_categorical: bool = False) -> Any:
        tokens = get_missing_tokens(self._options, is_text=True)
        texts = _mask_tokens(self._texts, tokens)
        keeps_na = self.expected.keeps_na
        if self._options.missing is None and not self._options.expected_formats:
            keeps_na = texts.null_count < len(texts) and pc.all(pc.match_substring_regex(texts, _REGION_CODE)).as_py()
        if keeps_na:
            texts = _mask_tokens(self._texts, [token for token in tokens if token != "NA"])
        self.format = ColumnFormat("text", keeps_na=keeps_na)
        # Numerals are made categorical, or an estimator would reject them as numbers that were read wrongly.
        numeral_fraction = pc.mean(pc.match_substring_regex(texts, r"^[-+]?[\d.,]+$")).as_py() or 0
        cells = texts.cast(pa.large_string()).take(self._indices)
        is_categorical = is_categorical or self.expected.type == "text" or numeral_fraction > 0.5
        return (cells.dictionary_encode() if is_categorical else cells).to_pandas().array

    def _parse_booleans_or_times(self, column_type: str) -> Any:
        values = [value or "" for value in self._values.to_pylist()]
        if column_type == "time":
            parsed = pd.to_timedelta(list(map(parse_seconds, values)), unit="s").round("us").as_unit("us").array
        else:
            meanings = {"true": True, "false": False} | ({} if self._is_inferred else {"1": True, "0": False})
            parsed = pd.array([meanings.get(value.lower()) for value in values], "boolean")
        if self._find_invalid(parsed).any():
            return self._parse_text() if self._is_inferred else self._reject(parsed, f"a {column_type}")
        self.format = ColumnFormat(column_type)
        cells = parsed.take(self._indices)
        return cells.to_numpy(bool) if column_type == "boolean" and not self._values.null_count else cells

    def _parse_dates(self) -> Any:
        self.format = ColumnFormat("date")
        with suppress(pa.ArrowInvalid):
            return convert_to_pandas(self._values.cast(pa.timestamp("us")).take(self._indices))
        if self._is_inferred and self._options.dayfirst is None and has_match(self._values, _DATE_LIKE_CODE):
            return self._parse_text()
        try:
            dates, self.format = parse_dates(self._values.to_pylist(), self._options, self.expected)
        except ValueError as error:
            raise ValueError(f"Column {shortened(self.name)} {error}.") from None
        if self._find_invalid(dates).any():
            date_format = self.format.date_format
            self._reject(dates, f"a date in the format {date_format} (see dayfirst=)" if date_format else "a date")
        return dates.take(self._indices)

    def _parse_numbers(self) -> Any:
        self._digits = self._values
        unit = ""
        if has_match(self._values, r"[^-+.,\deE ]|-$"):
            self._digits, unit = strip_unit(self._values)
        readings = {decimal: parse_numbers(self._digits, decimal) for decimal in ".,"}
        best = min(readings.values(), key=lambda numbers: numbers.null_count)
        is_invalid = self._find_invalid(best.to_numpy(zero_copy_only=False))
        if self._is_inferred and self._is_categorical(best, is_invalid, unit):
            return self._parse_text(is_categorical=not unit)
        if is_invalid.any():
            self._reject(best.to_numpy(zero_copy_only=False), f"a number in {unit!r}" if unit else "a number")
        self._check_unit(unit, best)
        self.format = ColumnFormat("number", unit=unit)
        valid = {decimal: numbers for decimal, numbers in readings.items() if numbers.null_count == best.null_count}
        if decimal := self._options.decimal:
            if decimal not in valid:
                self._reject(readings[decimal].to_numpy(zero_copy_only=False), f"a number with decimal={decimal!r}")
            return self._select_reading(readings[decimal], decimal)
        if len(valid) == 1:
            return self._select_reading(best, next(iter(valid)))
        if has_match(self._digits, "[.,]"):
            self._readings = readings
        return self._select_reading(best, None)

    def _is_categorical(self, numbers: Any, is_invalid: Any, unit: str) -> bool:
        """Whether a column of mostly numerals holds codes, rather than quantities with some invalid cells."""
        digits = self._digits.filter(numbers.is_valid())
        has_fractions = has_match(digits, r"[.,]\d*[1-9]")
        is_plain = not unit and not has_match(digits, r"\D")
        if is_plain and (has_match(digits, r"^0\d") or numbers.type == pa.float64()):
            return True
        if not has_fractions and len(digits) <= MOST_CODES:
            return bool(is_invalid.any()) or unit[:1].isalpha()
        counts = np.bincount(self._indices)
        invalid_values = self._values.filter(is_invalid)
        if not len(invalid_values) or infer_type(invalid_values[:_SAMPLE_CELLS].to_pylist()).startswith("number"):
            return False
        lengths = pc.min_max(pc.binary_length(digits)).as_py()
        may_be_identifiers = is_plain and (lengths["min"] == lengths["max"] > 3 or counts.max() == 1)
        if may_be_identifiers and any(map(_IDENTIFIER.fullmatch, invalid_values[:_SAMPLE_CELLS].to_pylist())):
            return True
        return len(invalid_values) > 3 and counts[is_invalid].sum() > 0.05 * len(self._indices)

    def resolve_decimal(self, file_decimal: str | None, default_decimal: str | None) -> None:
        """Choose the reading of a column in which each value, such as 1.234, is valid with both separators."""
        if not self._readings:
            return
        is_ambiguous = pc.match_substring_regex(self._digits, "[.,]").fill_null(False).to_numpy(zero_copy_only=False)
        separator = "." if "." in self._digits[is_ambiguous.argmax()].as_py() else ","
        decimal = self.expected.decimal or default_decimal
        if not file_decimal and separator != decimal and not self.expected.has_thousands:
            raise ValueError(
                f"{self._describe_cell(is_ambiguous)}, in which {separator!r} could separate decimals or thousands. "
                "Give decimal='.' or decimal=','."
            )
        decimal = file_decimal or decimal or "."
        self.array = self._select_reading(self._readings[decimal], decimal)

    def _select_reading(self, numbers: Any, decimal: str | None) -> Any:
        if decimal:
            has_thousands = has_match(self._digits, THOUSANDS_SEPARATORS[decimal])
            self.format = self.format._replace(decimal=decimal, has_thousands=has_thousands)
        array = convert_to_pandas(numbers.take(self._indices))
        return array / 100 if self.format.unit == "%" else array

    def _check_unit(self, unit: str, numbers: Any) -> None:
        """A number without its unit or currency is the same number, but one without its percent sign is ambiguous."""
        expected = self.expected.unit
        is_different = expected not in (None, unit) and numbers.null_count < len(numbers)
        if is_different and (expected == "%" or (unit and (expected or unit not in CURRENCIES))):
            now, before = (f"in {symbol!r}" if symbol else "without a unit" for symbol in (unit, expected))
            raise ValueError(f"Column {shortened(self.name)} is {now}, but it was {before} in training. Convert it.")

    def _find_invalid(self, parsed: Any) -> Any:
        return pd.isna(parsed) & self._values.is_valid().to_numpy(zero_copy_only=False)

    def _describe_cell(self, is_selected: Any) -> str:
        row = is_selected[self._indices].argmax()
        value = self._texts[self._indices[row]].as_py()
        return f"Line {self._lines[row]:,} has {shortened(value)} in column {shortened(self.name)}"

    def _reject(self, parsed: Any, description: str) -> None:
        remedy = ", or list the column in text=." if self._is_inferred else "."
        raise ValueError(
            f"{self._describe_cell(self._find_invalid(parsed))}, which is not {description}. Fix it, or list it in "
            f"missing= if it marks a missing value{remedy}"
        )


def _encode_cells(cells: Any) -> tuple[Any, Any]:
    """Return each cell's index in a dictionary. For mostly distinct cells, that is the column itself."""
    step = len(cells) // _DISTINCTNESS_SAMPLE_CELLS
    if step > 10:
        sample = pa.concat_arrays([chunk[::step] for chunk in cells.chunks])
        if len(sample.unique()) == len(sample):
            return np.arange(len(cells), dtype=np.int32), cells.combine_chunks()
    encoded = cells.dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def _normalize_text(values: Any) -> Any:
    values = pc.utf8_trim(values, PADDING)
    if pc.all(pc.string_is_ascii(values)).as_py():
        return values
    return pa.array([unicodedata.normalize("NFC", value).replace("\u00a0", " ") for value in values.to_pylist()])


def _mask_tokens(values: Any, tokens: list[str]) -> Any:
    is_token = pc.is_in(values, pa.array(tokens))
    return pc.if_else(is_token, None, values) if is_token.true_count else values
