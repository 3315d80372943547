"""Regressions, trees, ensembles and networks beside scikit-learn's, on generated tables. Run with `make bench`."""

import numpy as np
import pytest
import synoro
from sklearn import ensemble, linear_model, neural_network, tree

MODELS = {
    "LinearRegression": (linear_model, {}),
    "LogisticRegression": (linear_model, {}),
    "DecisionTreeClassifier": (tree, {}),
    "RandomForestClassifier": (ensemble, {"n_estimators": 20, "n_jobs": -1}),
    "AdaBoostClassifier": (ensemble, {"n_estimators": 20}),
    "MLPClassifier": (neural_network, {"max_iter": 10}),
}
X = np.random.default_rng(0).normal(size=(20_000, 20))
Y = (X[:, :5].sum(axis=1) + X[:, 5] * X[:, 6] > 0).astype(int)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture(params=["synoro", "scikit-learn"])
def model(request, name):
    module, settings = MODELS[name]
    return getattr(synoro if request.param == "synoro" else module, name)(**settings)


def test_fit(benchmark, name, model):
    benchmark.group = f"{name}, fit"
    assert benchmark(model.fit, X, Y).score(X, Y) > 0.4


@pytest.mark.parametrize("rows", [1, 20_000])
def test_predict(benchmark, name, model, rows):
    benchmark.group = f"{name}, predict {rows}"
    assert len(benchmark(model.fit(X, Y).predict, X[:rows])) == rows
