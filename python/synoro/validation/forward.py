"""Splits that test each period of a table with a model of the rows before it."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from synoro.resampling import Split
from synoro.tables import Floats

# The first training part, a quarter of the rows, then has a block for each of five inner folds.
_INNER_BLOCK_COUNT = 20


def make_forward_splits(
    times: Floats,
    groups: NDArray[np.intp] | None,
    split_count: int,
    initial_fraction: float,
    random_state: np.random.RandomState,
) -> list[Split]:
    """For rows in ascending order of `times`. The first `initial_fraction` of them are never tested.

    Rows of equal time stay together, so there may be fewer than `split_count` splits.
    """
    row_count = len(times)
    changes = np.flatnonzero(np.diff(times)) + 1
    if not len(changes):
        raise ValueError("time has the same value in every row, so no row can be tested on earlier ones.")
    targets = np.linspace(initial_fraction * row_count, row_count, split_count + 1)[:-1]
    starts = np.unique(changes[changes.searchsorted(targets).clip(max=len(changes) - 1)])
    splits = []
    for start, stop in pairwise([*starts, row_count]):
        train = np.arange(start)
        test = np.arange(start, stop)
        if groups is not None:
            train, test = _separate_groups(train, test, groups, random_state)
        if len(train):
            splits.append(Split(train, test, row_count))
    if not splits:
        raise ValueError("No group has an earlier row of another group, so groups and time allow no split.")
    return splits


def runs_forward(splits: list[Split]) -> bool:
    """Whether there are several splits and each tests only rows after its training rows, as `TimeSeriesSplit` does."""
    return len(splits) > 1 and all(split.train.max() < split.test.min() for split in splits)


def divide_into_time_blocks(row_indices: NDArray[np.intp], block_count: int) -> NDArray[np.intp]:
    """For each index, its block among contiguous blocks of equal size."""
    distinct, ranks = np.unique(row_indices, return_inverse=True)
    return ranks * min(block_count, len(distinct)) // len(distinct)


def make_inner_time_groups(row_count: int) -> NDArray[np.intp]:
    """Contiguous blocks of rows in time order, which a model's inner folds keep together."""
    return divide_into_time_blocks(np.arange(row_count), _INNER_BLOCK_COUNT)


def _separate_groups(
    train: NDArray[np.intp], test: NDArray[np.intp], groups: NDArray[np.intp], random_state: np.random.RandomState
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Removes the tested groups from the training rows, and tests only as many as leave half of those rows."""
    training_counts = np.bincount(groups[train], minlength=groups.max() + 1)
    candidates = random_state.permutation(np.unique(groups[test]))
    costs = training_counts[candidates]
    is_tested = (costs == 0) | (2 * costs.cumsum() <= len(train))
    is_tested[0] |= not is_tested.any()
    tested_groups = candidates[is_tested]
    return train[~np.isin(groups[train], tested_groups)], test[np.isin(groups[test], tested_groups)]
