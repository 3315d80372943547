"""scikit-learn's default parameters, given to the estimators of the same name."""

import numpy as np
import pytest
import synoro
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import all_estimators

SKLEARN_CLASSES = {name: cls for name, cls in all_estimators() if name in synoro.__all__}
REQUIRED_ARGUMENTS = {
    "GridSearchCV": {"estimator": LogisticRegression(), "param_grid": {"C": [0.1, 1]}},
    "StackingClassifier": {"estimators": [("logistic", LogisticRegression())]},
    "VotingClassifier": {"estimators": [("logistic", LogisticRegression())]},
}
X = np.random.default_rng(0).normal(size=(40, 3))
y = (X[:, 0] > 0).astype(int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", SKLEARN_CLASSES)
def test_sklearn_defaults_fit_the_default_model(name):
    required = REQUIRED_ARGUMENTS.get(name, {})
    parameters = SKLEARN_CLASSES[name](**required).get_params(deep=False)
    seed = {"random_state": 0} if "random_state" in parameters else {}
    estimator_class = getattr(synoro, name)

    actual = clone(estimator_class(**parameters | seed)).fit(X, y)
    expected = estimator_class(**required | seed).fit(X, y)

    for method in "predict", "predict_proba", "kneighbors":
        assert hasattr(actual, method) == hasattr(expected, method)
        if hasattr(expected, method):
            assert_array_equal(getattr(actual, method)(X), getattr(expected, method)(X))


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_compare_treats_sklearn_default_probability_as_false(name):
    estimator_class = getattr(synoro, name)
    models = {"sentinel": estimator_class(probability="deprecated"), "false": estimator_class(probability=False)}
    result = synoro.compare(X, y, models, cv=2, repeats=1, groups=np.arange(40) // 2)
    assert result["sentinel"]["auc"] == result["false"]["auc"]
