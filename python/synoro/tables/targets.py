"""Targets and weights, checked against the rows that they belong to."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from synoro.tables._containers import normalize_container, normalize_pandas
from synoro.tables._integers import (
    check_float_conversion,
    check_no_collision,
    convert_to_integers,
    has_large_values,
    is_large,
)
from synoro.tables.arrays import Floats, plain_array


def class_labels(y: Any, rows: int) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """The sorted classes, and each row's place among them."""
    y = _column(y, rows)
    if y.dtype.kind == "O":
        return _object_labels(y)
    if y.dtype.kind not in "iubU":
        check_classification_targets(_finite(y, "y") if y.dtype.kind == "f" else y)
    if y.dtype.kind == "i" and y.min() >= 0 and y.max() < 2**16:
        present = np.bincount(y).astype(bool)
        return present.nonzero()[0].astype(y.dtype), (present.cumsum(dtype=np.uint32) - np.uint32(1))[y]
    classes = np.unique(y)
    return classes, classes.searchsorted(y).astype(np.uint32)


def numeric_targets(y: Any, rows: int, name: str = "y") -> Floats:
    column = _column(y, rows)
    values = _finite(_numbers(column, name), name)
    check_float_conversion(column, values, name)
    return values


def target_columns(y: Any, least: int = 2) -> list[Any]:
    """The columns of a target that has at least this many, and otherwise the target itself."""
    if sparse.issparse(y):
        y = y.toarray()
    elif y is not None and not hasattr(y, "shape"):
        y = _convert_list(y)
    shape: Any = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < least:
        return [y]
    if hasattr(y, "iloc"):
        return [y.iloc[:, place] for place in range(shape[1])]
    frame = nw.from_native(y, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [column.to_numpy() for column in frame.iter_columns()]
    return list(np.asanyarray(y).T)


def _convert_list(y: Any) -> NDArray[Any]:
    values = np.asarray(y)
    if values.ndim == 2 and values.dtype.kind == "f" and has_large_values(values):
        return np.asarray(y, object)
    return _restore_integers(y, values) if values.ndim == 1 else values


def row_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = _numbers(np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight, "sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows; give one weight for each.")
    if _finite(weights, "sample_weight").min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}; weights must be at least 0.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one row needs a weight above zero.")
    return weights


def class_weights(class_weight: Mapping[Any, float] | str | None, classes: NDArray[Any], totals: Floats) -> Floats:
    """A factor for each class, given the summed weight of its rows."""
    factors = np.ones(len(classes))
    if isinstance(class_weight, str):
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=factors, where=totals > 0)
    elif class_weight:
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class, so a surplus key is a mistake only if some class goes without.
        if unknown and len(class_weight) - len(unknown) < len(labels):
            raise ValueError(f"class_weight names {unknown}, but the classes in y are {labels}.")
        factors = _numbers([class_weight.get(label, 1.0) for label in labels], "class_weight")
        if not np.all((factors >= 0) & np.isfinite(factors)):
            raise ValueError(f"class_weight must hold finite numbers that are at least 0. Got {class_weight!r}.")
    return factors


def _column(y: Any, rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y):
        raise ValueError("y has masked values; drop those rows.")
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind == "c":
        y = normalize_pandas(normalize_container(y))
        y = _restore_integers(y, column_or_1d(y, warn=True))
    if len(y) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: X has {rows} rows and y has {len(y)}.")
    return y


def _restore_integers(y: Any, column: NDArray[Any]) -> NDArray[Any]:
    """scikit-learn and NumPy convert nullable integers, and lists that mix types, to float64, which can merge them."""
    if column.dtype.kind != "f" or not has_large_values(column) or not np.isfinite(column).all():
        return column
    cells = np.asarray(y, object).ravel()
    if not any(isinstance(cell, Integral) for cell in cells):
        return column
    integers = convert_to_integers(cells)
    for dtype in np.int64, np.uint64:
        if (integers == cells).all() and np.iinfo(dtype).min <= integers.min() <= integers.max() <= np.iinfo(dtype).max:
            return integers.astype(dtype)
    check_no_collision(integers[is_large(column)], "y", "Give labels as strings, or subtract an offset from a target.")
    return column


def _object_labels(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    distinct = set(y)
    if not all(isinstance(label, str) for label in distinct):
        row = next(row for row, label in enumerate(y) if not isinstance(label, str))
        raise ValueError(
            f"Unknown label type: y holds {y[row]!r} in row {row}. Labels must be all strings, or an array of "
            "integers or booleans, and none may be missing (NaN)."
        )
    places = {label: place for place, label in enumerate(sorted(distinct))}
    return np.array(list(places), dtype=object), np.fromiter(map(places.__getitem__, y), np.uint32, len(y))


def _numbers(values: Any, name: str) -> Floats:
    if getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M"):
        raise ValueError(f"{name} holds dates or durations. Convert it to numbers in the unit that you want.")
    if type(values) is not np.ndarray or values.dtype.kind not in "fiub":
        try:
            values = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold numbers: {error}") from None
    return plain_array(values)


def _finite(values: Floats, name: str) -> Floats:
    finite = np.isfinite(values)
    if not finite.all():
        row = finite.argmin()
        raise ValueError(f"{name} contains {'NaN' if np.isnan(values[row]) else 'infinity'} in row {row}.")
    return values
