"""Finding the header and the start of the data in the first records of a text file or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from synoro.io._cells import PADDING, classify_cell, infer_type
from synoro.io._limits import check_shape
from synoro.io._options import ReadOptions
from synoro.reporting import shortened

SAMPLE_ROWS = 100
BLANK_CELL = r"|:?---[-+:]*|={3,}|_{3,}|\*{3,}"
_YEARS = range(1800, 2101)
_VALUE_TYPES = ("number", "date", "time")
_FRACTION = re.compile(r"[.,]\d")
_COMMENT_PREFIX = re.compile("^# (?!of )")
_PLACEHOLDER = re.compile(r"(?i)unknown|refused|pending|error|other|tbd|n\.?d\.?|not? .*|[<>≤≥~].*")
_ORANGE_TYPE = re.compile(r"c(ontinuous)?|d(iscrete)?|s(tring)?|t(ime)?|\S+( \S+)+|")
_ORANGE_ROLES = {"class", "meta", "ignore", "weight"}


class Record(NamedTuple):
    line: int
    fields: list[str]
    offset: int = 0  # in bytes


class Layout(NamedTuple):
    names: list[str]  # empty where the file has none
    types: list[str]  # as inferred from the sample
    first_record: Record
    sample: list[list[str]]
    skipped_lines: list[int]
    discrete_columns: Sequence[str]


def is_blank(fields: Sequence[str]) -> bool:
    """Whether a row is empty or a horizontal rule."""
    return all(re.fullmatch(BLANK_CELL, field.strip(PADDING)) for field in fields)


def is_comment(fields: Sequence[str], width: int) -> bool:
    """Whether a row starts with "#" and does not fill the table's columns, as "#ff0000,red" does."""
    is_marked = bool(fields) and fields[0].startswith("#") and classify_cell(fields[0]) != "missing"
    return is_marked and (len(fields) != width or (bool(re.match("#+ ", fields[0])) and not any(fields[1:])))


