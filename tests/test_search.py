"""GridSearchCV and the curves give scikit-learn's results."""

import pickle

import numpy as np
import pytest
import sklearn.svm
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 5))
VALUES = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=150)
Y = (VALUES > 1).astype(int)


@parametrize_with_checks(
    [
        sy.GridSearchCV(sy.SVC(), {"C": [0.1, 1]}, cv=2, error_score="raise"),
        sy.GridSearchCV(sy.KNeighborsRegressor(), {"n_neighbors": [1, 2]}, cv=2, error_score="raise"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "grid", "y", "keywords", "params"),
    [
        (LogisticRegression(), {"C": [0.01, 1, 100]}, Y, {"return_train_score": True}, {}),
        (Ridge(), [{"alpha": [1, 99.0]}, {"solver": ["svd"]}], VALUES, {}, {"sample_weight": rng.random(150)}),
        (LogisticRegression(), {"C": [0.01, 1]}, Y, {"scoring": ["roc_auc", "accuracy"], "refit": "roc_auc"}, {}),
        (
            LogisticRegression(),
            {"C": [0.01, 1]},
            Y,
            {"cv": ms.GroupKFold(3), "refit": lambda results: 0},
            {"groups": np.arange(150) // 9},
        ),
        (
            make_pipeline(StandardScaler(), Ridge()),
            {"standardscaler": [MinMaxScaler(), "passthrough"], "ridge__alpha": [1, 9]},
            VALUES,
            {"scoring": lambda model, X, y: -np.abs(model[-1].predict(model[:-1].transform(X)) - y).mean()},
            {},
        ),
        (KMeans(random_state=0), {"n_clusters": [2, 3]}, None, {}, {}),
        (
            sy.KNeighborsClassifier(),
            {"n_neighbors": [9, 1, 4], "weights": ["uniform", "distance"], "p": [1, 2]},
            Y,
            {"scoring": "neg_brier_score", "return_train_score": True},
            {},
        ),
        (sy.KNeighborsRegressor(), {"n_neighbors": [2, 7]}, X[:, :2], {}, {}),
    ],
)
def test_results_are_scikit_learns(model, grid, y, keywords, params):
    ours, theirs = (module.GridSearchCV(model, grid, **keywords).fit(X, y, **params) for module in (sy, ms))
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if name.startswith("param_"):
            assert (ours.cv_results_[name].dtype, ours.cv_results_[name].tolist()) == (
                expected.dtype,
                expected.tolist(),
            )
        elif name != "params" and "time" not in name:
            assert_allclose(ours.cv_results_[name], expected, atol=1e-12, err_msg=name)
    assert type(ours.scorer_) is type(theirs.scorer_)
    assert {name for name in [*vars(ours), "scorer_"] if name.endswith("_")} == {
        name for name in vars(theirs) if name.endswith("_")
    } - {"feature_names_in_"}
    assert ours.best_params_ == theirs.best_params_
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_a_precomputed_kernel_is_split_both_ways():
    ours = sy.GridSearchCV(sy.SVC(kernel="precomputed", tol=1e-6), {"C": [0.01, 1]}).fit(X @ X.T, Y)
    theirs = ms.GridSearchCV(sklearn.svm.SVC(kernel="linear", tol=1e-6), {"C": [0.01, 1]}).fit(X, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_a_failed_fit_is_named_and_never_averaged_away():
    cv = [(np.arange(100), np.arange(100, 150)), (np.arange(30), np.arange(100, 150))]
    search = sy.GridSearchCV(sy.KNeighborsClassifier(), {"n_neighbors": [40, 3]}, cv=cv)
    with pytest.warns(FitFailedWarning, match=r"(?s)1 of 4 fits failed.*n_neighbors=40\) on split 2 of 2"):
        results = search.fit(X, Y).cv_results_
    assert np.isnan(results["mean_test_score"]).tolist() == [True, False]
    assert (results["rank_test_score"].tolist(), search.best_params_) == ([2, 1], {"n_neighbors": 3})
    with pytest.raises(ValueError, match="n_samples_fit = 30"):
        search.set_params(error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*'C' parameter"):
        sy.GridSearchCV(sy.SVC(), {"C": ["large"]}).fit(X, Y)


def test_a_nested_estimate():
    search, cv = sy.GridSearchCV(sy.KNeighborsClassifier(), {"n_neighbors": [1, 5, 25]}), ms.KFold(4)
    expected = ms.cross_val_predict(ms.GridSearchCV(search.estimator, search.param_grid), X, Y, cv=cv)
    assert_array_equal(sy.evaluate(search, X, Y, cv).predictions, expected)


def test_the_frame_has_nadeau_and_bengios_interval(capsys):
    search = pickle.loads(pickle.dumps(sy.GridSearchCV(sy.SVC(), {"C": [0.01, 1]}, verbose=1).fit(X, Y)))
    best, scores = search.to_frame().iloc[0], [search.cv_results_[f"split{at}_test_score"][1] for at in range(5)]
    assert (best["score_high"] - best["score_low"]) / 2 == pytest.approx(
        2.776445 * np.std(scores, ddof=1) * (1 / 5 + 1 / 4) ** 0.5, rel=0.08
    )
    assert "10 of 10 fits" in capsys.readouterr().err


@pytest.mark.parametrize(
    "keywords", [{}, {"shuffle": True, "random_state": 0, "train_sizes": [20, 90], "scoring": "roc_auc"}]
)
def test_learning_curve(keywords):
    for ours, theirs in zip(
        *(module.learning_curve(LogisticRegression(), X, Y, **keywords) for module in (sy, ms)), strict=True
    ):
        assert_allclose(ours, theirs)


def test_validation_curve():
    keywords = {"param_name": "n_neighbors", "param_range": [1, 5, 50]}
    ours, theirs = (module.validation_curve(sy.KNeighborsRegressor(), X, VALUES, **keywords) for module in (sy, ms))
    assert_allclose(ours, theirs)
    assert pickle.loads(pickle.dumps(ours)).to_frame()["training"][1] == 1


@pytest.mark.parametrize("model", [Ridge(copy_X=False), make_pipeline(MinMaxScaler(), Ridge(copy_X=False))])
def test_a_model_that_writes_over_its_rows_harms_no_other(model):
    grid = {"ridge__alpha" if hasattr(model, "steps") else "alpha": [1, 1, 1]}
    assert len(set(sy.GridSearchCV(model, grid).fit(X + 5, VALUES).cv_results_["mean_test_score"])) == 1


def test_a_nested_search_whose_steps_write_over_their_rows_harms_no_other():
    def scores(copy):
        steps = make_pipeline(MinMaxScaler(copy=copy), sy.SVR())
        inner = sy.GridSearchCV(steps, {"svr__C": [1]}, cv=2)
        return sy.GridSearchCV(inner, {"cv": [2, 2, 3]}, n_jobs=1).fit(X + 5, VALUES).cv_results_["mean_test_score"]

    assert_allclose(scores(copy=False), scores(copy=True))


def test_a_perfect_score_has_an_interval_and_accuracy_needs_classes():
    best = sy.GridSearchCV(sy.SVC(), {"C": [1]}).fit(X + 20 * Y[:, None], Y).to_frame().iloc[0]
    assert 0.85 < best["score_low"] < best["score"] == best["score_high"] == 1
    with pytest.raises(ValueError, match="continuous"):
        sy.GridSearchCV(sy.SVR(), {"C": [1]}, scoring="accuracy").fit(X, VALUES)
