"""Scoring candidates with scikit-learn's scorers, for searches and curves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline

from synoro._utils.groups import check_groups, check_groups_are_separated, has_repeated_groups, is_user_defined
from synoro._utils.inner_splits import make_inner_splits
from synoro._utils.metadata_requests import has_explicit_request, is_routing_enabled
from synoro._utils.routing import check_sample_weight_support, get_score_keywords
from synoro._utils.splitters import get_splitter_groups
from synoro.metrics import RegressionErrors
from synoro.parameters import Rule, number, one_of
from synoro.reporting import warn
from synoro.resampling import Data, Outcome, Split, Trial, fit_on_splits, make_splits
from synoro.tables import Floats, class_labels, numeric_targets, row_weights
from synoro.validation.schemes import Design, is_fold_count, splits_of

_SEVERAL = (list, tuple, set, dict)
ERROR_SCORE = one_of("raise") | number("a number", lambda value: True)
SCORING = Rule(
    "a scorer's name, a callable, a list or dict of those, or None",
    lambda value: value is None or callable(value) or isinstance(value, (str, *_SEVERAL)),
)
_MOST_FAILURES_LISTED = 5


class Scores(NamedTuple):
    """Arrays of shape (candidates, splits), by the scorer's name. A lone scorer is named "score"."""

    test: dict[str, Floats]
    train: dict[str, Floats]
    fit_times: Floats
    score_times: Floats


def splits_as_scikit_learn(cv: Any, estimator: Any, data: Data, groups: Any) -> list[Split]:
    """A number of folds means unshuffled ones here, stratified for a classifier, that keep any groups together."""
    if getattr(data.y, "ndim", 0) == 1 and np.asarray(data.y).dtype.kind == "f":
        numeric_targets(data.y, data.rows)  # names any NaN or infinity
    groups = None if groups is None else check_groups(groups, data.rows)
    splitter = check_cv(cv, data.y, classifier=is_classifier(estimator))
    if not is_fold_count(cv):
        return apply_splitter(splitter, data, groups)
    is_stratified = isinstance(splitter, StratifiedKFold)
    if is_user_defined(groups):
        splitter = (StratifiedGroupKFold if is_stratified else GroupKFold)(splitter.n_splits)
    elif has_repeated_groups(groups):
        return make_weighted_folds(data, is_stratified, splitter.n_splits, groups) or apply_splitter(
            splitter, data, None
        )
    splits = apply_splitter(splitter, data, groups)
    if has_weightless_fold(splits, data):
        return make_weighted_folds(data, is_stratified, splitter.n_splits, groups) or splits
    return splits


def apply_splitter(cv: Any, data: Data, groups: Any) -> list[Split]:
    """Returns the splits of a splitter or a list of index pairs. Raises if they divide a user-defined group."""
    splits = splits_of(cv, Design(data.X, data.y, data.rows, None, get_splitter_groups(cv, groups)))
    check_groups_are_separated(((split.train, split.test) for split in splits), groups)
    return splits


def make_weighted_folds(
    data: Data, is_stratified: bool, fold_count: int, groups: Any, random_state: Any = 0
) -> list[Split]:
    """Returns shuffled folds of the rows that have weight, or none if some test side could not be scored.

    With few groups there are fewer folds, so that each tests two rows and every class that is common enough.
    """
    targets = class_labels(data.y, data.rows)[1] if is_stratified else np.zeros(data.rows, np.uint32)
    weights = row_weights(data.fit_params.get("sample_weight"), data.rows)
    common_classes = np.flatnonzero(np.bincount(targets, weights > 0) >= fold_count)
    for reduced_fold_count in range(fold_count, 1, -1):
        index_pairs = make_inner_splits(
            targets,
            is_classification=is_stratified,
            fold_count=reduced_fold_count,
            sample_weight=weights,
            groups=groups,
            random_state=random_state,
        )
        if all(len(test) > 1 and np.isin(common_classes, targets[test]).all() for _, test in index_pairs):
            return make_splits(index_pairs, data.rows)
    return []


