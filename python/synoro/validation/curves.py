"""Training against validation score, as the table grows or as one parameter changes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from synoro import plots
from synoro._utils.cloning import clone_with_params
from synoro.parameters import N_JOBS, NONE, Rule, check_parameters
from synoro.resampling import Split
from synoro.results import Result, Section
from synoro.tables import Floats
from synoro.validation.scoring import ERROR_SCORE, make_search_data, score_candidates, splits_as_scikit_learn

if TYPE_CHECKING:
    import pandas as pd

_RULES = {
    "scoring": NONE | Rule("a scorer's name or a callable", lambda value: isinstance(value, str) or callable(value)),
    "error_score": ERROR_SCORE,
    "n_jobs": N_JOBS,
}


class Curve(Result, tuple[Any, ...]):
    """The tuple that scikit-learn's function of the same name returns, which also prints and plots.

    Attributes
    ----------
    values : sequence
        The training sizes, or the parameter's values.
    train_scores, test_scores : arrays of shape (values, splits)
    """

    name: str
    values: Sequence[Any]
    metric: str
    train_scores: Floats
    test_scores: Floats

    @classmethod
    def of(cls, items: Sequence[Any], name: str, values: Any, metric: str, scores: Sequence[Floats]) -> Self:
        curve = cls(items)
        curve.name, curve.values, curve.metric, (curve.train_scores, curve.test_scores) = name, values, metric, scores
        return curve

    def to_frame(self) -> "pd.DataFrame":
        """The mean scores, and their standard deviations over the splits."""
        import pandas as pd

        columns = {}
        for side, scores in ("training", self.train_scores), ("validation", self.test_scores):
            columns[side], columns[f"{side}_std"] = scores.mean(axis=1), scores.std(axis=1)
        return pd.DataFrame(columns, pd.Index(list(self.values), name=self.name, tupleize_cols=False))

    def plot(self, ax: Any = None) -> Any:
        """The bands reach one standard deviation over the splits."""
        frame = self.to_frame()
        is_numeric = frame.index.dtype.kind in "fiu"
        frame = frame.sort_index() if is_numeric else frame
        x: Any = frame.index.to_numpy() if is_numeric else [str(value) for value in self.values]
        series = [
            plots.Line(
                side, x, frame[side], (frame[side] - frame[f"{side}_std"], frame[side] + frame[f"{side}_std"]), "o-"
            )
            for side in ("training", "validation")
        ]
        return plots.lines(ax, series, self.name, self.metric, log_x=is_numeric and 0 < 50 * min(x) < max(x))

    def _sections(self) -> list[Section]:
        return [f"Training and validation {self.metric}, over {self.test_scores.shape[1]} splits.", self.to_frame()]


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
) -> Curve:
    """Scores when trained on the first rows of each split. A gap that stays wide means overfitting.

    `train_sizes` are numbers of rows or, as floats, shares of the training rows. Pass `shuffle=True` if the table is
    sorted. The other parameters are `GridSearchCV`'s. The result unpacks as `(sizes, train_scores, test_scores)`,
    followed by the times to fit and to score if `return_times` is set.
    """
    check_parameters("learning_curve", locals(), _RULES)
    if exploit_incremental_learning:
        raise ValueError("exploit_incremental_learning is not supported; each size is fitted afresh.")
    data = make_search_data(estimator, scoring, X, y, groups, params or {})
    rng = check_random_state(random_state)
    whole = splits_as_scikit_learn(cv, estimator, data, groups)
    sizes = _row_counts(train_sizes, whole[0].train_size)
    orders = [rng.permutation(split.train) if shuffle else split.train for split in whole]
    splits = [
        Split(order[:size], split.test, data.rows) for split, order in zip(whole, orders, strict=True) for size in sizes
    ]
    scores = score_candidates(
        [estimator], data, splits, scoring, training=True, error_score=error_score, n_jobs=n_jobs, verbose=verbose
    )
    tables = _only(scores.train), _only(scores.test), scores.fit_times, scores.score_times
    train, test, *times = (table.reshape(len(whole), len(sizes)).T for table in tables)
    return Curve.of(
        [sizes, train, test, *times * return_times], "training rows", sizes, _metric(estimator, scoring), [train, test]
    )


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
) -> Curve:
    """Scores for each value of one parameter. Overfitting begins where the two part.

    The other parameters are `GridSearchCV`'s. The result unpacks as `(train_scores, test_scores)`.
    """
    check_parameters("validation_curve", locals(), _RULES)
    data = make_search_data(estimator, scoring, X, y, groups, params or {})
    values = list(param_range)
    if not values:
        raise ValueError("param_range has no values.")
    candidates = [clone_with_params(estimator, {param_name: value}) for value in values]
    splits = splits_as_scikit_learn(cv, estimator, data, groups)
    scores = score_candidates(
        candidates, data, splits, scoring, training=True, error_score=error_score, n_jobs=n_jobs, verbose=verbose
    )
    tables = _only(scores.train), _only(scores.test)
    return Curve.of(tables, param_name, values, _metric(estimator, scoring), tables)


def _row_counts(train_sizes: Any, most: int) -> Any:
    sizes = np.atleast_1d(train_sizes)
    are_shares = sizes.dtype.kind == "f"
    if sizes.dtype.kind not in "fiu" or not (
        sizes.size and sizes.min() > 0 and sizes.max() <= (1 if are_shares else most)
    ):
        raise ValueError(
            f"train_sizes must be shares above 0 and at most 1, or from 1 to {most} rows. Got {train_sizes!r}."
        )
    return np.unique(np.maximum((sizes * most).astype(int), 1) if are_shares else sizes)


def _only(scores: dict[str, Floats]) -> Floats:
    if len(scores) > 1:
        raise ValueError("A curve needs a scorer that returns one number.")
    return next(iter(scores.values()))


def _metric(estimator: Any, scoring: Any) -> str:
    return (
        scoring if isinstance(scoring, str) else "accuracy" if scoring is None and is_classifier(estimator) else "score"
    )
