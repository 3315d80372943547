import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import synoro as sy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC as LibsvmSVC
from synoro.hybrid.optimizers import OPTIMIZERS, explore
from synoro.hybrid.space import Space
from test_compare import loans

both_optimizers = pytest.mark.parametrize("optimizer", ["genetic", "swarm"])


def rings(rows=300, noise_columns=0, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 2 + noise_columns))
    return X, np.hypot(X[:, 0], X[:, 1]) > 1.18


@both_optimizers
def test_an_optimizer_beats_random_search_on_a_bowl(optimizer):
    def height(keys):
        return -((np.array(keys) - 0.3) ** 2).sum(axis=1)

    for seed in range(5):
        random = np.random.default_rng(seed)
        evolving = OPTIMIZERS[optimizer](random.random((15, 6)), np.zeros(6, bool), random)
        best = max(max(generation.values()) for generation in explore(evolving, tuple, height, 450))
        assert best > height(random.random((450, 6))).max() / 5


@given(st.floats(0, 1), st.integers(1, 50), st.integers(0, 900), st.booleans(), st.booleans())
def test_a_range_keeps_its_ends_and_its_kind(gene, low, span, is_whole, log):
    ends = (low, low + span) if is_whole else (low / 7e3, (low + span) / 7e3)
    dimension = sy.Range(*ends, log=log)
    value = dimension.key(np.array([gene]))
    assert ends[0] <= value <= ends[1]
    assert type(value) is (int if is_whole else float)
    assert dimension.key(np.array(dimension.genes_near(value))) == value


def test_a_space_is_spread_evenly():
    space = Space(
        {"k": sy.Range(1, 4), "C": sy.Range(0.01, 100.0, log=True), "layers": sy.Layers(3), "kind": ["a", None]}
    )
    genes = space.first_generation(1200, {}, np.random.default_rng(0))
    points = pd.DataFrame([space.values(space.key(own)) for own in genes])
    assert_allclose(points["k"].value_counts(), 300, atol=2)
    assert_allclose(points["layers"].map(len).value_counts(), 400, atol=2)
    assert_allclose([np.mean(points["C"] < 0.1), points["kind"].isna().mean()], [0.25, 0.5], atol=0.01)


@both_optimizers
def test_scores_are_libsvms_and_no_candidate_is_scored_twice(optimizer):
    (X, y), folds = rings(), StratifiedKFold(3)
    search = sy.EvolutionarySearchCV(sy.SVC(), optimizer=optimizer, n_iter=25, cv=folds).fit(X, y)
    points, scores = search.cv_results_["params"], search.cv_results_["mean_test_score"]
    assert len({tuple(point.items()) for point in points}) == len(points) == 25
    assert_allclose(
        scores, [cross_val_score(LibsvmSVC(**point), X, y, cv=folds).mean() for point in points], atol=0.007
    )
    assert search.best_score_ == scores.max() == search.history().to_frame()["best so far"].iloc[-1] > 0.96
    assert_array_equal(search.predict(X), sy.SVC(**search.best_params_).fit(X, y).predict(X))
    assert len(search.plot().lines) == 2
    plt.close("all")


@both_optimizers
def test_a_small_space_is_exhausted_and_left(optimizer):
    space = {"n_neighbors": range(1, 6), "weights": ["uniform", "distance", "uniform"]}
    search = sy.EvolutionarySearchCV(sy.KNeighborsClassifier(), space, optimizer=optimizer, n_iter=1000).fit(*rings(90))
    assert len(search.cv_results_["params"]) == 10


@both_optimizers
def test_selection_drops_noise_and_restores_nearest_neighbours(optimizer):
    (X, y), (X_new, y_new) = rings(400, 14), rings(1000, 14, seed=1)
    model = sy.KNeighborsClassifier()
    search = sy.EvolutionarySearchCV(model, {}, select_features=True, optimizer=optimizer).fit(X, y)
    assert search.selected_features_ == [0, 1]
    assert clone(model).fit(X, y).score(X_new, y_new) < 0.75
    assert search.score(X_new, y_new) == clone(model).fit(X[:, :2], y).score(X_new[:, :2], y_new) > 0.95


