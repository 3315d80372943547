"""Data frames and arrays of objects, each seen as columns of one of three forms."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.tables._containers import is_pandas_frame, normalize_container
from synoro.tables._integers import convert_to_integers, find_collision, has_large_values, is_wide_integer
from synoro.tables.arrays import BATCH_VALUES, FLOAT, Floats

Zone: TypeAlias = str | tzinfo | None

_MOST_AT_ONCE = 2 * BATCH_VALUES
_WIDE_INTEGER_TYPES = nw.Int64, nw.UInt64, nw.Int128, nw.UInt128, nw.Decimal

ABSENT_IS_ZERO = "absent_is_zero"
"""In the `attrs` of a frame from a sparse file, which cannot list the columns that are all zero."""


class Coded(NamedTuple):
    """Each row's place among the distinct values, or -1 for a gap. The values may include gaps too."""

    codes: NDArray[np.intp]
    distinct: list[Any]
    categorical: bool = False
    may_hold_numerals: bool = False  # A NumPy array of strings has no other way to hold numbers.
    is_ordered: bool = False  # Whether `distinct` is in the order that an ordered categorical declares.


class Dates(NamedTuple):
    """Seconds since 1970, in UTC if there is a time zone."""

    seconds: Floats
    zone: Zone


Column: TypeAlias = Floats | Coded | Dates


class Source(Protocol):
    labels: tuple[Hashable, ...] | None
    shape: tuple[int, int]

    def numbers(self) -> Any:
        """The whole table at once if it has only numeric columns, and otherwise None."""

    def cells(self, numeric: bool) -> NDArray[Any]:
        """The whole table, as objects unless it may be `numeric`. For a few rows that beats going by columns."""

    def column(self, place: int) -> Column:
        """Integers are rounded to float64. `read_column` keeps them apart."""

    def has_wide_integers(self) -> bool:
        """Whether any column's type can hold an integer that float64 cannot."""

    def get_integers(self, index: int) -> NDArray[Any] | None:
        """The exact values of a column of an integer type, without the missing ones. None for other types."""

    def select(self, places: Sequence[int]) -> "Source": ...


def source_of(X: Any) -> Source | None:
    """None if `X` is an array of numbers, a sparse matrix, or no table at all."""
    if (type(X) is np.ndarray and X.dtype.kind in "fiub") or sparse.issparse(X):
        return None
    X = normalize_container(X)
    if is_pandas_frame(X):
        return _Pandas(X)
    if not isinstance(X, (np.ndarray, list, tuple)):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise ValueError("X is a lazy frame; collect it first.")
        if isinstance(frame, nw.DataFrame):
            return _Narwhals(frame)
    if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        raise ValueError("X must be a table. Make a data frame of it, as pandas.DataFrame does.")
    array = np.asarray(X)
    if array.ndim == 1 and array.size and array.dtype.kind in "OUST":
        raise ValueError("X has one dimension. Reshape your data into a table; one row of a frame is X.iloc[[row]].")
    if array.ndim != 2 or array.dtype.kind not in "OUSTMm":
        return None
    if np.ma.is_masked(X):
        return Cells(np.where(X.mask, None, array.astype(object)))  # type: ignore[call-overload]
    # NumPy would turn the numbers in a mixed list into text.
    return Cells(array if isinstance(X, np.ndarray) else np.array(X, dtype=object))


def read_column(source: Source, index: int, title: str, is_categorical: bool = False) -> Column:
    """Integers that float64 would merge, or that are categories and would be rounded, are `Coded` exactly."""
    try:
        column = source.column(index)
    except MemoryError:
        raise
    except Exception as error:  # Each frame library has exceptions of its own.
        raise TypeError(
            f"Column {title} cannot be read ({error}): each value of the argument must be a string, a number or a date."
        ) from None
    if not (isinstance(column, np.ndarray) and source.has_wide_integers() and has_large_values(column)):
        return column
    integers = source.get_integers(index)
    if integers is None or not (is_categorical or find_collision(integers)):
        return column
    distinct, present_codes = np.unique(integers, return_inverse=True)
    codes = np.full(len(column), -1)
    codes[~np.isnan(column)] = present_codes
    return Coded(codes, distinct.tolist())


def with_absent_columns(X: Any, names: Sequence[Hashable] | None) -> Any:
    """A frame from a sparse file gets these columns. Any other table stays as it is."""
    if names and type(attrs := getattr(X, "attrs", None)) is dict and ABSENT_IS_ZERO in attrs:
        is_sparse_file = all(str(name)[:1] == "x" and str(name)[1:].isdecimal() for name in names)
        return X.reindex(columns=list(names), fill_value=0.0) if is_sparse_file else X
    return X


