"""Choosing parameters by trying every combination."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import ParameterGrid

from synoro._utils.cloning import clone_with_params
from synoro.parameters import FLAG, Rule
from synoro.validation.base_search import ANYTHING, Search
from synoro.validation.scoring import (
    make_search_data,
    score_candidates,
    scorers_of,
    splits_as_scikit_learn,
)


class GridSearchCV(Search):
    """Cross-validates every combination of some parameters, with the interface and results of scikit-learn's.

    Parameters
    ----------
    estimator : any scikit-learn estimator or pipeline
    param_grid : dict of lists, or a list of those
    scoring : str, callable, list or dict, optional
        scikit-learn's scorers; by default the estimator's `score`.
    n_jobs : int, optional
        Cores; by default all. It never changes the result.
    refit : bool, str or callable
        Whether to fit the best candidate on all the rows. With several scorers, name the one that decides. A callable
        takes `cv_results_` and returns the best candidate's place.
    cv : int, splitter or pairs of training and test rows
        By default 5 unshuffled folds, stratified for a classifier, that keep any groups together.
    verbose : int
        Whether to write progress to standard error.
    pre_dispatch
        Ignored.
    error_score : number or "raise"
        The score of a fit that fails, which is also reported in a warning. NaN puts its candidate last.
    return_train_score : bool

    Attributes
    ----------
    cv_results_, best_params_, best_index_, best_estimator_, scorer_, n_splits_, refit_time_, multimetric_
    best_score_ : float
        It is optimistic, having been chosen for being high. `evaluate` on the search gives a fair estimate.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "estimator": Rule("an estimator", lambda value: hasattr(value, "fit") and not isinstance(value, type)),
        "param_grid": Rule("a dict or a list of dicts", lambda value: isinstance(value, (Mapping, list, tuple))),
        **Search._rules,
        "refit": FLAG | Rule("a scorer's name or a callable", lambda value: isinstance(value, str) or callable(value)),
        "pre_dispatch": ANYTHING,
        "return_train_score": FLAG,
    }
    _sub_estimator_parameters = ("estimator", "param_grid")

    param_grid: Any
    return_train_score: bool

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Run the search. `groups` goes to every split, and `params` to the estimator's `fit`.

        `sample_weight`, among `params`, also weights the scores.
        """
        with self._fitting():
            self._check_routed_params(params)
            data = make_search_data(self.estimator, self.scoring, X, y, groups, params)
            grid = list(ParameterGrid(self.param_grid))
            if not grid:
                raise ValueError("param_grid has no candidates.")
            candidates = [clone_with_params(self.estimator, point) for point in grid]
            scorers = scorers_of(self.estimator, self.scoring)
            if isinstance(scorers, dict):
                self._deciding_score(list(scorers))
            splits = splits_as_scikit_learn(self.cv, self.estimator, data, groups)
            scores = score_candidates(
                candidates,
                data,
                splits,
                self.scoring,
                training=self.return_train_score,
                error_score=self.error_score,
                n_jobs=self.n_jobs,
                verbose=self.verbose,
            )
            self._keep_results(grid, scores, splits)
            self.multimetric_ = isinstance(scorers, dict) or list(scores.test) != ["score"]
            self._choose(self._deciding_score(list(scores.test)) if self.multimetric_ else "score")
            if self.refit:
                self._refit(candidates[self.best_index_], X, y, data.fit_params)
        return self

    def _deciding_score(self, names: list[str]) -> str | None:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"With several scorers, refit must be False, a callable, or one of {names}. Got {self.refit!r}."
            )
        return self.refit if isinstance(self.refit, str) else None

    def _choose(self, name: str | None) -> None:
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not (isinstance(self.best_index_, (int, np.integer)) and 0 <= self.best_index_ < len(results["params"])):
                raise ValueError(f"refit must return a candidate's place in cv_results_. Got {self.best_index_!r}.")
        elif name:
            means = results[f"mean_test_{name}"]
            if np.isnan(means).all():
                raise ValueError("No candidate has a score on every split, so none can be chosen.")
            self.best_index_ = int(np.nanargmax(means))
            self.best_score_ = means[self.best_index_]
        else:
            return
        self.best_params_ = results["params"][self.best_index_]
