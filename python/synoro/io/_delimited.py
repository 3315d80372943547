"""Parsing delimited text in blocks. Arrow parses each regular block, and the csv module any other."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from synoro.io._cells import classify_cell, get_missing_tokens
from synoro.io._dialect import Dialect, QuoteError, iter_records, list_dialects
from synoro.io._layout import Record, find_layout, is_blank, is_comment, make_width_error
from synoro.io._limits import MAX_CELLS, check_shape
from synoro.io._numbers import has_match
from synoro.io._options import ReadOptions
from synoro.io._rows import MAX_FOOTER_ROWS, RawTable, is_note, release_memory
from synoro.io._source import Source
from synoro.reporting import shortened
from synoro.threads import thread_count

BLOCK_BYTES = 2**21
_BLOCKS_PER_CHUNK = 40
_SEPARATOR_LINE = re.compile(rb'(?i)"?sep=([^\r\n\x80-\xff])"?[^\w\r\n]*(?=[\r\n])')
_INTEGERS = re.compile(r"(-?(0|[1-9][0-9]{0,17})\n)+")
_FLOATS = {mark: re.compile(rf"(-?[0-9]*[{mark}]?[0-9]+([eE][-+]?[0-9]+)?\n)++") for mark in ".,"}
# Unlike 1.234, these cannot be integers with a thousands separator.
_FRACTION = re.compile(r"(?m)[.,](?![0-9]{3}$)|^-?(0|[0-9]{4,})[.,]")


def parse_delimited(source: Source, start: int, options: ReadOptions) -> RawTable:
    delimiter = options.sep
    if declared := _SEPARATOR_LINE.match(source.head, start):
        start = declared.end()
        delimiter = delimiter or declared[1].decode()
    errors = []
    has_width_error = False
    for dialect in list_dialects(source, start, delimiter):
        # Other quoting could hide a row of the wrong width. An escaped delimiter may first occur after the sample.
        if has_width_error and not dialect.has_escapes:
            continue
        try:
            return _Parser(source, start, dialect, options).parse()
        except UnicodeDecodeError as error:
            text = error.object[:200].decode(errors="replace")
            raise ValueError(f"It starts as UTF-8, but {shortened(text)} is not. Save it in one encoding.") from None
        except ValueError as error:
            errors.append(str(error))
            has_width_error |= dialect == Dialect(dialect.delimiter) and not isinstance(error, QuoteError)
    raise ValueError(errors[0])


class _Parser:
    def __init__(self, source: Source, start: int, dialect: Dialect, options: ReadOptions) -> None:
        self._source = source
        self._dialect = dialect
        self._options = options
        self._missing = get_missing_tokens(options)
        allows_row_names = dialect.delimiter in "\t " or source.head.startswith(b'"', start)
        self._layout = find_layout(iter_records(source, dialect, start, 1), options, allows_row_names, None)
        self._width = len(self._layout.names)
        self._keys = list(map(str, range(self._width)))
        self._decimal, self._types = self._choose_types()
        self._sampled_missing = list(set(self._missing).intersection(chain.from_iterable(self._layout.sample)))
        if source.size > MAX_CELLS:
            check_shape(sum(chunk.count(b"\n") for chunk in source.iter_chunks()), self._width)

    def _choose_types(self) -> tuple[str, dict[int, Any]]:
        """Return the decimal separator and the Arrow types of the columns whose sample is plain numbers."""
        missing = set(self._missing)
        columns = zip(*self._layout.sample, strict=True)
        samples = ["\n".join([*(cell for cell in cells if cell not in missing), ""]) for cells in columns]
        has_commas = any("," in sample and _FLOATS[","].fullmatch(sample) for sample in samples)
        decimal = self._options.decimal or ("," if has_commas else ".")
        types = dict.fromkeys(range(self._width), pa.string())
        for index, (name, sample) in enumerate(zip(self._layout.names, samples, strict=False)):
            expected = self._options.get_expected_format(name)
            if expected.type not in (None, "number") if expected else self._options.expected_formats:
                continue
            if name in self._layout.discrete_columns or (self._options.text and not name):
                continue
            if _INTEGERS.fullmatch(sample):
                types[index] = pa.int64()
            elif _FRACTION.search(sample) and _FLOATS[decimal].fullmatch(sample):
                types[index] = pa.float64()
        if pa.string() not in types.values():
            types[0] = pa.string()  # Only text distinguishes a row of NA from an empty row.
        return decimal, types

    def parse(self) -> RawTable:
        chunks, lines, skipped_lines = self._parse_columns(self._types)
        failed = {index: pa.string() for index in chunks if len({chunk.type for chunk in chunks[index]}) > 1}
        if failed:
            chunks |= self._parse_columns(failed)[0]
        release_memory(len(lines))
        columns = [pa.chunked_array(column_chunks) for column_chunks in chunks.values()]
        default_decimal = None if self._dialect.delimiter == ";" else "."
        return RawTable(self._layout, columns, lines, skipped_lines, self._decimal, default_decimal)

    def _parse_columns(self, types: dict[int, Any]) -> tuple[dict[int, list[Any]], Any, list[int]]:
        """Return each column's chunks, the line of each row, and the skipped lines. A chunk that fails is text."""
        line, _, offset = self._layout.first_record
        blocks = self._split_blocks(offset)
        chunks: dict[int, list[Any]] = {index: [] for index in types}
        lines = []
        skipped_lines: list[int] = []
        pool = ThreadPoolExecutor(thread_count(None))
        try:
            map_blocks: Any = pool.map if len(blocks) > 1 else map
            results = map_blocks(lambda block: self._parse_regular_block(block[0], block[1], types), blocks)
            for (start, stop), arrays in zip(blocks, results, strict=True):
                # A block that starts inside a quoted field was parsed from the wrong offset.
                if arrays and start == offset:
                    lines.append(np.arange(line, line + len(arrays[0])))
                    line += len(arrays[0])
                    offset = stop
                else:
                    rows, (line, _, offset) = self._read_rows(Record(line, [], offset), stop, skipped_lines)
                    lines.append(np.array([row.line for row in rows], np.intp))
                    texts = (pa.array([row.fields[index] for row in rows], pa.string()) for index in types)
                    arrays = list(map(self._cast_text, texts, types.values()))
                for index, array in zip(types, arrays, strict=True):
                    chunks[index].append(array)
                    # Small chunks of all columns are interleaved in memory, so freeing one column would release none.
                    recent = chunks[index][-_BLOCKS_PER_CHUNK:]
                    if len(lines) % _BLOCKS_PER_CHUNK == 0 and len({chunk.type for chunk in recent}) == 1:
                        chunks[index][-_BLOCKS_PER_CHUNK:] = [pa.concat_arrays(recent)]
        finally:
            pool.shutdown(cancel_futures=True)
        return chunks, np.concatenate(lines), skipped_lines

    def _split_blocks(self, start: int) -> list[tuple[int, int]]:
        """Return ranges of complete lines, without the empty lines at the end of the file."""
        tail = self._source.read(max(self._source.size - 1024, 0))
        end = self._source.size - len(tail) + len(tail.rstrip(b"\r\n"))
        boundaries = [start]
        while len(boundaries) == 1 or boundaries[-1] < end:
            offset = boundaries[-1] + BLOCK_BYTES + 1024 * self._width
            boundaries.append(max(start, min(end, offset + len(self._source.read(offset, 0, completes_line=True)))))
        return list(pairwise(boundaries))

    def _parse_regular_block(self, start: int, stop: int, types: dict[int, Any]) -> list[Any] | None:
        """Return None unless each line is a well-formed record of the table's width."""
        block = self._source.read(start, stop - start)
        if not self._is_well_formed(block):
            return None
        codes = np.frombuffer(block, np.uint8)
        line_count = np.count_nonzero(codes[:-1] == ord("\n")) + 1
        # Each token to match slows the parser, and it would read the code 007 as 7.
        attempts = [(types, self._sampled_missing), (types, self._missing), (dict.fromkeys(types, pa.string()), [])]
        if pa.int64() in types.values() and self._has_leading_zero(block):
            del attempts[:2]
        for column_types, null_values in attempts:
            with suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(
                    pa.BufferReader(block),
                    arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=self._keys),
                    arrow_csv.ParseOptions(delimiter=self._dialect.delimiter, quote_char=self._dialect.quote or False),
                    arrow_csv.ConvertOptions(
                        column_types={str(index): arrow_type for index, arrow_type in column_types.items()},
                        include_columns=list(map(str, types)),
                        null_values=null_values,
                        decimal_point=self._decimal,
                    ),
                )
                if len(table) != line_count:
                    return None
                return list(map(self._cast_text, table.combine_chunks().to_batches()[0].columns, types.values()))
        return None

    def _is_well_formed(self, block: bytes) -> bool:
        """Arrow accepts unclosed quotes and text after them, and has no notion of a run of spaces."""
        delimiter, quote, has_escapes, _ = self._dialect
        if not delimiter.isascii() or b"\0" in block or (has_escapes and b"\\" in block):
            return False
        if delimiter != " " and not (quote and quote.encode() in block):
            return True
        separators = rf"\x{ord(delimiter):02x}\r\n"
        unquoted = rf"[^{quote}{separators}\t]+" if delimiter == " " else f"[^{quote}{separators}]*"
        field = f"({quote}([^{quote}]|{quote}{quote})*{quote}|{unquoted})"
        return has_match(pa.array([block], pa.large_binary()), rf"^{field}(([{separators}]|\r\n){field})*[\r\n]*$")

    def _has_leading_zero(self, block: bytes) -> bool:
        codes = np.frombuffer(b"\n" + block, np.uint8)
        is_boundary = (codes <= ord(",")) | (codes == ord(self._dialect.delimiter))
        return bool((is_boundary[:-2] & (codes[1:-1] == ord("0")) & (codes[2:] >= ord("0")) & ~is_boundary[2:]).any())

    def _cast_text(self, cells: Any, arrow_type: Any) -> Any:
        """Return `cells` unchanged unless all are plain numbers of that type."""
        if cells.type == arrow_type:
            return cells
        values = pc.utf8_trim(cells, " ")
        values = pc.if_else(pc.is_in(values, pa.array(self._missing)), None, values)
        if arrow_type == pa.int64() and has_match(values, "^0."):
            return cells
        if arrow_type == pa.float64() and self._decimal == ",":
            values = pc.replace_substring(pc.replace_substring(values, ".", " "), ",", ".")
        with suppress(pa.ArrowInvalid):
            return values.cast(arrow_type)
        return cells

    def _read_rows(self, first: Record, stop: int, skipped_lines: list[int]) -> tuple[list[Record], Record]:
        """Return the rows that start before the offset `stop`, padded to the table's width, and the next record."""
        names = self._layout.names
        min_width = max((index + 1 for index, name in enumerate(names) if name), default=self._width)
        keeps_empty_lines = self._width == 1 and self._options.keeps_all_rows
        rows: list[Record] = []
        notes: list[Record] = []
        for record in iter_records(self._source, self._dialect, first.offset, first.line):
            line, fields, offset = record
            if offset >= stop and not notes:
                return rows, record
            is_empty_line = not fields or (len(fields) == 1 < self._width and not fields[0].strip())
            if line in self._options.skip:
                continue
            if is_empty_line and not keeps_empty_lines:
                # In a table of one column, the line may stand for a missing value.
                if self._width == 1:
                    skipped_lines.append(line)
                continue
            self._check_no_merged_rows(record)
            if len(fields) != self._width and fields and (is_blank(fields) or is_comment(fields, self._width)):
                skipped_lines.append(line)
            elif max(len(fields), 1) >= min_width and not "".join(fields[self._width :]).strip() and not notes:
                fields += [""] * (self._width - len(fields))
                rows.append(record)
            elif len(notes) < MAX_FOOTER_ROWS and len(fields) != self._width and self._is_footnote(fields):
                notes.append(record)
            elif not is_blank(fields):
                raise make_width_error(notes[0] if notes else record, self._width)
        skipped_lines += [note.line for note in notes]
        return rows, Record(0, [], self._source.size)

    def _check_no_merged_rows(self, record: Record) -> None:
        """Two stray quotes, such as ditto marks, pair up and turn the rows between them into one field."""
        text = self._dialect.delimiter.join(record.fields)
        if "\n" not in text:
            return
        typed_columns = {index: kind for index, kind in enumerate(self._layout.types) if kind != "text"}
        rows = [line.split(self._dialect.delimiter) for line in text.split("\n")]
        if typed_columns and all(
            len(cells) == self._width
            and all(classify_cell(cells[index]) == kind for index, kind in typed_columns.items())
            for cells in rows
        ):
            raise QuoteError(
                f"Line {record.line:,} opens a quote that joins {len(rows):,} complete rows into one. "
                "Remove the quote, or double it inside a quoted field."
            )

    def _is_footnote(self, fields: list[str]) -> bool:
        return is_note(fields[0], self._layout) or (len(fields) == 1 and fields[0].count(" ") > 2)
