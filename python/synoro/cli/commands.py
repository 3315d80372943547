"""The commands and their options."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from synoro.cli.terminal import PlainErrors

_FILE = click.Path(exists=True, dir_okay=False)
_JSON = click.option("--json", "as_json", is_flag=True, help="Write the result as JSON.")


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@contextmanager
def _importing() -> Iterator[None]:
    """Modules are never garbage, and searching them for it, then and at exit, takes a fifth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _header(context: click.Context, option: click.Parameter, value: str | None) -> int | bool | None:
    return value if value is None else int(value) if value.isdecimal() and int(value) else click.BOOL(value, option)


_READING = _together(
    click.option("--format", type=click.Choice(["csv", "excel", "parquet", "arff", "libsvm"]), help="The file's kind."),
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as cp1253."),
    click.option("--sep", metavar="CHARACTER", help=r"What separates fields; \t is a tab."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header", metavar="LINE", callback=_header, help="The line with the names, or false for none."),
    click.option("--skip", metavar="LINE", type=click.IntRange(1), multiple=True, help="A line to leave out."),
    click.option("--missing", metavar="TOKEN", multiple=True, help="A missing value, instead of the default tokens."),
    click.option("--text", metavar="COLUMN", multiple=True, help="A column of levels, though it looks like numbers."),
    click.option("--dayfirst", type=bool, help="Whether 01/02/2024 is in February."),
    click.option("--century", metavar="YEAR", type=int, help="The earliest year that two digits can stand for."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
)
_JUDGING = _together(
    click.argument("file", type=_FILE),
    click.option("--target", metavar="COLUMN", help="What to predict; in ARFF and LIBSVM files, by default the last."),
    click.option("--cost", metavar="ACTUAL:PREDICTED=COST", multiple=True, help="An error's cost; others cost 1."),
    click.option("--metric", metavar="NAME", help="What to rank by, such as accuracy, auc, f1, rmse or mae."),
    click.option("--task", type=click.Choice(["classification", "regression"]), help="By default, from the target."),
    click.option("--positive", metavar="LABEL", help="The class for F1 and the curves; by default 1, or the rarer."),
    click.option("--drop", metavar="COLUMN", multiple=True, help="A column to leave out."),
    click.option("--keep", metavar="COLUMN", multiple=True, help="A column to use, though it looks like identifiers."),
    click.option("--group", metavar="COLUMN", help="Rows that share this, such as a patient, stay in one fold."),
    click.option("--time", metavar="COLUMN", help="Dates or numbers that order the rows; later rows are tested."),
    click.option("--folds", type=click.IntRange(2), help="By default 10, or 5 above 10,000 rows."),
    click.option("--repeats", type=click.IntRange(1, 1000), help="How often to repeat the folds."),
    click.option("--resample", type=click.Choice(["smote", "over", "under"]), help="Balance each training part."),
    click.option("--noise", is_flag=True, help="Also measure with 30% of the training targets shuffled."),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the folds and the models."),
    click.option("--report", metavar="FILE.html", help="Write a report."),
    click.option("--save", metavar="FILE.synoro", help="Save the model, fitted on all the rows."),
    _JSON,
    click.option("--quiet", is_flag=True, help="Show no progress."),
    click.option("--jobs", type=click.IntRange(1), help="The cores to use; by default all."),
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster."),
    _READING,
)


@click.group(cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="synoro")
def main() -> None:
    """Compare, train and apply models on a table: CSV, Excel, Parquet, ARFF or LIBSVM.

    \b
      synoro compare credit.csv --target class --cost bad:good=5 --report report.html --save credit.synoro
      synoro predict credit.synoro new.csv --output decisions.csv
    """


@main.command()
@click.option("--model", "models", metavar="NAME", multiple=True, help="Only these, such as svm, knn, tree or forest.")
@_JUDGING
def compare(**options: Any) -> None:
    """Rank a field of models, and give a verdict."""
    with _importing():
        from synoro.cli.judging import run_compare

    run_compare(options)


@main.command()
@click.option("--model", metavar="NAME", required=True, help="Such as svm, knn, tree, logit, or a class like NuSVC.")
@click.option("--param", metavar="NAME=VALUE", multiple=True, help="One of the model's parameters, such as C=10.")
@_JUDGING
def train(**options: Any) -> None:
    """Validate one model, and fit it on all the rows."""
    with _importing():
        from synoro.cli.judging import run_train

    run_train(options)


@main.command()
@click.argument("model", type=_FILE)
@click.argument("file", type=_FILE)
@click.option("--output", metavar="FILE", help="A .csv, .tsv or .parquet file; by default CSV to standard output.")
@_JSON
@_READING
def predict(**options: Any) -> None:
    """Add a saved model's predictions to a table."""
    with _importing():
        from synoro.cli.predicting import run_predict

    run_predict(options)


@main.command()
@click.argument("model", type=_FILE)
@_JSON
def show(model: str, as_json: bool) -> None:
    """Describe a saved model: its summary, rules or coefficients."""
    with _importing():
        from synoro.cli.showing import run_show

    run_show(model, as_json)
