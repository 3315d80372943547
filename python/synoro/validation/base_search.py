"""What searches for parameters share: their results, and answering through the best estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.stats import rankdata
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from synoro._utils.introspection import accepts_sample_weight, has_calibrated_probabilities
from synoro._utils.metadata_requests import build_router, check_extra_params, is_routing_enabled
from synoro._utils.routing import fit_estimator
from synoro.estimator import Estimator
from synoro.metrics.intervals import critical_value
from synoro.parameters import N_JOBS, VERBOSITY, Rule
from synoro.resampling import Split
from synoro.threads import limited_to
from synoro.validation.scoring import (
    ERROR_SCORE,
    SCORING,
    Scores,
    named_scoring,
    score_bounds,
    scorers_of,
)
from synoro.validation.uncertainty import interval_within

if TYPE_CHECKING:
    import pandas as pd

ANYTHING = Rule("anything", lambda value: True)


def _delegate(name: str) -> Any:
    def is_offered(search: "Search") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs the best estimator, which refit=False does not fit.")
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    def method(self: "Search", X: Any) -> Any:
        return getattr(self._best(), name)(X)

    method.__name__, method.__doc__ = name, f"`{name}` of the best estimator."
    return available_if(is_offered)(method)


class Search(MetaEstimatorMixin, Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "scoring": SCORING,
        "n_jobs": N_JOBS,
        "cv": ANYTHING,
        "verbose": VERBOSITY,
        "error_score": ERROR_SCORE,
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "sample_weight": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"sample_weight": True}

    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    error_score: float | str

    predict = _delegate("predict")
    predict_proba = _delegate("predict_proba")
    predict_log_proba = _delegate("predict_log_proba")
    decision_function = _delegate("decision_function")
    score_samples = _delegate("score_samples")
    transform = _delegate("transform")
    inverse_transform = _delegate("inverse_transform")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The best estimator's score on these rows, by the scorer that chose it."""
        best = self._best()
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        value = scorer(best, X, y, **params)
        return value[self.refit] if isinstance(value, dict) else value

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """Each candidate's parameters, mean score and interval, best first.

        The interval is Nadeau and Bengio's, which allows for overlapping training sets but not for picking the best.
        """
        import pandas as pd

        if "cv_results_" not in vars(self):
            raise self._not_fitted()
        results, count = self.cv_results_, self.n_splits_
        names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        frame = pd.DataFrame(results["params"])
        critical, kinds = critical_value(level, max(count - 1, 1)), named_scoring(self.scoring)
        tested, trained = self._split_sizes
        factor = (1 + count * tested / trained) / (count - 1) if count > 1 else np.nan
        rows = 1 / (1 / (count * tested) + 1 / trained)
        for name in names:
            means, bounds = results[f"mean_test_{name}"], score_bounds(self.estimator, kinds.get(name, ""))
            pairs = zip(means, factor * results[f"std_test_{name}"] ** 2, strict=True)
            frame[name] = means
            frame[[f"{name}_low", f"{name}_high"]] = [
                interval_within(bounds, mean, variance, critical, rows) for mean, variance in pairs
            ]
        return frame.sort_values(self.refit if self.refit in names else names[0], ascending=False, kind="stable")

    @property
    def scorer_(self) -> Any:
        # Scorers hold functions, which a model file cannot.
        if "cv_results_" not in vars(self):
            raise self._not_fitted()
        return scorers_of(self.estimator, self.scoring)

    @property
    def classes_(self) -> Any:
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self._best().feature_names_in_

    def get_metadata_routing(self) -> Any:
        scorers = scorers_of(self.estimator, named_scoring(self.scoring))
        scorer_consumers = {f"scorer_{name}": (scorer, "score") for name, scorer in scorers.items()}
        return build_router(self, {"estimator": (self.estimator, "fit"), **scorer_consumers})

    def _check_routed_params(self, params: Mapping[str, Any]) -> None:
        """Without metadata routing, `params` are keywords for the estimator's `fit`, which checks them itself."""
        if is_routing_enabled():
            check_extra_params(self, {name: params[name] for name in params if "__" not in name})

    def _get_delegate(self) -> Any:
        return self.__dict__.get("best_estimator_", self.estimator)

    def _splits_internally(self) -> bool:
        return True

    def _has_calibrated_probabilities(self) -> bool:
        return "best_estimator_" in self.__dict__ and has_calibrated_probabilities(self.best_estimator_)

    def _takes_raw_tables(self) -> bool:
        return True

    def _accepts_sample_weight(self) -> bool:
        return accepts_sample_weight(self.estimator)

    def _keep_results(self, points: Sequence[dict[str, Any]], scores: Scores, splits: Sequence[Split]) -> None:
        for name in [name for name in vars(self) if name.startswith(("best_", "refit_"))]:
            delattr(self, name)
        self.cv_results_, self.n_splits_ = _results(points, scores), len(splits)
        self._split_sizes = np.mean([(len(split.test), split.train_size) for split in splits], axis=0)

    def _refit(self, best: Any, X: Any, y: Any, params: Mapping[str, Any]) -> None:
        started, self.best_estimator_ = perf_counter(), clone(best)
        with limited_to(self.n_jobs):
            fit_estimator(self.best_estimator_, X, y, params)
        self.refit_time_ = perf_counter() - started

    def _best(self) -> Any:
        if "cv_results_" not in vars(self):
            raise self._not_fitted()
        if "best_estimator_" not in vars(self):
            raise AttributeError("There is no best estimator, as the search was run with refit=False.")
        return self.best_estimator_

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        return replace(
            super().__sklearn_tags__(),
            **{
                name: getattr(inner, name)
                for name in ("estimator_type", "classifier_tags", "regressor_tags", "input_tags", "target_tags")
            },
        )


def _results(grid: Sequence[dict[str, Any]], scores: Scores) -> dict[str, Any]:
    results: dict[str, Any] = {}

    def summarise(name: str, values: Any) -> None:
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    summarise("fit_time", scores.fit_times)
    summarise("score_time", scores.score_times)
    for name in dict.fromkeys(name for point in grid for name in point):
        values = [point[name] for point in grid if name in point]
        is_numeric = all(isinstance(value, (int, float, np.number)) for value in values)
        column = results[f"param_{name}"] = np.ma.MaskedArray(
            np.zeros(len(grid), np.array(values).dtype if is_numeric else object), mask=True
        )
        for place, point in enumerate(grid):
            if name in point:
                column[place] = point[name]
    results["params"] = grid
    for name in scores.test:
        for side, table in ("test", scores.test[name]), ("train", scores.train.get(name)):
            if table is not None:
                results.update({f"split{split}_{side}_{name}": column for split, column in enumerate(table.T)})
                summarise(f"{side}_{name}", table)
            if side == "test":
                means = results[f"mean_test_{name}"]
                results[f"rank_test_{name}"] = rankdata(np.where(np.isnan(means), np.inf, -means), "min").astype(
                    np.int32
                )
    return results
