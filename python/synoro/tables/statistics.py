"""Each column's extent, moments and median, over the values that are present, for dense and sparse tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro import _core
from synoro.tables.arrays import Floats, Table, for_core
from synoro.threads import Threads


class Extents(NamedTuple):
    """Both are zero for a column with no values."""

    lows: Floats
    ranges: Floats


class Labelled(NamedTuple):
    labels: NDArray[np.uint32]
    weights: Floats
    classes: int


class ClassMoments(NamedTuple):
    """Each has a row for each class. Values are taken as places in their column's range, from 0 to 1."""

    weights: Floats
    means: Floats
    squares: Floats  # the weighted sums of squares about the means


def extents(table: Table, threads: Threads = lambda: 1) -> Extents:
    lows, highs = _core.column_extents(for_core(table), np.ones(table.shape[0]), threads, allows_gaps=True)
    lows, highs = np.where(lows <= highs, [lows, highs], 0)
    with np.errstate(over="ignore"):
        ranges = highs - lows
    if np.isinf(ranges).any():
        raise ValueError(f"The values of column {np.isinf(ranges).argmax()} span more than float64 can hold.")
    return Extents(lows, ranges)


def class_totals(table: Table, rows: Labelled, threads: Threads) -> Floats:
    return _core.class_sums(for_core(table), rows, None, threads).reshape(rows.classes, table.shape[1])


def class_moments(table: Table, extent: Extents, rows: Labelled, threads: Threads) -> ClassMoments:
    """Working within the range avoids overflow and lost digits."""
    shape, units = (rows.classes, table.shape[1]), np.where(extent.ranges > 0, extent.ranges, 1)
    zeros, zero_places = np.zeros(shape), np.zeros(shape)
    if not isinstance(table, np.ndarray):
        stored = class_totals(
            type(table)((np.ones(table.nnz), table.indices, table.indptr), table.shape), rows, threads
        )
        zeros = np.bincount(rows.labels, rows.weights, rows.classes)[:, None] - stored
        zero_places = -extent.lows / units * (zeros > 0)
    for_sums = for_core(table)

    def about(centres: Floats) -> tuple[Floats, Floats, Floats]:
        sums = _core.class_sums(for_sums, rows, (extent.lows, units, centres), threads).reshape(*shape, 3)
        deviations = zero_places - centres
        return sums[..., 0] + zeros, sums[..., 1] + zeros * deviations, sums[..., 2] + zeros * deviations**2

    weights, sums, _ = about(np.zeros(shape))
    means = sums / np.where(weights > 0, weights, 1)
    return ClassMoments(weights, means, about(means)[2])


def moments(table: Table) -> tuple[Floats, Floats]:
    """Means and population standard deviations."""
    extent, rows = extents(table), Labelled(np.zeros(table.shape[0], np.uint32), np.ones(table.shape[0]), 1)
    [counts], [means], [squares] = class_moments(table, extent, rows, lambda: 1)
    return extent.lows + means * extent.ranges, np.sqrt(squares / np.maximum(counts, 1)) * extent.ranges


def columns_with_gaps(table: Table) -> list[int]:
    if isinstance(table, np.ndarray):
        return np.flatnonzero(np.isnan(table).any(axis=0)).tolist()
    return np.unique(table.indices[np.isnan(table.data)]).tolist()


def medians(table: Table) -> Floats:
    """Zero for a column with no values."""
    (rows, width), is_dense = table.shape, isinstance(table, np.ndarray)
    found, places = np.zeros(width), np.arange(width)
    if not is_dense:
        zeros = rows - np.bincount(table.indices, minlength=width)
        others = np.bincount(table.indices[~np.isnan(table.data)], minlength=width)
        places, table = places[others >= zeros], table.tocsc()
    for place in places:
        values = table[:, place].copy() if is_dense else table[:, [place]].toarray().ravel()
        # Gaps sort last. `np.median` selects several places at once, which is not vectorised.
        if count := rows - np.count_nonzero(np.isnan(values)):
            values.partition(count // 2)
            high = values[count // 2]
            low = high if count % 2 else values[: count // 2].max()
            found[place] = high if low == high else low / 2 + high / 2
    return found
