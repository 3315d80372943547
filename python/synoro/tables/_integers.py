"""Integers beyond 2**53, which float64 rounds. Rounding is accepted, but not if it makes two different values equal."""

from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

MAX_EXACT_INTEGER = 2**53
# A reduction needs no temporary array, but takes some microseconds to start.
_MAX_SIZE_WITHOUT_REDUCTION = 4096


def is_wide_integer(dtype: Any) -> bool:
    """Whether a NumPy or pandas dtype can hold an integer that float64 cannot."""
    return dtype.kind in "iu" and getattr(dtype, "itemsize", 8) >= 8


def has_large_values(table: Any) -> bool:
    """Whether a dense or sparse numeric array reaches the magnitude at which float64 rounds integers."""
    values = table if isinstance(table, np.ndarray) else table.data
    if values.size <= _MAX_SIZE_WITHOUT_REDUCTION:
        return bool(np.count_nonzero(np.abs(values, dtype=np.float64) >= MAX_EXACT_INTEGER))
    return bool(np.fmax.reduce(values, None) >= MAX_EXACT_INTEGER or np.fmin.reduce(values, None) <= -MAX_EXACT_INTEGER)


def is_large(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isfinite(values) & ((values >= MAX_EXACT_INTEGER) | (values <= -MAX_EXACT_INTEGER))


def find_large_columns(table: Any) -> list[int]:
    """The indices of the columns that have large values, in a dense or CSR table."""
    if not has_large_values(table):
        return []
    if sparse.issparse(table):
        return np.unique(table.indices[is_large(table.data)]).tolist()
    return np.flatnonzero(is_large(table).any(axis=0)).tolist()


def convert_to_integers(values: Iterable[Any]) -> NDArray[np.object_]:
    """Python integers, from finite numbers of any type or from numerals."""
    integers = [int(value if isinstance(value, Integral) else Decimal(_decode(value))) for value in values]
    return np.array(integers, object)


def _decode(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return value if isinstance(value, (str, Decimal)) else float(value)


def find_collision(integers: NDArray[Any]) -> tuple[int, int] | None:
    """Two different integers that round to the same float64, if there are any."""
    ordered = np.sort(integers)
    rounded = ordered.astype(np.float64)
    indices = np.flatnonzero((rounded[1:] == rounded[:-1]) & (ordered[1:] != ordered[:-1]))
    return (int(ordered[indices[0]]), int(ordered[indices[0] + 1])) if len(indices) else None


def check_no_collision(integers: NDArray[Any], subject: str, remedy: str) -> None:
    if collision := find_collision(integers):
        raise ValueError(
            f"{subject} holds the integers {collision[0]} and {collision[1]}, which are equal in float64 because they "
            f"exceed 2**53. {remedy}"
        )


def check_float_conversion(original: NDArray[Any], converted: NDArray[np.float64], name: str) -> None:
    """Rejects an array whose conversion to float64 has merged different integers."""
    if (original.dtype.kind in "OUS" or is_wide_integer(original.dtype)) and has_large_values(converted):
        large_values = original[is_large(converted)]
        integers = large_values if is_wide_integer(original.dtype) else convert_to_integers(large_values)
        check_no_collision(integers, name, "Subtract an offset from it, such as its minimum.")


def check_no_column_collision(integers: NDArray[Any], title: object) -> None:
    remedy = (
        "Subtract the same offset from the column at fit and at prediction, make it categorical if it holds codes, or "
        "drop it if it holds identifiers."
    )
    check_no_collision(integers, f"Column {title}", remedy)
