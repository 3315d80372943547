"""Choosing parameters and columns by evolution."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from synoro._utils.cloning import clone_with_params
from synoro._utils.groups import get_group_labels, has_repeated_groups, is_user_defined
from synoro._utils.metadata_requests import is_routing_enabled
from synoro._utils.splitters import get_splitter_groups
from synoro.ensemble.members import seeded_where_unset
from synoro.ensemble.wrapper import MODEL, column_names, indexable
from synoro.hybrid.default_spaces import default_space
from synoro.hybrid.encoding import filled, filling_gaps, scaled
from synoro.hybrid.optimizers import OPTIMIZER, OPTIMIZERS, explore
from synoro.hybrid.space import Space, Subset
from synoro.metrics.history import History
from synoro.parameters import COUNT, FLAG, NONE, NOT_NEGATIVE, SEED, SEVERAL, Rule, seeds_from
from synoro.reporting import listed
from synoro.resampling import Data, Split
from synoro.svm import SVC
from synoro.tables import Floats, Schema, class_labels, declare_full_table, numeric_targets
from synoro.tables.selector import ColumnSelector
from synoro.validation.base_search import Search
from synoro.validation.schemes import Design, is_fold_count, make_scheme
from synoro.validation.scoring import Scoring, make_search_data, make_weighted_folds

_COLUMNS = "columns"
_FOLDS = 5


class EvolutionarySearchCV(Search):
    """Tunes parameters, selects columns, or both, by a genetic algorithm or a particle swarm. See `docs/hybrids.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Search._rules,
        "model": MODEL | NONE,
        "space": NONE | Rule("a dict from parameters to their values", lambda value: isinstance(value, Mapping)),
        "scoring": Rule(
            "a scorer's name, a callable or None", lambda v: v is None or callable(v) or isinstance(v, str)
        ),
        "optimizer": OPTIMIZER,
        "select_features": FLAG,
        "parsimony": NOT_NEGATIVE,
        "n_iter": NONE | COUNT,
        "population": NONE | SEVERAL,
        "refit": FLAG,
        "random_state": SEED,
    }
    _sub_estimator_parameters = ("model", "space")

    model: Any
    space: Mapping[str, Any] | None
    optimizer: str
    select_features: bool
    parsimony: float
    n_iter: int | None
    population: int | None
    random_state: Any

    def __init__(
        self,
        model: Any = None,
        space: Mapping[str, Any] | None = None,
        *,
        optimizer: str = "genetic",
        select_features: bool = False,
        parsimony: float = 0.01,
        n_iter: int | None = None,
        population: int | None = None,
        scoring: Any = None,
        cv: Any = None,
        refit: bool = True,
        error_score: float | str = np.nan,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    @property
    def estimator(self) -> Any:
        return scaled(SVC()) if self.model is None else self.model

    def fit(self, X: Any, y: Any, *, groups: Any = None, **params: Any) -> Self:
        """`groups` goes to every split, and `params` to the model's `fit`. `sample_weight` also weights the scores."""
        with self._fitting(), declare_full_table(X):
            X, seed = indexable(X), seeds_from(self.random_state, 1)[0]
            model, width = (
                seeded_where_unset(self.estimator, seed),
                Schema.learn(X)[0].width if self.select_features else 0,
            )
            is_filled = filling_gaps(model, X) is not model
            self._check_routed_params(params)
            data = make_search_data(model, self.scoring, X, y, groups, params)
            # The model becomes a step of up to two pipelines, so a parameter for one of its steps gets their prefix.
            prefix = "model__" * (is_filled + self.select_features)
            shared_names = data.fit_params.keys() if is_routing_enabled() else ("sample_weight", "groups")
            data.fit_params = {
                name if name in shared_names and "__" not in name else prefix + name: value
                for name, value in data.fit_params.items()
            }
            splits = self._splits(data, seed)

            def candidate(point: Mapping[str, Any]) -> Any:
                own = clone_with_params(model, {name: point[name] for name in tuned})
                own = filled(own) if is_filled else own
                return Pipeline([(_COLUMNS, ColumnSelector(list(point[_COLUMNS]))), ("model", own)]) if width else own

            tuned = self._tuned(model, data, min(split.train_size for split in splits))
            space = Space({**tuned, **({_COLUMNS: Subset(width, width)} if width else {})})
            scoring = Scoring(model, data, splits, self.scoring, error_score=self.error_score, n_jobs=self.n_jobs)
            points, fitness = self._evolve(
                space, model, width, seed, lambda new: scoring.add(list(map(candidate, new)))
            )
            self._keep_results(points, scoring.finish(), splits)
            self.cv_results_["generation"] = np.concatenate([[at] * len(own) for at, own in enumerate(fitness, 1)])
            self._choose(np.concatenate(fitness), X, width)
            if self.refit:
                self._refit(candidate(points[self.best_index_]), X, y, data.fit_params)
        return self

    def history(self) -> History:
        """By generation, the best score so far and the median of its new candidates."""
        if "cv_results_" not in vars(self):
            raise self._not_fitted()
        scores = self.to_frame().sort_index()["score"].groupby(self.cv_results_["generation"])
        curves = {"best so far": scores.max().cummax().ffill(), "median of the generation": scores.median()}
        return History("generation", "cross-validated score", curves, is_score=True)

    def plot(self, ax: Any = None) -> Any:
        return self.history().plot(ax)

    def _splits(self, data: Data, seed: int) -> list[Split]:
        if data.rows < 2:
            raise ValueError(f"A search needs rows to hold out, but n_samples={data.rows}.")
        classes = class_labels(data.y, data.rows)[1] if is_classifier(self.estimator) else None
        if classes is None:
            numeric_targets(data.y, data.rows)
        groups = data.fit_params.get("groups")
        has_zero_weights = not np.all(data.fit_params.get("sample_weight", 1))
        has_inferred_groups = not is_user_defined(groups) and has_repeated_groups(groups)
        if is_fold_count(self.cv) and (has_zero_weights or has_inferred_groups):
            fold_count = check_cv(self.cv).get_n_splits()
            if splits := make_weighted_folds(data, classes is not None, fold_count, groups, seed):
                return splits
        is_named_scheme = isinstance(self.cv, str)
        if is_user_defined(groups) or (is_named_scheme and has_inferred_groups and np.ptp(get_group_labels(groups))):
            scheme_groups = get_group_labels(groups)
        else:
            scheme_groups = get_splitter_groups(self.cv, groups)
        scheme = make_scheme(self.cv, Design(data.X, data.y, data.rows, classes, scheme_groups), None, seed, _FOLDS)
        if scheme.optimistic:
            raise ValueError("cv tests on training rows, which would favour whatever best memorises them.")
        return scheme.splits

    def _tuned(self, model: Any, data: Data, training_rows: int) -> Mapping[str, Any]:
        tuned = default_space(model, data, training_rows) if self.space is None else self.space
        if self.model is None:
            tuned = {f"model__{name}" if hasattr(model[-1], name) else name: each for name, each in tuned.items()}
        if not (tuned or self.select_features):
            name = type(model).__name__
            raise ValueError(f"There is nothing to search for {name}. Give a space, or select_features=True.")
        if unknown := [name for name in tuned if name not in model.get_params()]:
            meant = [name for name in model.get_params() if name.lower().endswith(unknown[0].lower())]
            hint = f" Did you mean {listed(sorted(meant, key=len)[:1])}?" if meant else ""
            raise ValueError(f"space names {listed(unknown)}, which the model does not have.{hint}")
        return tuned

    def _evolve(
        self, space: Space, model: Any, width: int, seed: int, mean_scores: Callable[[list[Any]], Floats]
    ) -> tuple[list[dict[str, Any]], list[Floats]]:
        """Every candidate's values, and each generation's fitness."""
        budget = self.n_iter or min(60 + 12 * width, 600)
        size = min(self.population or int(np.clip(np.sqrt(budget), 4, 24)), max(budget, 2))
        random, points, fitness = np.random.default_rng(seed), [], []
        genes = space.first_generation(size, {**model.get_params(), _COLUMNS: range(width)}, random)

        def score(keys: Sequence[Any]) -> Floats:
            points.extend(new := list(map(space.values, keys)))
            means, shares = mean_scores(new), [len(point[_COLUMNS]) / width if width else 0 for point in new]
            return means - self.parsimony * np.abs(means) * shares

        with _progress(budget, bool(self.verbose)) as advance:
            for scored in explore(
                OPTIMIZERS[self.optimizer](genes, space.is_nominal, random), space.key, score, budget
            ):
                fitness.append(np.array(list(scored.values())))
                advance(len(points), max(map(np.max, fitness)))
        return points, fitness

    def _choose(self, fitness: Floats, X: Any, width: int) -> None:
        if np.isneginf(fitness).all():
            raise ValueError("No candidate has a score on every split, so none can be chosen.")
        self.best_index_, self.multimetric_ = int(fitness.argmax()), False
        self.best_score_ = self.cv_results_["mean_test_score"][self.best_index_]
        self.best_params_ = dict(self.cv_results_["params"][self.best_index_])
        for name in "support_", "selected_features_":
            self.__dict__.pop(name, None)
        if width:
            places, names = self.best_params_.pop(_COLUMNS), column_names(X) or range(width)
            self.support_, self.selected_features_ = np.isin(range(width), places), [names[at] for at in places]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@contextmanager
def _progress(budget: int, is_shown: bool) -> Iterator[Callable[[int, float], None]]:
    if not is_shown:
        yield lambda done, best: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("candidates", total=budget)
        yield lambda done, best: bar.update(task, completed=done, description=f"best {best:.4g}")
