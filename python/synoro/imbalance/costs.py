"""Deciding by least expected cost (Elkan, 2001)."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import make_pipeline

from synoro._utils.groups import get_prior_weights, has_repeated_groups
from synoro._utils.inner_splits import DEFAULT_FOLD_COUNT, choose_fold_count, compute_held_out_weights
from synoro._utils.introspection import has_calibrated_probabilities, predict_out_of_bag
from synoro._utils.routing import fit_estimator
from synoro.ensemble.held_out import make_class_folds, out_of_fold, with_lone_rows
from synoro.ensemble.members import features, fit_sub_estimator
from synoro.ensemble.wrapper import MODEL
from synoro.imbalance._delegated_rules import DelegatedRulesMixin
from synoro.linear import LogisticRegression
from synoro.metrics.inputs import Costs, cost_table
from synoro.parameters import FLAG, N_JOBS, NONE, Rule, one_of
from synoro.resampling import Data, Split
from synoro.tables import Floats, TableEncoder, row_weights
from synoro.threads import limited_to
from synoro.validation.answers import Asker

_MIN_PROBABILITY = 1e-6
# A weak penalty on standardised scores. It only keeps the slope finite where the held-out classes are separable.
_CALIBRATION_C = 100


def _compute_scores(classes: NDArray[Any], is_probability: bool, model: Any, X: Any) -> Floats:
    if is_probability:
        return Asker(classes.tolist()).scores(model, X)  # type: ignore[return-value]
    return features("decision_function", classes, model, X)


def _convert_to_log_odds(probabilities: Floats, min_probability: float) -> Floats:
    logs = np.log(np.maximum(probabilities, min_probability))
    return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs


class CostSensitiveClassifier(ClassifierMixin, DelegatedRulesMixin):
    """Predicts the class of least expected cost. `costs` is keyed by (actual, predicted); see `docs/imbalance.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "model": MODEL,
        "costs": NONE
        | Rule("a dict from (actual, predicted) labels to numbers", lambda value: isinstance(value, Mapping)),
        "calibrate": one_of("auto") | FLAG,
        "n_jobs": N_JOBS,
    }
    _marker = "model_"
    _postprocesses_predictions = True
    _sub_estimator_parameters = ("model",)
    _excludes_synthetic_rows = True

    model: Any
    costs: Costs | None
    calibrate: bool | str
    n_jobs: int | None

    def __init__(
        self, model: Any, costs: Costs | None = None, *, calibrate: bool | str = "auto", n_jobs: int | None = None
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Calibration holds the rows of one group out together."""
        with self._fitting(), limited_to(self.n_jobs):
            X, labels, weights = self._read_classes(X, y, sample_weight)
            self.costs_ = cost_table(self.costs or {}, self.classes_.tolist())
            has_probabilities = hasattr(self.model, "predict_proba")
            if not (self.calibrate or has_probabilities):
                raise ValueError(f"{type(self.model).__name__} has no probabilities, so calibrate cannot be False.")
            data = Data(X, self.classes_[labels], self._collect_fit_params(len(labels), weights, groups, params))
            self.model_ = fit_sub_estimator(clone(self.model), X, data.y, data.fit_params)
            splits = []
            if self._needs_calibration(groups):
                is_optional = self.calibrate == "auto" and has_probabilities
                # Decision values and resampled scores change too much in scale on a smaller training part.
                has_stable_scale = self._calibrates_probabilities() and get_prior_weights(groups) is None
                fold_count = choose_fold_count(len(labels)) if has_stable_scale else DEFAULT_FOLD_COUNT
                splits = make_class_folds(labels, data.fit_params, fold_count, is_required=not is_optional)
            self.calibrated_ = bool(splits)
            self._min_probability = _MIN_PROBABILITY
            self._calibration = self._fit_calibration(data, labels, splits) if splits else None
        return self

    def predict_proba(self, X: Any) -> Floats:
        """For the real shares of the classes. The costs do not enter."""
        self._require_fit()
        asker = Asker(self.classes_.tolist())
        if self._calibration is None:
            return asker.scores(self.model_, X)  # type: ignore[return-value]
        is_probability = self._calibrates_probabilities()
        scores = _compute_scores(self.classes_, is_probability, self.model_, X)
        if is_probability:
            scores = _convert_to_log_odds(scores, self._min_probability)
        return asker.scores(self._calibration, scores)  # type: ignore[return-value]

    def expected_costs(self, X: Any) -> Floats:
        """For each row, the expected cost of predicting each class."""
        return np.einsum("ia,ap->ip", self.predict_proba(X), self.costs_)

    def predict(self, X: Any) -> NDArray[Any]:
        cheapest = self.expected_costs(X).argmin(axis=1)
        return self.classes_[cheapest]

    def _needs_calibration(self, groups: Any) -> bool:
        if self.calibrate != "auto":
            return bool(self.calibrate)
        is_resampled = get_prior_weights(groups) is not None
        return is_resampled or not has_calibrated_probabilities(self.model_)

    def _calibrates_probabilities(self) -> bool:
        """Whether the calibration's input is the model's log-odds, as opposed to its decision values or votes."""
        return hasattr(self.model_, "predict_proba") and not hasattr(self.model_, "decision_function")

    def _fit_calibration(self, data: Data, labels: NDArray[np.uint32], splits: list[Split]) -> Any:
        """Returns a logistic regression on the held-out scores, weighted to the class frequencies before resampling."""
        groups = data.fit_params.get("groups")
        weights = row_weights(data.fit_params.get("sample_weight"), data.rows)
        if (prior_weights := get_prior_weights(groups)) is not None:
            weights = weights * prior_weights
        is_probability = self._calibrates_probabilities()
        compute_scores = partial(_compute_scores, self.classes_, is_probability)
        has_dependent_rows = prior_weights is not None or has_repeated_groups(groups)
        scores = None if has_dependent_rows else predict_out_of_bag(self.model_, data.X)
        if scores is None:
            [scores] = out_of_fold([self.model], [compute_scores], data, splits, self.n_jobs)
        else:
            scores = scores[np.concatenate([split.test for split in splits])]
        if is_probability:
            # A probability of 0 from a few votes is the next step below the smallest positive one, not an outlier.
            self._min_probability = max(float(scores[scores > 0].min()) / 2, _MIN_PROBABILITY)
            scores = _convert_to_log_odds(scores, self._min_probability)
        row_indices, scores = with_lone_rows(splits, scores, labels, weights)
        is_scored = np.isin(np.arange(data.rows), row_indices)
        weights = compute_held_out_weights(labels, weights, groups, is_scored)[row_indices]
        encoder = TableEncoder().set_output(transform="default")
        calibration = make_pipeline(encoder, LogisticRegression(C=_CALIBRATION_C / scores.shape[1] ** 2))
        return fit_estimator(calibration, scores, data.y[row_indices], {"sample_weight": weights / weights.mean()})

    def _get_delegate(self) -> Any:
        return self.__dict__.get("model_", self.model)

    def _get_decision_costs(self) -> Any:
        return self.costs

    def _splits_internally(self) -> bool:
        return bool(self.calibrate)

    def _has_calibrated_probabilities(self) -> bool:
        return bool(self.calibrate) or has_calibrated_probabilities(self._get_delegate())

    def _inner(self) -> Sequence[Any]:
        return [self.model]
