import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from synoro.hybrid.fuzzy_system import FuzzySystem, Inputs
from synoro.tables.selector import ColumnSelector
from test_compare import loans

TREE = sy.DecisionTreeClassifier(max_depth=3)
QUICK = [
    sy.EvolutionarySearchCV(sy.SVC(), n_iter=3, cv=2),
    sy.EvolutionarySearchCV(TREE, n_iter=3, cv=2, select_features=True, optimizer="swarm"),
    sy.EvolvedNetworkClassifier(3, population=12, generations=25),
    sy.SequentialClassifier(TREE, cv=2),
    *(sy.SequentialClassifier(TREE, sy.LogisticRegression(), mode=mode, cv=2) for mode in ("columns", "edit")),
    sy.SequentialClassifier(sy.DecisionTreeClassifier(), sy.DecisionTreeClassifier(), mode="condense"),
    *(sy.ClusterClassifier(mode=mode, n_clusters=2) for mode in ("outliers", "experts")),
    sy.NeuroFuzzyClassifier(max_iter=20),
    sy.SelectedEnsemble([TREE, sy.LogisticRegression(), sy.NaiveBayes()], max_members=2, cv=2),
]
DEFAULTS = [
    sy.EvolutionarySearchCV(),
    sy.EvolvedNetworkClassifier(),
    sy.SequentialClassifier(),
    sy.ClusterClassifier(),
    sy.NeuroFuzzyClassifier(),
    sy.SelectedEnsemble(),
]


def expected_failures(model):
    checks = ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"]
    return dict.fromkeys(checks, "folds, clusters or genes are drawn at random")


