"""Choosing splits that keep dependent rows apart, and saying what was chosen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro.comparison.identifiers import merge_groups
from synoro.comparison.screening import Screened
from synoro.reporting import listed
from synoro.tables import take_rows
from synoro.validation.duplicates import count_duplicate_rows, find_duplicate_groups
from synoro.validation.forward import make_inner_time_groups
from synoro.validation.schemes import (
    Design,
    Scheme,
    accepts_inferred_groups,
    accepts_times,
    is_fold_count,
    make_scheme,
)


class Splitting(NamedTuple):
    scheme: Scheme  # of the compared rows
    groups: NDArray[np.intp] | None  # of all rows
    refit_groups: NDArray[np.intp] | None  # the same, or else blocks of time, for the inner folds of the final fit
    has_user_groups: bool
    uses_time_order: bool
    statements: list[str]  # for the verdict


def apply_time_order(table: Screened, cv: Any, has_groups: bool) -> Screened:
    """Sorts the table by time, if the user named a time or the default splits will use the one that was found."""
    if table.time_order is None:
        return table
    if table.time_order.is_inferred:
        return table.sort_by_time() if accepts_times(cv) and not has_groups else table
    if not accepts_times(cv) and (accepts_inferred_groups(cv) or not hasattr(cv, "split") or isinstance(cv, str)):
        raise ValueError(f"With time, cv must be a number of folds, 'holdout' or a splitter. Got {cv!r}.")
    return table.sort_by_time()


def choose_splitting(
    table: Screened,
    rows: NDArray[np.intp],
    user_groups: NDArray[np.intp] | None,
    cv: Any,
    repeats: int | None,
    default_repeats: int | None,
    random_state: Any,
) -> Splitting:
    """For these rows of a table that has been through `apply_time_order`."""
    time_order = table.time_order
    uses_defaults = user_groups is None and accepts_inferred_groups(cv)
    uses_time_order = time_order is not None and accepts_times(cv) and (uses_defaults or not time_order.is_inferred)
    targets = np.unique(table.y, return_inverse=True)[1] if table.has_classes else table.y
    duplicates = None
    if user_groups is None and table.usable:
        duplicates = find_duplicate_groups(table.get_features(), targets, not table.has_classes)

    groups = user_groups
    if uses_defaults:
        groups = table.groups
        if duplicates is not None and (merged := merge_groups(groups, duplicates)) is not None:
            groups = merged
        else:
            duplicates = None
    design = Design(
        X=take_rows(table.X, rows) if len(rows) < len(table.y) else table.X,
        y=table.y[rows],
        rows=len(rows),
        classes=targets[rows] if table.has_classes else None,
        groups=None if groups is None else np.unique(groups[rows], return_inverse=True)[1],
        groups_are_inferred=uses_defaults and groups is not None,
        times=time_order.times[rows] if time_order and uses_time_order else None,
    )
    scheme = make_scheme(cv, design, repeats or (default_repeats if is_fold_count(cv) else None), random_state)
    if scheme.optimistic:
        raise ValueError("cv tests on training rows, which would put first the model that best memorises them.")
    refit_groups = groups
    if uses_time_order and groups is None:
        refit_groups = make_inner_time_groups(len(table.y))

    statements = []
    if time_order and uses_time_order:
        reason = "The table is sorted by date, so the" if time_order.is_inferred else "The"
        statements.append(f"{reason} models are validated forward in time, by {time_order.description}.")
        if repeats and repeats > 1:
            statements.append(f"Forward splits are not random, so repeats={repeats} has no effect.")
    if uses_defaults:
        statements += _describe_groups(table, duplicates)
    elif user_groups is None:
        statements += _describe_overridden_defaults(table, duplicates)
    if time_order and time_order.is_inferred and not scheme.is_forward:
        statements.append(
            f"The table is sorted by {time_order.description}, but the splits follow "
            f"{'cv' if user_groups is None else 'groups'} and not time."
        )
    return Splitting(scheme, groups, refit_groups, user_groups is not None, uses_time_order, statements)


def _describe_groups(table: Screened, duplicates: NDArray[np.intp] | None) -> list[str]:
    statements = []
    if table.group_columns:
        statements.append(
            f"Rows with the same {listed(table.group_columns)} are held out together, as groups, and that identifier "
            "is not a feature."
        )
    if count := count_duplicate_rows(duplicates):
        subject = "1 duplicate row is" if count == 1 else f"{count:,} duplicate rows are each"
        statements.append(f"{subject} held out together with its original.")
    return statements


def _describe_overridden_defaults(table: Screened, duplicates: NDArray[np.intp] | None) -> list[str]:
    dependent_rows = []
    if table.group_columns:
        dependent_rows.append(f"rows with the same {listed(table.group_columns)}")
    if count := count_duplicate_rows(duplicates):
        dependent_rows.append(f"duplicate rows ({count:,})")
    if not dependent_rows:
        return []
    return [f"The splits follow cv, which may put {' and '.join(dependent_rows)} on both sides and inflate the scores."]
