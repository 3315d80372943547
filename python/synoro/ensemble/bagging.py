"""Bagging over rows and columns (Breiman, 1996; Ho, 1998). `docs/ensembles.md` describes the parameters."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from synoro._utils.groups import encode_groups, has_repeated_groups, is_user_defined
from synoro._utils.inner_splits import make_unsplittable_error
from synoro._utils.introspection import has_calibrated_probabilities
from synoro._utils.routing import check_sample_weight_support
from synoro.ensemble import rules
from synoro.ensemble._member_edits import check_member_indices
from synoro.ensemble.draws import OOB_SCORE, SAMPLE_SIZE, OutOfBag, members_to_keep, part_of, sample_size
from synoro.ensemble.members import ListsMembers, Trainer, as_flags, features, fit_each, shared_rows, tree_votes, votes
from synoro.ensemble.report import ReportsMembers
from synoro.ensemble.wrapper import MODEL, Wrapper, column_names, indexable, rows_in
from synoro.parameters import COUNT, FLAG, N_JOBS, NONE, SEED, VERBOSITY, Rule, seeds_from
from synoro.reporting import listed
from synoro.tables import Floats, declare_full_table, numeric_targets, row_weights, take_rows
from synoro.tables.arrays import take_columns
from synoro.threads import limited_to
from synoro.tree import DecisionTreeClassifier, DecisionTreeRegressor
from synoro.tree.growing import FRACTION

# With fewer groups, a draw often leaves none out.
_MIN_INFERRED_GROUPS = 10


class Draw(NamedTuple):
    """How each member's rows and columns follow from its seed."""

    rows: int
    chances: Floats | None
    size: int
    repeats_rows: bool
    width: int
    columns: int
    repeats_columns: bool
    group_indices: NDArray[np.intp] | None = None  # for each row, if whole groups are drawn

    @property
    def takes_all_columns(self) -> bool:
        return self.columns == self.width and not self.repeats_columns

    def has_same_columns(self, other: "Draw") -> bool:
        return (self.width, self.columns, self.repeats_columns) == (other.width, other.columns, other.repeats_columns)

    def counts(self, seed: int) -> Floats:
        if self.group_indices is not None:
            return self._draw_groups(self.group_indices, np.random.default_rng([seed, 0]))
        drawn = np.random.default_rng([seed, 0]).choice(
            self.rows, self.size, self.repeats_rows, self.chances, shuffle=False
        )
        return np.bincount(drawn, minlength=self.rows).astype(float)

    def find_out_of_bag_rows(self, seed: int) -> NDArray[np.intp]:
        counts = self.counts(seed)
        if self.group_indices is not None:
            return np.flatnonzero(np.bincount(self.group_indices, counts)[self.group_indices] == 0)
        return np.flatnonzero(counts == 0)

    def _draw_groups(self, group_indices: NDArray[np.intp], generator: np.random.Generator) -> Floats:
        """Draws groups uniformly. A row's count is its group's times its relative weight, rounded at random."""
        weights = np.ones(self.rows) if self.chances is None else self.chances / self.chances.max()
        weighted_row_count = np.count_nonzero(weights)
        weighted_groups = np.unique(group_indices[weights > 0])
        draw_count = max(1, round(len(weighted_groups) * self.size / weighted_row_count))
        drawn_groups = generator.choice(weighted_groups, draw_count, self.repeats_rows)
        group_counts = np.bincount(drawn_groups, minlength=self.rows)
        expected_counts = group_counts[group_indices] * weights * (weighted_row_count / weights.sum())
        counts = np.floor(expected_counts + generator.random(self.rows))
        return counts if counts.any() else np.ceil(expected_counts)

    def places(self, seed: int) -> NDArray[np.intp]:
        """A column that is drawn twice is given once, since a frame cannot hold it twice."""
        if self.takes_all_columns:
            return np.arange(self.width)
        is_drawn = np.zeros(self.width, bool)
        is_drawn[np.random.default_rng([seed, 1]).choice(self.width, self.columns, self.repeats_columns)] = True
        return np.flatnonzero(is_drawn)


def _get_groups_to_draw(groups: Any, weights: Floats) -> NDArray[np.intp] | None:
    """Returns each row's group index, or None if rows can be drawn separately."""
    if not has_repeated_groups(groups):
        return None
    group_indices = encode_groups(groups, len(weights))
    group_count = len(np.unique(group_indices[weights > 0]))
    if not is_user_defined(groups):
        return group_indices if group_count >= _MIN_INFERRED_GROUPS else None
    if group_count < 2:
        raise make_unsplittable_error(len(weights), groups)
    return group_indices


def _fit_member(common: tuple[Trainer, Draw, Floats | None], seed: int) -> Any:
    trainer, draw, weights = common
    X = None if draw.takes_all_columns else take_columns(trainer.X, draw.places(seed))
    counts = draw.counts(seed)
    return trainer.on_counts(counts, seed, X) if weights is None else trainer.on_weights(counts * weights, seed, X)


