"""Telling copies of a row, which must be held out together, from rows that are equal by chance.

In a table of a few discrete columns, new rows will equal training rows too, and holding equal rows out together would
hide what a model has rightly learned. So equal rows count as copies only where there are significantly more of them
than the columns' distributions predict.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel, gammaincinv, pdtrc

from synoro._utils.groups import find_mixed_groups
from synoro.tables import Floats
from synoro.validation.row_patterns import (
    NumericTable,
    RowPatterns,
    encode_table,
    find_row_patterns,
    hash_entries,
    sum_by_row,
)

# Rows are tested in nested sets, by their expected number of chance matches. Above the first limit, a new row would
# almost surely have a match too.
_EXPECTED_MATCH_LIMITS = (3, 0.3, 0.03, 3e-3, 1e-5)
_SIGNIFICANCE_LEVEL = 1e-3
# The factor by which the model of chance may be too low.
_MODEL_TOLERANCE = 1.25
# With a continuous column, no dependence between the others can explain a match this unlikely.
_NEGLIGIBLE_MATCHES = 1e-12
_MAX_COPY_COUNT = 10
_MAX_CHANCE_COUNT = 3
_MIN_EQUAL_TARGET_FRACTION = 0.95
_MAX_DISCRETE_VALUES = 10
_MAX_GRID_COLUMNS = 5
_MAX_GRID_PATTERNS = 5000
_MAX_BIPARTITIONS = 64
_MAX_BIPARTITION_ENTRIES = 2 * 10**7


def find_duplicate_groups(X: Any, y: NDArray[Any], is_regression: bool) -> NDArray[np.intp] | None:
    """A group index for each row, shared only by copies, or None if there are no copies.

    `y` holds class indices or regression targets.
    """
    table = encode_table(X)
    patterns = find_row_patterns(table)
    if patterns is None:
        return None
    originals = _find_originals(table, patterns, y)
    # Where the features repeat by chance and the target varies among the repeats, an equal target marks a copy.
    if is_regression and find_mixed_groups(patterns.pattern_index, y).any():
        table = table.append_column(y)
        target_patterns = find_row_patterns(table)
        if target_patterns is not None and _are_equal_targets_rare(patterns, target_patterns, y):
            originals = np.minimum(originals, _find_originals(table, target_patterns, y))
    # Groups are numbered by their first row, so that the splits do not depend on the hashes.
    groups = np.unique(originals, return_inverse=True)[1]
    return groups if count_duplicate_rows(groups) else None


def count_duplicate_rows(groups: NDArray[np.intp] | None) -> int:
    """The number of rows that are copies of an earlier row."""
    return 0 if groups is None else len(groups) - int(groups.max()) - 1


def _are_equal_targets_rare(patterns: RowPatterns, target_patterns: RowPatterns, y: NDArray[Any]) -> bool:
    """Whether equal features have many different targets, or most distinct rows have a target of their own."""
    distinct_row_count = len(target_patterns.counts)
    return distinct_row_count >= 3 * len(patterns.counts) or 2 * len(np.unique(y)) > distinct_row_count


def _find_originals(table: NumericTable, patterns: RowPatterns, y: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the index of the first row of which it is a copy, or its own index."""
    has_mixed_targets = find_mixed_groups(patterns.pattern_index, y)
    is_copied = _select_frequent_patterns(table, patterns, has_mixed_targets)
    is_copied |= _select_evenly_repeated(patterns.counts, has_mixed_targets)
    first_rows = np.unique(patterns.pattern_index, return_index=True)[1]
    return np.where(is_copied[patterns.pattern_index], first_rows[patterns.pattern_index], np.arange(len(y)))