class Cells:
    labels: tuple[Hashable, ...] | None = None

    def __init__(self, array: NDArray[Any], may_be_numeric: bool = True) -> None:
        self._array = array
        self._may_be_numeric = may_be_numeric
        self.shape = array.shape[0], array.shape[1]

    def numbers(self) -> Any:
        if not self._may_be_numeric:
            return None
        kind = self._array.dtype.kind
        plain = kind in "fiub" or (kind == "O" and set(map(type, self._array.flat)) <= {float, int, bool})
        return self._array if plain else None

    def cells(self, numeric: bool) -> NDArray[Any]:
        return self._array

    def column(self, place: int) -> Column:
        values = self._array[:, place]
        if values.dtype.kind in "UST":
            return _coded(values.tolist())._replace(may_hold_numerals=True)
        return _from_array(values)

    def has_wide_integers(self) -> bool:
        return self._array.dtype.kind == "O" or is_wide_integer(self._array.dtype)

    def get_integers(self, index: int) -> NDArray[Any] | None:
        return self._array[:, index] if self._array.dtype.kind in "iu" else None

    def select(self, places: Sequence[int]) -> Source:
        return Cells(self._array[:, places])


class _Pandas:
    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        self.labels: tuple[Hashable, ...] | None = tuple(frame.columns.tolist())

    def numbers(self) -> Any:
        dtypes = self._dtypes
        if any(dtype.kind not in "fiub" for dtype in dtypes):
            return None
        if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
            return self._frame.sparse.to_coo()
        if dtypes == {FLOAT} and self._frame.size > _MOST_AT_ONCE and self._is_one_array():
            return self._frame.to_numpy()
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return _in_runs(
                self.shape, lambda rows: self._rows(rows).to_numpy(None if len(dtypes) == 1 else np.float64)
            )
        return _in_runs(self.shape, lambda rows: self._rows(rows).to_numpy(np.float64, na_value=np.nan))

    def _is_one_array(self) -> bool:
        """Whether `to_numpy` gives a view."""
        head = self._frame.iloc[:2]
        return np.may_share_memory(head.to_numpy(), head.to_numpy())

    @cached_property
    def _dtypes(self) -> set[Any]:
        return set(self._frame.dtypes.tolist())

    @cached_property
    def _series(self) -> list[Any]:
        return [series for _, series in self._frame.items()]

    def _rows(self, rows: slice | None) -> Any:
        return self._frame if rows is None else self._frame.iloc[rows]

    def cells(self, numeric: bool) -> NDArray[Any]:
        # Left to find a common type, pandas can spoil values, such as a gap among categories of integers.
        if numeric:
            with np.errstate(invalid="ignore"):
                values = self._frame.to_numpy()
            if values.dtype.kind == "f":
                return values
        return self._frame.to_numpy(object)

    def column(self, place: int) -> Column:
        series = self._series[place]
        if series.dtype.kind in "fiub":
            return series.to_numpy(np.float64, na_value=np.nan)
        if series.dtype.name.startswith(("datetime64", "timedelta64")):
            return from_pandas_times(series.array)
        if getattr(getattr(series.dtype, "pyarrow_dtype", None), "ordered", False):
            return _from_ordered_dictionary(series.array)
        # Listing the categories takes longer than factorizing a shorter column.
        if series.dtype.name == "category" and (series.dtype.ordered or len(series.dtype.categories) <= len(series)):
            categories = series.dtype.categories.array.to_numpy(object).tolist()
            return Coded(series.array.codes.astype(np.intp), categories, True, is_ordered=bool(series.dtype.ordered))
        codes, distinct = series.array.factorize()
        categorical = series.dtype.name == "category" or series.dtype.name.startswith("dictionary")
        return Coded(codes, np.asarray(distinct, object).tolist(), categorical)

    def has_wide_integers(self) -> bool:
        return any(map(is_wide_integer, self._dtypes))

    def get_integers(self, index: int) -> NDArray[Any] | None:
        series = self._series[index]
        return series.dropna().to_numpy(f"{series.dtype.kind}8") if is_wide_integer(series.dtype) else None

    def select(self, places: Sequence[int]) -> Source:
        return _Pandas(self._frame.iloc[:, list(places)])


