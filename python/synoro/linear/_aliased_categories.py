"""Coefficients for prediction, when a numeric feature is aliased with the categories.

If a numeric feature is a function of a categorical one, as a city's population is, the fit drops one indicator. The
slope then comes from two arbitrary categories and can be huge, and the other indicators cancel it. They do not do so
in a row with a missing category, or with another value of the feature. So predictions use the solution that fits the
training rows equally well with the smallest numeric slopes.

In a table without categorical features, such as one that another library has one-hot encoded, any column with two
values counts as an indicator.
"""

import numpy as np

from synoro import _core
from synoro._blas import limit_blas_threads
from synoro.linear.basis import Basis
from synoro.linear.least_squares import Sample, find_null_directions
from synoro.linear.terms import Mask
from synoro.linear.uncertainty import NOISE, cleaned
from synoro.tables import Floats, for_core, plain_array


def minimize_aliased_slopes(
    basis: Basis, sample: Sample, coefficients: Floats, factor: Floats | None, kept: Mask, allowed: Mask
) -> Floats | None:
    """Takes and returns rows of working coefficients. None if no numeric feature is aliased with an indicator."""
    if factor is None or kept[allowed].all():
        return None
    is_indicator, is_numeric = _classify_columns(basis, sample)
    is_aliased_indicator = is_indicator & allowed & ~kept
    if not (is_aliased_indicator.any() and coefficients[:, is_numeric].any()):
        return None
    with limit_blas_threads(basis.scaling.estimate_work()):
        directions = find_null_directions(factor, kept, kept | is_aliased_indicator)
        numeric_parts = cleaned(directions)[is_numeric]
        if not numeric_parts.any():
            return None
        steps = np.linalg.lstsq(numeric_parts, -coefficients[:, is_numeric].T, rcond=NOISE)[0]
        return plain_array(coefficients + (directions / np.linalg.norm(directions, axis=0) @ steps).T)


def _classify_columns(basis: Basis, sample: Sample) -> tuple[Mask, Mask]:
    """Which coefficients are of indicators, and which of numeric columns. A constant column is neither."""
    minimums, maximums = _core.column_extents(for_core(sample.table), sample.weights, sample.threads)
    is_varying = minimums < maximums
    is_indicator = basis.terms.is_indicator if basis.terms.shares else ~_has_interior_value(sample, minimums, maximums)
    padding = basis.first, 0
    return np.pad(is_varying & is_indicator, padding), np.pad(is_varying & ~is_indicator, padding)


def _has_interior_value(sample: Sample, minimums: Floats, maximums: Floats) -> Mask:
    """For each column, whether a row with positive weight lies strictly between its minimum and maximum."""
    table = sample.table if sample.weights.all() else sample.table[sample.live]
    if isinstance(table, np.ndarray):
        return np.any((table > minimums) & (table < maximums), axis=0)
    row_count, column_count = table.shape
    has_zero = np.bincount(table.indices, minlength=column_count) < row_count
    has_interior_value = has_zero & (minimums < 0) & (maximums > 0)
    is_interior = (table.data > minimums[table.indices]) & (table.data < maximums[table.indices])
    has_interior_value[table.indices[is_interior]] = True
    return has_interior_value
