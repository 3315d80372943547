"""Running candidates on the same splits, and keeping what they warn of."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from synoro._utils.routing import fit_estimator, route_fit_params
from synoro.comparison.baseline import baseline_for, make_window_baselines
from synoro.comparison.field import BASELINE
from synoro.comparison.goal import Goal
from synoro.comparison.screening import Screened
from synoro.comparison.splitting import Splitting
from synoro.reporting import Ticker, printable, record_warnings
from synoro.resampling import Data, Split
from synoro.results import figure
from synoro.tables import declare_full_table, take_rows
from synoro.threads import limited_to
from synoro.validation.evaluate import evaluate
from synoro.validation.evaluation import Evaluation
from synoro.validation.fold_assignment import make_group_folds
from synoro.validation.importance import MOST_COLUMNS, permutation_importances
from synoro.validation.measures import Measure
from synoro.validation.schemes import Scheme

_IMPORTANCE_FOLD_COUNT = 10


class Contest:
    def __init__(
        self,
        table: Screened,
        goal: Goal,
        rows: NDArray[np.intp],
        splitting: Splitting,
        seed: int,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        """The models are compared on `rows` of the table."""
        self._table = table
        self._goal = goal
        self._rows = rows
        self._splitting = splitting
        self._seed = seed
        self._n_jobs = n_jobs
        self._ticker = Ticker("synoro") if verbose else None
        self._warnings: dict[str, dict[type[Warning], str]] = {}
        self._notes: list[str] = []
        self.scheme = splitting.scheme
        self.X = self._take_compared_rows(table.X)
        self.y = table.y[rows]

    @property
    def notes(self) -> list[str]:
        warnings = (f"{name} warned: {' '.join(texts.values())}" for name, texts in self._warnings.items())
        return [*self._notes, *warnings]

    def choose_baseline(self) -> Any:
        is_fixed = all(split.trains_on_the_rest for split in self.scheme.splits) and not self.scheme.is_forward
        baselines = [baseline_for(self.y, self._goal, is_fixed)]
        if not self._splitting.uses_time_order:
            return baselines[0]
        baselines += make_window_baselines(self.y, self._goal)
        evaluations = [self._evaluate(model, np.zeros((len(self.y), 1)), self.y, self.scheme) for model in baselines]
        sign = 1 if evaluations[0]._measures[self._goal.metric].higher_is_better else -1
        scores = [sign * evaluation[self._goal.metric] for evaluation in evaluations]
        return baselines[int(np.nan_to_num(scores, nan=-np.inf).argmax())]

    def evaluate_all(self, candidates: Mapping[str, Any], may_fail: bool) -> dict[str, Evaluation]:
        """With `may_fail`, a model that cannot take this table is left out, unless they all are."""
        evaluations = {}
        failures = []
        for number, (name, model) in enumerate(candidates.items(), 1):
            try:
                with self._collect_warnings(name):
                    evaluation = self._evaluate(model, self.X, self.y, self.scheme)
            except ValueError as error:
                if not may_fail or name == BASELINE:
                    raise
                failures.append(error)
                self._notes.append(f"{name} is left out, because it failed: {error}")
                continue
            if self._goal.metric not in evaluation.metrics:
                raise ValueError(f"{name} gives no scores, so it cannot be ranked by {self._goal.metric}.")
            evaluation.name = name
            evaluations[name] = evaluation
            score = figure(evaluation[self._goal.metric])
            self._say(f"{number} of {len(candidates)}, {name}: {self._goal.title} {score}")
        if len(evaluations) == 1:
            raise failures[0]
        return evaluations

    def score_on_table(self, name: str, model: Any, X: Any) -> float:
        """On the same splits of a table that has the same rows as the screened one."""
        self._say(f"{name}, without the leaking columns")
        with self._collect_warnings(name), declare_full_table(X):
            return self._evaluate(model, self._take_compared_rows(X), self.y, self.scheme)[self._goal.metric]

    def score_with_noise(self, name: str, model: Any, fraction: float) -> float:
        """Each split trains on a copy of its rows in which some targets are shuffled, and tests on the true ones."""
        self._say(f"{name}, with noise")
        row_count = len(self.y)
        random = np.random.default_rng(self._seed)
        shuffled_rows = random.permutation(row_count)[: round(fraction * row_count)]
        noisy = self.y.copy()
        noisy[shuffled_rows] = noisy[random.permutation(shuffled_rows)]
        twice = np.tile(np.arange(row_count), 2)
        splits = self._get_scored_splits() if self._goal.metric == "auc" else self.scheme.splits
        scheme = self.scheme._replace(
            splits=[Split(split.train + row_count, split.test, 2 * row_count) for split in splits],
            inner_groups=None if self.scheme.inner_groups is None else self.scheme.inner_groups[twice],
        )
        with self._collect_warnings(name):
            evaluation = self._evaluate(model, take_rows(self.X, twice), np.concatenate([self.y, noisy]), scheme)
        return evaluation[self._goal.metric]

    def refit(self, name: str, model: Any) -> Any:
        table = self._table
        self._say(f"fitting {name} on all {len(table.y):,} rows")
        with self._collect_warnings(name), limited_to(self._n_jobs):
            params = self._route_groups(model, self._splitting.refit_groups)
            model = fit_estimator(clone(model), deepcopy(table.X), table.y, params)
        if table.selector is None:
            return model
        return Pipeline([("columns", table.selector), ("model", model)])

    def compute_importances(self, model: Any, measure: Measure, by_relevance: Sequence[int]) -> pd.DataFrame:
        self._say("measuring the importance of the columns")
        indices: Sequence[int] = range(len(self._table.names))
        if len(indices) > MOST_COLUMNS:
            self._notes.append(f"Importance is measured for the {MOST_COLUMNS} columns that predict best alone.")
            indices = sorted(by_relevance[:MOST_COLUMNS])
        columns = {index: self._table.names[index] for index in indices}
        data = Data(self.X, self.y, self._route_groups(model, self.scheme.inner_groups))
        # These fits repeat earlier ones, whose warnings are already noted.
        with record_warnings():
            return permutation_importances(
                model, data, self._get_scored_splits(), columns, self._goal.labels, measure, self._seed, self._n_jobs
            )

    def _get_scored_splits(self) -> list[Split]:
        """The scheme's splits, or ten folds in place of leave-one-out's, which are too small to score."""
        splits = self.scheme.splits
        if 2 * sum(split.leaves_one_out for split in splits) <= len(splits):
            return splits
        groups = np.arange(len(self.y)) if self.scheme.groups is None else self.scheme.groups
        classes = np.unique(self.y, return_inverse=True)[1] if self._table.has_classes else None
        fold_count = min(_IMPORTANCE_FOLD_COUNT, (groups.max() + 1) // 2)
        return make_group_folds(groups, classes, max(fold_count, 2), np.random.RandomState(self._seed))

    def _route_groups(self, model: Any, groups: NDArray[np.intp] | None) -> dict[str, Any]:
        return route_fit_params(model, groups=groups, groups_are_inferred=not self._splitting.has_user_groups)

    def _take_compared_rows(self, X: Any) -> Any:
        return X if len(self._rows) == len(self._table.y) else take_rows(X, self._rows)

    def _evaluate(self, model: Any, X: Any, y: Any, scheme: Scheme) -> Evaluation:
        goal = self._goal
        return evaluate(model, X, y, scheme, positive=goal.positive, costs=goal.costs, n_jobs=self._n_jobs)

    @contextmanager
    def _collect_warnings(self, name: str) -> Iterator[None]:
        """Keeps one warning of each category for a model, in place of one from each fit."""
        with record_warnings() as recorded:
            yield
        # Fits end in any order, so the choice goes by the text.
        for warning in sorted(recorded, key=str):
            self._warnings.setdefault(name, {}).setdefault(type(warning), str(warning))

    def _say(self, text: str) -> None:
        if self._ticker:
            self._ticker.write(printable(text), now=True)
