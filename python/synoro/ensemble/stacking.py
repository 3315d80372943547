"""Stacked generalisation (Wolpert, 1992): a final model learns from the members' answers for unseen rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if

from synoro._utils.introspection import (
    accepts_sample_weight,
    has_calibrated_probabilities,
    has_pairwise_decision_function,
)
from synoro._utils.routing import FitParams, take_fit_params
from synoro.ensemble.held_out import make_class_folds, out_of_fold, with_lone_rows
from synoro.ensemble.members import features, fit_sub_estimator
from synoro.ensemble.named import NamedEnsemble
from synoro.ensemble.wrapper import MODEL, refuse_costs
from synoro.linear import LogisticRegression
from synoro.parameters import FLAG, NONE, Rule, one_of
from synoro.resampling import Data, Split
from synoro.tables import Floats, TableEncoder, declare_full_table, take_rows
from synoro.threads import limited_to
from synoro.validation.answers import Asker
from synoro.validation.schemes import is_fold_count
from synoro.validation.scoring import apply_splitter

_METHODS = "predict_proba", "decision_function", "predict"


def _final_has(method: str) -> Callable[[Any], bool]:
    return lambda stack: hasattr(stack.__dict__.get("final_estimator_", stack._final()), method)


class StackingClassifier(NamedEnsemble):
    """`docs/ensembles.md` describes the parameters."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **NamedEnsemble._rules,
        "final_estimator": MODEL | NONE,
        "cv": Rule(
            "a number of folds, a splitter, splits or 'prefit'",
            lambda value: not isinstance(value, str) or value == "prefit",
        ),
        "stack_method": one_of("auto", *_METHODS),
        "passthrough": FLAG,
    }
    _sub_estimator_parameters = ("estimators", "final_estimator")

    final_estimator: Any
    cv: Any
    stack_method: str
    passthrough: bool

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        stack_method: str = "auto",
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """`groups` goes to the folds, and to the members that hold out rows."""
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            self._check_names()
            refuse_costs(self._inner(), "Stacking")
            if not is_classifier(self._final()):
                raise ValueError(f"final_estimator should be a classifier. Got {self.final_estimator!r}.")
            X, labels, weights = self._read_classes(X, y, sample_weight)
            y, self.stack_method_ = self.classes_[labels], [self._method(*pair) for pair in self._named().items()]
            fit_params = self._collect_fit_params(len(y), weights, groups, params)
            splits = self._splits(X, labels, fit_params)
            self._fit_members(X, y, fit_params, are_fitted=isinstance(self.cv, str))
            encoder = TableEncoder(scale=None).set_output(transform="default")
            self._encoder = encoder.fit(X) if self.passthrough else None
            if splits:
                held_out = out_of_fold(self._inner(), self._asks(), Data(X, y, fit_params), splits, self.n_jobs)
                rows, answers = with_lone_rows(splits, np.hstack(held_out), labels, weights)
            else:
                rows, answers = np.arange(len(y)), self._answers(X)
            table = self._joined(answers, take_rows(X, rows) if self.passthrough else None)
            final_params = take_fit_params(fit_params, rows, len(y))
            self.final_estimator_ = fit_sub_estimator(clone(self._final()), table, y[rows], final_params)
        return self

    def transform(self, X: Any) -> Any:
        """What the final estimator sees."""
        return self._compute_final_input(X)

    def predict(self, X: Any) -> NDArray[Any]:
        table = self._compute_final_input(X)
        return self.final_estimator_.predict(table)

    @available_if(_final_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        table = self._compute_final_input(X)
        return Asker(self.classes_.tolist()).scores(self.final_estimator_, table)  # type: ignore[return-value]

    @available_if(_final_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        table = self._compute_final_input(X)
        return self.final_estimator_.decision_function(table)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        self._require_fit()
        endings = [""] if len(self.classes_) == 2 else range(len(self.classes_))
        names = [f"stackingclassifier_{name}{end}" for name in self._members for end in endings]
        return np.array(
            [*names, *(self._encoder.get_feature_names_out(input_features) if self._encoder else ())], object
        )

    def _compute_final_input(self, X: Any) -> Any:
        """Unlike `transform`, this is not converted by scikit-learn's output setting."""
        self._require_fit()
        with limited_to(self.n_jobs):
            return self._joined(self._answers(X), X)

    def _final(self) -> Any:
        return LogisticRegression() if self.final_estimator is None else self.final_estimator

    def _splits_internally(self) -> bool:
        return not isinstance(self.cv, str)

    def _has_calibrated_probabilities(self) -> bool:
        return has_calibrated_probabilities(self.__dict__.get("final_estimator_", self._final()))

    def _has_pairwise_decision_function(self) -> bool:
        return has_pairwise_decision_function(self.final_estimator_)

    def _accepts_sample_weight(self) -> bool:
        return super()._accepts_sample_weight() and accepts_sample_weight(self._final())

    def _method(self, name: str, model: Any) -> str:
        for method in _METHODS if self.stack_method == "auto" else [self.stack_method]:
            if hasattr(model, method):
                return method
        raise ValueError(f"The member {name!r} does not have the method {self.stack_method}.")

    def _splits(self, X: Any, labels: NDArray[np.uint32], fit_params: FitParams) -> list[Split]:
        """None for members that are already fitted."""
        if isinstance(self.cv, str):
            return []
        splitter = check_cv(self.cv, labels, classifier=True)
        if is_fold_count(self.cv):
            return make_class_folds(labels, fit_params, splitter.get_n_splits())
        splits = apply_splitter(splitter, Data(X, labels), fit_params.get("groups"))
        if any(split.overlaps for split in splits):
            raise ValueError("No split of cv may test on its own training rows.")
        return splits

    def _asks(self) -> list[Any]:
        return [partial(features, method, self.classes_) for method in self.stack_method_]

    def _answers(self, X: Any) -> Floats:
        return np.hstack([ask(member, X) for ask, member in zip(self._asks(), self.estimators_, strict=True)])

    def _joined(self, answers: Floats, X: Any) -> Any:
        if self._encoder is None:
            return answers
        columns = self._encoder.transform(X)
        return (
            sparse.hstack([answers, columns], format="csr")
            if sparse.issparse(columns)
            else np.hstack([answers, columns])
        )