def get_modal_width(rows: Iterable[Sequence[str]]) -> int:
    """Return the most frequent width above 1, since titles and notes can outnumber the rows."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (width > 1, counts[width], width))


def find_layout(
    records: Iterable[Record], options: ReadOptions, allows_row_names: bool, merged_rows: Mapping[int, list[str]] | None
) -> Layout:
    """For a sheet, `merged_rows` has the rows with cells merged across columns, with the value in each column."""
    head = _take_sample(records, options)
    filled = [record for record in head if not is_blank(record.fields)]
    if not filled:
        raise ValueError("It has no rows.")
    sample = _Sample([row for row in filled if row.line >= int(options.header or 0)] or filled, options)
    rows = [row for row in filled if row.line == options.header or not is_comment(row.fields, sample.width)] or filled
    if allows_row_names and sample.has_row_names(rows):
        rows[0].fields.insert(0, "")
    index = _find_header(rows, sample, options)
    discrete_columns = []
    if index is None:
        first_record = _find_first_data_row(rows, sample, options)
        names, header_lines = _get_commented_names([row for row in filled if row.line < first_record.line], sample)
    else:
        names, header_lines = _join_header_rows(rows, index, sample, merged_rows)
        sample.apply_declared_types(names, options)
        following = [record for record in head if record.line > header_lines[-1]]
        if _has_orange_rows(following):
            declared = zip(names, following[0].fields, strict=False)
            discrete_columns = [name for name, kind in declared if kind[:1] in ("d", "s") or " " in kind]
            del following[:2]
        elif len(following) > 1 and _is_unit_row(following[0], names, sample, options):
            del following[0]
        if not any(record.fields for record in following):
            raise ValueError(f"It has a header on line {header_lines[0]:,} but no rows. If not, give header=False.")
        first_record = following[0]
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]
    if any(names[sample.width :]) or (names and any(any(fields[len(names) :]) for fields in sample.rows)):
        row = next(row for row in rows if row.line >= first_record.line and len(row.fields) == sample.width)
        raise make_width_error(row, len(names))
    skipped_rows = [row for row in filled if row.line < first_record.line and row.line not in header_lines]
    if options.header is None:
        _check_no_data_skipped(skipped_rows, first_record)
    names = (names + [""] * sample.width)[: sample.width]
    data = [row.fields for row in rows if row.line >= first_record.line and len(row.fields) == sample.width]
    return Layout(names, sample.types, first_record, data, [row.line for row in skipped_rows], discrete_columns)


def make_width_error(record: Record, width: int) -> ValueError:
    return ValueError(
        f"Line {record.line:,} has {len(record.fields):,} field{'s' * (len(record.fields) != 1)}, but the table has "
        f"{width:,}. Fix the line or list it in skip=, or give sep= or header= if those were inferred wrongly."
    )


def _check_no_data_skipped(skipped_rows: list[Record], first_record: Record) -> None:
    """Titles and metadata start with text, so several rows that start with a value are another table."""
    lines = [line for line, fields, _ in skipped_rows if any(fields[1:]) and classify_cell(fields[0]) in _VALUE_TYPES]
    if len(lines) > 1:
        raise ValueError(
            f"Lines {lines[0]:,} to {lines[-1]:,} hold data above the table whose rows start on line "
            f"{first_record.line:,}. Give the header's line with header=, or list the other table's lines in skip=."
        )


def _take_sample(records: Iterable[Record], options: ReadOptions) -> list[Record]:
    head = []
    row_count = 0
    for line, fields, offset in records:
        check_shape(1, len(fields))
        if (fields or options.keeps_all_rows) and line not in options.skip:
            head.append(Record(line, [field.strip(PADDING) for field in fields], offset))
            row_count += line >= int(options.header or 0) and any(fields) and not re.match("#+( |$)", fields[0])
        if row_count == SAMPLE_ROWS:
            break
    return head


class _Sample:
    """The width and the column types of the sampled rows, against which a row is compared."""

    def __init__(self, records: list[Record], options: ReadOptions) -> None:
        rows = [record.fields for record in records if not is_comment(record.fields, 0)] or [records[-1].fields]
        self.width = get_modal_width(rows[len(rows) // 4 :])
        regular = [fields for fields in rows if len(fields) == self.width]
        self.rows = regular[min(len(regular) // 2, 10) :]
        self.types = [infer_type(cells) for cells in zip(*self.rows[:: len(self.rows) // 10 + 1], strict=True)]
        self._filled_width = sum(map(any, zip(*self.rows, strict=True)))
        self._missing = options.missing or ()

    def apply_declared_types(self, names: list[str], options: ReadOptions) -> None:
        """Any word can be data in a column that `text` or the model declares to be text."""
        for index, name in enumerate(names[: self.width]):
            if (expected := options.get_expected_format(name)) and expected.type == "text":
                self.types[index] = "text"

    def get_values(self, fields: list[str]) -> list[str]:
        """Return the cells that have the type of their column, other than text."""
        pairs = zip(fields, self.types, strict=False)
        return [cell for cell, kind in pairs if kind != "text" and classify_cell(cell) == kind]

    def has_values(self, row: Record) -> bool:
        return bool(self.get_values(row.fields))

    def has_only_labels(self, row: Record) -> bool:
        """Whether a row has only names, or years where no other row has only years."""
        if not self.has_values(row):
            return self.count_words(row) > 1
        others = (fields for fields in self.rows if fields is not row.fields)
        return _are_years(self.get_values(row.fields)) and not any(map(_are_years, map(self.get_values, others)))

    def find_recurring(self, fields: list[str]) -> list[bool]:
        """Return which cells occur in their column in a different row, as categories do and names do not."""
        columns = zip(*(other for other in self.rows if other != fields), strict=True)
        return [bool(cell) and cell in cells for cell, cells in zip_longest(fields, columns, fillvalue=())]

    def count_words(self, row: Record) -> int:
        """Count the cells that cannot be data: they differ in type from their column, and do not recur in it."""
        is_word = [
            kind != "text" and cell not in self._missing and classify_cell(cell) not in (kind, "missing")
            for cell, kind in zip(row.fields, self.types, strict=False)
        ]
        recurring = self.find_recurring(row.fields) if any(is_word) else []
        if any(recurring) and row.fields in self.rows:
            return 0
        return sum(word and not recurs for word, recurs in zip(is_word, recurring, strict=False))

    def is_wide(self, row: Record) -> bool:
        # A column of row names often has no name itself.
        filled_count = sum(map(bool, row.fields)) + (not row.fields[0])
        return 2 * filled_count > self._filled_width - (filled_count > 1 and len(row.fields) == self.width)

    def has_row_names(self, rows: list[Record]) -> bool:
        """Whether the header lacks a name for a first column of unique values, as R's `write.table` writes it."""
        is_short = [len(row.fields) for row in rows[:2]] == [self.width - 1, self.width]
        is_unique = len({fields[0] for fields in self.rows}) == len(self.rows)
        return is_short and is_unique and any(fields[-1] for fields in self.rows) and not self.count_words(rows[1])


