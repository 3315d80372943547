"""From `evaluate`'s `cv` to splits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection
from sklearn.utils import check_random_state

from synoro._utils.groups import check_groups_are_separated
from synoro.resampling import Split
from synoro.tables import Floats
from synoro.validation.bootstrap import Bootstrap
from synoro.validation.fold_assignment import make_group_folds
from synoro.validation.forward import make_forward_splits, make_inner_time_groups, runs_forward

NAMES = ("holdout", "subsampling", "leave-one-out", "loo", "bootstrap", "training")
_FOLDS = 10
_SUBSAMPLES = 10
_INITIAL_TRAINING_FRACTION = 1 / 4
# By whether the folds are stratified, and whether they are grouped.
_K_FOLD_SPLITTERS = {
    (False, False): model_selection.KFold,
    (True, False): model_selection.StratifiedKFold,
    (False, True): model_selection.GroupKFold,
    (True, True): model_selection.StratifiedGroupKFold,
}


class Scheme(NamedTuple):
    description: str
    splits: list[Split]
    bootstrap: str | None = None
    optimistic: bool = False
    fixed_model: bool = False  # whether the question is about one fitted model, and not about the method
    is_forward: bool = False  # whether the rows are in time order, and each split tests rows after its training rows
    groups: Any = None  # the independent units, if those are not the rows
    inner_groups: Any = None  # what a model's own folds must keep together
    groups_are_inferred: bool = False  # False if the user gave them


class Design(NamedTuple):
    """What a splitter may look at. `classes` is None unless the splits should be stratified."""

    X: Any
    y: Any
    rows: int
    classes: Any
    groups: Any
    groups_are_inferred: bool = False  # if so, `groups` holds indices from 0
    times: Floats | None = None  # in ascending order


def make_scheme(cv: Any, design: Design, repeats: int | None, seed: Any, default_fold_count: int = _FOLDS) -> Scheme:
    scheme = _choose_splits(cv, design, repeats, seed, default_fold_count)
    if design.groups is not None:
        groups = np.unique(design.groups, return_inverse=True)[1]
        return scheme._replace(groups=groups, inner_groups=groups, groups_are_inferred=design.groups_are_inferred)
    if design.times is not None:
        return scheme._replace(inner_groups=make_inner_time_groups(design.rows), groups_are_inferred=True)
    if scheme.bootstrap:
        # A bootstrap sample holds copies of its rows.
        return scheme._replace(inner_groups=np.arange(design.rows), groups_are_inferred=True)
    return scheme


def accepts_inferred_groups(cv: Any) -> bool:
    """Whether `cv` leaves the choice of rows to us. A splitter or a list of splits is followed as it is."""
    return is_fold_count(cv) or isinstance(cv, Bootstrap) or (isinstance(cv, str) and cv != "training")


def accepts_times(cv: Any) -> bool:
    return is_fold_count(cv) or (isinstance(cv, str) and cv == "holdout")


def _choose_splits(cv: Any, design: Design, repeats: int | None, seed: Any, default_fold_count: int) -> Scheme:
    name = cv if isinstance(cv, str) else None
    by_count = is_fold_count(cv)
    if name is not None and name not in NAMES:
        raise ValueError(
            f"cv must be a number of folds, a splitter, or one of {', '.join(map(repr, NAMES))}. Got {cv!r}."
        )
    if by_count and cv is not None and cv < 2:
        raise ValueError(f"cv must be at least 2 folds. Got {cv}.")
    if repeats is not None and not (by_count or name == "subsampling"):
        raise ValueError("repeats applies to a number of folds and to cv='subsampling'.")
    if design.times is not None and accepts_times(cv):
        return _forward(cv, design.times, design.groups, seed)
    if by_count:
        return _k_fold(cv, design, repeats or 1, seed, default_fold_count)
    if name in ("holdout", "subsampling"):
        return _subsampling(design, 1 if name == "holdout" else repeats or _SUBSAMPLES, seed)
    if name == "training":
        return Scheme(
            "the training rows themselves (optimistic)", [everything(design.rows)], optimistic=True, fixed_model=True
        )
    if name == "bootstrap" or isinstance(cv, Bootstrap):
        bootstrap = cv if isinstance(cv, Bootstrap) else Bootstrap(random_state=seed)
        method = "out-of-bag" if bootstrap.method == "oob" else bootstrap.method
        return Scheme(
            f"the {method} bootstrap of {bootstrap.n_resamples} resamples",
            splits_of(bootstrap, design),
            bootstrap.method,
        )
    if name and design.groups_are_inferred:
        return Scheme("leave-one-group-out", _leave_each_group_out(design.groups))
    if name and design.groups is not None:
        return Scheme("leave-one-group-out", splits_of(model_selection.LeaveOneGroupOut(), design))
    if name or type(cv) is model_selection.LeaveOneOut:
        splits = splits_of(model_selection.LeaveOneOut(), design)
        return Scheme("leave-one-out", _check_separation(splits, design.groups))
    splits = _check_separation(splits_of(cv, design), design.groups)
    overlaps = any(split.overlaps for split in splits)
    description = f"{type(cv).__name__ if hasattr(cv, 'split') else 'the given splits'} ({len(splits)} in all)"
    if overlaps:
        description += ", which test on training rows (optimistic)"
    return Scheme(description, splits, optimistic=overlaps, is_forward=runs_forward(splits))


def is_fold_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, (int, np.integer))


def everything(rows: int) -> Split:
    return Split(np.arange(rows), np.arange(rows), rows)


def splits_of(cv: Any, design: Design) -> list[Split]:
    """From a splitter, or from pairs of training and test rows."""
    if type(cv) is model_selection.LeaveOneOut and design.rows > 1:
        return [Split.without(row, design.rows) for row in range(design.rows)]
    if isinstance(cv, type) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(f"cv must be a number of folds, a splitter, or pairs of training and test rows. Got {cv!r}.")
    groups = {} if design.groups is None else {"groups": design.groups}
    pairs = cv.split(design.X, design.y, **groups) if hasattr(cv, "split") else cv
    splits = []
    for pair in pairs:
        if not (hasattr(pair, "__len__") and len(pair) == 2):
            raise ValueError("cv must list pairs of training and test rows, as in [(train, test)].")
        splits.append(Split(pair[0], pair[1], design.rows))
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    return splits


def _k_fold(fold_count: int | None, design: Design, repeats: int, seed: Any, default_fold_count: int) -> Scheme:
    is_stratified = design.classes is not None
    is_grouped = design.groups is not None
    groups = np.unique(design.groups, return_inverse=True)[1] if is_grouped else np.arange(design.rows)
    group_count = int(groups.max()) + 1
    class_counts = np.bincount(design.classes) if is_stratified else np.array([design.rows])
    if fold_count is None:
        fold_count = max(2, min(default_fold_count, group_count, int(class_counts.max())))
    elif design.groups_are_inferred:
        fold_count = min(fold_count, group_count)
    if fold_count > group_count:
        unit = "groups" if is_grouped else "rows"
        raise ValueError(f"cv={fold_count} needs at least {fold_count} {unit}, but there are only {group_count}.")
    random_state = check_random_state(seed)
    splits = []
    for _ in range(repeats):
        # scikit-learn's splitters warn of a class with fewer rows than folds, and take seconds over many groups.
        if design.groups_are_inferred or class_counts[class_counts > 0].min() < fold_count:
            splits += make_group_folds(groups, design.classes, fold_count, random_state)
        else:
            splitter = _K_FOLD_SPLITTERS[is_stratified, is_grouped](fold_count, shuffle=True, random_state=random_state)
            splits += splits_of(splitter, design._replace(y=design.classes))
    description = f"{'stratified ' * is_stratified}{fold_count}-fold cross-validation{' of groups' * is_grouped}"
    return Scheme(description + (f", repeated {repeats} times" if repeats > 1 else ""), splits)


def _leave_each_group_out(groups: NDArray[np.intp]) -> list[Split]:
    tests = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])
    return [Split(None, test, len(groups)) for test in tests]


def _forward(cv: Any, times: Floats, groups: Any, seed: Any) -> Scheme:
    is_holdout = isinstance(cv, str)
    splits = make_forward_splits(
        times,
        groups,
        split_count=1 if is_holdout else cv or _FOLDS,
        initial_fraction=2 / 3 if is_holdout else _INITIAL_TRAINING_FRACTION,
        random_state=check_random_state(seed),
    )
    description = f"{len(splits)}-fold forward validation" if len(splits) > 1 else "a holdout of the last rows"
    return Scheme(description + " of groups" * (groups is not None), splits, is_forward=True)


def _subsampling(design: Design, repeats: int, seed: Any) -> Scheme:
    description = "a holdout of one third" if repeats == 1 else f"{repeats} random holdouts of one third"
    if design.groups_are_inferred:
        random_state = check_random_state(seed)
        fold_count = min(3, int(design.groups.max()) + 1)
        splits = [make_group_folds(design.groups, design.classes, fold_count, random_state)[0] for _ in range(repeats)]
        return Scheme(description, splits)
    if design.groups is not None:
        kind = model_selection.GroupShuffleSplit
    elif design.classes is not None and np.bincount(design.classes).min() > 1:
        kind = model_selection.StratifiedShuffleSplit
    else:
        kind = model_selection.ShuffleSplit
    splits = splits_of(kind(repeats, test_size=1 / 3, random_state=seed), design._replace(y=design.classes))
    return Scheme(description, [Split(None, np.sort(split.test), design.rows) for split in splits])


def _check_separation(splits: list[Split], groups: Any) -> list[Split]:
    check_groups_are_separated(((split.train, split.test) for split in splits), groups)
    return splits
