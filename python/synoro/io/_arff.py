"""Weka's ARFF files, dense and sparse, and KEEL's variant of them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synoro.io._dates import MAX_YEARS_AHEAD
from synoro.io._libsvm import MAX_DENSE_CELLS, make_sparse_column
from synoro.io._limits import check_shape
from synoro.reporting import shortened

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
_FIELD = re.compile(rf"(?:^|,)\s*+((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_FIELDS |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"}
_DATE_FIELDS |= {"Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "EEE": "%a", "EEEE": "%A"}
_EXPECTED = {"nominal": "one of its declared categories", "numeric": "a number", "date": "a date in its format"}


class _Attribute(NamedTuple):
    name: str
    type: str  # "numeric", "nominal", "string" or "date"
    argument: str = ""  # the list of categories, or the date format


def is_arff(lines: Iterable[bytes]) -> bool:
    first_line = next((line for line in map(bytes.strip, lines) if line and not line.startswith(b"%")), b"")
    return bool(re.match(rb"(?i)@relation\b", first_line))


def read_arff(text: str) -> pd.DataFrame:
    lines = _iter_lines(text)
    attributes, target = _parse_header(lines)
    width = len(attributes)
    line_numbers = []
    row_indices = []
    fields: list[str] = []
    for line_number, line in lines:
        try:
            indices, row = _split_sparse_row(line, width) if line[0] == "{" else (None, _split_dense_row(line, width))
        except ValueError as error:
            raise ValueError(f"Line {line_number:,} {error}.") from None
        line_numbers.append(line_number)
        row_indices.append(indices)
        fields += row
    if not line_numbers:
        raise ValueError("It has no rows after @data.")
    all_indices = np.arange(width)
    column_indices = [all_indices if indices is None else indices for indices in row_indices]
    rows = np.repeat(np.arange(len(line_numbers)), list(map(len, column_indices)))
    columns = np.concatenate(column_indices)
    entries_by_column = np.split(
        np.argsort(columns, kind="stable"), np.bincount(columns, minlength=width).cumsum()[:-1]
    )
    is_sparse = len(fields) < len(line_numbers) * width > MAX_DENSE_CELLS
    sparse_names = {attribute.name for attribute in attributes if is_sparse and _is_numeric(attribute)} - {target}
    check_shape(len(line_numbers), width - len(sparse_names))
    cells = np.array(fields, object)
    line_array = np.array(line_numbers)
    arrays = {}
    for attribute, entries in zip(attributes, entries_by_column, strict=True):
        values = _parse_values(attribute, cells[entries], line_array[rows[entries]])
        if attribute.name in sparse_names:
            arrays[attribute.name] = make_sparse_column(np.asarray(values[:-1], float), rows[entries], len(line_array))
        else:
            positions = np.full(len(line_array), len(entries))
            positions[rows[entries]] = np.arange(len(entries))
            arrays[attribute.name] = values.take(positions)
    frame = pd.DataFrame(arrays, copy=False)
    frame.attrs = {"target": target}
    return frame


def _is_numeric(attribute: _Attribute) -> bool:
    return attribute.type == "numeric" or _TOKEN.findall(attribute.argument) == ["0", "1"]


def _iter_lines(text: str) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if "%" in line and (match := _BEFORE_COMMENT.match(line)):
            line = match[0]
        if line := line.strip(" \t\f\x1a"):
            yield line_number, line


def _parse_header(lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], str]:
    """Consume the lines up to @data. Return the attributes and the name of the target."""
    declarations: list[tuple[int, list[str]]] = []
    for line_number, line in lines:
        if line.lower() == "@data":
            break
        if line.startswith("@") or not declarations:
            declarations.append((line_number, []))
        declarations[-1][1].append(line)
    else:
        raise ValueError("It has no @data line.")
    attributes: dict[str, _Attribute] = {}
    output = None
    for line_number, parts in declarations:
        line = " ".join(parts)
        try:
            if match := _ATTRIBUTE.fullmatch(line):
                if (name := _unquote(match[1])) in attributes:
                    raise ValueError(f"declares {shortened(name)} a second time")
                attributes[name] = _parse_attribute(name, match[2])
            elif re.match(r"(?i)@outputs?\s", line):
                output = _unquote(_TOKEN.findall(line)[-1])
            elif not re.match(r"(?i)@(relation|inputs?)\b", line):
                raise ValueError(f"should declare an @attribute, but it is {shortened(line)}")
        except ValueError as error:
            raise ValueError(f"Line {line_number:,} {error}.") from None
    if not attributes:
        raise ValueError("It declares no @attribute.")
    return list(attributes.values()), output if output in attributes else list(attributes)[-1]


def _parse_attribute(name: str, declaration: str) -> _Attribute:
    if match := re.fullmatch(r"\{(.*)\}[^{}]*", declaration):
        return _Attribute(name, "nominal", match[1])
    if re.match(r"(?i)(numeric|real|integer)\b", declaration):
        return _Attribute(name, "numeric")
    if re.match(r"(?i)string\b", declaration):
        return _Attribute(name, "string")
    if not (match := re.fullmatch(r"(?i)date\b\s*(.*)", declaration)):
        raise ValueError(f"declares the type {shortened(declaration)}, not numeric, string, date or {{categories}}")
    date_format = re.sub(r"'([^']*)'|([A-Za-z])\2*", _translate_date_field, _unquote(match[1]).replace("%", "%%"))
    if len(set(directives := re.findall("%.", date_format))) < len(directives):
        raise ValueError("has a field twice in its date format")
    return _Attribute(name, "date", date_format or "ISO8601")


def _translate_date_field(match: re.Match[str]) -> str:
    if match[1] is None and match[0] not in _DATE_FIELDS:
        raise ValueError(f"has {shortened(match[0])} in its date format, which is not supported")
    return _DATE_FIELDS[match[0]] if match[1] is None else match[1]


def _split_dense_row(line: str, width: int) -> list[str]:
    """Fields keep their quotes, which distinguish a category named '?' from a missing value."""
    has_quotes = "'" in line or '"' in line
    fields = _FIELD.findall(line) if has_quotes else line.split(",")
    if len(fields) != width:
        # Weka takes any run of commas, spaces and tabs as one separator.
        fields = fields[:-1] if len(fields) == width + 1 and not fields[-1] else _TOKEN.findall(line)
    if has_quotes and any(field[:1] in ("'", '"') and not re.fullmatch(_QUOTED, field) for field in fields):
        raise ValueError("has a quote that is not closed, or text after one")
    if len(fields) > width and fields[width].startswith("{"):
        raise ValueError("gives its row a weight, which a table cannot hold; make the weights an attribute")
    if len(fields) != width:
        raise ValueError(f"has {len(fields):,} values, but {width:,} attributes are declared")
    return fields


def _split_sparse_row(line: str, width: int) -> tuple[Any, list[str]]:
    tokens = _TOKEN.findall(line[1:-1])
    if not line.endswith("}") or len(tokens) % 2 or not all(map(str.isdecimal, tokens[::2])):
        raise ValueError("should be {index value, ...}, with no weight after it")
    indices = list(map(int, tokens[::2]))
    if max(indices, default=0) >= width:
        raise ValueError(f"uses index {max(indices)}, but only {width:,} attributes are declared")
    if len(set(indices)) < len(indices):
        raise ValueError("uses an index twice")
    return np.array(indices, np.intp), tokens[1::2]


def _unquote(field: str) -> str:
    field = field.strip()
    if len(field) < 2 or field[0] not in "'\"" or field[-1] != field[0]:
        return field
    text = re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", _unescape, field[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Java escapes surrogate pairs.


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])


def _parse_values(attribute: _Attribute, fields: Any, line_numbers: Any) -> Any:
    """Return the values, followed by the value of a sparse row that omits the attribute."""
    if attribute.type == "numeric":
        with suppress(ValueError):
            return np.append(np.where(fields == "?", "NaN", fields).astype(np.float64), 0)
    codes, distinct = pd.factorize(fields)
    values = [None if field.strip() in ("?", "", "<null>") else _unquote(field) for field in distinct]
    parsed: Any
    if attribute.type == "numeric":
        values = [None if value and value.lstrip("+-").lower() == "nan" else value for value in values]
        parsed = np.array([*map(_parse_float, values), 0])
    elif attribute.type == "nominal":
        tokens = _TOKEN.findall(attribute.argument) or [""]
        if not set(values) <= {None, *map(_unquote, tokens)}:
            tokens = _FIELD.findall(attribute.argument)  # unquoted categories with spaces
        dtype = _make_categorical_dtype(tuple(tokens))
        indices: dict[Any, int] = {
            category: index for index, category in enumerate(dict.fromkeys(map(_unquote, tokens)))
        }
        parsed = pd.Categorical.from_codes([*(indices.get(value, -1) for value in values), 0], dtype=dtype)
    elif attribute.type == "date":
        has_zones = "%z" in attribute.argument or any(re.search(r":\d\d(\.\d+)?[-+Z]", value or "") for value in values)
        dates = pd.to_datetime([*values, None], format=attribute.argument, errors="coerce", utc=has_zones)
        is_too_late = (dates.year > pd.Timestamp.now().year + MAX_YEARS_AHEAD) & ("%y" in attribute.argument)
        parsed = (dates.where(~is_too_late, dates - pd.DateOffset(years=100)) if is_too_late.any() else dates).array
    else:
        parsed = pd.Series([*values, None]).array
    for code in np.flatnonzero(pd.isna(parsed)[:-1] & pd.notna(values)):
        raise ValueError(
            f"Line {line_numbers[(codes == code).argmax()]:,} has {shortened(values[code])} for "
            f"{shortened(attribute.name)}, which is not {_EXPECTED[attribute.type]}."
        )
    return parsed.take(np.append(codes, len(values)))


@lru_cache
def _make_categorical_dtype(tokens: tuple[str, ...]) -> Any:
    """Sparse files repeat {0, 1} for thousands of attributes."""
    return pd.CategoricalDtype(list(dict.fromkeys(map(_unquote, tokens))))


def _parse_float(value: str | None) -> float:
    with suppress(ValueError):
        return float(value or "nan")
    return np.nan