def has_weightless_fold(splits: Sequence[Split], data: Data) -> bool:
    """Whether some split tests only rows of zero weight, and so has no score."""
    weights = data.fit_params.get("sample_weight")
    return weights is not None and not all(weights[split.test].any() for split in splits)


def make_search_data(estimator: Any, scoring: Any, X: Any, y: Any, groups: Any, params: Mapping[str, Any]) -> Data:
    """Returns the table with the checked parameters for each candidate's fit and for the scorers."""
    fit_params = {name: value for name, value in params.items() if value is not None}
    data = Data(X, y, fit_params)
    if "sample_weight" in fit_params:
        fit_params["sample_weight"] = row_weights(fit_params["sample_weight"], data.rows)
        scorers = scorers_of(estimator, named_scoring(scoring)).values() if is_routing_enabled() else ()
        if not any(has_explicit_request(scorer, "score", "sample_weight") for scorer in scorers):
            check_sample_weight_support(estimator)
    if groups is not None:
        fit_params["groups"] = check_groups(groups, data.rows)
    return data


def named_scoring(scoring: Any) -> dict[str, Any]:
    """Each scorer as the user gave it, by the name that results use."""
    if not isinstance(scoring, _SEVERAL):
        return {"score": scoring}
    names = sorted(scoring) if isinstance(scoring, set) else list(scoring)
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError(f"scoring must list different names, or map names to scorers. Got {scoring!r}.")
    return dict(scoring) if isinstance(scoring, dict) else {name: name for name in names}


def scorers_of(estimator: Any, scoring: Any) -> Any:
    """One scorer, or a dict of them."""
    scorers = {name: check_scoring(estimator, kind) for name, kind in named_scoring(scoring).items()}
    return scorers if isinstance(scoring, _SEVERAL) else scorers["score"]


def score_bounds(estimator: Any, kind: Any) -> tuple[float, float]:
    """The range of a named scorer, as far as it is known."""
    own = "accuracy" if is_classifier(estimator) else "r2" if is_regressor(estimator) else ""
    name = own if kind is None else kind if isinstance(kind, str) else ""
    if name.startswith(("accuracy", "balanced_accuracy", "roc_auc", "average_precision", "f1", "precision", "recall")):
        return 0, 1
    return -np.inf, 0 if name.startswith("neg_") else 1 if name == "r2" else np.inf


class Scoring:
    """Scores candidates on the same splits, in one batch or several.

    A fit that fails gets `error_score` and a warning, or with "raise" ends the run.
    """

    def __init__(
        self,
        model: Any,
        data: Data,
        splits: Sequence[Split],
        scoring: Any,
        *,
        training: bool = False,
        error_score: Any,
        n_jobs: int | None,
        verbose: Any = False,
    ) -> None:
        kinds, keep_errors = named_scoring(scoring), not isinstance(error_score, str)
        scorer = _Scorer(scorers_of(model, kinds), kinds, training)
        self._fit = partial(
            fit_on_splits,
            data=data,
            splits=splits,
            respond=scorer,
            n_jobs=n_jobs,
            verbose=bool(verbose),
            keep_errors=keep_errors,
        )
        self._error_score, self._outcomes = error_score, list[list[Outcome]]()

    def add(self, candidates: Sequence[Any]) -> Floats:
        """Gives each one's mean score by the first scorer."""
        self._outcomes += (new := self._fit(candidates))
        return self._table(new, lambda fit: next(iter(fit.test.values())), self._error_score).mean(axis=1)

    def finish(self) -> Scores:
        """Of all that were added."""
        flat = [outcome for row in self._outcomes for outcome in row]
        responses = [outcome.response for outcome in flat if not outcome.error]
        _report_failures([outcome.error for outcome in flat if outcome.error], len(flat), self._error_score)
        undefined = sum(any(map(np.isnan, response.test.values())) for response in responses)
        if undefined:
            warn(f"The score is NaN for {undefined} of {len(flat)} fits, and so are the means that they enter.")

        def column(side: str, name: str) -> Floats:
            return self._table(self._outcomes, lambda fit: getattr(fit, side)[name], self._error_score)

        test, train = ({name: column(side, name) for name in getattr(responses[0], side)} for side in ("test", "train"))
        fit_times = np.array([[outcome.fit_time for outcome in row] for row in self._outcomes])
        return Scores(test, train, fit_times, self._table(self._outcomes, lambda fit: fit.seconds, 0))

    @staticmethod
    def _table(outcomes: list[list[Outcome]], read: Callable[[Any], float], failed: Any) -> Floats:
        return np.array([[failed if each.error else read(each.response) for each in row] for row in outcomes], float)


