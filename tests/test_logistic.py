"""Penalised logistic regression reaches the optimum, and the linear models are scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
import sklearn.model_selection
import synoro as sy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

X, Y = load_breast_cancer(return_X_y=True)
WINE, GRAPES = load_wine(return_X_y=True)
MODELS = [sy.LinearRegression, sy.PolynomialRegression, sy.Logit, sy.LogisticRegression]


@parametrize_with_checks(
    [
        *(model() for model in MODELS),
        sy.LinearRegression(positive=True),
        sy.LinearRegression(select="forward", weighting="frequency", covariance="robust"),
        sy.Logit(firth=True),
        sy.LogisticRegression(l1_ratio=0.5, C=10),
    ],
)
@pytest.mark.filterwarnings("ignore:No finite estimate")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["LinearRegression", "LogisticRegression"])
def test_defaults_are_scikit_learns(name):
    theirs = getattr(sklearn.linear_model, name)().get_params()
    theirs.pop("penalty", None)
    assert theirs.items() <= getattr(sy, name)().get_params().items()


@pytest.mark.parametrize(("table", "y"), [(X, Y), (WINE, GRAPES)], ids=["two", "three"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 100},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"l1_ratio": 0.5, "C": 0.1},
        {"l1_ratio": 1, "C": 0.1},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Line search of Newton solver")
def test_answers_are_scikit_learns(table, y, settings):
    is_sparse = "l1_ratio" in settings
    table, weights = scale(table) if is_sparse else table, np.linspace(0, 2, len(y))
    route = {"solver": "saga", "max_iter": 10_000, "random_state": 0} if is_sparse else {"solver": "newton-cholesky"}
    theirs = sklearn.linear_model.LogisticRegression(**settings, **route, tol=1e-10).fit(table, y, weights)
    ours = sy.LogisticRegression(**settings).fit(table, y, weights)
    for name in "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4, strict=True)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    for name in "predict", "decision_function", "predict_proba", "predict_log_proba":
        assert_allclose(getattr(ours, name)(table), getattr(theirs, name)(table), atol=1e-4, strict=True)


def violation(model, table, y):
    """The optimality conditions' largest breach, in standard errors of each slope's own score."""
    table, shares = sparse.csr_array(table), model.predict_proba(table)[:, -len(model.coef_) :]
    errors = shares - np.eye(len(model.classes_))[y][:, -len(model.coef_) :]
    lasso, ridge = model.l1_ratio / model.C, (1 - model.l1_ratio) / model.C
    slopes = errors.T @ table + ridge * model.coef_
    breaches = np.where(model.coef_ == 0, np.maximum(np.abs(slopes) - lasso, 0), slopes + lasso * np.sign(model.coef_))
    return max(
        np.max(np.abs(breaches) / np.sqrt(table.power(2).sum(axis=0) + ridge + 1e-300)),
        abs(errors.sum(axis=0)).max() / len(y),
    )


@given(st.integers(0, 10_000), st.integers(2, 4), st.sampled_from([0, 0.3, 1]), st.integers(-3, 3), st.integers(1, 40))
def test_the_optimum_is_reached_in_any_units(seed, classes, l1_ratio, power, columns):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(60, columns)) + rng.normal(size=(60, 1))
    y = np.append(range(classes), (table[:, :1] * range(classes) + rng.gumbel(size=(60, classes))).argmax(1)[classes:])
    table = (table + rng.integers(2, size=columns) * 100) * 10.0 ** rng.integers(-4, 5, columns)
    assert violation(sy.LogisticRegression(C=10.0**power, l1_ratio=l1_ratio).fit(table, y), table, y) < 1e-5


@pytest.mark.parametrize("l1_ratio", [0, 0.05, 1])
@pytest.mark.parametrize(
    ("shape", "density", "classes"),
    [((800, 6000), 0.005, 2), ((800, 6000), 0.005, 4), ((400, 500), 1, 6), ((30_000, 8), 1, 3)],
)
def test_wide_and_long_tables_reach_the_optimum_on_any_threads(l1_ratio, shape, density, classes):
    table, rng = sparse.random_array(shape, density=density, rng=0, format="csr"), np.random.default_rng(0)
    y = (scale(table @ rng.normal(size=(shape[1], classes))) + rng.gumbel(size=(shape[0], classes))).argmax(axis=1)
    table = table.toarray() if density == 1 else table
    one, two = (sy.LogisticRegression(C=3, l1_ratio=l1_ratio, n_jobs=threads).fit(table, y) for threads in (1, 2))
    assert violation(one, table, y) < 2e-3
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.parametrize("model", [sy.Logit(), sy.LogisticRegression(), sy.LogisticRegression(l1_ratio=1)], ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_irrelevant_timestamp_does_no_harm(model, form):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=1000), rng.integers(3e7, size=1000)])
    y, stamped = table[:, 0] + rng.normal(size=1000) / 3 > 0, table + np.array([0, 1.7e9])
    assert model.fit(form(stamped), y).score(stamped, y) == pytest.approx(
        model.fit(table[:, :1], y).score(table[:, :1], y), abs=0.01
    )
    assert_allclose(
        model.fit(form(stamped), y).predict_proba(stamped), model.fit(table, y).predict_proba(table), atol=1e-8
    )


@pytest.mark.parametrize("kind", [sy.Logit, sy.LogisticRegression])
def test_a_class_without_weight_is_never_predicted(kind):
    table, live = WINE[:, :2], GRAPES > 0
    weighted, dropped = kind().fit(table, GRAPES, live), kind().fit(table[live], GRAPES[live])
    assert_allclose(weighted.predict_proba(table), np.pad(dropped.predict_proba(table), [(0, 0), (1, 0)]), atol=1e-9)
    assert weighted.intercept_[0] == -np.inf


def test_every_level_has_a_penalised_flag():
    frame = pd.DataFrame({"band": pd.qcut(X[:, 0], 15, labels=list("abcdefghijklmno")), "texture": X[:, 1]})
    ours, coded = sy.LogisticRegression().fit(frame, Y), pd.get_dummies(frame["band"]).assign(texture=X[:, 1])
    assert_allclose(ours.coef_, sy.LogisticRegression().fit(coded, Y).coef_)
    assert ours.coef_names_[:2] == ["band=a", "band=b"]


def test_the_older_spelling_of_penalties():
    for older, newer in (
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": None}, {"C": np.inf}),
        ({"penalty": "l2"}, {}),
    ):
        assert_array_equal(*(sy.LogisticRegression(**each).fit(X[:, :3], Y).coef_ for each in (older, newer)))
    unpenalised = sy.LogisticRegression(penalty=None).fit(WINE[:, :3], GRAPES).predict_proba(WINE[:, :3])
    assert_allclose(unpenalised, sy.Logit().fit(WINE[:, :3], GRAPES).predict_proba(WINE[:, :3]), atol=1e-7)
    for wrong in {"penalty": "l2", "l1_ratio": 0.5}, {"penalty": None, "C": 3}, {"intercept_scaling": 2}:
        with pytest.raises(ValueError, match=r"contradicts|never penalised"):
            sy.LogisticRegression(**wrong).fit(X, Y)


def test_warm_starts_save_steps_and_change_no_answer():
    cold, warm = sy.LogisticRegression(C=2).fit(X, Y), sy.LogisticRegression(warm_start=True).fit(X, Y)
    assert warm.set_params(C=2).fit(X, Y).n_iter_ < cold.n_iter_ - 3
    assert_allclose(warm.coef_, cold.coef_, atol=1e-6)
    assert_allclose(warm.fit(X, 1 - Y).coef_, -cold.coef_, atol=1e-6)
    assert warm.fit(WINE, GRAPES).coef_.shape == (3, 13)
    grid = {"C": [10, 0.01, 1, 0.1], "l1_ratio": [0, 1]}
    ours, theirs = (
        module.GridSearchCV(sy.LogisticRegression(), grid, scoring="neg_log_loss").fit(WINE, GRAPES).cv_results_
        for module in (sy, sklearn.model_selection)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=1e-6)
    steps = sy.GridSearchCV(cold, {"C": [1.9, 2]}, scoring=lambda model, X, y: model.n_iter_[0]).fit(X, Y).cv_results_
    assert steps["mean_test_score"][1] < steps["mean_test_score"][0] / 2


@pytest.mark.parametrize("kind", MODELS)
def test_bad_input_names_its_cause(kind):
    frame = pd.DataFrame({"city": list("ab") * 50, "size": X[:100, 0]})
    model = kind().fit(frame, Y[:100])
    for call in model.predict, lambda table: kind().fit(table, Y[:100]):
        with pytest.raises(ValueError, match="NaN in row 3, column 'size'"):
            call(frame.assign(size=np.where(np.arange(100) == 3, np.nan, 1)))
    with pytest.raises(ValueError, match="infinity in row 0, column 1"):
        kind().fit(X[:, :2], Y).predict([[1, np.inf]])
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0] = 0


@linux_only
def test_ctrl_c_stops_long_fits():
    script = """
        X, y = rng.normal(size=(12_000, 2500)), rng.integers(2, size=12_000)
        for model in synoro.LinearRegression(), synoro.Logit(), synoro.LogisticRegression(C=100, l1_ratio=1):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X, y)
            except KeyboardInterrupt:
                print([name for name in vars(model) if name.endswith("_")])
    """
    assert run(script) == "[]\n[]\n[]"
