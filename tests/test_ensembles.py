"""Ensembles against hand calculations and scikit-learn."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sklearn.ensemble
import sklearn.frozen
import sklearn.linear_model
import sklearn.svm
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from real_tables import german_credit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_diabetes, load_wine, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

X, Y = load_wine(return_X_y=True)
X = scale(X)
NOISY, LABELS = make_classification(2400, 8, flip_y=0.3, random_state=0)


class Fixed(ClassifierMixin, BaseEstimator):
    def __init__(self, shares=None):
        self.shares = shares

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.tile(self.shares, (len(X), 1))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


OPINIONS = [("p", Fixed([0.5, 0.4, 0.1])), ("q", Fixed([0.4, 0.35, 0.25])), ("r", Fixed([0.0, 0.2, 0.8]))]


@pytest.mark.parametrize(
    ("voting", "weights", "support"),
    [
        ("hard", None, [2, 0, 1]),
        ("weighted", {"r": 3}, [2, 0, 3]),
        ("soft", None, [0.9, 0.95, 1.15]),
        ("soft", [2, 1, 0], [1.4, 1.15, 0.45]),
        ("borda", None, [2 + 2 + 0, 1 + 1 + 1, 0 + 0 + 2]),
        ("dempster-shafer", None, [1 / (0.5 * 0.6) - 1, 1 / (0.6 * 0.65 * 0.8) - 1, 1 / (0.9 * 0.75 * 0.2) - 1]),
    ],
)
def test_each_rule_by_hand(voting, weights, support):
    model = sy.VotingClassifier(OPINIONS, voting=voting, weights=weights).fit(X, Y)
    assert model.predict(X[:1]) == np.argmax(support)
    if voting != "hard":
        assert_allclose(model.predict_proba(X[:1])[0], np.divide(support, sum(support)))


def test_learned_weights_are_held_out_accuracies():
    members = [("near", sy.KNeighborsClassifier(1)), ("logit", sy.LogisticRegression())]
    weights = sy.VotingClassifier(members, voting="weighted").fit(NOISY, LABELS).weights_
    accuracies = [sy.evaluate(model, NOISY, LABELS).predictions == LABELS for _, model in members]
    assert weights[0] / weights[1] == pytest.approx(np.mean(accuracies[0]) / np.mean(accuracies[1]), abs=0.02)


@pytest.mark.parametrize("voting", ["hard", "weighted", "soft", "borda", "dempster-shafer"])
def test_bagging_uses_each_rule_as_voting_does(voting):
    bag = sy.BaggingClassifier(
        sy.DecisionTreeClassifier(max_depth=2), 25, voting=voting, oob_score=True, random_state=0
    ).fit(X, Y)
    members = [(str(at), sklearn.frozen.FrozenEstimator(member)) for at, member in enumerate(bag.estimators_)]
    assert_array_equal(
        bag.predict(X), sy.VotingClassifier(members, voting=voting, weights=bag.weights_).fit(X, Y).predict(X)
    )
    assert 0.85 < bag.oob_score_ < bag.score(X, Y)


@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"]])
@pytest.mark.parametrize("library", [sy, sklearn.linear_model])
def test_a_one_member_ensemble_equals_its_member_with_class_weights(labels, library):
    y, member = np.array(labels)[LABELS], library.LogisticRegression(class_weight={labels[0]: 9})
    expected = clone(member).fit(NOISY, y).predict(NOISY)
    for model in (
        sy.VotingClassifier([("only", member)]),
        sy.BaggingClassifier(member, 1, bootstrap=False),
        sy.AdaBoostClassifier(member, n_estimators=1),
    ):
        assert_array_equal(model.fit(NOISY, y).predict(NOISY), expected)


@pytest.mark.parametrize(
    "member", [None, sy.SVC(), sy.KNeighborsClassifier(1), sklearn.svm.SVC(), sy.LogisticRegression()], ids=repr
)
@pytest.mark.parametrize("size", [15, 2])
def test_draws_that_lack_classes(member, size):
    y = np.repeat(["a", "b", "c"], [2, 30, 30])
    table = (y[:, None] == ["b", "c"]) * 5 + np.random.default_rng(0).normal(size=(62, 2)) / 3
    model = sy.BaggingClassifier(member, 40, max_samples=size, random_state=0).fit(table, y)
    assert model.predict_proba(table).shape == (62, 3)
    assert_array_equal(model.predict(table[2:]), y[2:])


@pytest.mark.parametrize(
    "kind", [sy.BaggingClassifier, sy.RandomForestClassifier, sy.BaggingRegressor, sy.RandomForestRegressor]
)
def test_out_of_bag_rows_are_those_that_a_member_did_not_draw(kind):
    with pytest.warns(UserWarning, match="no out-of-bag estimate"):
        model = kind(n_estimators=3, oob_score=True, random_state=0).fit(NOISY, LABELS)
    is_out = np.array([~np.isin(range(len(LABELS)), rows) for rows in model.estimators_samples_])
    answers, seen = np.array([member.predict(NOISY) for member in model.estimators_]), is_out.any(axis=0)
    found = model.oob_decision_function_[:, 1] if hasattr(model, "classes_") else model.oob_prediction_
    assert_allclose(found, (answers * is_out).sum(axis=0) / np.where(seen, is_out.sum(axis=0), np.nan))
    assert (answers == LABELS)[~is_out].all()
    if hasattr(model, "classes_"):
        assert model.oob_score_ == pytest.approx(np.mean((found[seen] > 0.5) == LABELS[seen]))


def test_out_of_bag_accuracy_on_coin_flips_with_resampling():
    flips, member = (
        np.random.default_rng(0).integers(2, size=len(LABELS)),
        sy.ResampledClassifier(sy.KNeighborsClassifier(1), method="over"),
    )
    assert sy.BaggingClassifier(member, 25, oob_score=True, random_state=0).fit(
        NOISY, flips
    ).oob_score_ == pytest.approx(0.5, abs=0.04)


def test_feature_subsets_weights_and_warm_starts():
    table, y = load_diabetes(return_X_y=True)
    bag = sy.BaggingRegressor(sy.LinearRegression(), 5, max_features=3, bootstrap=False, random_state=0).fit(table, y)
    expected = [sy.LinearRegression().fit(table[:, own], y).predict(table[:, own]) for own in bag.estimators_features_]
    assert_allclose(bag.predict(table), np.mean(expected, axis=0))
    for kind in sy.BaggingClassifier, sy.RandomForestClassifier:
        grown = kind(n_estimators=3, warm_start=True, random_state=0).fit(X, Y).set_params(n_estimators=7).fit(X, Y)
        assert_array_equal(grown.predict_proba(X), kind(n_estimators=7, random_state=0).fit(X, Y).predict_proba(X))
        counts = np.bincount(Y[np.concatenate(kind(n_estimators=50, random_state=0).fit(X, Y, Y).estimators_samples_)])
        assert_allclose(counts / counts.sum(), np.array([0, 71, 96]) / 167, atol=0.02)


@pytest.mark.parametrize(("table", "y"), [(NOISY, LABELS), (NOISY, LABELS + (NOISY[:, 0] > 1))], ids=["two", "three"])
def test_adaboost_is_scikit_learns(table, y):
    table = table.astype("f4")
    ours, theirs = (
        module.AdaBoostClassifier(n_estimators=30, learning_rate=0.7).fit(table, y) for module in (sy, sklearn.ensemble)
    )
    for name in "estimator_weights_", "estimator_errors_", "feature_importances_":
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    for name in "staged_decision_function", "staged_predict_proba", "staged_predict":
        assert_allclose(list(getattr(ours, name)(table)), list(getattr(theirs, name)(table)), atol=1e-12)
    assert_allclose(
        ours.history(training=(table, y)).curves["training"], 1 - np.array([*theirs.staged_score(table, y)])
    )


def test_without_bootstrap_the_weights_go_to_the_members():
    member, weights = sy.LogisticRegression(), np.where(LABELS, 50, 1)
    bag = sy.BaggingClassifier(member, 2, bootstrap=False).fit(NOISY, LABELS, weights)
    assert_allclose(bag.predict_proba(NOISY), member.fit(NOISY, LABELS, weights).predict_proba(NOISY), atol=1e-12)


def test_adaboost_resamples_for_a_member_that_takes_no_weights():
    member, y = LinearDiscriminantAnalysis(), np.abs(NOISY[:, 1] - 0.3) > 0.7
    boosted = sy.AdaBoostClassifier(member, n_estimators=100, random_state=0).fit(NOISY[:, 1:2], y)
    assert boosted.resampled_
    assert boosted.score(NOISY[:, 1:2], y) > member.fit(NOISY[:, 1:2], y).score(NOISY[:, 1:2], y) + 0.05
    with pytest.raises(ValueError, match="does not support sample weights"):
        boosted.set_params(resample=False).fit(X, Y)


@pytest.mark.parametrize("y", [Y, Y > 0], ids=["three", "two"])
@pytest.mark.parametrize("passthrough", [False, True])
def test_stacking_is_scikit_learns(y, passthrough):
    members = [("svm", sy.SVC(tol=1e-8)), ("gone", "drop"), ("steps", make_pipeline(StandardScaler(), sy.NaiveBayes()))]
    settings = {"final_estimator": sy.LogisticRegression(), "cv": StratifiedKFold(4), "passthrough": passthrough}
    ours, theirs = (
        module.StackingClassifier(members, **settings).set_params(svm__C=2).fit(X, y)
        for module in (sy, sklearn.ensemble)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_a_stack_is_not_misled_by_one_nearest_neighbour():
    members = [
        ("near", sy.KNeighborsClassifier(1)),
        ("logit", sy.LogisticRegression()),
        ("tree", sy.DecisionTreeClassifier()),
    ]
    report = sy.StackingClassifier(members).fit(NOISY[:1200], LABELS[:1200]).report(NOISY[1200:], LABELS[1200:])
    assert report.accuracy > report.member_accuracies.max() - 0.02 > report.member_accuracies[0] + 0.05


def test_members_may_be_pipelines_that_read_text():
    texts, y = ["good fine", "bad poor", "fine nice", "poor sad"] * 6, [1, 0] * 12
    member = make_pipeline(CountVectorizer(), sy.NaiveBayes())
    for model in sy.BaggingClassifier(member), sy.StackingClassifier([("m", member)]), sy.AdaBoostClassifier(member):
        assert model.fit(texts, y, np.ones(24)).predict(["nice", "sad"]).tolist() == [1, 0]


def test_the_report_on_members():
    forest = sy.RandomForestClassifier(4, max_depth=1, random_state=0).fit(X, Y)
    report, (a, b, *_) = forest.report(X, Y), (member.predict(X) for member in forest.estimators_)
    cells = np.histogram2d(a == Y, b == Y, 2)[0]
    agreeing, crossing = cells[0, 0] * cells[1, 1], cells[0, 1] * cells[1, 0]
    expected = {"disagreement": np.mean(a != b), "double_fault": cells[0, 0] / len(Y), "kappa": cohen_kappa_score(a, b)}
    for name, value in {**expected, "q": (agreeing - crossing) / (agreeing + crossing)}.items():
        assert report.pairs(name)[0][1] == pytest.approx(value)
    assert (report.accuracy, report.member_accuracies[0]) == (forest.score(X, Y), np.mean(a == Y))
    assert len(report.plot().lines[0].get_xdata()) == 6
    assert "members (4)" in str(report)
    plt.close("all")


def test_on_german_credit_bagging_helps_and_costs_fall(data):
    table, y = german_credit(data)
    one, bagged = (
        np.mean(sy.evaluate(model, table, y).predictions == y)
        for model in (sy.DecisionTreeClassifier(), sy.BaggingClassifier(random_state=0))
    )
    assert bagged > one + 0.02
    for member in sy.LogisticRegression(), make_pipeline(sy.TableEncoder(), sy.SVC()):
        decided = sy.evaluate(sy.CostSensitiveClassifier(member, costs={("bad", "good"): 5}), table, y).predictions
        assert np.mean((decided != y) * np.where(y == "bad", 5, 1)) < 0.58
