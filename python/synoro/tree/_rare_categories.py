"""Pooling the rare categories whose own targets are too noisy to split on.

A split on k categories fits k means, so a column with hundreds of them gains more from noise than most columns do from
signal. A category of n rows predicts better than the pool only if its signal ratio,
`n * between_variance / within_variance`, exceeds 1. Both variances are estimated from the rare categories by the method
of moments. For classes, the target is a one-hot vector. A category may also matter only together with another
feature, so the same ratio is estimated for the target's product with each feature.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.tables import Floats, Schema, Table
from synoro.tables.statistics import moments

# Averaging over trees removes most of the noise, so a forest can use a weaker signal than a single tree.
FOREST_MIN_SIGNAL_RATIO = 0.1

# A category is rare below this fraction of the rows. Fewer rare categories than the minimum are never pooled.
_MAX_RARE_FRACTION = 0.05
_MIN_RARE_CATEGORIES = 20
# The between-category variance is lowered by this many standard errors.
_STANDARD_ERRORS = 2.0
# About the probability that some category of a noise column is kept for its own evidence.
_FALSE_POSITIVE_RATE = 0.01
# The interaction with every feature is tested, so its bound is stricter. It uses a sample of at most this many cells.
_INTERACTION_STANDARD_ERRORS = 6.0
_MAX_INTERACTION_CELLS = 2**19


class Pool(NamedTuple):
    """The categories of one feature that are grown as one, under the first of their codes."""

    feature: int
    is_pooled: NDArray[np.bool_]

    @property
    def code(self) -> int:
        return int(self.is_pooled.argmax())


def find_pools(
    schema: Schema, native: Table, targets: NDArray[Any], weights: Floats, min_signal_ratio: float
) -> list[Pool]:
    """`targets` are floats, or integer class indices. Each row with positive weight counts once."""
    pools = []
    for feature, levels in schema.levels.items():
        if len(levels.values) < _MIN_RARE_CATEGORIES:
            continue
        rows = np.flatnonzero((weights > 0) & ~np.isnan(native[:, feature]))
        codes = native[rows, feature].astype(np.intp)
        is_pooled = _find_noisy_categories(codes, targets[rows], len(levels.values), min_signal_ratio)
        if np.count_nonzero(is_pooled) > 1:
            is_pooled_row = is_pooled[codes]
            fraction = _estimate_interaction_fraction(native, targets, rows[is_pooled_row], feature)
            is_pooled &= ~_is_reliable(np.bincount(codes, minlength=len(is_pooled)), fraction, min_signal_ratio)
        if np.count_nonzero(is_pooled) > 1:
            pools.append(Pool(feature, is_pooled))
    return pools


def apply_pools(native: Table, pools: list[Pool]) -> Table:
    """A copy of the table, in which the categories of each pool have one code."""
    pooled = native.copy() if pools else native
    for pool in pools:
        codes = pooled[:, pool.feature]
        codes[np.isin(codes, np.flatnonzero(pool.is_pooled))] = pool.code
    return pooled


def expand_pools(
    pools: list[Pool], columns: NDArray[np.int32], thresholds: Floats, level_bits: NDArray[np.uint8]
) -> None:
    """Edits the `level_bits` of a tree that was grown on pooled codes, so that each category follows its pool."""
    for pool in pools:
        pool_bits = np.packbits(pool.is_pooled, bitorder="little")
        starts = thresholds[columns == pool.feature].astype(np.intp)
        goes_left = (level_bits[starts + pool.code // 8] >> (pool.code % 8)) & 1
        indices = starts[:, None] + np.arange(len(pool_bits))
        level_bits[indices] = (level_bits[indices] & ~pool_bits) | (goes_left[:, None] * pool_bits)


def _find_noisy_categories(
    codes: NDArray[np.intp], targets: NDArray[Any], category_count: int, min_signal_ratio: float
) -> NDArray[np.bool_]:
    counts = np.bincount(codes, minlength=category_count)
    is_rare = (counts > 0) & (counts < _MAX_RARE_FRACTION * len(codes))
    rare_count = np.count_nonzero(is_rare)
    if rare_count < _MIN_RARE_CATEGORIES:
        return np.zeros(category_count, bool)
    rare_rows = is_rare[codes]
    sum_products = _sum_value_products if targets.dtype.kind == "f" else _sum_class_products
    products, variance = sum_products(codes[rare_rows], targets[rare_rows], category_count)
    degrees_of_freedom = np.sum(counts[is_rare] - 1)
    if variance <= 0 or degrees_of_freedom == 0:
        return is_rare
    # Under noise, each score has mean 0 and variance below 2, for any distribution of the target.
    scores = products / (np.maximum(counts, 1) * variance)
    standard_error = np.sqrt(2 * np.sum(1 - 1 / counts[is_rare]))
    between_fraction = (scores.sum() - _STANDARD_ERRORS * standard_error) / degrees_of_freedom
    is_reliable = _is_reliable(counts, between_fraction, min_signal_ratio)
    is_exceptional = scores > 2 * np.log(rare_count / _FALSE_POSITIVE_RATE)
    return is_rare & ~is_reliable & ~is_exceptional


def _is_reliable(counts: NDArray[np.intp], between_fraction: float, min_signal_ratio: float) -> NDArray[np.bool_]:
    return counts * between_fraction > min_signal_ratio * (1 - between_fraction)


def _estimate_interaction_fraction(
    native: Floats, targets: NDArray[Any], rows: NDArray[np.intp], feature: int
) -> float:
    """A lower bound on the fraction of an interaction's variance that lies between the categories of `feature`.

    It is the largest over the other features. For classes, the target is the indicator of the most frequent class.
    """
    if native.shape[1] == 1:
        return 0.0
    max_row_count = max(1, _MAX_INTERACTION_CELLS // native.shape[1])
    if len(rows) > max_row_count:
        rows = np.random.default_rng(0).choice(rows, max_row_count, replace=False)
    values = targets[rows]
    if values.dtype.kind != "f":
        values = (values == np.bincount(values).argmax()).astype(np.float64)
    sample = native[rows]
    codes = sample[:, feature].astype(np.intp)
    interactions = _compute_interactions(np.delete(sample, feature, axis=1), values)

    membership = sparse.csr_array((np.ones(len(rows)), (codes, np.arange(len(rows)))))
    squares = interactions**2
    square_sums = membership @ squares
    pair_products = ((membership @ interactions) ** 2 - square_sums).sum(axis=0)
    # This standard error holds even if the variance differs between categories.
    squared_pair_products = (square_sums**2 - membership @ squares**2).sum(axis=0)
    lower_bounds = pair_products - _INTERACTION_STANDARD_ERRORS * np.sqrt(2 * np.maximum(squared_pair_products, 0))
    counts = np.bincount(codes)
    max_pair_products = np.sum(counts * (counts - 1)) * squares.mean(axis=0)
    is_significant = (lower_bounds > 0) & (max_pair_products > 0)
    return float(np.max(lower_bounds[is_significant] / max_pair_products[is_significant], initial=0))


def _compute_interactions(table: Floats, values: Floats) -> Floats:
    """For each column, the centered indicator of exceeding its mean, times the residuals of `values` on that."""
    means, _ = moments(table)
    indicators = (table > means).astype(np.float64)
    indicators -= indicators.mean(axis=0)
    centered_values = values - values.mean()
    square_sums = np.einsum("ij,ij->j", indicators, indicators)
    slopes = np.einsum("i,ij->j", centered_values, indicators) / np.where(square_sums > 0, square_sums, 1)
    return indicators * (centered_values[:, None] - slopes * indicators)


def _sum_value_products(codes: NDArray[np.intp], values: Floats, category_count: int) -> tuple[Floats, float]:
    """For each category, the sum of the residuals' products over ordered pairs of its rows. Also their variance."""
    residuals = values - values.mean()
    squares = np.bincount(codes, residuals**2, category_count)
    sums = np.bincount(codes, residuals, category_count).astype(np.float64)
    return sums**2 - squares, float(squares.sum() / len(codes))


def _sum_class_products(codes: NDArray[np.intp], labels: NDArray[Any], category_count: int) -> tuple[Floats, float]:
    """`_sum_value_products` for one-hot targets, whose variance is the Gini impurity."""
    priors = np.bincount(labels) / len(labels)
    purity = float(np.sum(priors**2))
    class_counts = sparse.csr_array((np.ones(len(codes)), (codes, labels)), (category_count, len(priors)))
    counts = class_counts.sum(axis=1)
    equal_pairs = class_counts.power(2).sum(axis=1) - counts
    return equal_pairs - (counts - 1) * (2 * (class_counts @ priors) - counts * purity), 1 - purity
