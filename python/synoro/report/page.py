"""Filling the report's template."""

from typing import Any

import jinja2
import pandas as pd

from synoro._core import __version__
from synoro.comparison import Comparison
from synoro.comparison.field import BASELINE
from synoro.comparison.result import p_figure, rough_figure
from synoro.io._files import PathLike, atomic_write
from synoro.metrics.inputs import cost_table
from synoro.report import charts
from synoro.reporting import printable
from synoro.results import figure

_MOST_TABULATED_CLASSES = 8
_MOST_IMPORTANCES = 20
_OTHER_METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "brier", "r2", "rmse", "mae")


def write_report(comparison: Comparison, path: PathLike, title: str = "Model comparison") -> None:
    """Write the result of `compare` as one HTML page, which needs no other file and no network."""
    if not isinstance(comparison, Comparison):
        raise ValueError(f"write_report needs the result of compare. Got {type(comparison).__name__}.")
    page = render(comparison, title).encode()
    with atomic_write(path) as file:
        file.write(page)


def render(comparison: Comparison, title: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("synoro.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=figure, p=p_figure, rough=rough_figure)
    frame, importances = comparison._ranking, comparison.importances
    return environment.get_template("report.html").render(
        title=title,
        version=__version__,
        result=comparison,
        baseline=BASELINE,
        ranking=frame.to_dict("index"),
        ranking_chart=charts.dots(
            "Each model with its 95% interval; the line is the baseline", comparison.plot, len(frame)
        ),
        metrics=_other_metrics(comparison),
        importance_chart=importances is not None
        and charts.dots(
            f"The columns that matter most to {comparison.best_name}, with 95% intervals",
            lambda ax: comparison.plot_importances(ax, _MOST_IMPORTANCES),
            min(len(importances), _MOST_IMPORTANCES),
        ),
        **(_regression_parts(comparison) if comparison.goal.labels is None else _classification_parts(comparison)),
    )


def _other_metrics(comparison: Comparison) -> pd.DataFrame:
    rows = {name: evaluation.metrics for name, evaluation in comparison.evaluations.items()}
    frame = pd.DataFrame.from_dict(rows, "index").loc[list(rows)]
    return frame[[name for name in _OTHER_METRICS if name in frame]]


def _regression_parts(comparison: Comparison) -> dict[str, Any]:
    best = comparison[comparison.best_name]
    fit = charts.chart(f"Actual values against the held-out predictions of {comparison.best_name}", best.plot)
    return {"curves": [fit], "matrices": {}, "matrix_chart": None, "costs": None}


def _classification_parts(comparison: Comparison) -> dict[str, Any]:
    goal, best = comparison.goal, comparison[comparison.best_name]
    assert goal.labels
    are_few = len(goal.labels) <= _MOST_TABULATED_CLASSES
    return {
        "curves": charts.curves(comparison),
        "matrices": {name: each.confusion.counts for name, each in comparison.evaluations.items() if are_few},
        "matrix_chart": not are_few and charts.chart(comparison.best_name, best.confusion.plot, 4.6),
        "costs": None if goal.costs is None else cost_table(goal.costs, goal.labels).tolist(),
    }
