"""`synoro predict`."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import pandas as pd

from synoro._utils.introspection import get_input_schema
from synoro.cli.inputs import check_outputs, reading_options, spelt_like
from synoro.cli.terminal import echo, echo_json, tell
from synoro.io._options import ColumnFormat, ReadOptions, parse_reading_record
from synoro.io._read import read_with_options
from synoro.io._write import OUTPUT_SUFFIXES, format_csv, write_table
from synoro.persistence.models import load_with_notes
from synoro.reporting import listed, printable
from synoro.tables import Schema
from synoro.tables.sources import ABSENT_IS_ZERO


def run_predict(options: Mapping[str, Any]) -> None:
    output = options["output"]
    check_outputs([output], [options["model"], options["file"]])
    if output and Path(output).suffix.lower() not in OUTPUT_SUFFIXES:
        raise ValueError("--output must be a .csv, .tsv or .parquet file.")
    model, notes = load_with_notes(options["model"])
    if not hasattr(model, "predict"):
        raise ValueError(f"The file holds a {type(model).__name__}, which does not predict.")
    schema = get_input_schema(model)
    table = _read_rows(options, schema, notes.get("reading"))
    result = _with_predictions(table, model, _as_trained(table, schema))
    if output:
        write_table(result, output)
        tell(f"Wrote {len(result):,} predictions to {output}")
    if options["as_json"]:
        echo_json(_convert_to_records(result))
    elif not output and sys.stdout.isatty():
        echo("\n".join(map(printable, format_csv(result).split("\r\n")[:-1])))
    elif not output:
        click.echo(format_csv(result).encode(), nl=False)


def _convert_to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    text = table.to_json(orient="records", date_format="iso", double_precision=15, date_unit="us")
    records: list[dict[str, Any]] = json.loads(text)
    # pandas rounds to a number of decimal places, which leaves a small number few digits.
    for name, column in table.select_dtypes("floating").items():
        for record, value in zip(records, column.tolist(), strict=True):
            if record[str(name)] is not None:
                record[str(name)] = value
    return records


def _read_rows(options: Mapping[str, Any], schema: Schema | None, record: Mapping[str, Any] | None) -> pd.DataFrame:
    """Read every row, and the model's columns in the formats of its training file."""
    read_options = ReadOptions(**reading_options(options), keeps_all_rows=True)
    if record and read_options.missing is None:
        read_options = read_options._replace(missing=record["missing"])
    if schema and schema.names:
        read_options = read_options._replace(expected_formats=_get_expected_formats(schema, record))
    return read_with_options(options["file"], read_options)


def _get_expected_formats(schema: Schema, record: Mapping[str, Any] | None) -> dict[str, ColumnFormat]:
    """What the record lacks comes from the model: which columns held text, and which dates."""
    saved_formats = parse_reading_record(record) if record else {}
    default_format = ColumnFormat(decimal=record["decimal"]) if record else ColumnFormat(unit=None)
    formats = {}
    for index in range(schema.width):
        categories = schema.levels[index].values if index in schema.levels else ()
        column_format = default_format
        if any(type(category) is str for category in categories):
            column_format = ColumnFormat("text", keeps_na="NA" in categories)
        elif index in schema.zones:
            column_format = ColumnFormat("date")
        formats[schema.name(index)] = saved_formats.get(schema.name(index), column_format)
    return {name.casefold(): column_format for name, column_format in formats.items()} | formats


def _as_trained(table: pd.DataFrame, schema: Schema | None) -> Any:
    """The table with its columns spelt as they were in training."""
    if schema is None:
        return table
    if ABSENT_IS_ZERO in table.attrs:
        names = (
            schema.names or [f"x{index}" for index in range(int("x0" not in table), schema.width + 1)][: schema.width]
        )
        table = (
            table.reindex(columns=list(names), fill_value=0.0) if all(str(name)[:1] == "x" for name in names) else table
        )
    if schema.names is None:
        return table.set_axis(range(table.shape[1]), axis=1)
    unclaimed = [name for name in table.columns if name not in schema.names]
    found = {name: spelt_like(str(name), unclaimed) for name in schema.names if name not in table}
    if missing := [name for name, columns in found.items() if len(columns) != 1]:
        raise ValueError(f"The table lacks columns that the model needs: {listed(missing)}.")
    return table.rename(columns={column: name for name, [column] in found.items()})


def _with_predictions(table: pd.DataFrame, model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """A row of bare separators stays in the output, without a prediction."""
    has_empty_rows = table.shape[1] > 1 and table.iloc[:, -1].hasnans and table.isna().all(axis=1).any()
    X = X[table.notna().any(axis=1)] if has_empty_rows else X
    predicted = model.predict(X)
    if predicted.ndim == 1:
        added = {"prediction": predicted}
    else:
        added = {f"prediction_{index}": values for index, values in enumerate(predicted.T)}
    if hasattr(model, "predict_proba") and predicted.ndim == 1:
        probabilities = zip(model.classes_, model.predict_proba(X).T, strict=True)
        added |= {f"probability_{label}": values for label, values in probabilities}
    # A sparse file's columns would swell to many times its size.
    table = table[["label"]] if ABSENT_IS_ZERO in table.attrs else table
    while any(name in table for name in added):
        added = {f"new_{name}": values for name, values in added.items()}
    predictions = pd.DataFrame(added, X.index)
    return table.join(predictions.convert_dtypes() if has_empty_rows else predictions)
