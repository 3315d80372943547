"""Checking a user's edits to an ensemble's `estimators_`."""

from collections.abc import Sequence
from operator import is_
from typing import Any


def is_unedited(members: Sequence[Any], fitted_members: Sequence[Any]) -> bool:
    return len(members) == len(fitted_members) and all(map(is_, members, fitted_members))


def check_member_indices(members: Sequence[Any], fitted_members: Sequence[Any], *, allow_prefix: bool = False) -> None:
    """Raises unless each of `members` is at its index in `fitted_members`, or replaces the member that was there.

    The ensemble stores weights, columns or names by index, which would otherwise apply to the wrong member.
    """
    if is_unedited(members, fitted_members):
        return
    if len(members) != len(fitted_members) and not (allow_prefix and 0 < len(members) < len(fitted_members)):
        raise ValueError(
            f"estimators_ has {len(members)} estimators, but the ensemble was fitted with {len(fitted_members)} and "
            "stores data for each by its index. Restore estimators_, or refit with the estimators that you need."
        )
    fitted_ids = set(map(id, fitted_members))
    for index, member in enumerate(members):
        if member is not fitted_members[index] and id(member) in fitted_ids:
            raise ValueError(
                f"estimators_[{index}] was fitted at another index, and the ensemble stores data for each estimator "
                "by its index. Restore the order of estimators_, or refit."
            )