@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks(QUICK, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_with_no_arguments_each_takes_a_raw_table(model):
    (X, y), (X_new, y_new) = loans(200), loans(600, seed=1)
    dates = pd.date_range("2024-01-01", periods=7).to_numpy()
    X, X_new = (table.assign(opened=np.resize(dates, len(table))) for table in (X, X_new))
    assert clone(model).fit(X, y).score(X_new.iloc[:, ::-1], y_new) > 0.74


@pytest.mark.parametrize("model", [*QUICK, sy.ClusterClassifier(mode="classes")], ids=repr)
def test_frames_threads_and_labels_change_nothing(model):
    X, y = loans(150)
    X["income"] /= 1e4
    expected = clone(model).fit(X, y).predict(X)
    alone = clone(model).set_params(**{"n_jobs": 1} if hasattr(model, "n_jobs") else {})
    assert_array_equal(alone.fit(pl.from_pandas(X), y + "!").predict(pa.table(X)), expected.astype(object) + "!")
    assert_array_equal(clone(model).fit(X.to_numpy(), y).predict(X.to_numpy()), expected)


def test_they_enter_a_comparison():
    X, y = loans(200)
    result = sy.compare(X, y, QUICK, costs={("bad", "good"): 3}, cv=2, explain=False)
    assert len(result.to_frame()) == len(QUICK) + 1
    assert result.to_frame()["cost"].drop("baseline").median() < 0.7 * result["baseline"]["cost"]


def noisy(rows, seed, columns=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, (X[:, 0] + X[:, 1] > 0) ^ (rng.random(rows) < 0.2)


@pytest.mark.parametrize(
    "second", [sy.LogisticRegression(), sy.SVC(), sy.DecisionTreeClassifier(max_depth=4)], ids=repr
)
def test_a_first_stage_that_memorises_does_not_mislead_the_second(second):
    (X, y), new = noisy(1500, 0), noisy(5000, 1)
    stacked = sy.SequentialClassifier(sy.KNeighborsClassifier(1), second).fit(X, y)
    assert stacked.score(*new) > clone(second).fit(X, y).score(*new) - 0.02


def test_a_first_stage_adds_what_the_second_cannot_see():
    X = np.random.default_rng(0).normal(size=(1200, 2))
    y = X.prod(axis=1) > 0
    model = sy.SequentialClassifier(sy.KNeighborsClassifier(), sy.LogisticRegression()).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.93


def test_groups_are_held_out_together():
    (X, y), new = noisy(400, 0), noisy(3000, 1)
    groups = np.arange(400).repeat(3)
    model = sy.SequentialClassifier(sy.KNeighborsClassifier(1), sy.LogisticRegression())
    assert (
        clone(model).fit(X[groups], y[groups]).score(*new)
        < 0.7
        < model.fit(X[groups], y[groups], groups=groups).score(*new)
    )


def test_a_first_stage_picks_columns():
    (X, y), new = noisy(800, 0, columns=15), noisy(3000, 1, columns=15)
    model = sy.SequentialClassifier(mode="columns", second=sy.KNeighborsClassifier(15)).fit(X, y)
    assert {0, 1} <= set(model.selected_features_)
    assert model.score(*new) > sy.KNeighborsClassifier(15).fit(X, y).score(*new) + 0.02
    assert model.set_params(n_columns=2).fit(X, y).selected_features_ == [0, 1]


def test_editing_removes_flipped_labels():
    (X, y), new = noisy(1000, 0, columns=2), noisy(3000, 1, columns=2)
    model = sy.SequentialClassifier(mode="edit").fit(X, y)
    assert np.mean((y != (X.sum(axis=1) > 0))[model.rows_]) < 0.07
    assert model.score(*new) > sy.KNeighborsClassifier(1).fit(X, y).score(*new) + 0.05


def test_condensing_keeps_few_rows_that_get_the_rest_right():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    model = sy.SequentialClassifier(mode="condense").fit(X, y)
    assert len(model.rows_) < 300
    assert model.score(X, y) == 1


@pytest.mark.parametrize("spread", [0.5, 15])
def test_planted_outliers_are_removed(spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = X[:, 0] > 0
    X[:30], y[:30] = rng.normal([30, 0, 0, 0], spread, (30, 4)), False
    model = sy.ClusterClassifier(sy.LogisticRegression()).fit(X[:1000], y[:1000])
    assert set(range(30)) <= set(model.outliers_)
    assert len(model.outliers_) < 45
    assert (
        model.score(X[1000:], y[1000:])
        > 0.98
        > 0.8
        > sy.LogisticRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    )


@pytest.mark.parametrize("mode", ["classes", "experts"])
def test_clusters_let_a_linear_model_learn_exclusive_or(mode):
    rng = np.random.default_rng(0)
    corners = rng.choice([-1, 1], (400, 2))
    X, y = corners + rng.normal(0, 0.25, (400, 2)), np.where(corners.prod(axis=1) > 0, "same", "other")
    model = sy.ClusterClassifier(mode=mode).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.98
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_without_labels_the_clusters_are_the_classes():
    groups = np.arange(120) % 3
    X = groups[:, None] * 10 + np.random.default_rng(0).normal(size=(120, 2))
    predicted = sy.ClusterClassifier(TREE, mode="classes", n_clusters=3).fit(X).predict(X)
    assert len(set(zip(groups, predicted, strict=True))) == len(set(predicted)) == 3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_fuzzy_gradient_agrees_with_finite_differences(form):
    rng = np.random.default_rng(0)
    is_level = np.arange(6) >= (4 if form is np.asarray else 6)
    inputs = Inputs.of(form(rng.random((40, 6))), is_level, for_training=True)
    system = FuzzySystem(
        *(rng.random((5, width)) for width in (inputs.quantities, inputs.quantities, is_level.sum(), 1, 3))
    )
    rest, point = (
        (inputs, rng.integers(3, size=40), rng.random(40), 0.3, rng.random(system.centres.shape)),
        system.vector(),
    )
    steps = 1e-6 * np.eye(len(point))
    ups, downs = ([system.like(point + sign * step).loss_and_gradient(*rest)[0] for step in steps] for sign in (1, -1))
    assert_allclose(system.loss_and_gradient(*rest)[1], (np.array(ups) - downs) / 2e-6, atol=1e-7)


def test_the_fuzzy_rules_in_the_users_units_give_the_predictions():
    X, y = loans()
    X = X.fillna(3e4).assign(opened=1.7e9 + 86400 * np.arange(400))
    model = sy.NeuroFuzzyClassifier().fit(X, y)
    rules = model.rules()
    strengths = {rule: np.full(400, weight) for rule, weight in rules.conclusions["weight"].items()}
    for rule, column, centre, width, level, degree in rules.to_frame().to_numpy():
        is_level = column == "housing"
        strengths[rule] *= (
            np.where(X[column] == level, degree, 1)
            if is_level
            else np.exp(-(((X[column].to_numpy() - centre) / width) ** 2) / 2)
        )
    shares = np.array(list(strengths.values())) / sum(strengths.values())
    assert_allclose(
        softmax(shares.T @ rules.conclusions[["score:bad", "score:good"]].to_numpy(), axis=1),
        model.predict_proba(X),
        atol=1e-9,
    )
    assert "income is about" in str(rules)
    assert "housing is in {" in repr(rules)
    assert model.plot(column="income").lines[0].get_xdata().max() == pytest.approx(X["income"].max())
    assert model.plot().size >= 2
    plt.close("all")


def test_a_fuzzy_rule_is_centred_on_typical_rows():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 1)) + 4 * y[:, None]
    centres = sy.NeuroFuzzyClassifier(2).fit(X, y).rules().to_frame()["centre"]
    assert_allclose(sorted(centres), [0, 4], atol=1.5)


def test_fuzzy_rules_do_not_multiply_with_the_columns():
    X = np.random.default_rng(0).normal(size=(1500, 60))
    y = np.abs(X[:, 0]) < 0.7
    model = sy.NeuroFuzzyClassifier().fit(X[:1000], y[:1000])
    assert model.n_rules_ <= 10
    assert model.score(X[1000:], y[1000:]) > 0.93


def test_selection_is_not_misled_by_a_member_that_memorises():
    (X, y), new = noisy(1000, 0), noisy(5000, 1)
    pool = {f"memory {p}": sy.KNeighborsClassifier(1, p=p) for p in (1, 2, 3)} | {"deep": sy.DecisionTreeClassifier()}
    pool |= {
        "logit": sy.LogisticRegression(),
        "bayes": sy.NaiveBayes(),
        "wide": sy.KNeighborsClassifier(45),
        "tree": TREE,
    }
    model = sy.SelectedEnsemble(pool).fit(X, y)
    assert len(model.selected_) <= 4
    assert model.to_frame()["accuracy"].filter(like="memory").max() < 0.7
    assert model.score(*new) > sy.LogisticRegression().fit(X, y).score(*new) - 0.015
    assert model.score(*new) >= sy.VotingClassifier(list(pool.items()), voting="soft").fit(X, y).score(*new)
    assert model.report(*new).names == model.selected_


def test_selection_prefers_members_that_complement_each_other():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=900)
    X = y[:, None] + rng.normal(size=(900, 3))
    sees = [0, 0, 0, 0, 1, 2]
    pool = [make_pipeline(ColumnSelector([column]), sy.LogisticRegression()) for column in sees]
    assert sorted(np.array(sees)[sy.SelectedEnsemble(pool).fit(X, y).support_]) == [0, 1, 2]


