"""From a mixed table to numbers."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from synoro.estimator import ColumnOrigin, Estimator
from synoro.parameters import FLAG, NONE, SEVERAL, Rule, one_of
from synoro.tables._declarations import declare
from synoro.tables._output_schema import OutputSchema
from synoro.tables._stored_columns import find_stored_columns, locate_columns, select_columns
from synoro.tables.arrays import Floats, Table
from synoro.tables.levels import UNSEEN, Levels
from synoro.tables.one_hot import one_hot, one_hot_names, origins, refuse_too_many_levels
from synoro.tables.rows import native_to_fit, native_to_predict
from synoro.tables.schema import Schema
from synoro.tables.sources import Zone
from synoro.tables.statistics import columns_with_gaps, extents, medians, moments

_DATE_PARTS = ("time", "year", "month", "day", "weekday", "hour")

EncoderClass = TypeVar("EncoderClass", bound=type)


def _declare_outputs(encoder_class: EncoderClass) -> EncoderClass:
    """Declares the `OutputSchema` of each output.

    scikit-learn wraps these methods for `set_output` when the class is created, and the declaration must belong to
    the frame that its wrapper returns.
    """

    def wrap(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def declaring_method(self: "TableEncoder", *args: Any, **kwargs: Any) -> Any:
            output = method(self, *args, **kwargs)
            declare(output, self._output_schema)
            return output

        return declaring_method

    for name in "transform", "fit_transform":
        setattr(encoder_class, name, wrap(getattr(encoder_class, name)))
    return encoder_class


@_declare_outputs
class TableEncoder(TransformerMixin, Estimator):
    """Turns a table of numbers, levels, dates and gaps into numbers alone. It learns only in `fit`.

    Parameters
    ----------
    impute : "median", "mean" or None
        What fills a missing number or date. A missing or unseen category is all zeros. None leaves NaN.
    scale : "standard", "range" or None
        Bring numbers and the parts of dates to mean 0 and standard deviation 1, or to the range 0 to 1. One-hot
        columns are not scaled. A sparse table is divided but not shifted, and stays sparse.
    mark_gaps : bool
        Whether to add a 0/1 column, "name:missing", for each column that has gaps in training.
    date_parts : sequence of "time", "year", "month", "day", "weekday" and "hour"
        The columns that a date becomes. "time" is seconds since 1970; the others are in the training time zone.
    max_levels : int, optional
        The most one-hot columns for one nominal column. Its rarest levels then share the last, "name=(other)".

    Attributes
    ----------
    origins_ : array of str, of shape (output columns,)
        The name of the column that each output comes from. `get_feature_names_out` gives the outputs' own.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "impute": one_of("median", "mean") | NONE,
        "scale": one_of("standard", "range") | NONE,
        "mark_gaps": FLAG,
        "date_parts": Rule(
            f"a list of different ones of {', '.join(map(repr, _DATE_PARTS))}",
            lambda parts: isinstance(parts, (list, tuple)) and 0 < len(parts) == sum(p in parts for p in _DATE_PARTS),
        ),
        "max_levels": NONE | SEVERAL,
    }

    impute: str | None
    scale: str | None
    mark_gaps: bool
    date_parts: Sequence[str]
    max_levels: int | None
    _schema: Schema
    # For a wide sparse table, the only columns that `_layout` lists. The others pass through unscaled.
    _stored_columns: NDArray[np.intp] | None
    _unseen_indicator: float  # The value of "name:missing" for an unseen category.

    def __init__(
        self,
        *,
        impute: str | None = "median",
        scale: str | None = "standard",
        mark_gaps: bool = False,
        date_parts: Sequence[str] = ("time", "month", "weekday", "hour"),
        max_levels: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns, their levels, and what to fill and scale by. `y` is ignored."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Table:
        """`fit`, and then `transform` of the same rows."""
        return self._finished(self._learn(X))

    def transform(self, X: Any) -> Table:
        """A new float64 array of shape (rows, output columns), or a sparse one for sparse `X`."""
        check_is_fitted(self)
        native = native_to_predict(self, X)
        self._schema.refuse_infinity(native)
        if isinstance(native, np.ndarray) and self._stored_columns is not None:
            return self._finished(self._expanded(sparse.csr_array(native))).toarray()
        if not isinstance(native, np.ndarray) and not self._keeps_zeros:
            native = native.toarray()
        return self._finished(self._expanded(native))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names such as "age", "housing=own", "opened:month" and "age:missing"."""
        check_is_fitted(self)
        names = own = [self._schema.name(place) for place in range(self._schema.width)]
        if input_features is not None:
            names = list(map(str, input_features))
            if len(names) != len(own):
                raise ValueError(f"input_features should have length equal to the number of columns, {len(own)}.")
            if self._schema.names and names != own:
                raise ValueError("input_features is not equal to feature_names_in_")
        expanded = [names[place] + (f":{part}" if part else "") for place, part in self._get_full_layout()]
        return one_hot_names(expanded, self._levels)

    @property
    def origins_(self) -> NDArray[np.object_]:
        check_is_fitted(self)
        names = np.array([self._schema.name(place) for place, _ in self._get_full_layout()], dtype=object)
        return names[origins(len(names), self._levels)]

    def _get_full_layout(self) -> list[tuple[int, str]]:
        if self._stored_columns is None:
            return self._layout
        return [(column, "") for column in range(self._schema.width)] + self._layout[len(self._stored_columns) :]

    def _get_layout_columns(self) -> NDArray[np.intp] | None:
        """The output column of each entry of `_layout`, or None if it lists every column."""
        if self._stored_columns is None:
            return None
        indicator_count = len(self._layout) - len(self._stored_columns)
        return np.append(self._stored_columns, self._schema.width + np.arange(indicator_count))

    def _get_column_origin(self, index: int) -> ColumnOrigin:
        entries = origins(len(self._layout), self._levels)
        layout_columns = self._get_layout_columns()
        entry = entries[index] if layout_columns is None else locate_columns(layout_columns, np.array([index]))[0]
        if entry < 0:
            return ColumnOrigin(index, self._schema.name(index))
        source_index, part = self._layout[entry]
        name = self._schema.name(source_index)
        if entry in self._levels:
            suffixes = one_hot_names([""], {0: self._levels[entry]})
            return ColumnOrigin(source_index, name, suffixes[index - entries.searchsorted(entry)])
        return ColumnOrigin(
            source_index,
            name,
            suffix="" if part in ("", "time") else f":{part}",
            scaling=lambda values: (values - self._shifts[entry]) / self._spreads[entry],
            fill_value=np.nan if part == "missing" else self._fills[entry],
            is_date=part == "time",
            time_zone=self._schema.zones.get(source_index),
        )

    def _drop_empty_columns(self, encoded: Table) -> Table:
        """Keeps the outputs that `_layout` lists, for a model with parameters for each of its input columns."""
        return select_columns(encoded, self._get_layout_columns())

    @cached_property
    def _output_schema(self) -> OutputSchema | None:
        """`fit` sets it. A model file does not store it."""
        return self._build_output_schema()

    def _build_output_schema(self) -> OutputSchema | None:
        """Its features are the columns of `_layout`, but for the indicators of missing categories."""
        if self._stored_columns is not None:
            return None  # A wide sparse table has no categories, and too many columns to name.
        starts = origins(len(self._layout), self._levels).searchsorted(np.arange(len(self._layout)))
        categorical_columns = {self._layout[column][0]: column for column in self._levels}
        columns = []
        indicators = {}
        names = []
        for column, (feature, part) in enumerate(self._layout):
            if part == "missing" and feature in categorical_columns:
                indicators[categorical_columns[feature]] = int(starts[column])
                continue
            columns.append(column)
            name = self._schema.names[feature] if self._schema.names else self._schema.name(feature)
            names.append(f"{name}:{part}" if part else name)
        schema = Schema(len(columns), tuple(names), self._levels)
        return OutputSchema(schema, self.get_feature_names_out().tolist(), starts[columns].astype(np.int64), indicators)

    def _is_level(self) -> NDArray[np.bool_]:
        """Which of the output columns are one-hot."""
        return np.isin(origins(len(self._layout), self._levels), list(self._levels))

    def _learn(self, X: Any) -> Table:
        with self._fitting():
            native = native_to_fit(self, X)
            self._unseen_indicator = 1.0
            schema = self._schema
            schema.refuse_infinity(native)
            self._keeps_zeros = not isinstance(native, np.ndarray)
            pooled = {place: _pooled(levels, self.max_levels) for place, levels in schema.levels.items()}
            self._recodings = {place: recoding for place, (_, recoding) in pooled.items() if recoding is not None}
            refuse_too_many_levels(schema, {place: kept for place, (kept, _) in pooled.items()}, native.shape[0])
            self._stored_columns = find_stored_columns(native)
            self._layout = [
                (place, part)
                for place in (range(schema.width) if self._stored_columns is None else self._stored_columns.tolist())
                for part in (self.date_parts if place in schema.zones else [""])
            ]
            self._levels = {at: pooled[place][0] for at, (place, _) in enumerate(self._layout) if place in pooled}
            quantities = [at for at in range(len(self._layout)) if at not in self._levels]
            if self.mark_gaps:
                self._layout += [(place, "missing") for place in columns_with_gaps(native)]
            expanded = self._expanded(native)
            self._learn_quantities(self._drop_empty_columns(expanded), quantities)
            self._output_schema = self._build_output_schema()
        return expanded

    def _learn_quantities(self, expanded: Table, places: list[int]) -> None:
        width = expanded.shape[1]
        self._shifts, self._spreads, self._fills = np.zeros(width), np.ones(width), np.full(width, UNSEEN)
        if self.scale:
            shifts, spreads = (each[places] for each in (moments if self.scale == "standard" else extents)(expanded))
            self._shifts[places] = 0 if self._keeps_zeros else shifts
            self._spreads[places] = np.where(spreads > 0, spreads, 1)
        if self.impute:
            self._fills[places] = (medians(expanded) if self.impute == "median" else moments(expanded)[0])[places]
        else:
            self._fills[:] = np.nan

    def _expanded(self, native: Table) -> Table:
        """The columns of `_layout`."""
        width = self._schema.width
        if not isinstance(native, np.ndarray):
            listed_count = width if self._stored_columns is None else len(self._stored_columns)
            marked = np.array([place for place, _ in self._layout[listed_count:]], np.intp)
            marks = select_columns(native, marked).copy()
            marks.data = np.isnan(marks.data).astype(np.float64)
            return sparse.hstack([native, marks], format="csr")
        if len(self._layout) == width and not (self._schema.zones or self._recodings):
            return native
        expanded = native.take([place for place, _ in self._layout], axis=1)
        for values, (place, part) in zip(expanded.T, self._layout, strict=True):
            if part == "missing" and place in self._schema.levels:
                values[:] = np.where(values == UNSEEN, self._unseen_indicator, np.isnan(values))
            elif part == "missing":
                values[:] = np.isnan(values)
            elif part not in ("", "time"):
                values[:] = _date_part(values, self._schema.zones[place], part)
            elif place in self._recodings:
                known = values >= 0
                values[known] = self._recodings[place][values[known].astype(np.intp)]
        return expanded

    def _finished(self, expanded: Table) -> Table:
        if not isinstance(expanded, np.ndarray):
            layout_columns = self._get_layout_columns()
            entries = expanded.indices if layout_columns is None else locate_columns(layout_columns, expanded.indices)
            fills = self._fills[entries]
            spreads = self._spreads[entries]
            if layout_columns is not None:
                # These columns were all zero in training.
                fills[entries < 0] = 0 if self.impute else np.nan
                spreads[entries < 0] = 1
            expanded.data = np.where(np.isnan(expanded.data), fills, expanded.data) / spreads
            expanded.eliminate_zeros()
            return expanded
        return one_hot(expanded, self._levels, (self._fills, self._shifts, self._spreads))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _pooled(levels: Levels, most: int | None) -> tuple[Levels, NDArray[np.intp] | None]:
    """The levels to keep and, if they are not all, each old code's new one."""
    if most is None or len(levels.values) <= most:
        return levels, None
    kept = np.sort(np.argsort(-levels.shares, kind="stable")[: most - 1])
    recoding = np.full(len(levels.values), most - 1)
    recoding[kept] = range(most - 1)
    shares = np.bincount(recoding, levels.shares).astype(np.float64)
    return Levels((*(levels.values[code] for code in kept), "(other)"), shares, np.zeros(most)), recoding


def _date_part(seconds: Floats, zone: Zone, part: str) -> Floats:
    import pandas as pd

    field = "day_of_week" if part == "weekday" else part
    times = pd.DatetimeIndex(np.floor(seconds).astype("M8[s]"))
    return getattr(times if zone is None else times.tz_localize("UTC").tz_convert(zone), field)
