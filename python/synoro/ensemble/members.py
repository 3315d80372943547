"""Fitting members of any library on the user's rows and labels, and asking them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from synoro._utils.cloning import clone_with_params
from synoro._utils.groups import annotate_groups
from synoro._utils.introspection import is_synoro_class, is_thread_safe, preserves_input, uses_groups, walk_estimators
from synoro._utils.routing import FitParams, applies_sample_weight, fit_estimator, take_fit_params
from synoro.parameters import check_parameters
from synoro.reporting import Ticker
from synoro.resampling import Data
from synoro.resampling.workers import run_tasks
from synoro.tables import Floats, copy_table, take_rows
from synoro.tables.rows import native_to_predict
from synoro.threads import raise_if_stopped
from synoro.tree.estimators import BaseTree
from synoro.validation.answers import Asker
from synoro.validation.base_search import Search


def seeded(model: Any, seed: int) -> Any:
    """A clone in which every source of chance has its own seed."""
    names = sorted(name for name in model.get_params() if name.rpartition("__")[2] == "random_state")
    return clone_with_params(model, {name: (seed + at) % 2**32 for at, name in enumerate(names)})


def seeded_where_unset(model: Any, seed: int) -> Any:
    """A clone that keeps the seeds which the user chose."""
    unset = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    return clone_with_params(model, dict.fromkeys(unset, seed))


def fit_sub_estimator(estimator: Any, X: Any, y: Any, fit_params: FitParams) -> Any:
    """Fits `estimator` in place, on a copy of `X` if it might overwrite its input."""
    return fit_estimator(estimator, X if preserves_input(estimator) else copy_table(X), y, fit_params)


def fit_member(common: tuple[Any, Any, FitParams], model: Any) -> Any:
    return fit_sub_estimator(clone(model), *common)


def fit_each(
    fit: Callable[[Any, Any], Any], common: Any, tasks: Sequence[Any], models: Sequence[Any], owner: Any
) -> list[Any]:
    """`fit(common, task)` for each task, in order, on the cores that `owner.n_jobs` allows."""
    members, ticker = {}, Ticker(type(owner).__name__) if owner.verbose else None
    answers = run_tasks(
        partial(_numbered, fit), common, list(enumerate(tasks)), owner.n_jobs, all(map(is_thread_safe, models))
    )
    with closing(answers):  # type: ignore[type-var]
        for at, member in answers if tasks else ():
            members[at] = member
            if ticker:
                ticker.write(f"{len(members):,} of {len(tasks):,} members", now=len(members) == len(tasks))
    return [members[at] for at in range(len(tasks))]


def _numbered(fit: Callable[[Any, Any], Any], common: Any, task: tuple[int, Any]) -> tuple[int, Any]:
    raise_if_stopped()
    return task[0], fit(common, task[1])


class OneClass:
    """The member for a draw that holds a single class, which most classifiers refuse."""

    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes_ = classes

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_.repeat(Data(X, None).rows)

    def predict_proba(self, X: Any) -> Floats:
        return np.ones((Data(X, None).rows, 1))


class Trainer:
    """Fits one kind of member again and again, on weights or counts of the same rows.

    `y` holds the user's own labels, so a member's `class_weight` means what it would alone.
    """

    def __init__(self, model: Any, X: Any, y: NDArray[Any], fit_params: FitParams, may_prepare: bool = True) -> None:
        self.model, self.X, self.y, self._tree = model, X, y, None
        self._fit_params = fit_params
        self._applies_sample_weight = applies_sample_weight(model)
        # synoro's estimators treat a row of zero weight as absent, and still learn its categories. A pipeline's
        # encoder and a search's splitter do not.
        self._ignores_weightless_rows = all(
            is_synoro_class(part) and not isinstance(part, Search) for part in walk_estimators(model)
        )
        if may_prepare and self._applies_sample_weight and is_synoro_class(model) and isinstance(model, BaseTree):
            # A tree's columns are ranked once, for all the members.
            check_parameters(type(model).__name__, vars(model), model._rules)
            self._tree = clone(model)
            self._nursery = self._tree._nursery(X, y, None)

    def on_weights(self, weights: Floats, seed: int, X: Any = None) -> Any:
        if self._tree is not None:
            return self._tree._sibling(*self._nursery.grow([seed], weights), seed)
        X, live = self.X if X is None else X, np.flatnonzero(weights)
        if self._ignores_weightless_rows and len(set(self.y[live].tolist())) > 1:
            return fit_sub_estimator(
                seeded(self.model, seed), X, self.y, {**self._fit_params, "sample_weight": weights}
            )
        return self._on_rows(X, live, {**self._fit_params, "sample_weight": weights}, seed)

    def on_counts(self, counts: Floats, seed: int, X: Any = None) -> Any:
        """By weights if the member takes them, which is quicker. Otherwise the copies of a row form a group."""
        if self._applies_sample_weight:
            return self.on_weights(counts, seed, X)
        fit_params = dict(self._fit_params)
        if uses_groups(self.model):
            fit_params.setdefault("groups", annotate_groups(None, len(counts)))
        row_indices = np.arange(len(counts)).repeat(counts.astype(np.intp))
        return self._on_rows(self.X if X is None else X, row_indices, fit_params, seed)

    def votes(self, member: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
        """A member's votes on the training rows."""
        if self._tree is None:
            return votes(member, self.X, classes)
        return tree_votes(member, self._nursery.native)

    def _on_rows(self, X: Any, rows: NDArray[np.intp], fit_params: FitParams, seed: int) -> Any:
        y = self.y[rows]
        if is_classifier(self.model) and (y == y[0]).all():
            return OneClass(y[:1])
        part = take_rows(X, rows)
        if get_tags(self.model).input_tags.pairwise:
            raise ValueError(
                "This member takes a precomputed matrix, whose rows cannot be drawn apart from its columns."
            )
        return fit_sub_estimator(seeded(self.model, seed), part, y, take_fit_params(fit_params, rows, len(self.y)))


