"""Removing the rows that cannot be data from a parsed text file or sheet."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synoro.io._cells import PADDING, classify_cell
from synoro.io._layout import BLANK_CELL, Layout
from synoro.io._numbers import parse_numbers, strip_unit
from synoro.io._options import ReadOptions
from synoro.reporting import warn

MAX_FOOTER_ROWS = 10
_MAX_LISTED_RANGES = 20
_NOTE = re.compile(r"(?i)(sources?|notes?|quelle|fuente|πηγή)\b.*:|\*.* |©|```|\(\d+ rows")
_MIN_ROWS_FOR_RELEASE = 10**6
_SUM_LABEL = r"(.* )?(sub)?totals?( .*)?|sum|summe|gesamt|totale|totaal|σύνολο|συνολο|σύνολα|итого|合计|合計"
_AGGREGATES = {
    _SUM_LABEL: np.sum,
    r"average|mean|μέσος όρος": np.mean,
    r"median": np.median,
    r"count": len,
    r"min(imum)?": np.min,
    r"max(imum)?": np.max,
}


@dataclass
class RawTable:
    """Arrow columns, which are text unless the parser typed them, and the line of each row."""

    layout: Layout
    columns: list[Any]
    lines: NDArray[np.intp]
    skipped_lines: list[int]
    decimal: str = ""  # the separator of the float columns, if they were parsed from text
    default_decimal: str | None = "."  # for a value such as 1.234, if no other value decides


def release_memory(row_count: int) -> None:
    """Arrow's allocator keeps freed memory. Returning it costs page faults later, so only a large table does."""
    if row_count >= _MIN_ROWS_FOR_RELEASE:
        pa.default_memory_pool().release_unused()


def is_note(cell: str, layout: Layout) -> bool:
    """Whether the first cell of a row below the table is a footnote."""
    return bool(_NOTE.match(cell)) or (layout.types[0] != "text" and classify_cell(cell) == "text")


