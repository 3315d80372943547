"""Detecting the delimiter and the quoting of a text file, and splitting it into records."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from synoro.io._cells import classify_cell
from synoro.io._layout import SAMPLE_ROWS, Record, get_modal_width
from synoro.io._source import Source

_DELIMITERS = "\t;|, "  # in order of preference; the space stands for any run of spaces and tabs
_MAX_SAMPLE_LINES = 10_000
_UNSPLIT_FIELD = re.compile(r'[\t;|"]|,(?! )|^[-+.\d]+ +[-+.\d]+( |$)')
_QUOTED = {
    quote: re.compile(rf"(?<![^\s;|,]){quote}(?:[^{quote}\\]|\\.|{quote}{quote})*+{quote}(?![^\s;|,])", re.DOTALL)
    for quote in "\"'"
}


class QuoteError(ValueError):
    pass


class Dialect(NamedTuple):
    delimiter: str
    quote: str | None = '"'
    has_escapes: bool = False
    has_padded_quotes: bool = False


def list_dialects(source: Source, start: int, delimiter: str | None) -> list[Dialect]:
    """Return the dialects to try, in order. The first that parses the complete file is its dialect."""
    text = "\n".join(_sample_lines(source, start))
    is_single_quoted = "'" in text and _QUOTED["'"].search(text) and not _QUOTED['"'].search(text)
    quote = "'" if is_single_quoted else '"'
    if delimiter is None:
        masked_lines = (_QUOTED[quote].sub('"', text) if quote in text else text).split("\n")[:SAMPLE_ROWS]
        delimiter = max(_DELIMITERS, key=lambda candidate: _score_delimiter(masked_lines, candidate))
        if delimiter == "\t" and " " not in text and _evens_widths(text, delimiter, r"\t(?=\t)"):
            delimiter = " "  # The repeated tabs align the columns.
    boundary = r"[ \t]" if delimiter == " " else re.escape(delimiter)
    if is_single_quoted and not re.search(rf"(?m)(^|{boundary}) *'.*'({boundary}|$)", text):
        quote = '"'  # The single quotes are inside fields.
    # A path can end with a backslash, so one before a delimiter is an escape only if that evens the widths.
    has_escapes = f"\\{quote}" in text or _evens_widths(text, delimiter, re.escape(f"\\{delimiter}"))
    dialects = [Dialect(delimiter, quote, has_escapes=True)] if has_escapes else []
    dialects += [Dialect(delimiter, quote), Dialect(delimiter), Dialect(delimiter, has_escapes=True)]
    dialects.append(Dialect(delimiter, has_padded_quotes=True))
    if delimiter == "\t":
        # Tabs need no quoting, so many programs write the quotes of a text as they are.
        dialects.append(Dialect(delimiter, quote=None))
    return list(dict.fromkeys(dialects))


def _sample_lines(source: Source, start: int) -> list[str]:
    """Return the first lines that are not comments. They do not end inside a quoted field of several lines."""
    sample = []
    is_in_quotes = False
    row_count = 0
    for content in source.iter_lines(start):
        line = content.decode().rstrip("\r\n")
        if not is_in_quotes and (not line.strip() or re.match(r"#+( |$)", line)):
            continue
        sample.append(line)
        if line.count('"') % 2:
            is_in_quotes = not is_in_quotes and bool(re.search(r'(?<![^\s;|,])"', line))
        row_count += not is_in_quotes
        if row_count == SAMPLE_ROWS or len(sample) > _MAX_SAMPLE_LINES // (1 if is_in_quotes else 2):
            break
    return sample


def _evens_widths(text: str, delimiter: str, pattern: str) -> bool:
    """Whether removing the matches of `pattern` makes unequal numbers of delimiters per line equal."""
    if not re.search(pattern, text):
        return False
    before = _QUOTED['"'].sub('"', text)
    after = re.sub(pattern, "", before)
    width_counts = [len({line.count(delimiter) for line in version.split("\n")}) for version in (before, after)]
    return width_counts[0] > width_counts[1] == 1


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Score for equal widths, and for fields that are values. In `lines`, a lone quote stands for a quoted field."""
    rows = [line.split(None if delimiter == " " else delimiter) for line in lines]
    table = list(dropwhile(lambda fields: len(fields) < 2, rows))
    split_rows = [fields for fields in table if len(fields) > 1]
    has_single_name = len(rows[0]) == 1 and lines[0] != '"'
    is_number_column = has_single_name and all(classify_cell(line) != "text" for line in lines[1:])  # such as 1,5
    if 2 * len(split_rows) <= len(table) or len(split_rows) < min(len(rows) - 1, 2) or is_number_column:
        return 0
    width = get_modal_width(table)
    table = list(dropwhile(lambda fields: len(fields) != width, table))
    regular = [fields for fields in table if len(fields) == width]
    cells = [cell.strip() for fields in regular[:: -(len(regular) // 4 + 1)] for cell in fields[:10]]
    texts = [cell for cell in cells if cell != '"' and classify_cell(cell) == "text"]
    has_values = len(texts) < len(cells)
    purity = 1 - sum(bool(_UNSPLIT_FIELD.search(text)) for text in texts) / len(cells)
    score = len(regular) / len(table) * (2 * has_values + 2 * purity + len(regular) / len(rows))
    if delimiter != " ":
        return score
    # Text has spaces too, so they separate only values, or several columns in every line.
    is_table = 2 * len(regular) > len(table) if has_values else len(regular) == len(rows) and width > 2
    if not is_table or has_single_name:
        return 0
    return score * (0.4 if re.search("[,;]", "".join(texts)) else 0.9)


def iter_records(source: Source, dialect: Dialect, start: int, first_line: int) -> Iterator[Record]:
    end = start
    line_number = first_line

    def iter_lines() -> Iterator[str]:
        nonlocal end
        for line in source.iter_lines(start):
            end += len(line)
            if b"\0" in line:
                raise ValueError(f"Line {line_number:,} has a zero byte. The file is damaged, or needs encoding=.")
            yield _normalize_line(line.decode().rstrip("\r\n"), dialect) + "\n"

    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        iter_lines(),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.has_escapes else None,
        skipinitialspace=True,
        strict=True,
    )
    offset = start
    try:
        for fields in reader:
            yield Record(line_number, fields, offset)
            line_number = first_line + reader.line_num
            offset = end
    except csv.Error:
        raise QuoteError(f"Line {line_number:,} has a quote that is not closed, or text after one.") from None


def _normalize_line(line: str, dialect: Dialect) -> str:
    """Rewrite what the csv module has no option for."""
    if dialect.has_escapes:
        # R escapes only quotes, so any other backslash is a character of the text.
        line = re.sub(rf"(\\[\\\"',{re.escape(dialect.delimiter)}])|\\", lambda match: match[1] or "\\\\", line)
    if dialect.has_padded_quotes:
        line = re.sub(rf'("[^"]*")(?: +(?={re.escape(dialect.delimiter)}|$))?', r"\1", line)
    if dialect.delimiter == " " and "\t" in line:
        line = re.sub(r'("[^"]*")|\t', lambda match: match[1] or " ", line)
    return line.strip(" ") if dialect.delimiter == " " else line
