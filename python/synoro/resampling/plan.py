"""Dividing the fits into tasks. That depends only on the problem, so the number of workers never changes a result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from synoro._utils.introspection import is_thread_safe
from synoro._utils.routing import check_step_names
from synoro.resampling.folds import Data, Split
from synoro.resampling.sharing import Sharing, sharing_for

_FITS_IN_A_CHAIN = 5
_MOST_BLOCKS = 64


class Group(NamedTuple):
    """Candidates with the same leading steps, whose final estimators are fitted together."""

    numbers: list[int]
    finals: list[Any]
    step: str | None  # the final estimator's name in its pipeline
    head: Any
    pairwise: bool
    sharing: type[Sharing]
    rows_key: int  # equal for groups that see the same rows


class Task(NamedTuple):
    group: Group
    splits: list[tuple[int, Split]]


def plan(candidates: Sequence[Any], data: Data, splits: Sequence[Split]) -> list[Task]:
    """Tasks in the order of their splits, so that few folds are in memory at once."""
    numbered, tasks = list(enumerate(splits)), []
    for group in _groups(candidates, data):
        block = -(-len(splits) // _MOST_BLOCKS)
        if group.sharing.across_folds:
            block = max(block, min(-(-_FITS_IN_A_CHAIN // len(group.finals)), -(-len(splits) // 2)))
        tasks += [Task(group, numbered[first : first + block]) for first in range(0, len(splits), block)]
    return sorted(tasks, key=lambda task: task.splits[0][0])


def _groups(candidates: Sequence[Any], data: Data) -> list[Group]:
    groups: dict[object, Group] = {}
    rows_keys: dict[object, int] = defaultdict(lambda: len(rows_keys))
    for number, candidate in enumerate(candidates):
        head, step, final = None, None, candidate
        if type(candidate) is Pipeline and len(candidate) > 1 and hasattr(candidate[-1], "fit"):
            check_step_names(candidate, data.fit_params)
            head, (step, final) = candidate[:-1], candidate.steps[-1]
        pairwise, sharing = get_tags(candidate).input_tags.pairwise, sharing_for(final)
        rows_key = rows_keys[_fingerprint(head), pairwise]
        key: object = number
        if sharing is not Sharing:
            varied = sharing.varied(data)
            fixed = {name: value for name, value in final.get_params(deep=False).items() if name not in varied}
            key = rows_key, step, type(final), sharing, _fingerprint(fixed)
        elif head is not None and not is_thread_safe(final):
            # In separate processes, only a task's own candidates can share the leading steps.
            key = rows_key, step
        group = groups.setdefault(key, Group([], [], step, head, pairwise, sharing, rows_key))
        group.numbers.append(number)
        group.finals.append(final)
    return list(groups.values())


def _fingerprint(value: Any) -> object:
    """Equal only for values that are sure to act alike."""
    if value is None or isinstance(value, (str, int, float, np.generic, range)):
        return type(value), repr(value)
    if isinstance(value, (list, tuple)):
        return type(value), *map(_fingerprint, value)
    if isinstance(value, Mapping):
        return dict, *((_fingerprint(key), _fingerprint(item)) for key, item in value.items())
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    # An estimator with its own way of cloning, such as a frozen one, is more than its parameters.
    if getattr(type(value), "__sklearn_clone__", None) is Pipeline.__sklearn_clone__:
        output = getattr(value, "_sklearn_output_config", None)
        return type(value), _fingerprint(value.get_params(deep=False)), _fingerprint(output)
    return id(value)