def _find_first_data_row(rows: list[Record], sample: _Sample, options: ReadOptions) -> Record:
    """Skip the titles above a table without a header. A spreadsheet pads them to the table's width."""
    full_rows = [row for row in rows if len(row.fields) == sample.width and any(row.fields[1:])]
    first_cells = [row.fields[0] for row in full_rows]
    for index, row in enumerate(rows):
        is_word = sample.count_words(row) > 0
        if len(row.fields) != sample.width and (is_word or not sample.has_values(row)):
            continue
        cell = row.fields[0]
        if len(full_rows) < 2 or row.line >= full_rows[0].line or cell in first_cells or classify_cell(cell) != "text":
            return row
        is_phrase = cell.count(" ") > max(other.count(" ") for other in first_cells)
        has_empty_row_below = full_rows[0].line - row.line > rows.index(full_rows[0]) - index
        if has_empty_row_below and full_rows[1].line == full_rows[0].line + 1:
            continue
        # Among integers, a single word can be a category.
        if is_word and (is_phrase or not all(map(str.isdecimal, first_cells))):
            continue
        if options.header is None and (is_word or is_phrase):
            raise ValueError(
                f"Line {row.line:,} could be a title or data: {shortened(cell)}. List it in skip=, or give "
                "header=False to keep it."
            )
        return row
    return rows[0]


def _find_header(rows: list[Record], sample: _Sample, options: ReadOptions) -> int | None:
    """Return the index in `rows` of the row with the column names."""
    if isinstance(options.header, bool):
        return 0 if options.header else None
    if options.header is not None:
        if options.header not in (lines := [row.line for row in rows]):
            raise ValueError(f"Line {options.header:,}, which header= names, is empty.")
        return lines.index(options.header)
    if expected_names := set(map(str.casefold, options.expected_formats or ())):
        matches = [index for index, row in enumerate(rows) if expected_names <= set(map(str.casefold, row.fields))]
        if matches or all(re.fullmatch(r"column\d+", name) for name in expected_names):
            return min(matches, default=None)
    ranks: dict[int, tuple[int, ...]] = {}
    data_indices: list[int] = []
    for index, row in enumerate(rows):
        if sample.is_wide(row) and (word_count := sample.count_words(row)):
            is_adjacent = any(other.line == row.line + 1 for other in rows[index + 1 : index + 2])
            is_uncommented = not _COMMENT_PREFIX.match(row.fields[0])
            ranks[index] = (word_count, is_uncommented, len({*row.fields, ""}) + (not row.fields[0]), is_adjacent)
        elif sample.is_wide(row) and len(row.fields) >= sample.width - (not sample.rows[0][-1]):
            data_indices.append(index)
        if data_indices[-2:] == [index - 1, index]:
            break
    candidates = sorted([*data_indices[:1], *sorted(ranks, key=ranks.__getitem__, reverse=True)[:1]]) or [0]
    return next((index for index in candidates if _is_header(rows[index], sample, index > candidates[0])), None)


def _is_header(row: Record, sample: _Sample, follows_data: bool) -> bool:
    is_only_index_typed = not row.fields[0] and set(sample.types[1:]) == {"text"}  # pandas and R leave it unnamed
    if set(sample.types) == {"text"} or (is_only_index_typed and not follows_data):
        is_header = _classify_text_row(row, sample)
    elif follows_data:
        is_header = None if sample.count_words(row) and not sample.has_values(row) else False
    else:
        is_header = _classify_typed_row(row, sample)
    if is_header is None:
        raise ValueError(
            f"Line {row.line:,} could be the header or data: {shortened(row.fields)}. Give header={row.line} or "
            "header=False."
        )
    return is_header


def _classify_text_row(row: Record, sample: _Sample) -> bool | None:
    """Return whether the row names columns of text, or None if that is ambiguous."""
    recurring = sample.find_recurring(row.fields)
    if 2 * sum(recurring) >= sum(map(bool, row.fields)):
        return False
    # In a column of unique values, no cell recurs, so only the categorical columns are evidence.
    columns = zip(recurring, zip(*sample.rows, strict=True), strict=False)
    evidence = [recurs for recurs, cells in columns if 2 * len(set(cells)) <= len(cells)]
    return None if evidence and all(evidence) else True


def _classify_typed_row(row: Record, sample: _Sample) -> bool | None:
    """Return whether the row names columns of numbers or dates, or None if that is ambiguous."""
    values = sample.get_values(row.fields)
    word_count = sample.count_words(row)
    other_rows = [fields for fields in sample.rows if fields is not row.fields]
    columns = list(zip(*other_rows, strict=True))
    has_pandas_names = columns and row.fields == ["", *map(str, range(sample.width - 1))]
    if word_count > len(values) or (has_pandas_names and _classify_labels(list(columns[0])) == "sequence"):
        return True
    other_values = list(map(sample.get_values, other_rows))
    labels = _classify_labels(values)
    if not labels or labels in map(_classify_labels, other_values):
        return None if word_count else False
    if word_count:
        return True
    if labels == "years":
        has_other_years = any(_are_years([value]) for value in chain.from_iterable(other_values))
        return True if len(values) > 1 + has_other_years else None
    fraction_counts = [sum(bool(_FRACTION.search(cell)) for cell in cells) for cells in columns]
    if len(values) < 3 or not (values[0] == "0" or any(fraction_counts)):
        return False
    # A short sequence can be data, unless one of its columns has no other integer.
    return True if len(values) > 4 or len(other_rows) in fraction_counts else None


