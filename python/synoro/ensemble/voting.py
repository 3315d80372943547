"""Voting among different classifiers."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from synoro._utils.introspection import has_calibrated_probabilities
from synoro.ensemble import rules
from synoro.ensemble.held_out import make_class_folds, out_of_fold
from synoro.ensemble.members import votes
from synoro.ensemble.named import NamedEnsemble
from synoro.parameters import FLAG, NONE, Rule
from synoro.resampling import Data
from synoro.tables import Floats, row_weights
from synoro.threads import limited_to


def _are_weights(value: Any) -> bool:
    numbers = list(value.values()) if isinstance(value, Mapping) else value
    is_list = isinstance(numbers, (list, tuple)) or (isinstance(numbers, np.ndarray) and numbers.ndim == 1)
    return is_list and all(isinstance(each, (int, float, np.number)) and 0 <= each < np.inf for each in numbers)


class VotingClassifier(NamedEnsemble):
    """Joins members by majority, by weight, by summed probabilities, by Borda count or by Dempster-Shafer."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **NamedEnsemble._rules,
        "voting": rules.VOTING,
        "weights": Rule("a list, or a dict by name, of finite numbers that are at least 0", _are_weights) | NONE,
        "flatten_transform": FLAG,
    }

    voting: str
    weights: Any
    flatten_transform: bool

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]],
        *,
        voting: str = "hard",
        weights: Any = None,
        n_jobs: int | None = None,
        flatten_transform: bool = True,
        verbose: int = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """`groups` goes to the folds of `voting="weighted"`, and to the members that hold out rows."""
        with self._fitting(), limited_to(self.n_jobs):
            self._check_names()
            rules.check_members(self.voting, self._inner())
            for name, model in self._named().items() if self.voting in ("soft", "dempster-shafer") else ():
                if not hasattr(model, "predict_proba"):
                    raise ValueError(
                        f"voting={self.voting!r} needs probabilities, which {name!r} lacks. "
                        "Give an SVM probability=True."
                    )
            given, (X, labels, weights) = self._given_weights(), self._read_classes(X, y, sample_weight)
            data = Data(X, self.classes_[labels], self._collect_fit_params(len(labels), weights, groups, params))
            self._fit_members(X, data.y, data.fit_params)
            if self._splits_internally():
                given = self._compute_held_out_accuracies(data, labels)
            self.weights_ = rules.averaging_one(given)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._shares(X).argmax(axis=1)
        return self.classes_[winners]

    @available_if(lambda self: self.voting != "hard")
    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the support under the voting rule."""
        return self._shares(X)

    def transform(self, X: Any) -> NDArray[Any]:
        """Each member's vote, as a place among the classes, or its evidence for each class."""
        self._require_fit()
        if self.voting in rules.BY_VOTES:
            return np.column_stack(list(self._member_votes(X).values()))
        opinions = [rules.evidence(self.voting, member, X, self.classes_) for member in self.estimators_]
        return np.hstack(opinions) if self.flatten_transform else np.array(opinions)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        self._require_fit()
        endings = [""] if self.voting in rules.BY_VOTES else range(len(self.classes_))
        return np.array(
            [f"votingclassifier_{name}{end}" for name in self._get_member_names() for end in endings], object
        )

    def _has_interchangeable_members(self) -> bool:
        return not np.ptp(self.weights_)

    def _splits_internally(self) -> bool:
        return self.voting == "weighted" and self.weights is None

    def _has_calibrated_probabilities(self) -> bool:
        members = self._get_fitted_sub_estimators() or self._inner()
        return self.voting == "soft" and all(map(has_calibrated_probabilities, members))

    def _compute_held_out_accuracies(self, data: Data, labels: NDArray[np.uint32]) -> list[float]:
        splits = make_class_folds(labels, data.fit_params)
        test_indices = np.concatenate([split.test for split in splits])
        weights = row_weights(data.fit_params.get("sample_weight"), len(labels))[test_indices]
        predictors = [partial(votes, classes=self.classes_)] * len(self._inner())
        predictions = out_of_fold(self._inner(), predictors, data, splits, self.n_jobs)
        return [np.average(predicted == labels[test_indices], weights=weights) for predicted in predictions]

    def _shares(self, X: Any) -> Floats:
        self._require_fit()
        with limited_to(self.n_jobs):
            opinions = (rules.evidence(self.voting, member, X, self.classes_) for member in self.estimators_)
            weights = rules.align_weights(self.weights_, len(self.estimators_))
            return rules.joined(self.voting, weights, opinions)

    def _given_weights(self) -> list[Any]:
        names, weights = [name for name, _ in self.estimators], self.weights
        if weights is not None and not isinstance(weights, Mapping):
            if len(weights) != len(names):
                raise ValueError(f"There are {len(names)} estimators and {len(weights)} weights; give one for each.")
            weights = dict(zip(names, weights, strict=True))
        given = [(weights or {}).get(name, 1.0) for name in self._named()]
        if set(weights or ()) - set(names) or not any(given):
            raise ValueError(
                f"weights must name only the members, {names!r}, and not all be zero. Got {self.weights!r}."
            )
        return given
