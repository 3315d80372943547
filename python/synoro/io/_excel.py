"""Workbooks: .xlsx, .xls, .xlsb and .ods."""

import io
import re
import zipfile
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from synoro.io._cells import infer_type
from synoro.io._layout import SAMPLE_ROWS, Record, find_layout
from synoro.io._limits import MAX_SHEET_CELLS, MAX_TABLE_BYTES, check_limit
from synoro.io._options import ReadOptions
from synoro.io._rows import MAX_FOOTER_ROWS, RawTable
from synoro.reporting import listed, shortened, warn

_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'(?s)<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*>.*?(?:</c>|\Z)')
_MAX_DISTANCE = 100  # in empty rows or columns, between a table and one of its cells


def parse_workbook(content: bytes, options: ReadOptions) -> RawTable:
    has_merges = b"vnd.oasis.opendocument" not in content[:100]  # The library gives none for .ods.
    try:
        file = _remove_distant_cells(content) if content.startswith(b"PK") else io.BytesIO(content)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options.sheet, has_merges)
    except (KeyboardInterrupt, MemoryError, ValueError, Warning):
        raise
    except BaseException as error:  # A panic in the library is not an Exception.
        if size := re.search(r"(\d+) cells requested", str(error)):
            check_limit(int(size[1]), MAX_SHEET_CELLS, "cells in a sheet's range")
        raise ValueError(f"It is not a complete workbook, or it has a password: {str(error)[:200]!r}") from None
    check_limit(sheet.height * sheet.width, MAX_SHEET_CELLS, "cells in a sheet's range")
    top, left = sheet.start
    rows = sheet.to_python()
    merged_rows: dict[int, list[str]] = {}
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges if has_merges else ():
        if top <= first_row <= sheet.end[0] and left <= first_column <= sheet.end[1]:
            row = rows[first_row - top]
            for lower_row in rows[first_row - top + 1 : last_row - top + 1]:
                lower_row[first_column - left] = row[first_column - left]
            if last_column > first_column and first_row - top < SAMPLE_ROWS:
                cells = merged_rows.setdefault(first_row + 1, list(map(_format_cell, row)))
                span = slice(first_column - left, last_column - left + 1)
                cells[span] = cells[span][:1] * len(cells[span])
    records = (Record(line, list(map(_format_cell, row))) for line, row in enumerate(rows, top + 1))
    layout = find_layout(records, options, False, merged_rows)
    first_line = layout.first_record.line
    columns = zip(layout.names, zip(*rows[first_line - top - 1 :], strict=True), strict=True)
    arrays = [pa.chunked_array([_convert_cells(cells, name, options)]) for name, cells in columns]
    return RawTable(layout, arrays, np.arange(first_line, top + len(rows) + 1), [])


def _remove_distant_cells(content: bytes) -> io.BytesIO:
    """The library allocates a sheet's complete range, so one cell in a far corner would take gigabytes."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_limit(sum(member.file_size for member in archive.infolist()), MAX_TABLE_BYTES, "bytes when decompressed")
    replacements = {}
    for member in archive.infolist():
        dimension = member.filename.startswith("xl/worksheets/") and _DIMENSION.search(archive.open(member).read(4096))
        if dimension and np.prod(_parse_reference(dimension)) > member.file_size:
            xml = archive.read(member)
            cells = list(_FILLED_CELL.finditer(xml))
            is_distant = np.zeros(len(cells), bool)
            for positions in np.array(list(map(_parse_reference, cells))).reshape(-1, 2).T:
                used = np.unique(positions)
                is_distant |= positions > used[:-1][np.diff(used) > _MAX_DISTANCE].min(initial=2**31)
            if 0 < is_distant.sum() <= MAX_FOOTER_ROWS:
                distant = [cells[index] for index in np.flatnonzero(is_distant)]
                warn(f"Cells far outside the table are left out: {listed([(c[1] + c[2]).decode() for c in distant])}.")
                replacements[member] = re.sub(b"|".join(re.escape(cell[0]) for cell in distant), b"", xml)
    if not replacements:
        return io.BytesIO(content)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for member in archive.infolist():
            copy.writestr(member.filename, replacements.get(member) or archive.read(member))
    return io.BytesIO(file.getvalue())


def _parse_reference(match: re.Match[bytes]) -> tuple[int, int]:
    return int(match[2]), sum((letter - 64) * 26**power for power, letter in enumerate(reversed(match[1])))


def _choose_sheet(workbook: CalamineWorkbook, name: str | None, has_merges: bool) -> Any:
    if name is not None and name not in workbook.sheet_names:
        raise ValueError(f"It has no sheet {shortened(name)}; its sheets are {listed(workbook.sheet_names)}.")
    visible = (sheet for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in visible if sheet.typ == SheetTypeEnum.WorkSheet] if name is None else [name]
    sheets = (workbook.get_sheet_by_name(sheet_name, load_merged_cells=has_merges) for sheet_name in names)
    filled = [sheet for sheet in sheets if sheet.end]
    # Beside a table, a sheet of one column or one row holds notes.
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if len(tables) > 1:
        raise ValueError(f"Several sheets hold tables: {listed([sheet.name for sheet in tables])}. Choose with sheet=.")
    if not tables:
        raise ValueError("It has no cells.")
    return tables[0]


def _convert_cells(cells: tuple[Any, ...], name: str, options: ReadOptions) -> Any:
    """Keep a column of numbers typed. Any other can have numbers and dates that were entered as text."""
    expected = options.get_expected_format(name)
    is_numeric = all(type(cell) in (float, int) or cell == "" for cell in cells)
    if not is_numeric or (expected and expected.type not in (None, "number")):
        texts = list(map(_format_cell, cells))
        is_text = options.is_passed_through(name) or (expected and expected.type == "text")
        if not is_text and infer_type(filter(None, texts[:: len(texts) // SAMPLE_ROWS + 1])) == "number":
            texts = [
                _disambiguate_number(cell, options.decimal) or text for cell, text in zip(cells, texts, strict=True)
            ]
        return pa.array(texts, pa.string())
    numbers = pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    is_integer = all(cell == "" or (abs(cell) < 2**53 and cell % 1 == 0) for cell in cells)
    return numbers.cast(pa.int64()) if is_integer else numbers


def _format_cell(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _disambiguate_number(cell: Any, decimal: str | None) -> str | None:
    """Write a typed 1.234 as 1.2340, which cannot be taken for thousands."""
    if not isinstance(cell, float):
        return None
    return re.sub(r"\.\d{3}$", r"\g<0>0", _format_cell(cell)).replace(".", decimal or ".")
