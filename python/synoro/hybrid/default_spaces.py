"""What is worth tuning in each of our estimators, and over what range."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from synoro import bayes, ensemble, imbalance, linear, neighbors, neural, svm, tree
from synoro._utils.introspection import get_sub_estimators
from synoro.hybrid.clustered import ClusterClassifier
from synoro.hybrid.evolved_network import EvolvedNetworkClassifier
from synoro.hybrid.neuro_fuzzy import NeuroFuzzyClassifier
from synoro.hybrid.space import Layers, Range
from synoro.resampling import Data
from synoro.resampling.sampling import sample_rows
from synoro.tables import TableEncoder, take_rows
from synoro.tables._stored_columns import find_stored_columns, select_columns

_PROBED_ROWS = 500


def default_space(model: Any, data: Data, training_rows: int) -> dict[str, Any]:
    """For the model and every estimator inside it, under the names that `set_params` takes."""
    space: dict[str, Any] = {}
    parts = {"": model} | {f"{name}__": value for name, value in model.get_params().items() if hasattr(value, "fit")}
    for prefix, part in parts.items():
        own = (
            _of_svm(part, _leading_steps(model, part), data)
            if _is_svm(part)
            else _of_other(part, training_rows, data.y)
        )
        space |= {prefix + name: values for name, values in own.items()}
    return space


def _is_svm(model: Any) -> bool:
    return isinstance(model, (svm.SVC, svm.SVR, svm.NuSVC, svm.NuSVR))


def _leading_steps(model: Any, part: Any) -> list[Any]:
    """The steps of pipelines that rows pass through on their way to `part`."""
    for inner in get_sub_estimators(model):
        if inner is part or any(value is part for value in inner.get_params().values()):
            before = get_sub_estimators(model)[:-1] if isinstance(model, Pipeline) else []
            return [*before, *_leading_steps(inner, part)]
    return []


def _of_svm(model: Any, steps: list[Any], data: Data) -> dict[str, Any]:
    """The kernel stays as it is. The ranges follow the units of the rows that reach it, and of a target."""
    classes = np.asarray(data.y) if is_classifier(model) else None
    unit = 1.0 if classes is not None else float(np.std(data.y)) or 1.0
    rows = sample_rows(data.rows, _PROBED_ROWS, classes, 0)
    X = take_rows(data.X, rows)
    for step in steps:
        X = clone(step).fit_transform(X, data.targets(rows))
    space: dict[str, Any] = {}
    if isinstance(model.kernel, str) and model.kernel != "precomputed":
        spread = _total_variance(TableEncoder(scale=None).set_output(transform="default").fit_transform(X))
        if model.kernel == "linear":
            space["C"] = Range(0.01 * unit / spread, 100 * unit / spread, log=True)
        else:
            space["gamma"] = Range(0.01 / spread, (30 if model.kernel != "poly" else 3) / spread, log=True)
    if model.kernel == "poly":
        space |= {"degree": Range(2, 4), "coef0": Range(0.0, 2.0)}
    space.setdefault("C", Range(0.1 * unit, 1000 * unit, log=True))
    counts = np.ones(1) if classes is None else np.unique(classes, return_counts=True)[1]
    largest_nu = 0.8 * 2 * float(counts.min() / (counts.min() + counts.max()))
    space |= {"nu": Range(largest_nu / 30, largest_nu), "epsilon": Range(0.01 * unit, 0.5 * unit, log=True)}
    return {name: values for name, values in space.items() if hasattr(model, name)}


def _total_variance(table: Any) -> float:
    if isinstance(table, np.ndarray):
        return float(table.var(axis=0).sum()) or 1.0
    table = select_columns(table, find_stored_columns(table))
    return float(table.power(2).mean(axis=0).sum() - np.square(table.mean(axis=0)).sum()) or 1.0


def _of_other(model: Any, rows: int, y: Any) -> dict[str, Any]:
    classes = len(np.unique(y)) if isinstance(model, NeuroFuzzyClassifier) else 1
    leaf = Range(1, max(2, min(rows // 20, 200)), log=True)
    forest = {"max_features": Range(0.05, 1.0, log=True), "min_samples_leaf": Range(1, min(leaf.high, 30), log=True)}
    network = {"hidden_layer_sizes": Layers(), "activation": ["relu", "tanh"], "alpha": Range(1e-5, 10.0, log=True)}
    if getattr(model, "solver", None) != "lbfgs":
        network["learning_rate_init"] = Range(3e-4, 0.03, log=True)
    spaces: dict[Any, dict[str, Any]] = {
        (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor): {
            "n_neighbors": Range(1, max(1, min(rows // 3, 100)), log=True),
            "weights": ["uniform", "distance"],
        },
        linear.LogisticRegression: {"C": Range(1e-3, 1e3, log=True)},
        linear.Logit: {"firth": [False, True]},
        linear.LinearRegression: {"select": [None, "backward", "forward"]},
        linear.PolynomialRegression: {"degree": Range(1, 3)},
        (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor): {
            "max_depth": Range(1, 30, log=True),
            "min_samples_leaf": leaf,
        },
        bayes.NaiveBayes: {"alpha": Range(0.01, 10.0, log=True), "var_smoothing": Range(1e-9, 1.0, log=True)},
        (neural.MLPClassifier, neural.MLPRegressor): network,
        (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor): forest,
        (ensemble.BaggingClassifier, ensemble.BaggingRegressor): {
            "max_samples": Range(0.3, 1.0),
            "max_features": Range(0.4, 1.0),
        },
        ensemble.AdaBoostClassifier: {
            "n_estimators": Range(20, 400, log=True),
            "learning_rate": Range(0.05, 1.5, log=True),
        },
        imbalance.ResampledClassifier: {"method": ["smote", "over", "under"], "ratio": Range(0.2, 1.0)},
        ClusterClassifier: {"n_clusters": Range(2, 12, log=True)},
        NeuroFuzzyClassifier: {
            "n_rules": Range(max(classes, 3), max(3 * classes, 40), log=True),
            "alpha": Range(0.1, 10.0, log=True),
        },
        EvolvedNetworkClassifier: {"hidden_layer_sizes": Layers(1, 2, 16), "alpha": Range(0.01, 10.0, log=True)},
    }
    return next((space for kinds, space in spaces.items() if isinstance(model, kinds)), {})