def _select_frequent_patterns(
    table: NumericTable, patterns: RowPatterns, has_mixed_targets: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The patterns that repeat more often than every model of chance predicts."""
    counts = patterns.counts
    no_patterns = np.zeros(len(counts), bool)
    entry_hashes = hash_entries(patterns.values.data, patterns.values.indices)
    expected_matches, has_continuous_column = _expect_matches_from_marginals(table, patterns, entry_hashes)
    # The target varies within most sets of replicates, as it does not among copies.
    are_replicates = 2 * counts[has_mixed_targets].sum() > counts[counts > 1].sum()
    if not has_continuous_column and are_replicates:
        return no_patterns
    if not _select_unexplained(counts, expected_matches).any():
        return no_patterns
    if not has_continuous_column and _is_explained_by_adjacent_rows(patterns):
        return no_patterns
    if not has_continuous_column or expected_matches[counts > 1].max() > _NEGLIGIBLE_MATCHES:
        expected_matches = np.maximum(expected_matches, _expect_matches_from_neighbors(patterns, entry_hashes))
    return _select_unexplained(counts, expected_matches)


def _select_evenly_repeated(counts: NDArray[np.intp], has_mixed_targets: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The patterns of a table in which one number of repeats is too common for chance, as after appending it to itself.

    Let `n[k]` patterns occur `k` times. For independent rows of any distribution, the counts are a Poisson mixture,
    for which `n[k]**2 <= (k + 1) / k * n[k - 1] * n[k + 1]` in expectation.
    """
    frequencies = np.bincount(counts, minlength=_MAX_COPY_COUNT + 2)[: _MAX_COPY_COUNT + 2]
    # Poisson confidence limits. A false alarm needs several to fail together, so each can be less strict.
    tail_probability = _SIGNIFICANCE_LEVEL**0.5
    lower_limits = gammaincinv(np.maximum(frequencies, 1), tail_probability)
    upper_limits = gammaincinv(frequencies + 1, 1 - tail_probability)
    for count in range(2, _MAX_COPY_COUNT + 1):
        chance_limit = (count + 1) / count * upper_limits[count - 1] * upper_limits[count + 1]
        is_excessive = lower_limits[count] ** 2 > _MODEL_TOLERANCE * chance_limit
        if is_excessive and (~has_mixed_targets[counts == count]).mean() >= _MIN_EQUAL_TARGET_FRACTION:
            # A pattern of many more rows repeated by chance before it was copied.
            return (counts > 1) & (counts <= _MAX_CHANCE_COUNT * count)
    return np.zeros(len(counts), bool)


def _select_unexplained(counts: NDArray[np.intp], expected_matches: Floats) -> NDArray[np.bool_]:
    """The repeated patterns of the largest set that has significantly more repeats than chance predicts."""
    # A row with a Poisson number of matches is the first of its pattern with probability (1 - exp(-mean)) / mean.
    expected_repeats = counts * (1 - exprel(-expected_matches))
    for limit in _EXPECTED_MATCH_LIMITS:
        is_in_set = expected_matches < limit
        observed = (counts[is_in_set] - 1).sum()
        if observed and pdtrc(observed - 1, _MODEL_TOLERANCE * expected_repeats[is_in_set].sum()) < _SIGNIFICANCE_LEVEL:
            return is_in_set & (counts > 1)
    return np.zeros(len(counts), bool)


def _expect_matches_from_marginals(
    table: NumericTable, patterns: RowPatterns, entry_hashes: NDArray[np.uint64]
) -> tuple[Floats, bool]:
    """How many other rows would equal each pattern if the columns were independent, and whether any is continuous."""
    values = patterns.values
    row_count = len(patterns.pattern_index)
    entry_counts = patterns.counts.repeat(np.diff(values.indptr))
    value_index = np.unique(entry_hashes, return_inverse=True)[1]
    value_counts = np.bincount(value_index, entry_counts)
    value_entries = np.empty(len(value_counts), np.intp)
    value_entries[value_index] = np.arange(len(value_index))
    columns, value_columns = np.unique(values.indices[value_entries], return_inverse=True)
    entry_columns = value_columns[value_index]

    is_continuous = np.isin(columns, list(table.free_text_columns))
    is_numeric = ~is_continuous & ~np.isin(columns, list(table.categorical_columns))
    distinct_values = values.data[value_entries[value_columns.argsort()]]
    starts = np.append(0, np.bincount(value_columns).cumsum())
    for column in np.flatnonzero(is_numeric & (np.diff(starts) > _MAX_DISCRETE_VALUES)):
        is_continuous[column] = not _is_on_grid(distinct_values[starts[column] : starts[column + 1]])

    # The rows of a pattern are no evidence that their own continuous value can recur.
    own_counts = np.where(is_continuous[entry_columns] & ~np.isnan(values.data), entry_counts, 1)
    zero_counts = row_count - np.bincount(value_columns, value_counts)
    log_zero_probabilities = np.log(np.maximum(zero_counts - 1, 1) / (row_count - 1))
    with np.errstate(divide="ignore"):
        log_probabilities = np.log((value_counts[value_index] - own_counts) / (row_count - 1))
    log_ratios = sum_by_row(log_probabilities - log_zero_probabilities[entry_columns], values.indptr)
    return (row_count - 1) * np.exp(log_zero_probabilities.sum() + log_ratios), bool(is_continuous.any())


def _is_on_grid(distinct_values: Floats) -> bool:
    """Counts and rounded measurements are evenly spaced. Among continuous values, some two are far closer."""
    spacings = np.diff(np.sort(distinct_values[np.isfinite(distinct_values)]))
    return bool(3 * spacings.min() > np.median(spacings))


def _expect_matches_from_neighbors(patterns: RowPatterns, entry_hashes: NDArray[np.uint64]) -> Floats:
    """How many rows would equal each pattern if two blocks of columns were independent of each other.

    This allows any dependence within a block, as among one-hot columns. Of the blocks tried, which are the single
    columns and the leading columns, the one that explains the most repeats counts.
    """
    values = patterns.values
    counts = patterns.counts
    row_count = len(patterns.pattern_index)
    columns = np.unique(values.indices)
    tried_count = min(len(columns), _MAX_BIPARTITIONS, _MAX_BIPARTITION_ENTRIES // (2 * values.nnz))
    row_hashes = sum_by_row(entry_hashes, values.indptr)
    best = np.zeros(len(counts))
    best_explained = 0.0
    for column in columns[np.linspace(0, len(columns) - 1, tried_count).astype(np.intp)]:
        for is_in_block in values.indices == column, values.indices <= column:
            block_hashes = sum_by_row(entry_hashes * is_in_block, values.indptr)
            block_only = _count_equal_rows(block_hashes, counts) - counts
            rest_only = _count_equal_rows(row_hashes - block_hashes, counts) - counts
            neither = row_count - counts - block_only - rest_only
            # Under independence, the odds ratio of this 2 x 2 table is 1.
            expected_matches = block_only * rest_only / (neither + 1)
            explained = np.minimum(expected_matches, counts - 1).sum()
            if explained > best_explained:
                best = expected_matches
                best_explained = explained
    return best


def _is_explained_by_adjacent_rows(patterns: RowPatterns) -> bool:
    """Whether, in a table of a few discrete columns, equal rows are no more common than rows one step apart.

    Strongly correlated columns, such as the colors of pixels, crowd their rows along one direction of the grid.
    """
    column_count = patterns.values.shape[1]
    if column_count > _MAX_GRID_COLUMNS:
        return False
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in patterns.values.toarray().T])
    # A linear hash, so that a step on the grid is the addition of a constant.
    multipliers = np.random.default_rng(0).integers(2**62, size=column_count)
    keys = ranks @ multipliers
    order = keys.argsort()
    keys = keys[order]
    counts = patterns.counts[order]
    sample = slice(_MAX_GRID_PATTERNS)
    directions = np.array([steps for steps in product((-1, 0, 1), repeat=column_count) if steps > (0,) * column_count])
    offsets = (directions @ multipliers)[:, None, None] * np.array([[1], [-1]])
    adjacent_keys = keys[sample] + offsets
    positions = keys.searchsorted(adjacent_keys).clip(max=len(keys) - 1)
    expected_matches = np.where(keys[positions] == adjacent_keys, counts[positions], 0).mean(axis=1)
    # By patterns and not by rows, so that one very frequent row cannot hide the copies of the others.
    expected_repeated = (1 - 1 / exprel(expected_matches)).sum(axis=1).max()
    return bool(0 < np.count_nonzero(counts[sample] > 1) <= _MODEL_TOLERANCE * expected_repeated)


def _count_equal_rows(hashes: NDArray[np.uint64], counts: NDArray[np.intp]) -> Floats:
    index = np.unique(hashes, return_inverse=True)[1]
    return np.bincount(index, counts).astype(np.float64)[index]