def test_fuzzy_rules_learn_from_few_rows_and_weights_have_no_unit():
    X, y = load_iris(return_X_y=True)
    assert sy.NeuroFuzzyClassifier().fit(X[::5], y[::5]).score(X, y) > 0.88
    assert sy.NeuroFuzzyClassifier().fit(X, y, sample_weight=np.full(150, 1 / 150)).score(X, y) > 0.95


@pytest.mark.parametrize(
    ("wrap", "inside"),
    [
        (lambda model: sy.EvolutionarySearchCV(model, {"diversity": [0.1]}), lambda outer: outer.best_estimator_),
        (lambda model: sy.GridSearchCV(model, {"diversity": [0.1]}), lambda outer: outer.best_estimator_),
        (lambda model: sy.SequentialClassifier(model), lambda outer: outer.first_),
        (lambda model: sy.SequentialClassifier(TREE, model), lambda outer: outer.model_),
        (lambda model: sy.ClusterClassifier(model), lambda outer: outer.estimators_[0]),
        (lambda model: sy.CostSensitiveClassifier(model), lambda outer: outer.model_),
    ],
)
def test_groups_reach_a_hybrid_inside_another_model(wrap, inside):
    groups, rng = np.arange(60).repeat(4), np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3))[groups], rng.integers(2, size=60)[groups]
    outer = wrap(sy.SelectedEnsemble([sy.KNeighborsClassifier(1), sy.NaiveBayes()])).fit(X, y, groups=groups)
    assert inside(outer).accuracies_[0] < 0.7


def test_experts_take_costs_for_classes_that_their_cluster_lacks():
    X, y = load_iris(return_X_y=True)
    member = sy.CostSensitiveClassifier(sy.LogisticRegression(class_weight={0: 2}), {(0, 1): 5})
    assert sy.ClusterClassifier(member, mode="experts").fit(X, y).score(X, y) > 0.9


def test_other_libraries_members_get_gaps_filled_and_levels_coded():
    X, y = loans()
    X["income"] /= 1e4
    for member, table in (
        (make_pipeline(StandardScaler(), RidgeClassifier()), X[["income"]]),
        (RidgeClassifier(), X.dropna()),
    ):
        assert sy.ClusterClassifier(member).fit(table, y[table.index]).score(table, y[table.index]) > 0.75


def test_thinning_leaves_enough_rows_of_each_class():
    X, y = load_iris(return_X_y=True)
    assert (
        sy.SequentialClassifier(second=sy.KNeighborsClassifier(), mode="condense")
        .fit(X[:100], y[:100])
        .score(X[:100], y[:100])
        == 1
    )
    X, rare = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) < 20
    assert rare[sy.SequentialClassifier(mode="edit").fit(X, rare).rows_].sum() == 20
