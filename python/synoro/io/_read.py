"""From a file of any format to a data frame."""

import codecs
import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from synoro.io._arff import is_arff, read_arff
from synoro.io._columns import Column, build_frame
from synoro.io._delimited import parse_delimited
from synoro.io._files import PathLike, add_path_to_errors
from synoro.io._libsvm import is_libsvm, read_libsvm
from synoro.io._options import ReadOptions
from synoro.io._rows import RawTable, remove_non_data_rows
from synoro.io._source import Source
from synoro.reporting import listed


def read_table(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | bool | None = None,
    skip: Collection[int] = (),
    missing: Collection[str] | None = None,
    text: Collection[str] = (),
    dayfirst: bool | None = None,
    century: int | None = None,
    sheet: str | None = None,
    n_features: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, ARFF or LIBSVM file, which may be compressed with gzip, bzip2 or zip.

    Every option is inferred from the file. Where that is ambiguous, the `ValueError` names the option to give.

    Parameters
    ----------
    format : "csv", "excel", "parquet", "arff" or "libsvm"
    encoding : str
        Such as "utf-8" or "cp1253".
    sep : str
        The character between fields. A space stands for any run of spaces and tabs.
    decimal : "." or ","
        The other one then separates thousands.
    header : int or bool
        The line or sheet row that holds the names, from 1. True is the first that is not empty, and False is none.
    skip : list of int
        Lines or sheet rows to leave out, from 1.
    missing : list of str
        The tokens for a missing value, instead of the default ones. An empty cell is always missing.
    text : list of str
        Columns to keep as text, whatever they look like.
    dayfirst : bool
        Whether 01/02/2024 is the first of February.
    century : int
        The earliest year that a two-digit year can stand for. With 1930, the years lie from 1930 to 2029.
    sheet : str
        The name of a workbook's sheet.
    n_features : int
        The highest index that a LIBSVM file could have.
    """
    options = ReadOptions(
        format, encoding, sep, decimal, header, skip, missing, text, dayfirst, century, sheet, n_features
    )
    frame = read_with_options(path, options)
    names = {str(name).casefold() for name in frame.columns} if text else ()
    if unknown := [name for name in text if name.casefold() not in names]:
        raise ValueError(f"text names {listed(unknown)}, but the columns are {listed(list(frame.columns))}.")
    return frame


def read_with_options(path: PathLike, options: ReadOptions) -> pd.DataFrame:
    options.validate()
    suffix = Path(re.sub(r"\.(gz|bz2|zip)$", "", Path(path).name.lower())).suffix
    with add_path_to_errors(path, "read"), Path(path).expanduser().open("rb") as file:
        table = _parse_source(Source(file).decompress(), suffix, options)
        if isinstance(table, RawTable):
            remove_non_data_rows(table, options)
            frame, formats = build_frame(table, options)
        else:
            frame = table
            formats = {}
            _convert_declared_columns(frame, options)
        _apply_missing_and_text(frame, options)
    decimal = options.decimal or min({column.decimal for column in formats.values() if column.decimal}, default=None)
    columns = {name: column._asdict() for name, column in formats.items()}
    record = {"missing": None if options.missing is None else list(options.missing), "decimal": decimal}
    # The record is a string because pandas copies `attrs` deeply in every operation.
    frame.attrs["reading"] = json.dumps(record | {"columns": columns})
    return frame


def _parse_source(source: Source, suffix: str, options: ReadOptions) -> RawTable | pd.DataFrame:
    format = options.format
    if format == "parquet" or (not format and source.head.startswith((b"PAR1\x15", b"PAR1\0"))):
        from synoro.io._parquet import read_parquet

        return read_parquet(source.read())
    if format == "excel" or (not format and source.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))):
        from synoro.io._excel import parse_workbook

        return parse_workbook(source.read(), options)
    source = source.convert_to_utf8(options.encoding)
    start = len(codecs.BOM_UTF8) if source.head.startswith(codecs.BOM_UTF8) else 0
    head = source.head[start:].decode(errors="ignore")
    if format == "arff" or (not format and (suffix == ".arff" or is_arff(source.iter_lines(start)))):
        return read_arff(source.read(start).decode())
    if format == "libsvm" or (not format and is_libsvm(head, suffix)):
        return read_libsvm(source.read(start), options.n_features)
    return parse_delimited(source, start, options)


def _convert_declared_columns(frame: pd.DataFrame, options: ReadOptions) -> None:
    """Apply a model's formats to a file that declares its own types."""
    for name, dtype in frame.dtypes.items() if options.expected_formats else ():
        expected = options.get_expected_format(name)
        if expected and expected.type not in (None, "text") and (dtype.kind == "O" or expected.unit == "%"):
            cells = pa.array(frame[name].astype("string").fillna(""), pa.string())
            column = Column(name, pa.chunked_array(cells), np.arange(len(frame)) + 1, options)
            column.resolve_decimal(None, ".")
            frame[name] = column.array


def _apply_missing_and_text(frame: pd.DataFrame, options: ReadOptions) -> None:
    """Apply the options to typed values. The token -999 also matches -999.0."""
    numbers = []
    for token in options.missing or ():
        with suppress(ValueError):
            # In 9,999 the comma may separate thousands, so the token does not match 9.999.
            numbers.append(float(re.sub(r",(?!\d{3}$)", ".", token)))
    for name, dtype in frame.dtypes.items() if options.missing or options.text or options.expected_formats else ():
        expected = options.get_expected_format(name)
        if options.missing and not options.is_passed_through(name):
            is_missing = frame[name].isin(numbers if dtype.kind in "fiu" else list(options.missing))
            if is_missing.any():
                has_long_integers = dtype.kind in "iu" and (frame[name].abs() >= 2**53).any()
                frame[name] = (frame[name].convert_dtypes() if has_long_integers else frame[name]).mask(is_missing)
        if expected and expected.type == "text" and dtype.kind in "fiub":
            frame[name] = frame[name].convert_dtypes().astype("string").astype("category")