def votes(member: Any, X: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
    """The place among the classes of each prediction."""
    predicted = np.ravel(member.predict(X))
    places = classes.searchsorted(predicted).clip(max=len(classes) - 1)
    if not np.array_equal(classes[places], predicted):
        raise ValueError(f"{type(member).__name__} predicts values that are not classes of y. Is it a classifier?")
    return places


def as_flags(places: NDArray[np.intp], classes: int) -> Floats:
    flags = np.zeros((len(places), classes))
    flags[np.arange(len(places)), places] = 1
    return flags


def features(method: str, classes: NDArray[Any], member: Any, X: Any) -> Floats:
    """A column for each class, or for the second of two. A class that the member lacks scores below the others."""
    table = None if method == "predict" else Asker(classes.tolist()).scores(member, X, method)
    if table is None:
        table = as_flags(votes(member, X, classes), len(classes))
    is_scored = table > -1e300  # Our SVMs give a class without weight the lowest finite float.
    lowest = np.where(is_scored, table, 0).min(axis=1, keepdims=True)
    return np.where(is_scored, table, lowest - 1)[:, int(len(classes) == 2) :]


def tree_votes(member: BaseTree, native: Any) -> NDArray[np.intp]:
    return member._nodes.values.argmax(axis=1)[member._woods.leaves(native, member._threads)[:, 0]]


def shared_rows(members: Sequence[Any], X: Any) -> Any:
    """`X` in native form if the members are trees from one nursery, which then need not each read it. Else None."""
    schema = getattr(members[0], "_schema", None)
    are_siblings = all(
        isinstance(member, BaseTree) and is_synoro_class(member) and member._schema is schema for member in members
    )
    return native_to_predict(members[0], X) if are_siblings else None


def each_vote(members: Sequence[Any], X: Any, classes: NDArray[Any]) -> Iterator[NDArray[np.intp]]:
    native = shared_rows(members, X)
    return (votes(member, X, classes) if native is None else tree_votes(member, native) for member in members)


class ListsMembers:
    """A fitted ensemble is also the sequence of its members."""

    estimators_: list[Any]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, place: Any) -> Any:
        return self.estimators_[place]

    def __bool__(self) -> bool:
        return True
