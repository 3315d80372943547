"""Dividing groups of rows into folds of about equal size and class frequencies."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro._utils.groups import find_mixed_groups
from synoro.resampling import Split


def make_group_folds(
    groups: NDArray[np.intp], classes: NDArray[Any] | None, fold_count: int, random_state: np.random.RandomState
) -> list[Split]:
    """Takes each row's group index and, to stratify, its class index.

    The classes are taken from the rarest up. Each group that has the class goes, largest first, to the fold with the
    fewest rows of it.
    """
    classes = np.zeros(len(groups), np.intp) if classes is None else classes
    class_counts = sparse.csc_array((np.ones(len(groups), np.intp), (groups, classes)))
    group_sizes = np.bincount(groups)
    group_folds = np.full(len(group_sizes), -1)
    fold_sizes = [0] * fold_count
    for class_index in np.bincount(classes).argsort(kind="stable"):
        entries = slice(*class_counts.indptr[class_index : class_index + 2])
        class_groups = class_counts.indices[entries]
        counts = class_counts.data[entries]
        is_assigned = group_folds[class_groups] >= 0
        loads = np.bincount(group_folds[class_groups[is_assigned]], counts[is_assigned], fold_count)
        heap = sorted(zip(loads.tolist(), fold_sizes, range(fold_count), strict=True))
        order = random_state.permutation(np.flatnonzero(~is_assigned))
        order = order[np.argsort(-counts[order], kind="stable")]
        chosen_folds = []
        for count, size in zip(counts[order].tolist(), group_sizes[class_groups[order]].tolist(), strict=True):
            load, _, fold = heap[0]
            fold_sizes[fold] += size
            heapq.heapreplace(heap, (load + count, fold_sizes[fold], fold))
            chosen_folds.append(fold)
        group_folds[class_groups[order]] = chosen_folds
    return [Split(None, group_folds[groups] == fold, len(groups)) for fold in random_state.permutation(fold_count)]


def make_auc_folds(
    splits: list[Split], classes: NDArray[Any], max_fold_count: int, random_state: np.random.RandomState
) -> list[Split]:
    """Joins test sets that mostly hold one class, as those of leave-one-out do, into folds that hold several.

    The AUC compares rows that one fit scored. The list is empty if `splits` have enough such pairs, or cannot be joined
    because they do not partition the rows.
    """
    fold_count = min(max_fold_count, len(splits) // 2)
    if fold_count < 2 or not all(split.trains_on_the_rest for split in splits):
        return []
    tested = np.concatenate([split.test for split in splits])
    if len(tested) != len(classes) or np.bincount(tested).max() > 1:
        return []
    split_index = np.empty(len(classes), np.intp)
    split_index[tested] = np.arange(len(splits)).repeat([len(split.test) for split in splits])
    is_mixed = find_mixed_groups(split_index, classes)
    # Each class counts equally, since a rare class cannot be in every fold.
    if np.average(is_mixed[split_index], weights=1 / np.bincount(classes)[classes]) > 0.5:
        return []
    return make_group_folds(split_index, classes, fold_count, random_state)
