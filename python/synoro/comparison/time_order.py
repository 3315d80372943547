"""The order of a table's rows in time."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata

from synoro.comparison._date_notations import has_time_name, parse_date_notations
from synoro.reporting import shortened
from synoro.tables import Floats
from synoro.tables.arrays import take_columns
from synoro.tables.kinds import recognised
from synoro.tables.sources import Coded, Dates, source_of

# Below 1, since a log is often written slightly out of order.
_MIN_RANK_CORRELATION = 0.99


class TimeOrder(NamedTuple):
    description: str  # for a message, such as "column 'day'"
    times: Floats
    is_inferred: bool


def read_time_order(X: Any, names: Sequence[Any], time: Any) -> TimeOrder:
    """From `compare`'s `time`: a column or index level of an editable table, or one value for each row."""
    if isinstance(time, Hashable) and time in names:
        description = f"column {shortened(time)}"
        column = take_columns(X, np.array([names.index(time)]))
        time = column.iloc[:, 0] if isinstance(column, pd.DataFrame) else _to_dense(column).ravel()
    elif isinstance(time, str) and isinstance(X, pd.DataFrame) and time in X.index.names:
        description = _describe_index_level(X, time)
        time = X.index.get_level_values(time)
    elif np.ndim(time) == 0:
        raise ValueError(f"time names {shortened(time)}, which is not a column of X.")
    elif np.shape(time) != X.shape[:1]:
        raise ValueError(f"time has shape {np.shape(time)}, but X has {X.shape[0]:,} rows. Give one time for each row.")
    else:
        description = "the given times"
    series = pd.Series(time if isinstance(time, (pd.Series, pd.Index, pd.Categorical)) else np.asarray(time))
    if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered:
        series = series.cat.codes.where(series.notna())
    column = _read_column(series, description)
    if isinstance(column, Coded):
        raise ValueError(
            f"time must hold dates, numbers or ordered categories, but {description} holds "
            f"{shortened(series.tolist()[0])}. Convert it, as pandas.to_datetime does."
        )
    times = column.seconds if isinstance(column, Dates) else column
    if np.isnan(times).any() and not _is_sorted(times):
        raise ValueError(
            f"time is missing in row {np.isnan(times).argmax()} of {description}, so that row has no position in time. "
            "Fill in or drop the rows without a time."
        )
    return TimeOrder(description, _fill_missing_times(times), is_inferred=False)


def find_time_order(X: Any) -> TimeOrder | None:
    """From the finest date column or index level by which a frame is sorted, in either direction."""
    if not isinstance(X, pd.DataFrame):
        return None
    orders = [
        TimeOrder(description, _fill_missing_times(times), is_inferred=True)
        for description, series in _iterate_time_candidates(X)
        for times in _parse_times(series, description)
        if _is_sorted(times)
    ]
    return max(orders, key=lambda order: len(np.unique(order.times)), default=None)


def is_serially_dependent(native: Any, y: NDArray[Any]) -> bool:
    """Whether the target and a column both drift from row to row. A table that is sorted by its target does not."""
    target = np.unique(y, return_inverse=True)[1]
    steps = np.diff(target)
    has_one_run_per_value = np.count_nonzero(steps) == target.max() < len(target) / 2
    is_sorted_by_target = has_one_run_per_value or (steps >= 0).all() or (steps <= 0).all()
    if is_sorted_by_target or not isinstance(native, np.ndarray) or not _is_autocorrelated(target):
        return False
    return any(_is_autocorrelated(np.nan_to_num(column)) for column in native[:, :50].T)


def _iterate_time_candidates(X: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yields the description and values of each column and index level that may hold dates."""

    def may_hold_dates(name: Any, dtype: Any) -> bool:
        return dtype.kind not in "fiub" or has_time_name(name)

    for index, (name, dtype) in enumerate(zip(X.columns, X.dtypes, strict=True)):
        if may_hold_dates(name, dtype):
            yield f"column {shortened(name)}", X.iloc[:, index]
    for level in map(X.index.get_level_values, range(X.index.nlevels)):
        if may_hold_dates(level.name, level.dtype):
            yield _describe_index_level(X, level.name), level.to_series()


def _describe_index_level(X: pd.DataFrame, name: Any) -> str:
    return "the index" if X.index.nlevels == 1 or name is None else f"index level {shortened(name)}"


def _parse_times(series: pd.Series, description: str) -> Iterator[Floats]:
    """Yields each possible reading of `series` as dates."""
    if series.dtype.kind == "M" or isinstance(series.dtype, pd.PeriodDtype):
        yield _read_column(series, description).seconds
    else:
        yield from parse_date_notations(series)


def _is_autocorrelated(values: NDArray[Any]) -> bool:
    centered = values - values.mean()
    return bool((centered[1:] * centered[:-1]).sum() > max(0.5, 4 / len(values) ** 0.5) * (centered**2).sum())


def _to_dense(column: Any) -> NDArray[Any]:
    return column if isinstance(column, np.ndarray) else column.toarray()


def _read_column(series: pd.Series, description: str) -> Any:
    source = source_of(series.to_frame())
    assert source is not None
    # Rounding a count of nanoseconds can only turn an order into a tie.
    return recognised(source.column(0), description.removeprefix("column "))


def _is_sorted(times: Floats) -> bool:
    present = times[~np.isnan(times)]
    if 2 * len(present) <= len(times) or 2 * np.unique(present, return_counts=True)[1].max() >= len(present):
        return False
    # Ordinal ranks keep ties in row order, so a descending table needs ranks of its own.
    rankings = rankdata([present, -present], "ordinal", axis=1)
    correlations = np.corrcoef(np.arange(len(present)), rankings)[0, 1:]
    return bool(max(correlations) >= _MIN_RANK_CORRELATION)


def _fill_missing_times(times: Floats) -> Floats:
    """In a sorted table, a row without a time takes that of the row before it."""
    return pd.Series(times).ffill().bfill().to_numpy()
