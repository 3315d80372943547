"""A first classifier that prepares the table for a second."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from synoro._utils.introspection import has_calibrated_probabilities
from synoro.ensemble import RandomForestClassifier
from synoro.ensemble.held_out import make_class_folds, out_of_fold, with_lone_rows
from synoro.ensemble.members import features, fit_sub_estimator, seeded_where_unset
from synoro.ensemble.wrapper import MODEL, column_names
from synoro.estimator import ColumnOrigin
from synoro.hybrid.encoding import Hybrid, filling_gaps, scaled
from synoro.hybrid.reduction import condensed_rows, edited_rows, useful_columns
from synoro.linear import LogisticRegression
from synoro.neighbors import KNeighborsClassifier
from synoro.parameters import COUNT, N_JOBS, NONE, SEED, SEVERAL, Rule, one_of, seeds_from
from synoro.resampling import Data
from synoro.tables import Floats, declare_full_table, take_rows
from synoro.tables.editing import as_editable, with_columns
from synoro.tables.selector import ColumnSelector, width_of
from synoro.threads import limited_to
from synoro.validation.answers import Asker


def _second_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self._inner()[1], method))


class SequentialClassifier(Hybrid):
    """`first` adds its out-of-fold outputs to the columns, or thins the columns or rows. See `docs/hybrids.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "first": MODEL | NONE,
        "second": MODEL | NONE,
        "mode": one_of("outputs", "columns", "edit", "condense"),
        "n_columns": NONE | COUNT,
        "cv": SEVERAL,
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }
    _sub_estimator_parameters = ("first", "second")

    first: Any
    second: Any
    mode: str
    n_columns: int | None
    cv: int
    random_state: Any
    n_jobs: int | None

    def __init__(
        self,
        first: Any = None,
        second: Any = None,
        *,
        mode: str = "outputs",
        n_columns: int | None = None,
        cv: int = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Rows of one group are held out together."""
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            if self.n_columns and self.mode != "columns":
                raise ValueError("n_columns applies to mode='columns'.")
            X, labels, weights = self._read_classes(X, y, sample_weight)
            y, seed = self.classes_[labels], seeds_from(self.random_state, 1)[0]
            first, second = (filling_gaps(seeded_where_unset(model, seed), X) for model in self._inner())
            fit_params = self._collect_fit_params(len(y), weights, groups, params)
            data = Data(X, y, fit_params)
            splits = make_class_folds(labels, fit_params, self.cv, seed) if self._splits_internally() else []
            self.first_ = self._selector = self.selected_features_ = None
            self.rows_ = np.arange(len(y))
            if self.mode == "outputs":
                [scores] = out_of_fold([first], [self._ask(first)], data, splits, self.n_jobs)
                self.rows_, scores = with_lone_rows(splits, scores, labels, weights)
                self.first_ = fit_sub_estimator(clone(first), X, y, fit_params)
                X = self._joined(take_rows(X, self.rows_), scores)
            elif self.mode == "columns":
                places = useful_columns(first, Data(as_editable(X), y, fit_params), splits, self.n_columns, seed)
                self.selected_features_ = [(column_names(X) or range(width_of(X)))[place] for place in places]
                self._selector = ColumnSelector(places).fit(X)
                X = self._selector.transform(X)
            else:
                thin = (
                    partial(edited_rows, splits=splits) if splits else partial(condensed_rows, second=second, seed=seed)
                )
                self.rows_ = thin(first, data, self.classes_, labels)
                X = take_rows(X, self.rows_)
            self.model_ = fit_sub_estimator(second, X, y[self.rows_], data.params(self.rows_))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        with limited_to(self.n_jobs):
            table = self._for_second(X)
            return self.model_.predict(table)

    @_second_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        table = self._for_second(X)
        return Asker(self.classes_.tolist()).scores(self.model_, table)  # type: ignore[return-value]

    @_second_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        table = self._for_second(X)
        if len(self.model_.classes_) == len(self.classes_):
            return self.model_.decision_function(table)
        return features("decision_function", self.classes_, self.model_, table)

    def _get_delegate(self) -> Any:
        return self.__dict__.get("model_")

    def _get_column_origin(self, index: int) -> ColumnOrigin | None:
        if self._selector is not None:
            return self._selector._get_column_origin(index)
        if index < self.n_features_in_:
            return None
        # The first stage's scores follow the input columns.
        n_columns = self.model_.n_features_in_
        return ColumnOrigin(None, self._name_scores(n_columns - self.n_features_in_)[index - self.n_features_in_])

    def _splits_internally(self) -> bool:
        return self.mode != "condense"

    def _has_calibrated_probabilities(self) -> bool:
        keeps_all_rows = self.mode in ("outputs", "columns")
        return keeps_all_rows and has_calibrated_probabilities(self.__dict__.get("model_", self._inner()[1]))

    def _for_second(self, X: Any) -> Any:
        self._require_fit()
        if self._selector is not None:
            return self._selector.transform(X)
        return X if self.first_ is None else self._joined(X, self._ask(self.first_)(self.first_, X))

    def _ask(self, first: Any) -> Any:
        method = next((name for name in ("predict_proba", "decision_function") if hasattr(first, name)), "predict")
        return partial(features, method, self.classes_)

    def _joined(self, X: Any, scores: Floats) -> Any:
        return with_columns(X, scores, self._name_scores(scores.shape[1]))

    def _name_scores(self, n_scores: int) -> list[str]:
        names = [f"first:{label}" for label in self.classes_[-n_scores:].tolist()]
        while set(names) & set(getattr(self, "feature_names_in_", ())):
            names = [f"first:{name}" for name in names]
        return names

    def _inner(self) -> Sequence[Any]:
        first, second = {
            "columns": (RandomForestClassifier(), scaled(KNeighborsClassifier())),
            "edit": (scaled(KNeighborsClassifier(3)), scaled(KNeighborsClassifier(1))),
            "condense": (scaled(KNeighborsClassifier(1)), scaled(KNeighborsClassifier(1))),
        }.get(str(self.mode), (RandomForestClassifier(), scaled(LogisticRegression())))
        return [first if self.first is None else self.first, second if self.second is None else self.second]