class _Narwhals:
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame, self.shape = frame, frame.shape
        self.labels: tuple[Hashable, ...] | None = tuple(frame.columns)

    def numbers(self) -> Any:
        dtypes = self._dtypes
        if len(dtypes) > 1 or not all(
            dtype in (nw.Float64, nw.Float32, nw.Int64, nw.Int32, nw.UInt8) for dtype in dtypes
        ):
            return None
        return _in_runs(self.shape, lambda rows: (self._frame if rows is None else self._frame[rows]).to_numpy())

    def cells(self, numeric: bool) -> NDArray[Any]:
        cells = np.empty(self.shape, object)
        for cells_of_row, row in zip(cells, self._frame.rows(), strict=True):
            cells_of_row[:] = np.fromiter(row, object, len(row))
        return cells

    def column(self, place: int) -> Column:
        series = self._frame.get_column(self._frame.columns[place])
        dtype = series.dtype
        if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
            return series.to_numpy().astype(np.float64)
        if dtype.is_numeric() or dtype == nw.Boolean:
            return series.cast(nw.Float64).to_numpy()
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return Dates(_seconds(in_utc.to_numpy()), dtype.time_zone)
        if dtype in (nw.Datetime, nw.Date, nw.Duration):
            return _from_array(series.to_numpy())
        if dtype == nw.Categorical and series.implementation.is_pyarrow() and series.to_native().type.ordered:
            return _from_ordered_dictionary(series.to_native())
        categorical = dtype in (nw.Categorical, nw.Enum)
        first = series.drop_nulls().head(1).to_list() if categorical else []
        if not (dtype == nw.String or (first and isinstance(first[0], str))):
            return _coded(series.to_list())._replace(categorical=categorical)
        text = series.cast(nw.String).fill_null("")
        distinct = text.unique().to_list()
        if is_ordered := isinstance(dtype, nw.Enum):
            distinct = list(dict.fromkeys([*dtype.categories, ""]))
        codes = text.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int64).to_numpy()
        return Coded(codes, distinct, categorical, is_ordered=is_ordered)

    def has_wide_integers(self) -> bool:
        return any(dtype in _WIDE_INTEGER_TYPES for dtype in self._dtypes)

    def get_integers(self, index: int) -> NDArray[Any] | None:
        series = self._frame.get_column(self._frame.columns[index]).drop_nulls()
        if series.dtype in (nw.Int64, nw.UInt64):
            return series.to_numpy()
        return convert_to_integers(series.to_list()) if series.dtype in _WIDE_INTEGER_TYPES else None

    def select(self, places: Sequence[int]) -> Source:
        return _Narwhals(self._frame[:, list(places)])

    @cached_property
    def _dtypes(self) -> set[Any]:
        return set(self._frame.schema.values())


def _from_ordered_dictionary(values: Any) -> Coded:
    """From an Arrow column, or a pandas array that wraps one."""
    import pyarrow as pa

    column = normalize_container(values if isinstance(values, pa.ChunkedArray) else pa.array(values))
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    codes = array.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return Coded(codes, array.dictionary.to_pylist(), True, is_ordered=True)


def _in_runs(shape: tuple[int, int], convert: Callable[[slice | None], NDArray[Any]]) -> NDArray[Any]:
    """A frame's numbers. A large one goes in runs of rows, or it would be copied by columns and again by rows."""
    rows, columns = shape
    if rows * columns <= _MOST_AT_ONCE:
        return convert(None)
    table, step = np.empty(shape), max(1024, BATCH_VALUES // (32 * columns))
    for first in range(0, rows, step):
        table[first : first + step] = convert(slice(first, first + step))
    return table


def from_pandas_times(times: Any) -> Floats | Dates:
    """From a pandas array or index of dates or durations."""
    zone = getattr(times, "tz", None)
    if zone is None:
        return _from_array(times.to_numpy())  # type: ignore[return-value]
    # A zone is kept by its name, which is `key` in zoneinfo and `zone` in pytz, the default of pandas 2.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return Dates(_seconds(times.tz_convert(None).to_numpy()), name or zone)


def _from_array(values: NDArray[Any]) -> Column:
    if values.dtype.kind in "fiub":
        return values.astype(np.float64)
    if values.dtype.kind in "Mm":
        return Dates(_seconds(values), None) if values.dtype.kind == "M" else _seconds(values)
    return _coded(values.tolist())


def _coded(cells: list[Any]) -> Coded:
    places = {value: place for place, value in enumerate(dict.fromkeys(cells))}
    return Coded(np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)), list(places))


def _seconds(times: NDArray[Any]) -> Floats:
    # One unit for all, so that the same moment always rounds alike.
    return times.astype(f"{times.dtype.kind}8[us]").view("m8[us]") / np.timedelta64(1, "s")
