"""The splits that an estimator makes of its own training rows: for tuning, stacking, calibration or early stopping."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from synoro._utils.groups import encode_groups, has_synthetic_rows, is_user_defined
from synoro.tables import Floats

Indices = NDArray[np.intp]

DEFAULT_FOLD_COUNT = 5
_NEVER_HELD_OUT = -1
_MIN_ROWS_FOR_THREE_FOLDS = 500


class IndexPair(NamedTuple):
    train: Indices
    test: Indices


def choose_fold_count(row_count: int) -> int:
    """Returns the number of folds for tuning or calibration. On a large table, three do as well as five."""
    return DEFAULT_FOLD_COUNT if row_count < _MIN_ROWS_FOR_THREE_FOLDS else 3


def make_inner_splits(
    targets: NDArray[Any],
    *,
    is_classification: bool,
    fold_count: int = DEFAULT_FOLD_COUNT,
    holdout_fraction: float | None = None,
    sample_weight: Floats | None = None,
    groups: Any = None,
    min_class_size: int = 2,
    random_state: Any = 0,
) -> list[IndexPair]:
    """Returns at most `fold_count` shuffled, stratified splits, or none if no row can be held out.

    Every training side has every class. Rows of zero weight and synthetic rows are never held out, and a synthetic row
    is left out of the training side when a row that it derives from is held out.

    Parameters
    ----------
    targets : array of shape (rows,)
        Class indices, or regression targets, which are stratified by rank.
    holdout_fraction : float, optional
        Return one split that holds out this fraction of the groups, instead of `fold_count` folds.
    groups : array of shape (rows,), optional
        Each group stays on one side. Inferred groups that allow no split are dropped.
    min_class_size : int
        A class with fewer rows is never held out. Losing one of its rows would change it so much that its held-out
        scores tend to be inverted.
    random_state : int, RandomState, Generator or None
    """
    row_count = len(targets)
    generator = random_state if isinstance(random_state, np.random.Generator) else check_random_state(random_state)
    is_eligible = np.ones(row_count, bool) if sample_weight is None else sample_weight > 0
    is_synthetic = groups["prior_weight"] == 0 if has_synthetic_rows(groups) else np.zeros(row_count, bool)
    is_eligible &= ~is_synthetic
    assigner = _FoldAssigner(targets, is_classification, is_eligible, fold_count, holdout_fraction, min_class_size)

    if groups is not None:
        splits = _make_grouped_splits(assigner, groups, is_synthetic, generator)
        if splits or is_user_defined(groups):
            return splits
    # Without groups, the source of a synthetic row is unknown, so none is trained on.
    row_folds = assigner.assign_rows(generator)
    return [
        IndexPair(np.flatnonzero((row_folds != fold) & ~is_synthetic), np.flatnonzero(row_folds == fold))
        for fold in assigner.list_folds(row_folds)
    ]


def make_unsplittable_error(row_count: int, groups: Any) -> ValueError:
    """Returns the error for an estimator that needs a split when `make_inner_splits` gives none."""
    if is_user_defined(groups):
        group_count = encode_groups(groups, row_count).max() + 1
        return ValueError(
            f"No group can be held out: groups has {group_count} distinct value(s) in n_samples={row_count} training "
            "rows, and every class must remain in the training rows. Use more groups."
        )
    return ValueError(f"No row can be held out, since no class has two with weight (n_samples={row_count}).")


def compute_held_out_weights(
    class_indices: NDArray[Any], sample_weight: Floats, groups: Any, is_scored: NDArray[np.bool_]
) -> Floats:
    """Returns weights that are zero for synthetic and unscored rows, and keep the total weight of each class.

    A model that is scored on some of the real rows is then scored for the class frequencies that it was trained on.
    """
    scored_weights = sample_weight * is_scored
    if has_synthetic_rows(groups):
        scored_weights *= groups["prior_weight"] > 0
    scored_totals = np.bincount(class_indices, scored_weights)
    factors = np.bincount(class_indices, sample_weight) / np.where(scored_totals > 0, scored_totals, 1)
    return scored_weights * factors[class_indices]


class _FoldAssigner(NamedTuple):
    """Assigns a fold index, or `_NEVER_HELD_OUT`, to each row or group."""

    targets: NDArray[Any]
    is_classification: bool
    is_eligible: NDArray[np.bool_]
    fold_count: int
    holdout_fraction: float | None
    min_class_size: int

    def assign_rows(self, generator: Any) -> Indices:
        shuffled_rows = generator.permutation(np.flatnonzero(self.is_eligible & ~self._find_rows_of_small_classes()))
        ordered_rows = shuffled_rows[self.targets[shuffled_rows].argsort(kind="stable")]
        row_folds = np.full(len(self.targets), _NEVER_HELD_OUT)
        row_folds[ordered_rows] = self._assign_positions(len(ordered_rows), self.holdout_fraction)
        return row_folds

    def assign_groups(self, row_groups: Indices, group_count: int, generator: Any) -> Indices:
        eligible_groups = row_groups[self.is_eligible]
        eligible_targets = self.targets[self.is_eligible]
        group_sizes = np.bincount(eligible_groups, minlength=group_count)
        is_candidate = group_sizes > 0
        is_candidate[row_groups[self.is_eligible & self._find_rows_of_small_classes()]] = False
        if self.is_classification:
            # A group is stratified by its rarest class, which spreads the rare classes over the folds.
            class_ranks = np.bincount(eligible_targets).argsort(kind="stable").argsort()
            strata = np.full(group_count, len(class_ranks))
            np.minimum.at(strata, eligible_groups, class_ranks[eligible_targets])
        else:
            strata = np.bincount(eligible_groups, eligible_targets, group_count) / np.maximum(group_sizes, 1)
        shuffled_groups = generator.permutation(np.flatnonzero(is_candidate))
        ordered_groups = shuffled_groups[np.lexsort((-group_sizes[shuffled_groups], strata[shuffled_groups]))]
        # A holdout takes at least one group.
        fraction = self.holdout_fraction and max(self.holdout_fraction, 1 / max(len(ordered_groups), 1))
        group_folds = np.full(group_count, _NEVER_HELD_OUT)
        group_folds[ordered_groups] = self._assign_positions(len(ordered_groups), fraction)
        if self.is_classification:
            _keep_classes_in_training(group_folds, group_sizes, eligible_groups, eligible_targets)
        return group_folds

    def list_folds(self, row_folds: Indices) -> list[int]:
        """Returns the folds that hold out some, but not all, of the eligible rows."""
        sizes = np.bincount(row_folds[self.is_eligible] + 1)[1:]
        return np.flatnonzero((sizes > 0) & (sizes < self.is_eligible.sum())).tolist()

    def _find_rows_of_small_classes(self) -> NDArray[np.bool_]:
        if not self.is_classification:
            return np.zeros(len(self.targets), bool)
        return np.bincount(self.targets, self.is_eligible)[self.targets] < self.min_class_size

    def _assign_positions(self, count: int, holdout_fraction: float | None) -> Indices:
        """Spreads each fold evenly over `count` positions, which are sorted by stratum."""
        if holdout_fraction is None:
            return np.arange(count) % self.fold_count
        is_held_out = np.diff(np.floor(np.arange(count + 1) * holdout_fraction + 0.5)) > 0
        return np.where(is_held_out, 0, _NEVER_HELD_OUT)


def _make_grouped_splits(
    assigner: _FoldAssigner, groups: Any, is_synthetic: NDArray[np.bool_], generator: Any
) -> list[IndexPair]:
    row_count = len(is_synthetic)
    if is_synthetic.any():
        codes = np.unique(np.concatenate([groups["group"], groups["partner_group"]]), return_inverse=True)[1]
    else:
        codes = encode_groups(groups, row_count)
    row_groups = codes[:row_count]
    partner_groups = codes[-row_count:]
    group_folds = assigner.assign_groups(row_groups, codes.max() + 1, generator)
    row_folds = group_folds[row_groups]
    partner_folds = group_folds[partner_groups]
    return [
        IndexPair(
            train=np.flatnonzero((row_folds != fold) & (partner_folds != fold)),
            test=np.flatnonzero((row_folds == fold) & assigner.is_eligible),
        )
        for fold in assigner.list_folds(row_folds)
    ]


def _keep_classes_in_training(
    group_folds: Indices, group_sizes: Indices, row_groups: Indices, class_indices: NDArray[Any]
) -> None:
    """Where one fold holds out a whole class, marks the smallest group of that class as never held out."""
    row_folds = group_folds[row_groups]
    class_count = class_indices.max(initial=0) + 1
    first_folds = np.full(class_count, np.iinfo(np.intp).max)
    last_folds = np.full(class_count, _NEVER_HELD_OUT)
    np.minimum.at(first_folds, class_indices, row_folds)
    np.maximum.at(last_folds, class_indices, row_folds)
    for class_index in np.flatnonzero((first_folds == last_folds) & (first_folds != _NEVER_HELD_OUT)):
        class_groups = row_groups[class_indices == class_index]
        if (group_folds[class_groups] != _NEVER_HELD_OUT).all():
            group_folds[class_groups[group_sizes[class_groups].argmin()]] = _NEVER_HELD_OUT
