"""The report's charts, each as an image that needs no other file and can hold no script."""

import base64
import io
import warnings
from collections.abc import Callable
from textwrap import shorten
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from synoro.comparison import Comparison
from synoro.comparison.field import BASELINE
from synoro.validation.evaluation import Evaluation

MOST_CURVES = 10
# The browser then draws the text, in whatever script it is.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "synoro", "font.size": 10}
_WIDTH = 4.8
_LONGEST_NAME = 26


class Chart(NamedTuple):
    description: str
    source: str


def chart(description: str, draw: Callable[[Any], Any], height: float = 4.0) -> Chart:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        figure, image = Figure((_WIDTH, height), layout="constrained"), io.BytesIO()
        ax = figure.subplots()
        draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(description, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode())


def dots(description: str, draw: Callable[[Any], Any], rows: int) -> Chart:
    def with_short_names(ax: Any) -> None:
        draw(ax)
        names = [label.get_text() for label in ax.get_yticklabels()]
        ax.set_yticks(
            ax.get_yticks(), [name[: _LONGEST_NAME - 1] + "…" if name[_LONGEST_NAME:] else name for name in names]
        )
        ax.locator_params("x", nbins=5)
        ax.figure.supxlabel(ax.get_xlabel(), size="medium")
        ax.set_xlabel("")

    return chart(description, with_short_names, 0.9 + 0.27 * rows)


def curves(comparison: Comparison) -> list[Chart]:
    """Every model's, for one class; or the best model's, for each class."""
    scored = {
        name: each for name, each in comparison.evaluations.items() if name != BASELINE and each.scores is not None
    }
    if not scored:
        return []
    positive, first = comparison.goal.positive, next(iter(scored))

    def both(kind: str, curve: Callable[[Evaluation], Any]) -> Chart:
        def draw(ax: Any) -> None:
            if positive is None:
                curve(scored[first]).plot(ax)
            for name in [] if positive is None else list(scored)[:MOST_CURVES]:
                curve(scored[name]).plot(ax, name)
            handles, names = ax.get_legend_handles_labels()
            ax.get_legend().remove()
            if len(names) <= MOST_CURVES + 1:
                names = [shorten(name, 60, placeholder="…") for name in names]
                ax.figure.legend(handles, names, loc="outside lower center", frameon=False, fontsize=9)
                ax.figure.set_figheight(3.9 + 0.19 * len(names))

        return chart(f"{kind} of {first}, for each class" if positive is None else f"{kind} for class {positive}", draw)

    return [
        both("ROC curves", lambda each: each.roc),
        both("Precision-recall curves", lambda each: each.precision_recall),
    ]
