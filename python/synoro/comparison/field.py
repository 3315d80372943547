"""The models that are compared, each made ready for raw rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from synoro._utils.introspection import (
    has_calibrated_probabilities,
    has_decision_costs,
    selects_columns,
    takes_raw_tables,
)
from synoro.bayes import NaiveBayes
from synoro.comparison.effort import Effort
from synoro.comparison.goal import BY_PROBABILITY, Goal
from synoro.comparison.screening import Screened
from synoro.comparison.tuned import TunedClassifier, TunedRegressor
from synoro.ensemble import AdaBoostClassifier, BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from synoro.ensemble.members import seeded_where_unset
from synoro.linear import LinearRegression, LogisticRegression, Logit, PolynomialRegression
from synoro.neighbors import KNeighborsClassifier, KNeighborsRegressor
from synoro.neural import MLPClassifier, MLPRegressor
from synoro.reporting import shortened
from synoro.svm import SVC, SVR, NuSVR
from synoro.tables import TableEncoder
from synoro.tables.selector import ColumnSelector
from synoro.tree import DecisionTreeClassifier, DecisionTreeRegressor

BASELINE = "baseline"
_MOST_LEVELS = 50
_NEIGHBORS = {"n_neighbors": [15, 1, 3, 5, 9, 25, 45], "weights": ["distance", "uniform"]}
_LEAVES = {"max_leaf_nodes": [2, 4, 8, 16, 32, 64, 128, 512, None]}
# The fractions of the rows leave a tree small enough to match the baseline on a weak signal.
_LEAF_SIZES = {"min_samples_leaf": [5, 2, 10, 20, 50, 0.1, 0.4]}
_UNIT_FREE = (LinearRegression, PolynomialRegression, Logit)


class Entry(NamedTuple):
    model: Any
    grid: Any = None
    on_sample: bool = False  # whether it is slow enough to be tuned on a sample


class Field(NamedTuple):
    """Turns models into candidates for one table and goal."""

    table: Screened
    goal: Goal
    resample: str | None
    seed: int

    def default(self, effort: Effort, wanted: Sequence[str] | None) -> dict[str, Any]:
        entries = self._entries(effort)
        usual = [name for name in entries if name != "SVM" or effort.has_svm]
        names = [full_name(name, list(entries)) for name in wanted] if wanted else usual
        return {name: self._tuned(entries[name], effort) for name in names}

    def own(self, models: Mapping[str, Any]) -> dict[str, Any]:
        """The user's models keep their parameters."""
        table, candidates = self.table, {}
        for name, model in models.items():
            candidate = self._deciding(seeded_where_unset(model, self.seed))
            # Without an encoder, its coefficients and tests speak of the user's own columns and reference levels.
            if not (isinstance(model, _UNIT_FREE) and table.is_complete):
                candidate = self._prepared(candidate, model)
            if len(table.usable) < len(table.names) and not selects_columns(model):
                candidate = Pipeline([("columns", ColumnSelector(table.usable)), ("model", candidate)])
            candidates[name] = candidate
        return candidates

    def _entries(self, effort: Effort) -> dict[str, Entry]:
        seed, gammas = self.seed, [factor / self.table.spread for factor in (1, 0.25, 4)]
        kernels = [{"kernel": ["rbf"], "gamma": gammas, "C": [1, 4, 16, 64]}, {"kernel": ["linear"], "C": [0.02, 0.2]}]
        network: dict[str, Any] = {"hidden_layer_sizes": (64,), "random_state": seed}
        if effort.rows > effort.tuning_rows:
            network |= {"learning_rate_init": 0.005, "early_stopping": True, "max_iter": 100}
            penalties = None
        else:
            network |= {"hidden_layer_sizes": (24,), "solver": "lbfgs", "max_iter": 60}
            penalties = {"alpha": [3.0, 0.3, 20.0]}
        if self.goal.labels is None:
            return {
                "linear regression": Entry(LinearRegression()),
                "SVM": Entry(SVR(), kernels, on_sample=True),
                "k-NN": Entry(KNeighborsRegressor(), _NEIGHBORS, on_sample=True),
                "tree": Entry(DecisionTreeRegressor(random_state=seed), _LEAF_SIZES),
                "network": Entry(MLPRegressor(**network), penalties),
                "random forest": Entry(RandomForestRegressor(effort.trees, max_features=0.34, random_state=seed)),
                "bagged trees": Entry(BaggingRegressor(n_estimators=effort.trees // 4, random_state=seed)),
            }
        shallow = DecisionTreeClassifier(max_depth=3)
        return {
            "logistic regression": Entry(LogisticRegression(), {"C": [1, 0.01, 0.1, 10]}),
            "SVM": Entry(SVC(probability=True, random_state=seed), kernels, on_sample=True),
            "k-NN": Entry(KNeighborsClassifier(), _NEIGHBORS, on_sample=True),
            "tree": Entry(DecisionTreeClassifier(min_samples_leaf=2, random_state=seed), _LEAVES),
            "naive Bayes": Entry(NaiveBayes()),
            "network": Entry(MLPClassifier(**network), penalties),
            "random forest": Entry(RandomForestClassifier(effort.trees, random_state=seed)),
            "AdaBoost": Entry(AdaBoostClassifier(shallow, n_estimators=60, random_state=seed)),
        }

    def _tuned(self, entry: Entry, effort: Effort) -> Any:
        goal, (model, grid, on_sample) = self.goal, entry
        tuning_rows = effort.tuning_rows if on_sample else None
        if goal.labels is None:
            shared: Any = {"metric": goal.metric, "tuning_rows": tuning_rows, "random_state": self.seed}
            return self._prepared(TunedRegressor(model, grid, standardize=_has_a_scale(model), **shared), model)
        costs = goal.decisions(self.resample, is_own_model=False)
        may_be_distorted = self.resample or not has_calibrated_probabilities(model)
        calibrate = bool(may_be_distorted and (costs or goal.metric in BY_PROBABILITY))
        return self._prepared(self._classifier(model, grid, costs, calibrate, tuning_rows), model)

    def _deciding(self, model: Any) -> Any:
        """With whatever the goal needs and the model lacks."""
        goal = self.goal
        if goal.labels is None:
            return TunedRegressor(model, standardize=True) if _has_a_scale(model) else model
        costs = None if has_decision_costs(model) else goal.decisions(self.resample, is_own_model=True)
        calibrate = goal.metric in BY_PROBABILITY and not hasattr(model, "predict_proba")
        return self._classifier(model, None, costs, calibrate, None) if costs or calibrate or self.resample else model

    def _classifier(self, model: Any, grid: Any, costs: Any, calibrate: bool, tuning_rows: int | None) -> Any:
        return TunedClassifier(
            model,
            grid,
            metric=self.goal.metric,
            costs=costs,
            positive=self.goal.positive,
            calibrate=calibrate,
            resample=self.resample,
            tuning_rows=tuning_rows,
            random_state=self.seed,
        )

    def _prepared(self, candidate: Any, model: Any) -> Any:
        if takes_raw_tables(model):
            return candidate
        # Dividing a rare word's counts by their spread would make it loom over the common ones.
        scale = None if isinstance(model, _UNIT_FREE) else "range" if self.table.is_sparse else "standard"
        encoder = TableEncoder(scale=scale, mark_gaps=True, max_levels=_MOST_LEVELS)
        return Pipeline([("encoder", encoder.set_output(transform="default")), ("model", candidate)])


def full_name(name: str, names: list[str]) -> str:
    """Any word of a name will do, in any case: "forest", "knn"."""
    for full in [name] if name in names else names:
        if str(name).lower().replace("-", "") in (plain := full.lower().replace("-", ""), *plain.split()):
            return full
    raise ValueError(f"There is no model {shortened(name)}; for this target there are {', '.join(names)}.")


def _has_a_scale(model: Any) -> bool:
    """Whether a regressor's parameters assume a target of about unit size."""
    return isinstance(model, (SVR, NuSVR, MLPRegressor))
