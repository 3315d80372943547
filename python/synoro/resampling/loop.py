"""Fit these candidates on these splits."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from synoro._utils.introspection import is_thread_safe, preserves_input
from synoro._utils.routing import fit_estimator, get_fit_keywords, get_step_params
from synoro.reporting import Ticker
from synoro.resampling.folds import Data, Fold, Split
from synoro.resampling.plan import Group, Task, plan
from synoro.resampling.sharing import Sharing
from synoro.resampling.workers import run_tasks
from synoro.tables import declare_full_table
from synoro.threads import raise_if_stopped


class Trial(NamedTuple):
    """One candidate, fitted on one split. `model` is a pipeline's final estimator, and takes `fold.X_test`."""

    model: Any
    fold: Fold
    split: int
    step: str | None
    candidate: int

    def whole(self) -> Any:
        """The fitted candidate as it was given, which takes raw rows."""
        return self.model if self.fold.head is None else Pipeline([*self.fold.head.steps, (self.step, self.model)])


class Outcome(NamedTuple):
    """Either `response` or `error` is None."""

    response: Any
    error: Exception | None
    fit_time: float


def fit_on_splits(
    candidates: Sequence[Any],
    data: Data,
    splits: Sequence[Split],
    respond: Callable[[Trial], Any],
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
    keep_errors: bool = False,
) -> list[list[Outcome]]:
    """For each candidate and each split, what `respond` makes of a fitted clone.

    An exception gets a note that names its candidate and split. It is raised at once, unless `keep_errors` is set.
    """
    tasks = plan(candidates, data, splits)
    outcomes: list[list[Any]] = [[None] * len(splits) for _ in candidates]
    ticker, done, total = Ticker("synoro") if verbose else None, 0, len(candidates) * len(splits)
    on_threads = all(map(is_thread_safe, candidates))
    with declare_full_table(data.X):
        answers = run_tasks(partial(_run_task, respond, keep_errors), _Folds(data, tasks), tasks, n_jobs, on_threads)
    with closing(answers):  # type: ignore[type-var]
        for answer in answers:
            for candidate, split, outcome in answer:
                outcomes[candidate][split] = outcome
                if outcome.error:
                    outcome.error.add_note(f"This was {candidates[candidate]!r} on split {split + 1} of {len(splits)}.")
                    if not keep_errors:
                        raise outcome.error
            done += len(answer)
            if ticker:
                ticker.write(f"{done:,} of {total:,} fits", now=done == total)
    return outcomes


class _Folds:
    """Makes each fold once for all the tasks in this process that need it, and lets it go after the last.

    A copy that is sent to another process cannot know which tasks will come, so it keeps nothing.
    """

    def __init__(self, data: Data, tasks: Sequence[Task] = ()) -> None:
        self.data = data
        self._users = Counter((task.group.rows_key, number) for task in tasks for number, _ in task.splits)
        self._locks = {key: threading.Lock() for key, users in self._users.items() if users > 1}
        self._kept: dict[tuple[int, int], Fold] = {}

    def get(self, group: Group, number: int, split: Split) -> Fold:
        key = group.rows_key, number
        if key not in self._locks:
            return Fold(self.data, split, group.head, group.pairwise)
        with self._locks[key]:
            self._users[key] -= 1
            fold = self._kept.pop(key, None) or Fold(self.data, split, group.head, group.pairwise)
            if self._users[key]:
                self._kept[key] = fold
            return fold

    def __reduce__(self) -> tuple[Any, ...]:
        return _Folds, (self.data,)


def _fit_final_estimator(group: Group, sharing: Sharing, candidate_index: int, fold: Fold) -> Any:
    estimator = group.finals[candidate_index]
    fit_params = fold.fit_params
    if group.step is not None:
        fit_params = get_step_params(group.step, estimator, fit_params, is_transformer=False)
    if group.sharing is Sharing:
        return fit_estimator(clone(estimator), fold.X_train, fold.y_train, fit_params)
    return sharing.fit(candidate_index, fold, get_fit_keywords(estimator, fit_params))


def _run_task(
    respond: Callable[[Trial], Any], keep_errors: bool, folds: _Folds, task: Task
) -> list[tuple[int, int, Outcome]]:
    group, outcomes = task.group, []
    sharing = group.sharing(group.finals)
    for number, split in task.splits:
        fold = None
        for place in sharing.order():
            raise_if_stopped()
            try:
                fold = fold or folds.get(group, number, split)
                own = fold if preserves_input(group.finals[place]) else fold.copy()
                started = perf_counter()
                model = _fit_final_estimator(group, sharing, place, own)
                fit_time = perf_counter() - started + fold.head_time
                outcome = Outcome(respond(Trial(model, own, number, group.step, group.numbers[place])), None, fit_time)
            except Exception as error:
                outcome = Outcome(None, error, 0.0)
            outcomes.append((group.numbers[place], number, outcome))
            if outcome.error and not keep_errors:
                return outcomes
    return outcomes