class BaseBagging(ListsMembers, Wrapper):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "estimator": MODEL | NONE,
        "n_estimators": COUNT,
        "max_samples": SAMPLE_SIZE | NONE,
        "max_features": COUNT | FRACTION,
        "bootstrap": FLAG,
        "bootstrap_features": FLAG,
        "oob_score": OOB_SCORE,
        "warm_start": FLAG,
        "n_jobs": N_JOBS,
        "random_state": SEED,
        "verbose": VERBOSITY,
    }
    _sub_estimator_parameters = ("estimator",)
    _default: ClassVar[Any]

    estimator: Any
    n_estimators: int
    max_samples: float | None
    max_features: float
    bootstrap: bool
    bootstrap_features: bool
    oob_score: Any
    n_jobs: int | None
    random_state: Any
    _seeds: list[int]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """A row's weight is its chance of being drawn or, without `bootstrap`, its weight in each member.

        `groups` goes to a member that holds out rows. With `oob_score` or `voting="weighted"`, whole groups are drawn.
        """
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            before = copy(self)
            X, targets, truth = self._read(X, y)
            weights, kept = row_weights(sample_weight, len(targets)), members_to_keep(before, self)
            passed = None if self.bootstrap or sample_weight is None else weights
            self._draw, self._names = self._plan(weights if passed is None else np.sign(weights)), column_names(X)
            if kept:
                check_member_indices(kept, before._fitted_members)
            if kept and (self.oob_score or not self._draw.has_same_columns(before._draw)):
                raise ValueError(
                    "With warm_start, the draw of columns must stay the same, and oob_score must be False."
                )
            [self.estimator_], seeds = self._inner(), seeds_from(self.random_state, self.n_estimators)[len(kept) :]
            if passed is not None:
                check_sample_weight_support(self.estimator_)
            fit_params = self._collect_fit_params(len(targets), None, groups, params)
            if groups is not None and self._splits_internally():
                self._draw = self._draw._replace(group_indices=_get_groups_to_draw(fit_params["groups"], weights))
            trainer = Trainer(self.estimator_, X, targets, fit_params, self._draw.takes_all_columns)
            new_members = fit_each(_fit_member, (trainer, self._draw, passed), seeds, [self.estimator_], self)
            self._set_members([*kept, *new_members])
            self._seeds = (self._seeds if kept else []) + seeds
            self._after_fit(X, truth, weights)
        return self

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """For each member, the rows that it drew."""
        self._require_fit()
        check_member_indices(self.estimators_, self._fitted_members)
        return [np.arange(self._draw.rows).repeat(self._draw.counts(seed).astype(np.intp)) for seed in self._seeds]

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        """For each member, the places of its columns."""
        self._require_fit()
        check_member_indices(self.estimators_, self._fitted_members)
        return [self._draw.places(seed) for seed in self._seeds]

    def _accepts_sample_weight(self) -> bool:
        return True

    def _splits_internally(self) -> bool:
        return bool(self.oob_score)

    def _has_interchangeable_members(self) -> bool:
        return self._draw.takes_all_columns

    def _inner(self) -> Sequence[Any]:
        return [self._default() if self.estimator is None else self.estimator]

    def _plan(self, weights: Floats) -> Draw:
        size, width = sample_size(self.max_samples, weights), getattr(self, "n_features_in_", 1)
        columns, is_plain = part_of(self.max_features, width), weights.min() == weights.max()
        if not self.bootstrap and size > np.count_nonzero(weights):
            raise ValueError(f"max_samples is {size:,}, more than the rows that have weight, and bootstrap is False.")
        if not width:
            raise ValueError(f"X has 0 feature(s) (shape=({len(weights)}, 0)) while a minimum of 1 is required.")
        if columns > width or (self.bootstrap_features and not hasattr(self, "n_features_in_")):
            raise ValueError(f"max_features must be at most n_features={width}, in a table of rows and columns.")
        chances = None if is_plain else weights / weights.max() / (weights / weights.max()).sum()
        return Draw(len(weights), chances, size, self.bootstrap, width, columns, self.bootstrap_features)

    def _views(self, X: Any) -> Iterator[tuple[Any, Any]]:
        """Each member, and the columns of `X` that it takes."""
        if self._draw.takes_all_columns:
            return ((member, X) for member in self.estimators_)
        X, places = indexable(X), None
        names, shape = column_names(X), X.shape if hasattr(X, "shape") else np.array(X, object).shape
        if self._names and names:
            if missing := [name for name in self._names if name not in names]:
                raise ValueError(f"X lacks columns that {type(self).__name__} was fitted on: {listed(missing)}.")
            places = np.array([names.index(name) for name in self._names])
        elif len(shape) != 2:
            raise ValueError("X must have two dimensions. Reshape your data into a table.")
        elif shape[1] != self._draw.width:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting {self._draw.width} features "
                "as input."
            )
        pairs = zip(self.estimators_, map(self._draw.places, self._seeds), strict=True)
        return ((member, take_columns(X, own if places is None else places[own])) for member, own in pairs)

    def _left_out(self, X: Any) -> Iterator[tuple[int, Any, NDArray[np.intp], Any]]:
        """For each member that left rows out: its place, itself, those rows' numbers, and the rows."""
        for at, (member, view) in enumerate(self._views(X)):
            if len(rows := self._draw.find_out_of_bag_rows(self._seeds[at])):
                yield at, member, rows, take_rows(view, rows)

    def _read(self, X: Any, y: Any) -> tuple[Any, NDArray[Any], NDArray[Any]]:
        """`X`, the targets as members take them, and as `OutOfBag` does."""
        raise NotImplementedError

    def _after_fit(self, X: Any, truth: NDArray[Any], weights: Floats) -> None:
        raise NotImplementedError


