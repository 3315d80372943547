"""An edit to an ensemble's `estimators_` takes effect or is rejected."""

import pickle

import numpy as np
import pytest
import synoro as sy
from numpy.testing import assert_allclose
from sklearn.base import clone

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
Y = (X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(size=120) > 0).astype(int)
MEMBERS = [("tree", sy.DecisionTreeClassifier(max_depth=3)), ("logit", sy.LogisticRegression())]
INDEXED_ENSEMBLES = [
    sy.BaggingClassifier(n_estimators=3, voting="weighted", random_state=0),
    sy.AdaBoostClassifier(n_estimators=3),
    sy.VotingClassifier(MEMBERS, voting="soft", weights=[1, 2]),
    sy.StackingClassifier(MEMBERS),
    sy.SelectedEnsemble([("a", sy.NaiveBayes()), ("b", sy.KNeighborsClassifier()), *MEMBERS], diversity=10),
    sy.ClusterClassifier(mode="experts", n_clusters=2),
]
COLUMN_BAGS = [
    bag_class(n_estimators=3, max_features=2, random_state=0)
    for bag_class in (sy.BaggingClassifier, sy.BaggingRegressor)
]
EDITS = {
    "clear": list.clear,
    "drop first": lambda members: members.pop(0),
    "append": lambda members: members.append(members[0]),
    "reverse": list.reverse,
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("model", INDEXED_ENSEMBLES + COLUMN_BAGS, ids=lambda model: type(model).__name__)
def test_edit_that_misaligns_the_members_is_rejected(model, edit, tmp_path):
    model = pickle.loads(pickle.dumps(clone(model).fit(X, Y)))
    edit(model.estimators_)
    with pytest.raises(ValueError, match="estimators_"):
        model.predict(X)
    with pytest.raises(ValueError, match="estimators_"):
        sy.save(model, tmp_path / "model.synoro")


@pytest.mark.parametrize("model", INDEXED_ENSEMBLES, ids=lambda model: type(model).__name__)
def test_replacing_the_members_takes_effect(model):
    model = clone(model).fit(X, Y)
    assert model.score(X, Y) > 0.6
    model.estimators_ = [sy.LogisticRegression().fit(X, 1 - Y) for _ in model.estimators_]
    assert model.score(X, Y) < 0.45


@pytest.mark.parametrize("member_indices", [[2], [2, 0], [0, 1, 2, 2, 2]])
def test_bag_with_all_columns_averages_the_assigned_members(member_indices):
    for bag_class, method_name in (sy.BaggingClassifier, "predict_proba"), (sy.BaggingRegressor, "predict"):
        bag = bag_class(n_estimators=3, random_state=0).fit(X, Y)
        bag.estimators_ = [bag.estimators_[index] for index in member_indices]
        expected = np.mean([getattr(member, method_name)(X) for member in bag.estimators_], axis=0)
        assert_allclose(getattr(bag, method_name)(X), expected)


def test_truncated_adaboost_equals_its_earlier_stage():
    model = sy.AdaBoostClassifier(n_estimators=5).fit(X, Y)
    expected = list(model.staged_decision_function(X))[1]
    del model.estimators_[2:]
    assert_allclose(model.decision_function(X), expected)
