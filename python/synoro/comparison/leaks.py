"""Finding target leakage: columns that determine the target, and so are probably derived from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln
from scipy.stats import rankdata

from synoro.comparison.leak_sets import find_leak_set
from synoro.comparison.screening import Screened
from synoro.metrics import ConfusionMatrix, RegressionErrors
from synoro.resampling.sampling import sample_rows
from synoro.tables import Floats, Schema, take_rows
from synoro.tables._stored_columns import select_columns
from synoro.threads import raise_if_stopped
from synoro.tree import DecisionTreeClassifier, DecisionTreeRegressor

_MIN_TREE_SCORE = 0.97
_MIN_NEIGHBOR_SCORE = 0.5
_MIN_ROWS = 20
_MAX_ROWS = 4000
_BLOCK_VALUES = 2**21
_MAX_SET_CANDIDATES = 500
_MAX_SETS = 3


class LeakScan(NamedTuple):
    """Columns are given by their indices in the screened table."""

    single_columns: list[int]
    column_sets: list[list[int]]
    by_relevance: NDArray[np.intp]  # the columns with stored values, from the best single predictor down

    @property
    def columns(self) -> list[int]:
        return [*self.single_columns, *(index for columns in self.column_sets for index in columns)]


def scan_for_leaks(table: Screened, groups: NDArray[np.intp] | None, is_in_time_order: bool, seed: int) -> LeakScan:
    """A column that only tells the group or the time of a row is no leak, since the splits already allow for that."""
    if len(table.y) < _MIN_ROWS or not table.usable:
        return LeakScan([], [], np.array(table.usable[:_MAX_SET_CANDIDATES], np.intp))
    random = np.random.default_rng(seed)
    # In random order, so that neither ties in a column nor the halves of the rows follow the table's order.
    rows = random.permutation(sample_rows(len(table.y), _MAX_ROWS, table.y if table.has_classes else None, seed))
    schema, native = Schema.learn(take_rows(table.get_features(), rows))
    native, feature_indices = _drop_empty_columns(native)
    table_indices = np.array([table.usable[index] for index in feature_indices.tolist()], np.intp)
    is_categorical = np.isin(feature_indices, list(schema.levels))
    target = np.unique(table.y[rows], return_inverse=True)[1] if table.has_classes else table.y[rows]
    ranks = target if table.has_classes else rankdata(target)

    row_groups = np.arange(len(rows)) if groups is None else groups[rows]
    evidence = _measure_evidence(target, row_groups)
    is_first_half = _divide_into_halves(ranks, row_groups)
    table_order = rows.argsort()
    skips_time_columns = is_in_time_order and not _is_monotonic(ranks[table_order])

    neighbor_scores = _score_by_neighbors(native, ranks, table.has_classes)
    single_columns = []
    # Otherwise one of this many random columns would sort the rows by their target in over 5% of tables.
    if evidence > np.log(2 * max(native.shape[1], 1) / 0.05):
        for index in np.flatnonzero(neighbor_scores >= _MIN_NEIGHBOR_SCORE):
            raise_if_stopped()
            column = _take_dense_columns(native, [index])
            if skips_time_columns and _is_monotonic(column[table_order, 0]):
                continue
            score = _score_by_tree(column, is_categorical[index], ranks, table.has_classes, is_first_half)
            if score >= _MIN_TREE_SCORE:
                single_columns.append(index)

    relevance = np.maximum(neighbor_scores, _score_by_correlation(native, ranks, table.has_classes))
    by_relevance = np.argsort(-relevance, kind="stable")
    candidates = by_relevance[~np.isin(by_relevance, single_columns)][:_MAX_SET_CANDIDATES]
    column_sets: list[list[int]] = []
    # No more columns than chance could match to the target: each offers a choice of column and of threshold.
    max_set_size = int(evidence / (2 * np.log(len(rows) * max(native.shape[1], 1))))
    while min(len(candidates), max_set_size) > 1 and len(column_sets) < _MAX_SETS:
        values = _take_dense_columns(native, candidates)
        members = find_leak_set(values, is_categorical[candidates], target, table.has_classes, max_set_size)
        if not members:
            break
        column_sets.append(sorted(table_indices[candidates[members]].tolist()))
        candidates = np.delete(candidates, members)
    return LeakScan(table_indices[single_columns].tolist(), column_sets, table_indices[by_relevance])


def _drop_empty_columns(native: Any) -> tuple[Any, NDArray[np.intp]]:
    """A sparse table becomes a CSC matrix of the columns that store a value."""
    if not sparse.issparse(native):
        return native, np.arange(native.shape[1])
    columns = np.unique(native.indices).astype(np.intp)
    return sparse.csc_array(select_columns(native, columns)), columns


def _take_dense_columns(native: Any, indices: Any) -> Floats:
    return native[:, indices].toarray() if sparse.issparse(native) else native[:, indices]


def _measure_evidence(target: NDArray[Any], groups: NDArray[np.intp]) -> float:
    """The logarithm of the number of ways to arrange the targets, where a group counts once for each of its values."""
    codes = np.unique(target, return_inverse=True)[1]
    counts = np.bincount(np.unique([groups, codes], axis=1)[1])
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())


def _divide_into_halves(target: NDArray[Any], groups: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Alternates the groups in the order of their first targets."""
    _, first_rows, group_index = np.unique(groups, return_index=True, return_inverse=True)
    return (target[first_rows].argsort(kind="stable").argsort() % 2 == 0)[group_index]