def _are_years(values: list[str]) -> bool:
    return all(len(value) == 4 and value.isdecimal() and int(value) in _YEARS for value in values)


def _classify_labels(values: list[str]) -> str | None:
    """Return "years" or "sequence" if the values are integers that could name columns."""
    if not values or not all(value.isdecimal() and len(value) < 9 for value in values):
        return None
    steps = {int(right) - int(left) for left, right in pairwise(values)}
    if _are_years(values):
        return "years" if all(step > 0 for step in steps) or all(step < 0 for step in steps) else None
    return "sequence" if len(steps) == 1 and min(steps) > 0 else None


def _get_commented_names(preamble: list[Record], sample: _Sample) -> tuple[list[str], list[int]]:
    """Return the names in a comment above the data, as `numpy.savetxt` writes them, and its line."""
    for line, fields, _ in preamble[-1:]:
        names = re.findall(r"[^\s,;]+", " ".join(fields).lstrip("#"))
        if fields[0].startswith("#") and len(names) == sample.width:
            return names, [line]
    return [], []


def _join_header_rows(
    rows: list[Record], index: int, sample: _Sample, merged_rows: Mapping[int, list[str]] | None
) -> tuple[list[str], list[int]]:
    """Return the names and their lines. A row of group names is joined to the row below it."""
    for upper, lower in pairwise(rows[max(index - 1, 0) : index + 2]):
        pairs = list(zip_longest(upper.fields, lower.fields, fillvalue=""))
        counts = Counter(lower.fields)
        if lower is rows[index]:
            # In a sheet, group names are spaced out even if they are not merged.
            is_spaced = merged_rows is not None and "\t\t" in "\t".join(upper.fields).strip("\t")
            needs_join = is_spaced or any(group and (not name or counts[name] > 1) for group, name in pairs)
            needs_join = needs_join and (sample.has_only_labels(upper) or not sample.has_values(upper))
        else:
            needs_join = any(name and not group for group, name in pairs[1:])
        is_merged = upper.line in (merged_rows or ())
        is_header_pair = lower.line == upper.line + 1 and any(upper.fields[1:])
        if (needs_join or is_merged) and is_header_pair and (lower is rows[index] or sample.has_only_labels(lower)):
            groups = (merged_rows or {}).get(upper.line) or _fill_right(upper.fields)
            joined = zip_longest(groups, lower.fields, fillvalue="")
            return [name if name == group else f"{group} {name}" for group, name in joined], [upper.line, lower.line]
    first_name, *names = rows[index].fields
    if first_name == "#" and len(names) == sample.width:
        return names, [rows[index].line]
    return [_COMMENT_PREFIX.sub("", first_name), *names], [rows[index].line]


def _fill_right(cells: list[str]) -> list[str]:
    filled = [""]
    for cell in cells:
        filled.append(cell or filled[-1])
    return filled[1:]


def _has_orange_rows(records: list[Record]) -> bool:
    """Whether the records start with the row of types and the row of roles of Orange's .tab format."""
    if len(records) < 3:
        return False
    types, roles = (record.fields for record in records[:2])
    has_roles = not any(roles) or not _ORANGE_ROLES.isdisjoint(roles)
    return has_roles and any(map(str.isalpha, types)) and all(map(_ORANGE_TYPE.fullmatch, types))


def _is_unit_row(row: Record, names: list[str], sample: _Sample, options: ReadOptions) -> bool:
    if set(row.fields) == {"", "-"} and set(sample.types) != {"text"}:
        return True
    word_count = sample.count_words(row)
    if not word_count or sample.has_values(row) or is_blank(row.fields) or is_comment(row.fields, sample.width):
        return False
    if options.keeps_all_rows and not any(cell[:1] in ("(", "[") for cell in row.fields):
        # A row to predict may have an invalid value, or any text in the columns that pass through.
        model_cells = (
            cell for cell, name in zip(row.fields, names, strict=False) if not options.is_passed_through(name)
        )
        if word_count == 1 or not any(model_cells):
            return False
    texts = [cell for cell, kind in zip(row.fields, sample.types, strict=False) if kind == "text"]
    has_text = any(classify_cell(cell) != "missing" and cell[0] not in "([" for cell in texts)
    if not has_text and not any(map(_PLACEHOLDER.fullmatch, row.fields)):
        return True
    if options.header is None and not options.expected_formats and (word_count > 1 or sample.width == 2):
        raise ValueError(
            f"Line {row.line:,} could be data, units or the header: {shortened(row.fields)}. Give the header's line "
            "with header=, and list any line that is not data in skip=."
        )
    return False
