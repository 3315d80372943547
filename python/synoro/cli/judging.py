"""`synoro compare` and `synoro train`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from synoro.cli.inputs import check_outputs, one_of, read_costs, reading_options
from synoro.cli.models import make_model
from synoro.cli.terminal import echo, echo_json, tell
from synoro.comparison import Comparison, compare
from synoro.comparison.compare import task_of
from synoro.comparison.target import read_target
from synoro.io import read_table
from synoro.persistence.models import save_with_notes
from synoro.reporting import listed, printable

_CONNECTING_SECONDS = 10
_SUMMARY_ATTRIBUTES = (
    "identifiers",
    "group_columns",
    "leaks",
    "score_without_leaks",
    "rows_without_target",
    "notes",
    "method",
)


def run_compare(options: Mapping[str, Any]) -> None:
    arguments = _arguments(options)
    with _cluster(options["scheduler"]):
        result = compare(models=options["models"] or None, **arguments)
    _finish(result, options, arguments, repr(result))


def run_train(options: Mapping[str, Any]) -> None:
    arguments = _arguments(options)
    has_classes = read_target(
        arguments["y"], task_of(options["task"], arguments["costs"], arguments["positive"])
    ).has_classes
    model = make_model(options["model"], options["param"], has_classes)
    name = type(model).__name__
    with _cluster(options["scheduler"]):
        result = compare(models={name: model}, refit=name, **arguments)
    evaluation = result[name]
    parts = [result.verdict, *result.notes, evaluation, *([] if evaluation.classes is None else [evaluation.confusion])]
    _finish(result, options, arguments, "\n\n".join(map(_as_text, parts)))


def _as_text(part: Any) -> str:
    return printable(part) if isinstance(part, str) else repr(part)


def _arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `compare`."""
    check_outputs([options["report"], options["save"]], [options["file"]])
    table = read_table(options["file"], **reading_options(options))
    names = list(table.columns)
    if not (word := options["target"] or table.attrs.get("target")):
        raise ValueError(f"Name the column to predict with --target. The last ones are {listed(names[-5:])}.")
    target, group = one_of(word, names, "column"), options["group"] and one_of(options["group"], names, "column")
    dropped = {target, group, *(one_of(name, names, "column") for name in options["drop"])}
    if not (used := [name for name in names if name not in dropped]):
        raise ValueError("The table has no other column to learn from. If it should, give sep=.")
    costs = positive = None
    if options["cost"] or options["positive"] is not None:
        labels = np.unique(read_target(table[target], True).values).tolist()
        costs = read_costs(options["cost"], labels) or None
        positive = None if options["positive"] is None else one_of(options["positive"], labels, "class")
    return {
        "X": table[used],
        "y": table[target],
        "costs": costs,
        "positive": positive,
        "groups": table[group] if group else None,
        "time": None if options["time"] is None else _get_time_argument(table, used, options["time"]),
        "keep": [one_of(name, used, "column") for name in options["keep"]],
        "cv": options["folds"],
        "random_state": options["seed"],
        "n_jobs": options["jobs"],
        "verbose": not options["quiet"],
        **{name: options[name] for name in ("metric", "task", "repeats", "resample", "noise")},
    }


def _get_time_argument(table: Any, feature_names: list[Any], word: str) -> Any:
    """The column's name, or its values if `--drop` keeps it out of the features."""
    name = one_of(word, list(table.columns), "column")
    return name if name in feature_names else table[name]


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask. Install synoro with its extra, dask.") from None
    with Client(address, timeout=_CONNECTING_SECONDS), joblib.parallel_config("dask"):  # type: ignore[no-untyped-call]
        yield


def _finish(result: Comparison, options: Mapping[str, Any], arguments: Mapping[str, Any], text: str) -> None:
    """The result is shown even if a file cannot be written, and the files are written even if nobody reads it."""
    target = arguments["y"].name
    try:
        if options["save"]:
            reading = json.loads(arguments["X"].attrs["reading"])
            reading["columns"] = {name: fields for name, fields in reading["columns"].items() if name in arguments["X"]}
            notes = {"target": target, "verdict": result.verdict, "validation": result.method[0], "reading": reading}
            save_with_notes(result.best_model, options["save"], notes)
        if options["report"]:
            from synoro.report import write_report

            write_report(result, options["report"], f"Predicting {target} in {Path(options['file']).name}")
    finally:
        if options["as_json"]:
            echo_json(_summary(result))
        else:
            echo(text)
    if not options["quiet"]:
        for path in filter(None, (options["save"], options["report"])):
            tell(f"Wrote {path}")


def _summary(result: Comparison) -> dict[str, Any]:
    importances = result.importances
    return {
        "verdict": result.verdict,
        "metric": result.metric,
        "best": result.best_name,
        "beats_baseline": result.beats_baseline,
        "tied_with_best": result.tied_with_best,
        "ranking": result.to_frame().reset_index().to_dict("records"),
        "metrics": {name: evaluation.metrics for name, evaluation in result.evaluations.items()},
        "importances": [] if importances is None else importances.reset_index().to_dict("records"),
        **{name: getattr(result, name) for name in _SUMMARY_ATTRIBUTES},
    }
