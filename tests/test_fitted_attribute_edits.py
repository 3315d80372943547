"""An edit to a public fitted attribute either changes the predictions or raises an error."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import synoro
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree as sklearn_tree

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(60, 3))
y = (X[:, 0] + np.random.default_rng(1).normal(size=60) > 0).astype(int)
FOREST_CLASSES = [synoro.RandomForestClassifier, synoro.RandomForestRegressor]


def compute_scores(model, rows=X):
    return model.predict_proba(rows) if hasattr(model, "predict_proba") else model.predict(rows)


def copy_by(route, model, directory):
    if route == "file":
        synoro.save(model, directory / "model.synoro")
        return synoro.load(directory / "model.synoro")
    if route == "pickle":
        return pickle.loads(pickle.dumps(model))
    return copy.deepcopy(model) if route == "deepcopy" else model


FOREST_EDITS = {
    "assign": lambda forest, other: setattr(forest, "estimators_", forest.estimators_[:1]),
    "pop": lambda forest, other: forest.estimators_.pop(),
    "replace": lambda forest, other: forest.estimators_.__setitem__(0, other.estimators_[0]),
    "extend": lambda forest, other: forest.estimators_.extend(other.estimators_),
    "refit a tree": lambda forest, other: forest.estimators_[0].fit(X, 1 - y),
}


@pytest.mark.parametrize("route", ["same object", "pickle", "file"])
@pytest.mark.parametrize("edit", FOREST_EDITS)
@pytest.mark.parametrize("forest_class", FOREST_CLASSES)
def test_forest_follows_edits_to_estimators(forest_class, edit, route, tmp_path):
    forest = forest_class(3, random_state=0).fit(X, y)
    scores_before = compute_scores(forest)
    FOREST_EDITS[edit](forest, forest_class(2, random_state=1).fit(X[::2], y[::2]))
    forest = copy_by(route, forest, tmp_path)

    trees = forest.estimators_
    assert not np.array_equal(compute_scores(forest), scores_before)
    assert_allclose(compute_scores(forest), np.mean([compute_scores(tree) for tree in trees], axis=0))
    assert_array_equal(forest.apply(X), np.column_stack([tree.apply(X) for tree in trees]))
    assert_allclose(forest.feature_importances_, np.mean([tree.feature_importances_ for tree in trees], axis=0))


@pytest.mark.parametrize(
    ("make_tree", "message"),
    [
        (synoro.DecisionTreeClassifier, "must be a fitted synoro.DecisionTreeClassifier"),
        (lambda: synoro.DecisionTreeRegressor().fit(X, y), "must be a fitted synoro.DecisionTreeClassifier"),
        (lambda: sklearn_tree.DecisionTreeClassifier().fit(X, y), "must be a fitted synoro.DecisionTreeClassifier"),
        (lambda: synoro.DecisionTreeClassifier().fit(X[:, :2], y), "other columns, categories or classes"),
        (lambda: synoro.DecisionTreeClassifier().fit(X, y + 1), "other columns, categories or classes"),
    ],
)
def test_forest_rejects_incompatible_tree(make_tree, message):
    forest = synoro.RandomForestClassifier(2).fit(X, y)
    forest.estimators_.append(make_tree())
    with pytest.raises(ValueError, match=rf"estimators_\[2\] .*{message}"):
        forest.predict(X)


def test_forest_rejects_tree_with_other_categories():
    table = pd.DataFrame({"home": ["own", "rent"] * 30})
    forest = synoro.RandomForestClassifier(2).fit(table, y)
    forest.estimators_[0].fit(table.replace("own", "shared"), y)
    with pytest.raises(ValueError, match="other columns, categories or classes"):
        forest.predict(table)


def test_forest_rejects_empty_estimators():
    forest = synoro.RandomForestRegressor(2).fit(X, y)
    forest.estimators_.clear()
    with pytest.raises(ValueError, match="estimators_ is empty"):
        forest.predict(X)


NAMED_ESTIMATORS = [("tree", synoro.DecisionTreeClassifier(max_depth=1)), ("logistic", synoro.LogisticRegression())]


@pytest.mark.parametrize(
    "model",
    [
        synoro.BaggingClassifier(n_estimators=2),
        synoro.BaggingRegressor(n_estimators=2),
        synoro.VotingClassifier(NAMED_ESTIMATORS, voting="soft"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_unweighted_ensemble_follows_added_estimators(model):
    model.fit(X, y).estimators_.append(copy.deepcopy(model.estimators_[0]).fit(X, 1 - y))
    expected = np.mean([compute_scores(estimator) for estimator in model.estimators_], axis=0)
    assert_allclose(compute_scores(model), expected)


@pytest.mark.parametrize(
    "model", [synoro.AdaBoostClassifier(n_estimators=2), synoro.VotingClassifier(NAMED_ESTIMATORS, weights=[1, 2])]
)
def test_weighted_ensemble_rejects_estimator_without_weight(model):
    model.fit(X, y).estimators_.append(model.estimators_[0])
    with pytest.raises(ValueError, match="estimators_ has 3 estimators, but the ensemble was fitted with 2"):
        model.predict(X)


def test_voting_transform_follows_replaced_estimator():
    model = synoro.VotingClassifier(NAMED_ESTIMATORS).fit(X, y)
    model.estimators_[0] = synoro.DecisionTreeClassifier().fit(X, 1 - y)
    assert_array_equal(model.transform(X)[:, 0], 1 - y)


SVM_ATTRIBUTES = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_", "coef_"]
READ_ONLY_CASES = [
    (synoro.SVC(kernel="linear", probability=True), [*SVM_ATTRIBUTES, "probA_", "probB_"]),
    (synoro.NuSVC(kernel="linear"), SVM_ATTRIBUTES),
    (synoro.SVR(kernel="linear"), SVM_ATTRIBUTES),
    (synoro.NuSVR(kernel="linear"), SVM_ATTRIBUTES),
    (synoro.OneClassSVM(kernel="linear"), [*SVM_ATTRIBUTES, "offset_"]),
    (synoro.LinearRegression(), ["coef_"]),
    (synoro.PolynomialRegression(), ["coef_"]),
    (synoro.LogisticRegression(), ["coef_", "intercept_"]),
    (synoro.Logit(), ["coef_", "intercept_"]),
]


@pytest.mark.parametrize("route", ["same object", "pickle", "deepcopy", "file"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("model", "names"), READ_ONLY_CASES, ids=lambda value: type(value).__name__)
def test_coefficients_reject_assignment_and_in_place_edits(model, names, container, route, tmp_path):
    model = copy_by(route, model.fit(container(X), y), tmp_path)
    for name in names:
        value = getattr(model, name)
        with pytest.raises(AttributeError, match=name):
            setattr(model, name, value * 2)
        with pytest.raises(ValueError, match="read-only"):
            value *= 2


def test_fitted_gamma_rejects_assignment():
    with pytest.raises(AttributeError, match="gamma_"):
        synoro.SVC().fit(X, y).gamma_ = 1.0


@pytest.mark.parametrize("route", ["same object", "pickle", "deepcopy", "file"])
@pytest.mark.parametrize("tree_class", [synoro.DecisionTreeClassifier, synoro.DecisionTreeRegressor])
def test_tree_arrays_reject_assignment_and_in_place_edits(tree_class, route, tmp_path):
    model = copy_by(route, tree_class().fit(X, y), tmp_path)
    with pytest.raises(AttributeError, match="tree_"):
        model.tree_ = tree_class(max_depth=1).fit(X, y).tree_
    for name in "children_left", "children_right", "feature", "threshold", "value", "missing_go_to_left":
        with pytest.raises(AttributeError, match=name):
            setattr(model.tree_, name, getattr(model.tree_, name))
        with pytest.raises(ValueError, match="read-only"):
            getattr(model.tree_, name)[0] = 0


@pytest.mark.parametrize("name", ["coefs_", "intercepts_"])
@pytest.mark.parametrize("network_class", [synoro.MLPClassifier, synoro.MLPRegressor])
def test_network_follows_in_place_edits(network_class, name):
    model = network_class(3, max_iter=2, random_state=0).fit(X, y)
    scores_before = compute_scores(model)
    getattr(model, name)[1] *= 2
    assert not np.allclose(compute_scores(model), scores_before)


@pytest.mark.parametrize("name", ["coefs_", "intercepts_"])
@pytest.mark.parametrize("network_class", [synoro.MLPClassifier, synoro.MLPRegressor])
def test_network_rejects_replacing_a_layer(network_class, name):
    model = network_class(3, max_iter=2).fit(X, y)
    layers = copy.deepcopy(getattr(model, name))
    layers[0] = 2 * layers[0]
    with pytest.raises(AttributeError, match=name):
        setattr(model, name, layers)
    with pytest.raises(TypeError, match="cannot be replaced"):
        getattr(model, name)[0] = layers[0]


CLASSIFIERS = [
    synoro.SVC(),
    synoro.NuSVC(),
    synoro.KNeighborsClassifier(),
    synoro.LogisticRegression(),
    synoro.Logit(),
    synoro.DecisionTreeClassifier(),
    synoro.RandomForestClassifier(3),
    synoro.NaiveBayes(),
    synoro.MLPClassifier(3, max_iter=2),
]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_editing_classes_renames_predictions(model, in_place):
    expected = model.fit(X, y).predict(X) + 10
    if in_place:
        model.classes_[:] = [10, 11]
    else:
        model.classes_ = np.array([10, 11])
    assert_array_equal(model.predict(X), expected)


def test_neighbors_reject_classes_of_another_length():
    with pytest.raises(ValueError, match="classes_ must have one label for each"):
        synoro.KNeighborsClassifier().fit(X, y).classes_ = [1, 2, 3]
