"""Every estimator, in each state that it can be saved in. Run this to write the sample of a new format version."""

import sys
import warnings
from datetime import timedelta, timezone
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import synoro as sy
from scipy import sparse, stats
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform", "kneighbors", "query")
ROWS = 36


def tables():
    """From arithmetic alone, so that they are the same with every NumPy."""
    row = np.arange(ROWS)
    a, b, c = (row * step % 37 / 9 - 2 for step in (5, 11, 17))
    numbers = np.column_stack([a, b, c])
    mixed = pd.DataFrame({"λ": a, "b": b, "level": np.array(["x", "ψ", "z"])[row * 7 // 2 % 3]})
    raw = mixed.assign(
        b=mixed.b.mask(row % 7 == 0),
        day=pd.date_range("2024-03-01", periods=ROWS, freq="31h", tz="Europe/Athens"),
        hour=pd.date_range("2024-03-01", periods=ROWS, freq="5h", tz=timezone(timedelta(hours=-3.5))),
    )
    X = {"numbers": numbers, "mixed": mixed, "raw": raw, "sparse": sparse.csr_array(numbers.clip(0))}
    X |= {"identified": raw.assign(id=row), "distances": np.abs(a[:, None] - a), "kernel": numbers @ numbers.T}
    X["wide"] = sparse.csr_array((X["sparse"].data, 30_000 * X["sparse"].indices, X["sparse"].indptr), (ROWS, 70_000))
    y = {"two": np.where(a + c > 0, "good", "bad"), "three": np.digitize(a + b, [-1, 1]), "quantity": 3 * a - b * c}
    return X, y | {"separated": a > 0, "pair": np.column_stack([a + b * c, b - c]), "lopsided": (row < 2) * 1}


@cache
def fitted_models():
    """Each with the name of its table. Tests share these models, and must not change them."""
    members = [("tree", sy.DecisionTreeClassifier(max_depth=2)), ("logit", sy.LogisticRegression())]
    splitter = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    grid = {"svc__C": np.logspace(0, 1, 2), "svc__degree": range(2, 3)}
    network_space = {"hidden_layer_sizes": sy.Layers(2, 1, 3), "alpha": stats.loguniform(0.1, 1)}
    network_space |= {"batch_size": stats.randint(8, 20), "beta_1": sy.Range(0.8, 0.9)}
    cases = [
        (sy.SVC(gamma=1 / 3), "numbers", "two"),
        (sy.SVC(probability=True, random_state=np.random.RandomState(0), class_weight={0: 2}), "mixed", "three"),
        (sy.SVC(kernel="linear", multi_class="ovr"), "sparse", "three"),
        (sy.SVC(kernel="precomputed"), "kernel", "two"),
        (sy.NuSVC(kernel="poly"), "numbers", "two"),
        (sy.SVR(C=np.float32(2.5)), "sparse", "quantity"),
        (sy.NuSVR(), "mixed", "quantity"),
        (sy.OneClassSVM(), "numbers", "two"),
        (sy.KNeighborsClassifier(metric="hvdm", feature_weights="mutual_information"), "raw", "three"),
        (sy.KNeighborsClassifier(metric="precomputed"), "distances", "two"),
        (sy.KNeighborsRegressor(weights="distance", scale="range"), "numbers", "pair"),
        (sy.NearestNeighbors(metric="cosine"), "sparse", "two"),
        (sy.LinearRegression(select="backward", covariance="HC3"), "mixed", "quantity"),
        (sy.LinearRegression(), "numbers", "pair"),
        (sy.PolynomialRegression(), "mixed", "quantity"),
        (sy.Logit(reference={"level": "z"}), "mixed", "two"),
        (sy.Logit(), "numbers", "separated"),
        (make_pipeline(sy.TableEncoder(mark_gaps=True), sy.LinearRegression()), "raw", "quantity"),
        (sy.LogisticRegression(l1_ratio=1), "sparse", "three"),
        (sy.LogisticRegression(), "wide", "two"),
        (sy.NaiveBayes(), "wide", "two"),
        (sy.DecisionTreeClassifier(), "raw", "three"),
        (sy.DecisionTreeRegressor(max_depth=3), "raw", "quantity"),
        (sy.NaiveBayes(), "raw", "two"),
        (sy.NaiveBayes(structure="tan", bins=3), "mixed", "three"),
        (sy.NaiveBayes(), "sparse", "two"),
        (sy.MLPClassifier(3, max_iter=4, early_stopping=True, validation_fraction=0.2), "mixed", "three"),
        (sy.MLPRegressor((3, 2), solver="sgd", max_iter=4), "numbers", "quantity"),
        (sy.BaggingClassifier(n_estimators=2, max_features=2, oob_score=True), "raw", "two"),
        (sy.BaggingClassifier(sy.KNeighborsClassifier(1), 3, max_samples=3), "numbers", "lopsided"),
        (sy.BaggingRegressor(sy.LinearRegression(), 2), "numbers", "quantity"),
        (sy.RandomForestClassifier(2, oob_score=True, max_depth=2), "raw", "three"),
        (sy.RandomForestRegressor(2, max_depth=2), "sparse", "quantity"),
        (sy.AdaBoostClassifier(n_estimators=2), "raw", "three"),
        (sy.VotingClassifier(members, voting="soft"), "mixed", "three"),
        (sy.StackingClassifier(members, passthrough=True), "mixed", "two"),
        (sy.ResampledClassifier(sy.NaiveBayes(), restore_priors=True), "mixed", "three"),
        (sy.CostSensitiveClassifier(sy.SVC(), {("bad", "good"): 5}), "mixed", "two"),
        (sy.EvolutionarySearchCV(select_features=True, n_iter=3, cv=2), "raw", "two"),
        (sy.EvolutionarySearchCV(sy.MLPClassifier(max_iter=2), network_space, n_iter=2, cv=2), "numbers", "two"),
        (sy.EvolvedNetworkClassifier(2, "step", population=4, generations=3), "raw", "three"),
        *(
            (sy.SequentialClassifier(members[0][1], mode=mode, cv=2), "raw", "two")
            for mode in ("outputs", "columns", "edit")
        ),
        *((sy.ClusterClassifier(mode=mode), "raw", "two") for mode in ("outliers", "classes", "experts")),
        (sy.NeuroFuzzyClassifier(3, max_iter=10), "raw", "three"),
        (sy.SelectedEnsemble(members, cv=2), "raw", "three"),
        (sy.TableEncoder(mark_gaps=True, max_levels=2), "raw", "two"),
        (
            sy.GridSearchCV(make_pipeline(sy.TableEncoder(), sy.SVC()), grid, scoring="f1_macro", cv=splitter),
            "raw",
            "two",
        ),
        (sy.GridSearchCV(sy.SVR(), [{"C": [1]}, {"kernel": ["linear"]}], cv=sy.Bootstrap(2)), "numbers", "quantity"),
        (make_pipeline(RobustScaler(), StandardScaler(), sy.SVR()), "numbers", "quantity"),
    ]
    X, y = tables()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for model, _, _ in cases:
            if model.get_params().get("random_state", 0) is None:
                model.set_params(random_state=0)
        models = [(model.fit(X[table], y[target]), table) for model, table, target in cases]
    for name in "tree", "baseline":
        for target, costs in ("two", {("bad", "good"): 2}), ("quantity", None):
            result = sy.compare(X["identified"], y[target], ["tree"], costs=costs, cv=2, refit=name, explain=False)
            models.append((result.best_model, "identified"))
    return [*models, (sy.KDTree(X["numbers"]), "numbers")]


def answers(model, table):
    """By method, as a list of arrays."""
    X = tables()[0][table]
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if hasattr(model, "summary") and np.ndim(found["predict"]) == 1:
        found["summary"] = model.summary().std_errors, np.array(repr(model.summary()))
    if hasattr(model, "rules"):
        found["rules"] = np.array(str(model.rules()))
    return {name: list(value) if isinstance(value, tuple) else [value] for name, value in found.items()}


def as_one_model(models):
    """A carrier for them all and their answers, so that a single file holds the sample."""
    carrier = sy.TableEncoder()
    carrier.zoo_ = [(model, table, answers(model, table)) for model, table in models]
    return carrier


if __name__ == "__main__":
    sy.save(as_one_model(fitted_models()), Path(sys.argv[1]))
