"""Writing a table, so that a spreadsheet shows its text as text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from synoro.io._cells import classify_cell
from synoro.io._files import PathLike, atomic_write

OUTPUT_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", "")
_FORMULA_START = re.compile(r"\s*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r]")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as file:
        if suffix == ".parquet":
            frame.to_parquet(file, index=False)
        else:
            text = format_csv(frame, "\t" if suffix == ".tsv" else ",")
            # Excel reads UTF-8 only after a byte-order mark.
            file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def format_csv(frame: pd.DataFrame, sep: str = ",") -> str:
    columns = pd.DataFrame({index: _format_column(frame.iloc[:, index]) for index in range(frame.shape[1])})
    names = [_escape_formula(str(name)) for name in frame]
    return columns.to_csv(sep=sep, index=False, header=names, lineterminator="\r\n")


def _format_column(column: pd.Series) -> Any:
    if column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53) | column.isna()).all():
        return column.astype(float).astype("Int64")
    if column.dtype.kind in "fiubM":
        return column
    codes, values = column.astype(str).where(column.notna()).factorize()
    values = [value.removeprefix("0 days ") if column.dtype.kind == "m" else _escape_formula(value) for value in values]
    return pd.Series([*values, None], dtype=object).take(codes).set_axis(column.index)


def _escape_formula(text: str) -> str:
    """A signed number or a sign alone is not a formula."""
    is_formula = _FORMULA_START.match(text) and text != "+" and classify_cell(text.strip(" ")) == "text"
    return f"'{text}" if is_formula else text