def _is_monotonic(values: NDArray[Any]) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _score_by_neighbors(native: Any, target: NDArray[Any], has_classes: bool) -> Floats:
    """Kappa or the correlation between the targets of rows that are adjacent when sorted by each column.

    It is near 1 for any column that determines the target, and takes one sort, so every column can be screened.
    """
    row_count, column_count = native.shape
    counts = np.unique(target, return_counts=True)[1]
    chance_loss = 1 - ((counts / row_count) ** 2).sum() if has_classes else 2 * target.var()
    stored_counts = np.diff(native.indptr) if sparse.issparse(native) else np.count_nonzero(native, axis=0)
    # A column's zeros share one prediction, so they can cover little more than the commonest target.
    candidates = np.flatnonzero(stored_counts >= (row_count - counts.max()) / 2)
    scores = np.zeros(column_count)
    block_size = max(1, _BLOCK_VALUES // row_count)
    for start in range(0, len(candidates) if chance_loss else 0, block_size):
        raise_if_stopped()
        block = candidates[start : start + block_size]
        steps = np.diff(target[np.ascontiguousarray(_take_dense_columns(native, block).T).argsort()])
        scores[block] = 1 - (steps != 0 if has_classes else steps**2).mean(axis=1) / chance_loss
    return scores


def _score_by_correlation(native: Any, target: NDArray[Any], has_classes: bool) -> Floats:
    """The fraction of each column's variance that the classes, or a line in the target, explain."""
    row_count = len(target)
    if has_classes:
        counts = np.bincount(target)
        basis = sparse.csr_array((counts[target] ** -0.5, (target, np.arange(row_count))))
    else:
        centered = target - target.mean()
        basis = sparse.csr_array(np.array([np.ones(row_count) / row_count**0.5, centered / (centered.std() or 1)]))
        basis.data[row_count:] /= row_count**0.5
    if sparse.issparse(native):
        values = sparse.csc_array((np.nan_to_num(native.data), native.indices, native.indptr), native.shape)
    else:
        is_present = ~np.isnan(native)
        means = np.nansum(native, axis=0) / np.maximum(is_present.sum(axis=0), 1)
        values = np.where(is_present, native - means, 0)
    with np.errstate(all="ignore"):
        mean_squares = values.sum(axis=0) ** 2 / row_count
        explained = ((basis @ values) ** 2).sum(axis=0) - mean_squares
        return np.nan_to_num(explained / ((values**2).sum(axis=0) - mean_squares), posinf=0, neginf=0)


def _score_by_tree(
    column: Floats, is_categorical: bool, target: NDArray[Any], has_classes: bool, is_first_half: NDArray[np.bool_]
) -> float:
    """A tree's kappa or r² under 2-fold cross-validation."""
    predicted = np.empty_like(target)
    tree_class = DecisionTreeClassifier if has_classes else DecisionTreeRegressor
    for is_training in is_first_half, ~is_first_half:
        # Categories go in the order of their mean targets, so that a few thresholds can separate them.
        values = _encode_by_mean_target(column[:, 0], target, is_training)[:, None] if is_categorical else column
        tree = tree_class(min_samples_leaf=1 + len(target) // 1000, random_state=0)
        predicted[~is_training] = tree.fit(values[is_training], target[is_training]).predict(values[~is_training])
    return ConfusionMatrix(target, predicted).kappa if has_classes else RegressionErrors(target, predicted).r2


def _encode_by_mean_target(codes: Floats, target: NDArray[Any], is_training: NDArray[np.bool_]) -> Floats:
    indices = np.nan_to_num(codes + 1).astype(np.intp)
    sums = np.bincount(indices, target * is_training)
    counts = np.bincount(indices, is_training)
    return np.where(counts > 0, sums / np.maximum(counts, 1), target[is_training].mean())[indices]