def test_columns_and_parameters_together_on_a_raw_table(capsys):
    X, y = loans(300)
    search = sy.EvolutionarySearchCV(select_features=True, n_iter=30, cv=3, verbose=1).fit(X, y)
    assert "income" in search.selected_features_
    assert set(search.best_params_) == {"model__C", "model__gamma"}
    assert search.score(X[search.selected_features_], y) > 0.75
    assert "30/30" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        sy.NuSVC(),
        sy.SVC(kernel="poly"),
        sy.SVC(kernel="linear"),
        sy.NuSVR(),
        sy.KNeighborsRegressor(),
        sy.LogisticRegression(),
        sy.Logit(),
        sy.LinearRegression(),
        sy.PolynomialRegression(),
        sy.DecisionTreeRegressor(),
        sy.NaiveBayes(),
        sy.MLPClassifier(max_iter=5),
        sy.RandomForestClassifier(3),
        sy.BaggingClassifier(sy.SVC(), 2),
        sy.AdaBoostClassifier(),
        sy.VotingClassifier(
            [("svm", make_pipeline(sy.TableEncoder(), sy.SVC())), ("tree", sy.DecisionTreeClassifier())]
        ),
        sy.ResampledClassifier(sy.NaiveBayes()),
        sy.NeuroFuzzyClassifier(max_iter=3),
        sy.EvolvedNetworkClassifier(generations=1),
        sy.ClusterClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_our_estimators_have_default_spaces(model):
    X, y = rings(90)
    search = sy.EvolutionarySearchCV(model, n_iter=3, cv=2, error_score="raise").fit(X, y * 1)
    assert set(search.best_params_) <= set(model.get_params())
    assert len(search.cv_results_["params"]) >= 2


@pytest.mark.parametrize(
    ("model", "space", "first"),
    [
        (sy.SVC(), {"C": [0.01, 1, 10, 100, 1000]}, {"C": 1}),
        (sy.KNeighborsClassifier(), {"n_neighbors": range(1, 30)}, {"n_neighbors": 5}),
        (sy.DecisionTreeClassifier(), None, {"max_depth": 30, "min_samples_leaf": 1}),
        (sy.LogisticRegression(C=0.5), {"C": sy.Range(0.001, 1000)}, {"C": 0.5}),
        (None, {"C": [1, 2]}, {"model__C": 1}),
    ],
)
def test_the_first_candidate_is_the_models_own_setting(model, space, first):
    assert sy.EvolutionarySearchCV(model, space, n_iter=1).fit(*rings(90)).best_params_ == first


def test_default_spaces_follow_the_units():
    X, _ = rings()
    y = np.sin(2 * X[:, 0])
    assert sy.EvolutionarySearchCV(sy.SVR(), n_iter=20, cv=3).fit(X * 1e4, y * 1e6).best_score_ > 0.9


def test_threads_change_nothing_and_seeds_do():
    def points(**keywords):
        space = {"C": stats.loguniform(0.1, 10), "degree": stats.randint(2, 4)}
        return sy.EvolutionarySearchCV(sy.SVC(), space, n_iter=12, **keywords).fit(*rings()).cv_results_["params"]

    assert points(n_jobs=1) == points() != points(random_state=1)


def test_a_nested_search_finds_nothing_in_coin_flips():
    X, y = rings(200, 8)[0], np.random.default_rng(1).integers(2, size=200)
    search = sy.EvolutionarySearchCV(sy.KNeighborsClassifier(), select_features=True, n_iter=30, cv=3)
    assert sy.evaluate(search, X, y, cv=4)["accuracy"] < 0.58


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sy.Range(0, 1, log=True), "low > 0"),
        (lambda: sy.Layers(0), "1 <= most"),
        (lambda: sy.EvolutionarySearchCV(sy.SVC(), {"c": [1]}), "space names 'c'"),
        (lambda: sy.EvolutionarySearchCV(sy.SVC(), {"C": 1}), "must be a Range"),
        (lambda: sy.EvolutionarySearchCV(sy.SVC(), {"C": (1, 9)}), "Write Range"),
        (lambda: sy.EvolutionarySearchCV(LibsvmSVC()), "nothing to search"),
        (lambda: sy.EvolutionarySearchCV(sy.SVC(), {"C": [-1, -2]}), "fits failed"),
        (lambda: sy.EvolutionarySearchCV(cv="training"), "memorises"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make().fit(*rings(40))


@both_optimizers
def test_evolution_trains_step_units(optimizer):
    X = np.random.default_rng(0).choice([-1, 1], (200, 2)) + np.random.default_rng(1).normal(0, 0.1, (200, 2))
    y = X.prod(axis=1) > 0
    network = sy.EvolvedNetworkClassifier(6, "step", optimizer=optimizer, generations=100).fit(X, y)
    assert network.score(X, y) == 1
    assert len(np.unique(network.predict_proba(X)[:, 0])) <= 22  # the most regions that six lines make
    assert (np.diff(network.loss_curve_) <= 0).all()


@both_optimizers
def test_without_hidden_units_evolution_finds_the_logit(optimizer):
    X, y = loans()
    X = X[["income", "noise"]].fillna(3e4)
    network = sy.EvolvedNetworkClassifier((), optimizer=optimizer, alpha=0, generations=80).fit(X, y)
    assert_allclose(network.predict_proba(X), sy.Logit().fit(X, y).predict_proba(X), atol=0.005)