def remove_non_data_rows(table: RawTable, options: ReadOptions) -> None:
    layout = table.layout
    other_count = len(table.columns) - 1
    is_removed = np.zeros(len(table.lines), bool)
    if other_count and not options.keeps_all_rows:
        is_removed[_find_rows(table, [BLANK_CELL] * len(table.columns))] = True
    if other_count:
        marked = _find_rows(table, ["#+( .*)?", *["" if layout.types[0] == "text" else ".*"] * other_count])
        is_removed[[index for index in marked if _is_comment(_get_row(table, index), layout)]] = True
    if any(
        kind not in ("text", classify_cell(name)) for name, kind in zip(layout.names, layout.types, strict=True) if name
    ):
        is_removed[_find_rows(table, [re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", name) for name in layout.names])] = True
    table.skipped_lines += table.lines[is_removed].tolist()
    _remove_rows(table, is_removed | np.isin(table.lines, list(options.skip)))
    _warn_of_lines(
        layout.skipped_lines + table.skipped_lines, "left out as titles, units, notes, repeated headers or empty rows"
    )
    if not len(table.lines):
        raise ValueError("It has a header but no rows.")
    if other_count:
        is_footer = np.zeros(len(table.lines), bool)
        row_count = _find_footnotes(table)
        is_footer[row_count:] = True
        if not options.keeps_all_rows:
            is_footer[_find_summary_rows(table, row_count)] = True
        _warn_of_lines(table.lines[is_footer].tolist(), "left out as totals or footnotes")
        _remove_rows(table, is_footer)


def _is_comment(cells: list[str], layout: Layout) -> bool:
    """Before valid values, a bare "#" or "####" is a suppressed value, or one that overflowed a sheet's column."""
    pairs = zip(cells[1:], layout.types[1:], strict=True)
    matches = [classify_cell(cell) == kind for cell, kind in pairs if cell and kind != "text"]
    return " " in cells[0] or not (matches and all(matches))


def _find_rows(table: RawTable, patterns: list[str]) -> NDArray[np.intp]:
    """Return the rows in which each cell matches its column's pattern. A typed cell has text only if it is not null."""
    pairs = list(zip(table.columns, patterns, strict=True))
    if any(column.type != pa.string() and not column.null_count and pattern != ".*" for column, pattern in pairs):
        return np.arange(0)
    indices = np.arange(len(table.lines))
    for column, pattern in pairs:
        if not len(indices):
            break
        cells = column.take(indices) if len(indices) < len(column) else column
        if column.type == pa.string():
            indices = indices[pc.match_substring_regex(cells, f"^[{PADDING}]*({pattern})[{PADDING}]*$").to_numpy()]
        elif pattern != ".*":
            indices = indices[cells.is_null().to_numpy() & bool(re.fullmatch(pattern, ""))]
    return indices


def _remove_rows(table: RawTable, is_removed: NDArray[np.bool_]) -> None:
    if is_removed.any():
        table.lines = table.lines[~is_removed]
        for index, column in enumerate(table.columns):
            table.columns[index] = column.filter(~is_removed)


def _get_row(table: RawTable, index: int) -> list[str]:
    values = (column[index].as_py() for column in table.columns)
    return ["" if value is None else str(value).strip(PADDING) for value in values]


def _find_footnotes(table: RawTable) -> int:
    """Return the index of the first of the trailing footnotes, or else the number of rows."""
    row_count = len(table.lines)
    while row_count > max(len(table.lines) - MAX_FOOTER_ROWS, 1):
        first_cell, *other_cells = _get_row(table, row_count - 1)
        if any(other_cells) or not is_note(first_cell, table.layout):
            break
        occurrence_count = pc.sum(pc.equal(table.columns[0], first_cell)).as_py() or 0
        if occurrence_count > 1 and not _NOTE.match(first_cell):
            break
        row_count -= 1
    return row_count


def _get_aggregate(label: str) -> Any:
    return next((function for key, function in _AGGREGATES.items() if re.fullmatch(rf"(?i)({key})\W*", label)), None)


def _find_summary_rows(table: RawTable, row_count: int) -> list[int]:
    """Return the rows that equal the aggregate that they name. They are searched for only if the last row names one."""
    last_row = _get_row(table, row_count - 1)
    label_index = next((index for index, cell in enumerate(last_row) if cell and classify_cell(cell) == "text"), 0)
    is_unlabeled = not last_row[label_index] and table.layout.types[0] == "text" and row_count > 3
    if table.columns[label_index].type != pa.string() or not (is_unlabeled or _get_aggregate(last_row[label_index])):
        return []
    labels = table.columns[label_index][:row_count]
    subtotals = np.flatnonzero(pc.match_substring_regex(labels, rf"(?i)^\s*({_SUM_LABEL})\W*$").to_numpy())
    footer_start = row_count - 1
    while footer_start > max(row_count - MAX_FOOTER_ROWS, 1) and _get_aggregate(labels[footer_start - 1].as_py()):
        footer_start -= 1
    readings = list(map(_read_as_numbers, table.columns))
    is_data = np.ones(row_count, bool)
    group_start = 0
    kept_lines = []
    for index in sorted({*subtotals, *range(footer_start, row_count)}):
        label = labels[index].as_py().strip(PADDING)
        # Max and Min are also names, and a person can have the highest score.
        is_name = label.casefold() in ("max", "min")
        starts = (group_start, 0) if index >= footer_start else (group_start,)
        groups = (start + np.flatnonzero(is_data[start:index]) for start in starts)
        is_equal = any(_equals_aggregate(readings, index, rows, _get_aggregate(label) or np.sum) for rows in groups)
        is_data[index] = not is_equal or (is_name and footer_start == row_count - 1)
        group_start = index + 1
        if is_data[index] and label and not is_name:
            kept_lines.append(int(table.lines[index]))
    if is_data[footer_start:].all():
        is_data[:] = True  # Without a verified total below it, a row such as "Total assets" matches by chance.
    _warn_of_lines(kept_lines, "kept as data, as the values differ from the total that the label names (see skip=)")
    return np.flatnonzero(~is_data).tolist()


def _read_as_numbers(column: Any) -> list[Any]:
    """Return the column's numbers under each decimal separator, with NaN for any other cell."""
    if column.type != pa.string():
        return [column.to_numpy()]
    encoded = column.dictionary_encode().combine_chunks()
    digits, _ = strip_unit(pc.utf8_trim(encoded.dictionary, PADDING))
    return [parse_numbers(digits, decimal).take(encoded.indices).to_numpy(zero_copy_only=False) for decimal in ".,"]


def _equals_aggregate(readings: list[list[Any]], index: int, rows: Any, aggregate: Any) -> bool:
    """Whether the numbers of row `index` equal the aggregate of `rows`. Beside a sum, a column may have its mean."""
    has_equal_value = False
    for column in readings:
        pairs = [(numbers[index], numbers[rows][~np.isnan(numbers[rows])]) for numbers in column]
        pairs = [(value, values) for value, values in pairs if np.isfinite(value) and len(values)]
        if any(_is_rounded(aggregate(values), value) for value, values in pairs):
            has_equal_value |= aggregate is not np.sum or any(value for value, _ in pairs)
        elif pairs and not (aggregate is np.sum and any(_is_rounded(values.mean(), value) for value, values in pairs)):
            return False
    return has_equal_value


def _is_rounded(exact: float, value: float) -> bool:
    decimal_count = len(np.format_float_positional(value).partition(".")[2])
    return abs(value - exact) <= 0.5 * 10.0**-decimal_count + 1e-9 * abs(exact)


def _warn_of_lines(lines: list[int], description: str) -> None:
    if lines:
        lines = sorted(lines)
        runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1)[:_MAX_LISTED_RANGES] + 1)
        ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MAX_LISTED_RANGES]]
        listing = ", ".join(ranges) + (f" and {len(runs[-1]):,} more" if len(runs) > _MAX_LISTED_RANGES else "")
        warn(f"{f'Lines {listing} are' if lines[1:] else f'Line {listing} is'} {description}.")
