"""AdaBoost for two or more classes: SAMME, of Zhu, Zou, Rosset and Hastie (2009)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from synoro import _core
from synoro._utils.routing import applies_sample_weight
from synoro.ensemble._member_edits import check_member_indices
from synoro.ensemble.members import ListsMembers, Trainer, each_vote
from synoro.ensemble.report import ReportsMembers
from synoro.ensemble.wrapper import MODEL, Wrapper
from synoro.metrics.history import History
from synoro.metrics.inputs import read_truth
from synoro.parameters import COUNT, FLAG, N_JOBS, NONE, POSITIVE, SEED, VERBOSITY, Rule, one_of, seeds_from
from synoro.reporting import Ticker
from synoro.tables import Floats, declare_full_table, row_weights
from synoro.threads import limited_to, raise_if_stopped
from synoro.tree import DecisionTreeClassifier

_MOST_REDRAWS = 10
_LIGHTEST = 1e-100


class AdaBoostClassifier(ListsMembers, ReportsMembers, ClassifierMixin, Wrapper):
    """Each member attends to the rows that those before it got wrong. See `docs/ensembles.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "estimator": MODEL | NONE,
        "n_estimators": COUNT,
        "learning_rate": POSITIVE,
        "random_state": SEED,
        "resample": one_of("auto") | FLAG,
        "n_jobs": N_JOBS,
        "verbose": VERBOSITY,
    }
    _sub_estimator_parameters = ("estimator",)

    estimator: Any
    n_estimators: int
    learning_rate: float
    random_state: Any
    resample: bool | str
    n_jobs: int | None
    verbose: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        resample: bool | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """`groups` goes to a member that holds out rows."""
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            X, labels, _ = self._read_classes(X, y, None)
            [self.estimator_], self.n_classes_ = self._inner(), len(self.classes_)
            is_weightable = applies_sample_weight(self.estimator_)
            self.resampled_ = not is_weightable if self.resample == "auto" else bool(self.resample)
            if not (self.resampled_ or is_weightable):
                raise ValueError(
                    f"resample=False needs sample weights, but {type(self.estimator_).__name__} does not support "
                    "sample weights or does not request them. Use resample='auto'."
                )
            fit_params = self._collect_fit_params(len(labels), None, groups, params)
            trainer = Trainer(self.estimator_, X, self.classes_[labels], fit_params)
            ticker = Ticker(type(self).__name__)
            weights = row_weights(sample_weight, len(labels))
            floors, total, rivals = (
                _LIGHTEST * (weights > 0),
                weights.sum(),
                np.count_nonzero(np.bincount(labels, weights)) - 1,
            )
            members = []
            self.estimator_weights_, self.estimator_errors_ = np.zeros(self.n_estimators), np.ones(self.n_estimators)
            # Stumps use chance only to break ties, so without a seed the same table gives the same model.
            is_settled = self.random_state is None and self.estimator is None and not self.resampled_
            for at, seed in enumerate(seeds_from(0 if is_settled else self.random_state, self.n_estimators)):
                raise_if_stopped()
                found = self._member(trainer, labels, weights, seed, rivals / (rivals + 1))
                if found is None:
                    break
                member, is_wrong, error = found
                # A member that makes no error outvotes all the others.
                say = (
                    self.learning_rate * np.log(rivals * (1 - error) / error)
                    if error
                    else 1 + self.estimator_weights_.sum()
                )
                members.append(member)
                self.estimator_weights_[at], self.estimator_errors_[at] = say, error
                if self.verbose:
                    ticker.write(f"{at + 1:,} of {self.n_estimators:,} members")
                if not error:
                    break
                easing = np.exp(-say)
                weights = weights * (np.array([easing, 1.0]) / (error + (1 - error) * easing))[is_wrong.view(np.uint8)]
                np.maximum(weights, floors * total, out=weights)
            if not members:
                raise ValueError("The first member is no better than chance, so there is nothing to boost.")
            self._set_members(members)
        return self

    def decision_function(self, X: Any) -> Floats:
        """For two classes the margin of the second, and otherwise a score for each class."""
        *_, (support, total) = self._stages(X)
        return self._scores(support, total)

    def predict_proba(self, X: Any) -> Floats:
        """scikit-learn's formula. These rank the classes rightly, but lie closer to even than the truth."""
        return self._probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        return self._classes(self.decision_function(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """After each member in turn, as are the other staged methods."""
        return (self._scores(*stage) for stage in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        return map(self._probabilities, self.staged_decision_function(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        return map(self._classes, self.staged_decision_function(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        self._require_fit()
        truth = read_truth(y, self.classes_.tolist(), sample_weight)
        labels = self.classes_[truth.codes]
        return (float(np.average(predicted == labels, weights=truth.weights)) for predicted in self.staged_predict(X))

    def history(self, **tables: tuple[Any, Any]) -> History:
        """The error after each member on some named tables, as in `history(training=(X, y), test=(X_test, y_test))`."""
        if not tables:
            raise ValueError("history needs at least one table, as in history(test=(X_test, y_test)).")
        return History(
            "members", "error", {name: 1 - np.array([*self.staged_score(*pair)]) for name, pair in tables.items()}
        )

    @property
    def feature_importances_(self) -> Floats:
        self._require_fit()
        importances = [member.feature_importances_ for member in self.estimators_]
        return np.average(importances, axis=0, weights=self.estimator_weights_[: len(importances)])

    def _accepts_sample_weight(self) -> bool:
        return True

    def _check_member_edits(self) -> None:
        # The first members are the ensemble of an earlier stage.
        check_member_indices(self.estimators_, self._fitted_members, allow_prefix=True)

    def _inner(self) -> Sequence[Any]:
        return [DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator]

    def _member(
        self, trainer: Trainer, labels: NDArray[np.uint32], weights: Floats, seed: int, chance: float
    ) -> tuple[Any, NDArray[np.bool_], float] | None:
        """A member that errs less than by `chance`, the rows that it gets wrong, and their share of the weight."""
        for own in ((seed + attempt) % 2**32 for attempt in range(_MOST_REDRAWS if self.resampled_ else 1)):
            if self.resampled_:
                member = trainer.on_counts(_core.bootstrap_counts(weights, int(np.count_nonzero(weights)), own), own)
            else:
                member = trainer.on_weights(weights, own)
            is_wrong = trainer.votes(member, self.classes_) != labels
            error = float((weights * is_wrong).sum() / weights.sum())
            if error < chance - 1e-12 or not error:
                return member, is_wrong, error
        return None

    def _stages(self, X: Any) -> Iterator[tuple[Floats, float]]:
        """Each class's support so far, in one array that changes, and the total."""
        self._require_fit()
        support, total = None, 0.0
        for say, places in zip(self.estimator_weights_, each_vote(self.estimators_, X, self.classes_), strict=False):
            if support is None:
                support, starts = np.zeros((len(places), self.n_classes_)), np.arange(len(places)) * self.n_classes_
            support.ravel()[starts + places] += say
            total += say
            yield support, total

    def _scores(self, support: Floats, total: float) -> Floats:
        scores = (self.n_classes_ * support / total - 1) / max(self.n_classes_ - 1, 1)
        return scores[:, 1] - scores[:, 0] if self.n_classes_ == 2 else scores

    def _probabilities(self, scores: Floats) -> Floats:
        return softmax(
            np.outer(scores, [-0.5, 0.5]) if scores.ndim == 1 else scores / max(self.n_classes_ - 1, 1), axis=1
        )

    def _classes(self, scores: Floats) -> NDArray[Any]:
        return self.classes_[(scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)]

    def _member_votes(self, X: Any) -> dict[Any, NDArray[np.intp]]:
        return dict(enumerate(each_vote(self.estimators_, X, self.classes_)))
