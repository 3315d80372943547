"""A model that is tuned, resampled and calibrated on whatever rows it is fitted on, and so inside each fold."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if

from synoro._utils.cloning import clone_with_params
from synoro._utils.inner_splits import choose_fold_count, make_inner_splits
from synoro._utils.introspection import get_uncalibrated_params, has_calibrated_probabilities
from synoro._utils.routing import FitParams, take_fit_params
from synoro.comparison.decisions import best_prices
from synoro.ensemble.members import fit_sub_estimator
from synoro.ensemble.wrapper import MODEL, Wrapper, rows_in
from synoro.imbalance import CostSensitiveClassifier, ResampledClassifier
from synoro.metrics.inputs import Costs
from synoro.parameters import COUNT, FLAG, NONE, SEED, Rule, one_of
from synoro.resampling import Data, Split, Trial, fit_on_splits, make_splits
from synoro.resampling.sampling import sample_rows
from synoro.tables import Floats, declare_full_table, numeric_targets, take_rows
from synoro.validation.answers import Answers, Asker
from synoro.validation.base_search import ANYTHING
from synoro.validation.measures import Judged, classification_measures, regression_measures


def _answers(asker: Asker, by_scores: bool, trial: Trial) -> Answers:
    """Predictions or scores: each takes as long as the other, and a measure needs only one."""
    model, X = trial.model, trial.fold.X_test
    if by_scores:
        return Answers(np.zeros(len(trial.fold.test), np.intp), asker.scores(model, X), False)
    return asker.tidy(model, model.predict(X), None)


class _Tuned(Wrapper):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "model": MODEL,
        "grid": NONE | Rule("a dict or a list of dicts", lambda value: isinstance(value, (Mapping, list))),
        "metric": Rule("a metric's name", lambda value: isinstance(value, str)),
        "tuning_rows": NONE | COUNT,
        "random_state": SEED,
    }
    _marker = "model_"
    _sub_estimator_parameters = ("model",)

    model: Any
    grid: Any
    metric: str
    tuning_rows: int | None
    random_state: Any
    model_: Any

    def _inner(self) -> Sequence[Any]:
        return [self.model]

    def _get_delegate(self) -> Any:
        return self.__dict__.get("model_", self.model)

    def _splits_internally(self) -> bool:
        return True

    def _make_folds(self, targets: NDArray[Any], fit_params: FitParams) -> list[Split]:
        index_pairs = make_inner_splits(
            targets,
            is_classification=is_classifier(self),
            fold_count=choose_fold_count(len(targets)),
            groups=fit_params.get("groups"),
            random_state=self.random_state,
        )
        return make_splits(index_pairs, len(targets))

    def _best(self, X: Any, values: NDArray[Any], classes: NDArray[Any] | None, fit_params: FitParams) -> Any:
        """An unfitted model with the best parameters. `values` are quantities, or places among the classes."""
        points = list(ParameterGrid(self.grid or {}))
        self.best_params_ = points[0]
        rows = sample_rows(len(values), self.tuning_rows, None if classes is None else values, self.random_state)
        tuning_params = take_fit_params(fit_params, rows, len(values))
        if points[1:] and (splits := self._make_folds(values[rows], tuning_params)):
            scores = self._scores(points, take_rows(X, rows), values[rows], classes, splits, tuning_params)
            self.best_params_ = points[int(np.argmax(scores))]
        return clone_with_params(self.model, self.best_params_)

    def _scores(
        self,
        points: list[Any],
        X: Any,
        values: NDArray[Any],
        classes: NDArray[Any] | None,
        splits: list[Split],
        fit_params: FitParams,
    ) -> Floats:
        """Higher is better. A candidate that cannot be fitted, as with more neighbours than rows, comes last."""
        labels = None if classes is None else classes.tolist()
        # Calibration would multiply the work, and leaves the order of the rows as it is.
        uncalibrated_params = get_uncalibrated_params(self.model)
        candidates = [clone_with_params(self.model, point | uncalibrated_params) for point in points]
        data = Data(X, values if classes is None else classes[values], fit_params)
        name = self._criterion(candidates[0])
        respond = partial(_answers, Asker(labels), name in ("brier", "auc"))
        outcomes = fit_on_splits(candidates, data, splits, respond, keep_errors=True)
        scores, actual = np.full(len(points), -np.inf), [values[split.test] for split in splits]
        for place, own in enumerate(outcomes):
            if not any(outcome.error for outcome in own):
                judged = Judged.of(actual, [outcome.response for outcome in own], labels)
                present = judged.classes if labels else []
                measure = (
                    classification_measures(present, present, True, True, True, None)
                    if labels
                    else regression_measures()
                )[name]
                scores[place] = measure(judged) * (1 if measure.higher_is_better else -1)
        return np.nan_to_num(scores, nan=-np.inf)

    def _criterion(self, candidate: Any) -> str:
        """The measure to tune by."""
        return self.metric


class TunedClassifier(ClassifierMixin, _Tuned):
    """`model_` is `model` with `best_params_`, inside whatever resampling and costs ask for.

    With `costs="balanced"`, each class's errors cost the inverse of its share. With "tuned", they cost whatever does
    best by `metric` on held-out rows. With costs or `calibrate`, the tuned model is calibrated if it needs that.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Tuned._rules,
        "costs": CostSensitiveClassifier._rules["costs"] | one_of("balanced", "tuned"),
        "positive": ANYTHING,
        "calibrate": FLAG,
        "resample": NONE | ResampledClassifier._rules["method"],
    }

    costs: Costs | str | None
    positive: Any
    calibrate: bool
    resample: str | None

    def __init__(
        self,
        model: Any,
        grid: Any = None,
        *,
        metric: str = "accuracy",
        costs: Costs | str | None = None,
        positive: Any = None,
        calibrate: bool = False,
        resample: str | None = None,
        tuning_rows: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        with self._fitting(), declare_full_table(X):
            X, codes, _ = self._read_classes(X, y, None)
            fit_params = self._collect_fit_params(len(codes), None, groups, {})
            model = self._best(X, codes, self.classes_, fit_params)
            if self.resample:
                model = ResampledClassifier(model, method=self.resample, random_state=self.random_state)
            if self.costs or self.calibrate:
                model = CostSensitiveClassifier(model)
                model.set_params(costs=self._own_costs(model, X, codes, fit_params))
            self.model_ = fit_sub_estimator(model, X, self.classes_[codes], fit_params)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        self._require_fit()
        return self.model_.predict(X)

    @available_if(lambda self: self.costs or self.calibrate or hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        self._require_fit()
        return self.model_.predict_proba(X)

    @available_if(lambda self: not hasattr(self, "predict_proba") and hasattr(self.model, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        self._require_fit()
        return self.model_.decision_function(X)

    def _get_decision_costs(self) -> Any:
        return self.costs

    def _has_calibrated_probabilities(self) -> bool:
        return "model_" in self.__dict__ and has_calibrated_probabilities(self.model_)

    def _own_costs(self, model: Any, X: Any, codes: NDArray[Any], fit_params: FitParams) -> Costs:
        """For the classes that these rows have."""
        labels = self.classes_.tolist()
        if not isinstance(self.costs, str):
            return {pair: cost for pair, cost in (self.costs or {}).items() if all(end in labels for end in pair)}
        factors = (counts := np.bincount(codes)).max() / counts
        if self.costs == "tuned" and (splits := self._make_folds(codes, fit_params)):
            data = Data(X, self.classes_[codes], fit_params)
            [outcomes] = fit_on_splits([model], data, splits, partial(_answers, Asker(labels), True))
            held_out = Judged.of([codes[split.test] for split in splits], [each.response for each in outcomes], labels)
            positive = labels.index(self.positive) if self.positive in labels else None
            factors = best_prices(held_out.scores, held_out.actual, self.metric, positive)  # type: ignore[arg-type]
        prices = dict(zip(labels, factors.tolist(), strict=True))
        return {(actual, other): prices[actual] for actual in labels for other in labels if other != actual}

    def _criterion(self, candidate: Any) -> str:
        if self.metric == "accuracy" and not (self.costs or self.resample):
            return self.metric
        # The decisions will come from probabilities. After resampling and calibration, only their order remains.
        is_final = hasattr(candidate, "predict_proba") and not (self.resample and self.calibrate)
        return "brier" if is_final and self.metric not in ("auc", "balanced_accuracy") else "auc"


class TunedRegressor(RegressorMixin, _Tuned):
    """`model_` is `model` with `best_params_`. With `standardize`, it learns `(y - centre_) / spread_`."""

    _rules: ClassVar[Mapping[str, Rule]] = {**_Tuned._rules, "standardize": FLAG}
    _postprocesses_predictions = True

    standardize: bool

    def __init__(
        self,
        model: Any,
        grid: Any = None,
        *,
        metric: str = "rmse",
        standardize: bool = False,
        tuning_rows: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        with self._fitting(), declare_full_table(X):
            X = self._note_columns(X)
            y = numeric_targets(y, rows_in(X))
            self.centre_, self.spread_ = (float(y.mean()), float(y.std()) or 1.0) if self.standardize else (0.0, 1.0)
            y = (y - self.centre_) / self.spread_
            fit_params = self._collect_fit_params(len(y), None, groups, {})
            self.model_ = fit_sub_estimator(self._best(X, y, None, fit_params), X, y, fit_params)
        return self

    def predict(self, X: Any) -> Floats:
        self._require_fit()
        return self.model_.predict(X) * self.spread_ + self.centre_
