"""A tree in the user's column names: as nested rules, as a frame of its leaves, and drawn."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from synoro import plots
from synoro._utils.decisions import predict_from_outputs
from synoro._utils.input_columns import InputColumn, trace_input_column
from synoro.reporting import printable
from synoro.results import figure
from synoro.tables import Schema
from synoro.tables.sources import Zone
from synoro.tree.nodes import LEAF, Nodes

if TYPE_CHECKING:
    import pandas as pd

_MOST_LINES = 200
_DRAWN_DEPTH = 3
_DRAWN_LEVELS = 3


class Rules:
    """The tree `nodes` as the final estimator of `model`: with that model's predictions, column names and units.

    The side that takes a missing value is marked only for `columns_with_missing`, which had one in training, and for
    imputed columns.
    """

    def __init__(
        self,
        model: Any,
        nodes: Nodes,
        schema: Schema,
        columns_with_missing: Iterable[int],
        classes: NDArray[Any] | None,
        max_depth: int | None,
    ) -> None:
        self._nodes = nodes
        self._schema = schema
        self._classes = classes
        self._max_depth = max_depth
        self._predictions = predict_from_outputs(model, nodes.values)
        if classes is not None:
            self._is_predicted = np.equal.outer(self._predictions, classes)
            self._shares = nodes.values.sum(axis=1, where=self._is_predicted)

        self._columns_with_missing = set(columns_with_missing)
        self._thresholds = nodes.thresholds.copy()
        self._missing_goes_left = nodes.gaps_left.copy()
        self._names: dict[int, str] = {}
        self._time_zones: dict[int, Zone] = {}
        for index in np.unique(nodes.columns[nodes.rights != LEAF]).tolist():
            self._add_column(index, trace_input_column(model, schema, index))

    def _add_column(self, index: int, column: InputColumn) -> None:
        self._names[index] = column.name
        if column.is_date:
            self._time_zones[index] = column.time_zone
        if not column.scalings:
            return
        splits = np.flatnonzero(self._nodes.columns == index)
        thresholds = self._nodes.thresholds[splits]
        self._thresholds[splits] = column.unscale(thresholds)
        if not np.isnan(column.imputed_value):
            self._columns_with_missing.add(index)
            self._missing_goes_left[splits] = column.imputed_value <= thresholds

    def __str__(self) -> str:
        return "\n".join(self._lines(self._max_depth))

    def __repr__(self) -> str:
        """As `str`, but only as deep as a screenful or two allows."""
        depth, limit = 1, self._nodes.max_depth if self._max_depth is None else self._max_depth
        while depth < limit and sum(1 for _ in self._walk(depth + 1)) <= _MOST_LINES:
            depth += 1
        return "\n".join(self._lines(min(depth, limit)))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each leaf, indexed as `apply` numbers them."""
        import pandas as pd

        rows: dict[int, Any] = {}
        path: list[str] = []
        for node, depth, condition, is_end in self._walk(self._max_depth):
            path[max(depth - 1, 0) :] = [condition]
            if is_end:
                rows[node] = [" and ".join(path), self._nodes.n_node_samples[node], self._predictions[node]]
                if self._classes is not None:
                    rows[node].append(self._shares[node])
        names = ["rule", "rows", "prediction", *([] if self._classes is None else ["share"])]
        return pd.DataFrame(rows.values(), index=pd.Index(rows, name="node"), columns=names)

    def plot(self, ax: Any = None) -> Any:
        """The top three levels, unless `max_depth` was given."""
        boxes: list[plots.Box] = []
        trail: list[int] = []
        nodes = self._nodes
        low, high = nodes.values.min(), nodes.values.max()
        limit = _DRAWN_DEPTH if self._max_depth is None else self._max_depth
        for node, depth, condition, is_end in self._walk(limit, _DRAWN_LEVELS):
            values = nodes.values[node]
            colour, strength = 0, (values[0] - low) / (high - low or 1)
            if self._classes is not None:
                colour = self._is_predicted[node].argmax()
                strength = max(0, self._shares[node] - values.max(where=~self._is_predicted[node], initial=0))
            lines = [condition, *self._describe_prediction(node, is_end)]
            boxes.append(plots.Box(lines, trail[depth - 1 : depth] if depth else [], depth, colour, strength))
            trail[depth:] = [len(boxes) - 1]
        return plots.diagram(ax, boxes)

    def _lines(self, max_depth: int | None) -> Iterator[str]:
        for node, depth, condition, is_end in self._walk(max_depth):
            line = "|  " * (depth - 1) + condition
            if is_end:
                line += ": {} ({})".format(*self._describe_prediction(node, is_end))
            if depth or is_end:
                yield printable(line)

    def _walk(self, max_depth: int | None, most_levels: int | None = None) -> Iterator[tuple[int, int, str, bool]]:
        """Each node, its depth, the condition that leads to it, and whether it is the last one shown on its branch."""
        # Each carries the levels that can still reach it, and the columns in which a gap no longer can.
        pending: list[tuple[int, int, str, dict[int, Any], frozenset[int]]] = [(0, 0, "all rows", {}, frozenset())]
        while pending:
            node, depth, condition, reaching, filled = pending.pop()
            is_end = self._nodes.rights[node] == LEAF or depth == max_depth
            yield node, depth, condition, is_end
            column = int(self._nodes.columns[node])
            for is_left in () if is_end else (False, True):
                text, levels = self._condition(node, is_left, reaching.get(column, True), most_levels)
                receives_missing = self._missing_goes_left[node] == is_left
                if (
                    receives_missing
                    and column in self._columns_with_missing - filled
                    and not text.endswith(" is missing")
                ):
                    text += " or missing"
                child = node + 1 if is_left else int(self._nodes.rights[node])
                pending.append(
                    (
                        child,
                        depth + 1,
                        text,
                        {**reaching, column: levels},
                        filled if receives_missing else filled | {column},
                    )
                )

    def _condition(self, node: int, is_left: bool, reaching: Any, most_levels: int | None) -> tuple[str, Any]:
        column = int(self._nodes.columns[node])
        threshold = float(self._thresholds[node])
        name = self._names[column]
        if column not in self._schema.levels:
            if threshold == np.inf:
                return f"{name} is {'present' if is_left else 'missing'}", True
            return f"{name} {'<=' if is_left else '>'} {self._format_threshold(column, threshold)}", True
        values = self._schema.levels[column].values
        levels = reaching & (self._nodes.levels_left(node, len(values)) == is_left)
        own = [str(values[at]) for at in np.flatnonzero(levels)]
        if len(own) < 2:
            return f"{name} = {own[0]}" if own else f"{name} is missing", levels
        shown = (
            own
            if most_levels is None or len(own) <= most_levels
            else [*own[: most_levels - 1], f"{len(own) - most_levels + 1} more"]
        )
        return f"{name} in {{{', '.join(shown)}}}", levels

    def _format_threshold(self, column: int, threshold: float) -> str:
        """Exact, since a value on a rounded threshold would be on the wrong side of it."""
        if column not in self._time_zones:
            return repr(threshold).removesuffix(".0")
        import pandas as pd

        # Dates are read in whole microseconds, so this is the last date that goes left.
        microseconds = round(threshold * 1e6)
        if microseconds / 1e6 > threshold:
            microseconds -= 1
        timestamp = pd.Timestamp(np.datetime64(microseconds, "us"))
        return str(timestamp.tz_localize("UTC").tz_convert(self._time_zones[column]))

    def _describe_prediction(self, node: int, is_end: bool) -> tuple[str, str]:
        """Returns the prediction, and the training rows behind it."""
        n_samples = int(self._nodes.n_node_samples[node])
        support = f"{n_samples:,} row{'s' * (n_samples != 1)}"
        if is_end and self._nodes.rights[node] != LEAF:
            support += ", split further"
        prediction = self._predictions[node]
        if self._classes is not None:
            return str(prediction), f"{self._shares[node]:.0%} of {support}"
        return (f"{prediction:,.{self._n_digits}g}" if self._n_digits else figure(prediction)), support

    @cached_property
    def _n_digits(self) -> int | None:
        """The significant digits that tell a regression's predictions apart, or None if `figure` gives enough."""
        largest = np.abs(self._predictions).max()
        spread = np.ptp(self._predictions)
        if not spread or largest < 10 * spread:
            return None
        return min(17, 4 + int(np.log10(largest / spread)))
