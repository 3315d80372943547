"""Finding a few columns that determine the target together, as the terms of a sum or the factors of a product do.

Good features predict a target well too, so a set counts only if it reproduces the target almost exactly.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro.linear import LogisticRegression
from synoro.reporting import record_warnings
from synoro.tables import Floats
from synoro.threads import raise_if_stopped
from synoro.tree import DecisionTreeClassifier

_MAX_TERMS = 8
_MAX_INTERACTING_COLUMNS = 6
_MAX_THRESHOLD_TERMS = 3
_MAX_THRESHOLD_CANDIDATES = 5
_MAX_TREE_LEAVES = 8
_MAX_LOOKUP_COLUMNS = 40
_MAX_ROWS = 1500
_MAX_UNEXPLAINED_VARIANCE = 1e-4
_MIN_KAPPA = 0.995
# A formula may fail in a few rows, by a typing error or a manual correction.
_OUTLIER_FRACTION = 0.02


def find_leak_set(
    values: Floats, is_categorical: NDArray[np.bool_], target: NDArray[Any], has_classes: bool, max_size: int
) -> list[int]:
    """The indices of 2 to `max_size` columns of `values`, or none.

    The rows are in random order, and the columns in descending order of relevance.
    """
    with np.errstate(all="ignore"):
        candidates = _propose_sets(values, is_categorical, target, has_classes)
        return next((members for members in candidates if 2 <= len(members) <= max_size), [])


def _propose_sets(
    values: Floats, is_categorical: NDArray[np.bool_], target: NDArray[Any], has_classes: bool
) -> Iterator[list[int]]:
    is_term = ~is_categorical
    is_factor = is_term & ~(values < 0).any(axis=0) & ((values > 0).mean(axis=0) > 0.5)
    # Products and ratios are sums of logarithms.
    logarithms = np.where(values > 0, np.log(values), np.nan)
    if has_classes:
        yield _find_rule(values, target)
        for terms, is_usable in (values, is_term), (logarithms, is_factor):
            yield _search_columns(terms, is_usable, target, _find_thresholded_sum)
    else:
        yield _search_columns(values, is_term, target, _find_sum)
        # A spreadsheet's sum counts an empty cell as zero.
        if np.isnan(values).any():
            yield _search_columns(np.nan_to_num(values), is_term, target, _find_sum)
        is_positive = target > 0
        if is_positive.mean() > 0.5:
            yield _search_columns(logarithms[is_positive], is_factor, np.log(target[is_positive]), _find_sum)
        yield _find_sum_of_interactions(values, is_term, target)
    yield _find_lookup_pair(values, target)


def _search_columns(
    values: Floats,
    is_usable: NDArray[np.bool_],
    target: NDArray[Any],
    search: Callable[[Floats, NDArray[Any]], list[int]],
) -> list[int]:
    """Runs `search` on the usable columns, standardized."""
    raise_if_stopped()
    indices = np.flatnonzero(is_usable & (np.isnan(values).mean(axis=0) < 0.5))
    centered = values[:, indices] - np.nanmean(values[:, indices], axis=0)
    spreads = np.sqrt(np.nanmean(centered**2, axis=0))
    varies = np.isfinite(spreads) & (spreads > 0)
    if varies.sum() < 2:
        return []
    return indices[varies][search(centered[:, varies] / spreads[varies], target)].tolist()


def _select_forward(values: Floats, target: Floats, step_count: int) -> list[int]:
    """Forward stepwise least squares, with missing values at the mean."""
    remaining = np.nan_to_num(values[:_MAX_ROWS])
    remaining -= remaining.mean(axis=0)
    residuals = target[:_MAX_ROWS] - target[:_MAX_ROWS].mean()
    selected: list[int] = []
    for _ in range(min(step_count, values.shape[1])):
        norms = np.einsum("ij,ij->j", remaining, remaining)
        gains = np.where(norms > 1e-9, np.einsum("ij,i->j", remaining, residuals) ** 2 / norms, 0)
        if not gains.max() > 0:
            break
        selected.append(int(gains.argmax()))
        direction = remaining[:, selected[-1]] / np.sqrt(norms[selected[-1]])
        residuals = residuals - direction * (direction * residuals).sum()
        remaining -= np.outer(direction, np.einsum("ij,i->j", remaining, direction))
    return selected


def _prune(members: list[int], is_exact: Callable[[list[int]], bool]) -> list[int]:
    """A minimal subset that is still exact, or none if `members` is not."""
    if not members or not is_exact(members):
        return []
    for member in reversed(members):
        others = [other for other in members if other != member]
        if others and is_exact(others):
            members = others
    return members


def _find_sum(values: Floats, target: Floats) -> list[int]:
    order = _select_forward(values, target, min(_MAX_TERMS + 4, len(target) // 4))
    is_exact = partial(_is_exact_sum, values, target)
    # A long prefix may have no complete rows, so the shortest exact one counts.
    prefixes = (order[:size] for size in range(1, len(order) + 1))
    members = _prune(next(filter(is_exact, prefixes), []), is_exact)
    return members if len(members) <= _MAX_TERMS else []


def _find_sum_of_interactions(values: Floats, is_term: NDArray[np.bool_], target: Floats) -> list[int]:
    """A sum that includes products, ratios or maxima of the best predictors, such as price * quantity + shipping."""
    select_best = partial(_select_forward, step_count=_MAX_INTERACTING_COLUMNS)
    indices = _search_columns(values, is_term, target, select_best)
    values = values[:_MAX_ROWS]
    if len(indices) < 2:
        return []
    terms: list[tuple[tuple[int, ...], Floats]]
    terms = [((index,), values[:, index]) for index in np.flatnonzero(is_term).tolist()]
    for size in 2, 3:
        terms += [(members, values[:, members].prod(axis=1)) for members in combinations(indices, size)]
    terms += [(pair, values[:, pair].max(axis=1)) for pair in combinations(indices, 2)]
    terms += [(pair, values[:, pair[0]] / values[:, pair[1]]) for pair in permutations(indices, 2)]
    term_values = np.column_stack([column for _, column in terms])
    term_values[np.isinf(term_values)] = np.nan
    selected = _search_columns(term_values, np.ones(len(terms), bool), target[:_MAX_ROWS], _find_sum)
    return sorted({index for term_index in selected for index in terms[term_index][0]})


def _is_exact_sum(values: Floats, target: Floats, members: list[int]) -> bool:
    design = np.column_stack([values[:_MAX_ROWS, members], np.ones(min(len(target), _MAX_ROWS))])
    is_complete = ~np.isnan(design).any(axis=1)
    if is_complete.mean() < 0.5:
        return False
    design = design[is_complete]
    target = target[:_MAX_ROWS][is_complete]
    inliers = np.arange(len(target))
    for _ in range(3):
        coefficients = np.linalg.lstsq(design[inliers], target[inliers], rcond=None)[0]
        squared_errors = (target - (design * coefficients).sum(axis=1)) ** 2
        inliers = squared_errors.argsort()[: len(target) - int(_OUTLIER_FRACTION * len(target))]
    # The mean absolute deviation, since a few huge targets would make any error look small beside the variance.
    scale = np.abs(target[inliers] - np.median(target[inliers])).mean()
    return bool(squared_errors[inliers].mean() < _MAX_UNEXPLAINED_VARIANCE * scale**2)


def _find_thresholded_sum(values: Floats, classes: NDArray[Any]) -> list[int]:
    """Classes that are intervals of a sum, as a loss is a revenue below the cost."""
    # The class indices need not follow the order of the intervals, but the means of the most relevant column do.
    order = np.argsort(np.bincount(classes, np.nan_to_num(values[:, 0])) / np.bincount(classes)).argsort()
    candidates = _select_forward(values, order[classes].astype(np.float64), _MAX_THRESHOLD_CANDIDATES)
    members = _prune(candidates, partial(_is_linearly_separable, values, classes))
    return members if len(members) <= _MAX_THRESHOLD_TERMS else []


def _is_linearly_separable(values: Floats, classes: NDArray[Any], members: list[int]) -> bool:
    design = values[:_MAX_ROWS, members]
    is_complete = ~np.isnan(design).any(axis=1)
    classes = classes[:_MAX_ROWS][is_complete]
    if is_complete.mean() < 0.5 or np.ptp(classes) == 0:
        return False
    # Separable classes have no finite optimum, so the fit is expected to stop early.
    with record_warnings():
        model = LogisticRegression(C=1e8, max_iter=30).fit(design[is_complete], classes)
    return _is_exact_classification(classes, model.predict(design[is_complete]) != classes)


def _find_rule(values: Floats, classes: NDArray[Any]) -> list[int]:
    """Classes that a few thresholds define, or that are spread over one indicator column each."""
    class_count = int(classes.max()) + 1
    tree = DecisionTreeClassifier(max_leaf_nodes=max(_MAX_TREE_LEAVES, class_count), random_state=0)

    def is_exact(members: list[int]) -> bool:
        columns = values[:, members]
        return _is_exact_classification(classes, tree.fit(columns, classes).predict(columns) != classes)

    if not is_exact(list(range(values.shape[1]))):
        return []
    members = _prune(np.flatnonzero(tree.feature_importances_).tolist(), is_exact)
    return members if len(members) <= max(_MAX_THRESHOLD_TERMS, class_count) else []


def _find_lookup_pair(values: Floats, target: NDArray[Any]) -> list[int]:
    """Two discrete columns whose combination fixes the target, as in an exclusive or."""
    target_codes = np.unique(target, return_inverse=True)[1]
    discrete_columns: dict[int, NDArray[np.intp]] = {}
    for index, column in enumerate(values.T):
        distinct, codes = np.unique(column, return_inverse=True)
        if 1 < len(distinct) <= len(target) / 8:
            discrete_columns[index] = codes
        if len(discrete_columns) == _MAX_LOOKUP_COLUMNS:
            break
    for first, second in combinations(discrete_columns, 2):
        cells = discrete_columns[first] * (discrete_columns[second].max() + 1) + discrete_columns[second]
        # Each row is predicted by the first row of its cell, which is itself not evidence.
        first_rows = np.empty(cells.max() + 1, np.intp)
        first_rows[cells[::-1]] = np.arange(len(cells))[::-1]
        is_repeat = first_rows[cells] != np.arange(len(cells))
        is_wrong = target_codes != target_codes[first_rows[cells]]
        if is_repeat.mean() > 0.8 and _is_exact_classification(target_codes[is_repeat], is_wrong[is_repeat]):
            return [first, second]
    return []


def _is_exact_classification(classes: NDArray[Any], is_wrong: NDArray[np.bool_]) -> bool:
    chance_error = 1 - ((np.bincount(classes) / len(classes)) ** 2).sum()
    return bool(is_wrong.mean() < (1 - _MIN_KAPPA) * chance_error)
