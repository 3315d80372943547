"""The few kinds of chart. matplotlib is slow to import, so that waits until one is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from synoro.reporting import printable

_MOST_ANNOTATED = 15


class Line(NamedTuple):
    name: object
    x: Any
    y: Any
    band: tuple[Any, Any] | None = None
    style: str = "-"  # a matplotlib format, or "steps"


def lines(
    ax: Any, series: Sequence[Line], x_name: str, y_name: str, *, reference: Line | None = None, log_x: bool = False
) -> Any:
    ax = _axes(ax)
    if reference and not ax.lines:
        ax.plot(reference.x, reference.y, ":", color="grey", label=plain_text(reference.name))
    for name, x, y, band, style in series:
        if np.asarray(x).dtype.kind in "OU":
            ax.set_xticks(range(len(x)), map(plain_text, x))
            x = range(len(x))
        look = {"drawstyle": "steps-pre"} if style == "steps" else {}
        [line] = ax.plot(x, y, "-" if look else style, label=plain_text(name), **look)
        if band:
            ax.fill_between(x, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    if log_x:
        ax.set_xscale("log")
    ax.set(xlabel=plain_text(x_name), ylabel=plain_text(y_name))
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small", ncols=1 + len(ax.lines) // 14)
    return ax


def interval_dots(
    ax: Any, names: Sequence[object], values: Any, intervals: Any, others: Any, legend: Sequence[str]
) -> Any:
    """A dot and an interval for each name, beside a cross for a value to compare it with."""
    ax = _dots(_axes(ax), names, values, intervals, legend[0])
    ax.plot(others, range(len(names)), "x", color="C1", label=legend[1])
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def effects(
    ax: Any, names: Sequence[object], values: Any, intervals: Any, x_name: str, ratios: bool = False, none: float = 0
) -> Any:
    """A dot and an interval for each name, against the line of no effect."""
    ax = _dots(_axes(ax, height=min(1.2 + 0.22 * len(names), 60)), names, values, intervals)
    ax.axvline(1 if ratios else none, color="grey", linestyle=":")
    ax.set(xlabel=x_name, xscale="log" if ratios else "linear")
    if ratios:
        low, high = ax.get_xlim()
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("{x:g}" if high < 12 * low else "")
    return ax


def _dots(ax: Any, names: Sequence[object], values: Any, intervals: Any, label: str | None = None) -> Any:
    places = range(len(names))
    ax.hlines(places, *np.reshape(np.asarray(intervals), (-1, 2)).T, color="C0")
    ax.plot(values, places, "o", color="C0", label=label)
    ax.set_yticks(places, map(plain_text, names))
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.25)
    return ax


def points(
    ax: Any,
    x: Any,
    y: Any,
    x_name: str,
    y_name: str,
    *,
    guide: str | None = None,
    trend: bool = False,
    marks: Mapping[Any, str] | None = None,
) -> Any:
    """A cloud, with a "zero" or "diagonal" guide, the means of its slices, and text beside some points."""
    ax = _axes(ax)
    ax.plot(x, y, ".", alpha=min(0.7, 0.15 + 150 / max(len(x), 1)), markeredgewidth=0, markersize=7)
    if guide == "zero":
        ax.axhline(0, color="grey", linestyle=":")
    elif guide:
        ax.axline((0, 0), slope=1, color="grey", linestyle=":")
    if trend and len(x) >= 20:
        slices = np.array_split(np.argsort(x), min(10, len(x) // 6))
        ax.plot(*([values[rows].mean() for rows in slices] for values in (x, y)), color="C1")
    for at, text in (marks or {}).items():
        ax.annotate(text, (x[at], y[at]), (-4, -3), textcoords="offset points", ha="right", fontsize="small")
    ax.set(xlabel=x_name, ylabel=y_name)
    ax.grid(alpha=0.25)
    return ax


def grid(rows: int, columns: int) -> Any:
    """The axes of a new figure."""
    import matplotlib.pyplot as plt

    return plt.subplots(rows, columns, figsize=(4.2 * columns, 3.1 * rows), layout="constrained")[1]


def count_grid(ax: Any, counts: Any, names: Sequence[object], row_name: str, column_name: str) -> Any:
    """A table of counts, shaded by each cell's share of its row."""
    ax, totals = _axes(ax), counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= _MOST_ANNOTATED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(
                column, row, f"{count:.6g}", ha="center", va="center", color=colour, size=10 if len(names) < 8 else 7
            )
    else:
        ax.figure.colorbar(image, ax=ax, label="share of the row")
    step, labels = 1 + len(names) // 40, [plain_text(name) for name in names]
    slant = {"rotation": 45, "ha": "right"} if len(names) * max(map(len, labels)) > 40 else {}
    ax.set_xticks(range(0, len(names), step), labels[::step], **slant)
    ax.set_yticks(range(0, len(names), step), labels[::step])
    ax.set(xlabel=column_name, ylabel=row_name)
    return ax


def _axes(ax: Any, height: float | None = None) -> Any:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=height and (6.4, height), layout="constrained")[1] if ax is None else ax


def plain_text(value: object) -> str:
    """matplotlib reads dollar signs as mathematics, and hides a legend entry that starts with an underscore."""
    text = printable(value).replace("$", r"\$")
    return " " + text if text.startswith("_") else text