class BaggingClassifier(ReportsMembers, ClassifierMixin, BaseBagging):
    """Members on random draws of the rows and columns, joined by any of the voting rules."""

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseBagging._rules, "voting": rules.VOTING}
    _default = DecisionTreeClassifier

    voting: str

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        voting: str = "soft",
    ) -> None:
        self._store(locals())

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the support under the voting rule."""
        self._require_fit()
        with limited_to(self.n_jobs):
            native, classes = shared_rows(self.estimators_, X) if self._draw.takes_all_columns else None, self.classes_
            if native is None:
                opinions = (rules.evidence(self.voting, *view, classes) for view in self._views(X))
            elif self.voting in rules.BY_VOTES:
                opinions = (as_flags(tree_votes(tree, native), len(classes)) for tree in self.estimators_)
            else:
                opinions = (
                    rules.evidence_of(self.voting, tree._woods.means(native, self._threads))
                    for tree in self.estimators_
                )
            weights = rules.align_weights(self.weights_, len(self.estimators_))
            return rules.joined(self.voting, weights, opinions)

    @available_if(lambda self: hasattr(self._inner()[0], "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The mean of the members' decisions. Predictions follow the voting rule, not this."""
        self._require_fit()
        with limited_to(self.n_jobs):
            mean = np.mean([features("decision_function", self.classes_, *view) for view in self._views(X)], axis=0)
        return mean if len(self.classes_) > 2 else mean.ravel()

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def _splits_internally(self) -> bool:
        return bool(self.oob_score) or self.voting == "weighted"

    def _has_interchangeable_members(self) -> bool:
        return super()._has_interchangeable_members() and not np.ptp(self.weights_)

    def _has_calibrated_probabilities(self) -> bool:
        members = self._get_fitted_sub_estimators() or self._inner()
        return self.voting == "soft" and all(map(has_calibrated_probabilities, members))

    def _read(self, X: Any, y: Any) -> tuple[Any, NDArray[Any], NDArray[Any]]:
        X, labels, _ = self._read_classes(X, y, None)
        rules.check_members(self.voting, self._inner())
        self.n_classes_ = len(self.classes_)
        return X, self.classes_[labels], labels

    def _after_fit(self, X: Any, truth: NDArray[Any], weights: Floats) -> None:
        self.weights_, tally = np.ones(self.n_estimators), OutOfBag(self, weights)
        if self.voting == "weighted":
            accuracies = np.full(self.n_estimators, np.nan)
            for at, member, rows, part in self._left_out(X):
                if weights[rows].any():
                    accuracies[at] = np.average(
                        votes(member, part, self.classes_) == truth[rows], weights=weights[rows]
                    )
            if np.isnan(accuracies).all():
                raise ValueError(
                    "voting='weighted' judges each member on the rows that it left out, but there are none."
                )
            self.weights_ = rules.averaging_one(np.nan_to_num(accuracies, nan=np.nanmean(accuracies)))
        for at, member, rows, part in self._left_out(X) if self.oob_score else ():
            tally.add(rows, rules.evidence(self.voting, member, part, self.classes_), self.weights_[at])
        tally.finish(truth, lambda sums, _: rules.shares(self.voting, sums))

    def _member_votes(self, X: Any) -> dict[Any, NDArray[np.intp]]:
        return dict(enumerate(votes(*view, self.classes_) for view in self._views(X)))


class BaggingRegressor(RegressorMixin, BaseBagging):
    """Members on random draws of the rows and columns, averaged."""

    _default = DecisionTreeRegressor

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> Floats:
        self._require_fit()
        with limited_to(self.n_jobs):
            native = shared_rows(self.estimators_, X) if self._draw.takes_all_columns else None
            if native is None:
                answers = (member.predict(view) for member, view in self._views(X))
            else:
                answers = (tree._woods.means(native, self._threads) for tree in self.estimators_)
            return sum(np.ravel(answer) / len(self.estimators_) for answer in answers)  # type: ignore[return-value]

    def _read(self, X: Any, y: Any) -> tuple[Any, NDArray[Any], NDArray[Any]]:
        X = self._note_columns(X)
        values = numeric_targets(y, rows_in(X))
        return X, values, values

    def _after_fit(self, X: Any, truth: NDArray[Any], weights: Floats) -> None:
        tally = OutOfBag(self, weights)
        for _, member, rows, part in self._left_out(X) if self.oob_score else ():
            tally.add(rows, np.reshape(member.predict(part), (-1, 1)))
        tally.finish(truth)
