"""Groups of rows that every split keeps on one side.

`groups` is either the user's array of labels or an array of `ANNOTATED_GROUP` records. The records carry their
annotations through any selection of rows, so a nested estimator knows where its rows came from.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro.reporting import shortened
from synoro.tables.kinds import is_gap

ANNOTATED_GROUP = np.dtype(
    [
        ("group", np.intp),
        # The group of the second row that a synthetic row was interpolated from. Otherwise equal to "group".
        ("partner_group", np.intp),
        # The factor on the row's weight that undoes resampling: 0 for a synthetic or copied row.
        ("prior_weight", np.float64),
        # Whether synoro derived the groups. Such groups are used where possible and never cause an error.
        ("is_inferred", np.bool_),
    ]
)


def check_groups(groups: Any, row_count: int) -> NDArray[Any]:
    """Returns `groups` as an array with one entry for each row."""
    values = np.asarray(groups)
    if values.shape != (row_count,):
        raise ValueError(f"groups has shape {values.shape}, but X has {row_count} rows; give one group for each.")
    if values.dtype.kind not in "iubV" and any(map(is_gap, set(values.tolist()))):
        raise ValueError("groups has missing values; every row needs a group.")
    return values


def encode_groups(groups: Any, row_count: int) -> NDArray[np.intp]:
    """Returns each row's index among the sorted distinct groups."""
    return np.unique(get_group_labels(check_groups(groups, row_count)), return_inverse=True)[1]


def annotate_groups(groups: Any, row_count: int, *, are_inferred: bool = False) -> NDArray[Any]:
    """Returns `ANNOTATED_GROUP` records. If `groups` is None, each row is an inferred group of its own."""
    if is_annotated(groups):
        return check_groups(groups, row_count)
    records = np.empty(row_count, ANNOTATED_GROUP)
    records["group"] = np.arange(row_count) if groups is None else encode_groups(groups, row_count)
    records["partner_group"] = records["group"]
    records["prior_weight"] = 1.0
    records["is_inferred"] = are_inferred or groups is None
    return records


def is_annotated(groups: Any) -> bool:
    return isinstance(groups, np.ndarray) and groups.dtype == ANNOTATED_GROUP


def is_user_defined(groups: Any) -> bool:
    return groups is not None and not (is_annotated(groups) and groups["is_inferred"].all())


def get_group_labels(groups: Any) -> Any:
    """Returns `groups` without annotations, as a splitter takes them."""
    return groups["group"] if is_annotated(groups) else groups


def get_prior_weights(groups: Any) -> NDArray[np.float64] | None:
    """Returns the weight factors that undo resampling, or None if the rows were not resampled."""
    if is_annotated(groups) and (groups["prior_weight"] != 1).any():
        return groups["prior_weight"]
    return None


def find_mixed_groups(group_index: NDArray[np.intp], values: NDArray[Any]) -> NDArray[np.bool_]:
    """Returns, for each group index from 0, whether its rows differ in `values`."""
    one_value = np.empty(group_index.max() + 1, values.dtype)
    one_value[group_index] = values
    return np.bincount(group_index, values != one_value[group_index]) > 0


def has_repeated_groups(groups: Any) -> bool:
    return groups is not None and len(np.unique(get_group_labels(groups))) < len(groups)


def has_synthetic_rows(groups: Any) -> bool:
    return is_annotated(groups) and not groups["prior_weight"].all()


def check_groups_are_separated(index_pairs: Iterable[tuple[Any, Any]], groups: Any) -> None:
    """Raises if a pair of training and test indices divides a group that the user defined."""
    if not is_user_defined(groups):
        return
    labels, codes = np.unique(get_group_labels(groups), return_inverse=True)
    for train_indices, test_indices in index_pairs:
        shared_codes = np.intersect1d(codes[train_indices], codes[test_indices])
        if len(shared_codes):
            raise ValueError(
                f"cv puts group {shortened(labels.tolist()[shared_codes[0]])} on both sides of a split. Use a number "
                "of folds, or a splitter that uses groups, such as GroupKFold."
            )