def score_candidates(
    candidates: Sequence[Any], data: Data, splits: Sequence[Split], scoring: Any, **options: Any
) -> Scores:
    """In one batch."""
    batches = Scoring(candidates[0], data, splits, scoring, **options)
    with np.errstate(invalid="ignore"):
        batches.add(candidates)
    return batches.finish()


def _report_failures(errors: list[Exception], fits: int, error_score: Any) -> None:
    if not errors:
        return
    lines = [f"{type(error).__name__}: {error} {error.__notes__[-1]}" for error in errors[:_MOST_FAILURES_LISTED]]
    details = "\n".join(lines + [f"And {len(errors) - len(lines):,} more."] * (len(errors) > len(lines)))
    if len(errors) == fits:
        raise ValueError(f"All the {fits} fits failed.\n{details}") from errors[0]
    warn(f"{len(errors)} of {fits} fits failed, and their scores are {error_score}.\n{details}", FitFailedWarning)


class _FitScores(NamedTuple):
    test: dict[str, float]
    train: dict[str, float]
    seconds: float


@dataclass
class _Scorer:
    scorers: Mapping[str, Any]
    kinds: Mapping[str, Any]  # as the user gave them
    training: bool

    def __call__(self, trial: Trial) -> _FitScores:
        fold, started = trial.fold, perf_counter()
        test = self._scores(trial, fold.test, fold.X_test, fold.y_test)
        elapsed = perf_counter() - started
        train = self._scores(trial, fold.train, fold.seen(fold.train), fold.y_train) if self.training else {}
        return _FitScores(test, train, elapsed)

    def _scores(self, trial: Trial, rows: Any, X: Any, y: Any) -> dict[str, float]:
        fit_params = trial.fold.data.params(rows)
        scores: dict[str, Any] = {}
        for name, scorer in self.scorers.items():
            kind = self.kinds[name]
            # Without a scorer, the metadata requests are those of the estimator's own `score`.
            consumer = _get_last_step(trial.model) if kind is None else scorer
            keywords = get_score_keywords(scorer, consumer, fit_params)
            value = _plain_score(trial.model, kind, X, y, keywords.get("sample_weight"))
            if value is None:
                # A function of the user's may look inside the pipeline, or at the raw rows.
                model, table = (trial.whole(), trial.fold.raw(rows)) if callable(kind) else (trial.model, X)
                value = scorer(model, table, *([] if y is None else [y]), **keywords)
            scores.update(value if isinstance(value, dict) else {name: value})
        for name, value in scores.items():
            if not isinstance(value, Real):
                raise ValueError(f"scoring must return a number, but {name} is {value!r}.")
        return scores


def _get_last_step(model: Any) -> Any:
    return _get_last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def _plain_score(model: Any, kind: Any, X: Any, y: Any, weights: Any) -> float | None:
    """Accuracy or r², without the checks of scikit-learn's, which take longer than a small fit. None for others."""
    own = None if kind is not None else getattr(type(_get_last_step(model)), "score", None)
    if y is None or np.asarray(y).ndim != 1:
        return None
    if (kind == "accuracy" and is_classifier(model)) or own is ClassifierMixin.score:
        return float(np.average(np.ravel(model.predict(X)) == np.asarray(y), weights=weights))
    if kind == "r2" or own is RegressorMixin.score:
        r2 = RegressionErrors(y, np.ravel(model.predict(X)), sample_weight=weights).r2
        return None if np.isnan(r2) else r2
    return None
