"""scikit-learn's global output setting and metadata routing, over every estimator."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, metrics, model_selection
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from synoro._utils.introspection import accepts_sample_weight, uses_groups
from test_grid import ALL, MEMBERS, among, answer, table

pytestmark = pytest.mark.filterwarnings("error", "ignore::sklearn.exceptions.ConvergenceWarning")

ESTIMATORS = [
    *(model for model in ALL if not isinstance(model, sy.TableEncoder)),
    sy.SVC(probability=True, random_state=0),
    sy.StackingClassifier(MEMBERS, passthrough=True),
    sy.CostSensitiveClassifier(sy.SVC()),
    sy.ClusterClassifier(),
    sy.SequentialClassifier(sy.NaiveBayes()),
]
WEIGHTS = 1.0 + np.arange(120) % 3
GROUPS = np.arange(120) // 4


def get_fit_params(model):
    weights = {"sample_weight": WEIGHTS} if accepts_sample_weight(model) else {}
    return weights | ({"groups": GROUPS} if uses_groups(model) else {})


@pytest.mark.parametrize("config", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}], ids=str)
@among(ESTIMATORS)
def test_global_configuration_changes_no_prediction(model, config):
    X, y = table(model)
    tables = [X, pd.DataFrame({"x": X[:, 0], "housing": np.where(X[:, 1] > 0, "own", "rent")})]
    if get_tags(model).input_tags.sparse:
        tables.append(sparse.csr_array(X))
    for X in tables:
        reference = clone(model).fit(X, y, **get_fit_params(model))
        expected = answer(reference, X)
        with config_context(**config):
            assert_array_equal(answer(clone(model).fit(X, y, **get_fit_params(model)), X), expected)
            assert_array_equal(answer(reference, X), expected)


@pytest.mark.parametrize("config", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}], ids=str)
def test_global_configuration_changes_no_comparison(config):
    X, y = table(sy.SVC())

    def compute_score():
        options = {"cv": 2, "groups": GROUPS, "costs": {("bad", "good"): 2}, "explain": False}
        return sy.compare(sparse.csr_array(X), y, ["bayes", "logistic"], **options).best_score

    expected = compute_score()
    with config_context(**config):
        assert compute_score() == expected


@among([model for model in ESTIMATORS if accepts_sample_weight(model) and is_classifier(model)])
def test_sklearn_routes_metadata_to_the_estimator(model):
    X, y = table(model)
    train, test = np.arange(80), np.arange(80, 120)
    fit_params = get_fit_params(model)
    training_params = {name: values[train] for name, values in fit_params.items()}
    expected = answer(clone(model).fit(X[train], y[train], **training_params), X[test])
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(model).set_fit_request(sample_weight=True))
        scorer = metrics.make_scorer(metrics.accuracy_score).set_score_request(sample_weight=False)
        search = model_selection.GridSearchCV(pipeline, {}, scoring=scorer, cv=model_selection.StratifiedGroupKFold(2))
        params = {"sample_weight": WEIGHTS, "groups": GROUPS}
        results = model_selection.cross_validate(
            search, X, y, cv=[(train, test)], scoring=scorer, params=params, return_estimator=True
        )
    assert_array_equal(answer(results["estimator"][0], X[test]), expected)


META_ESTIMATORS = {
    "voting": lambda model: sy.VotingClassifier([("model", model)], voting="soft"),
    "bagging": lambda model: sy.BaggingClassifier(model, 1, bootstrap=False),
    "costs": sy.CostSensitiveClassifier,
    "resampling": lambda model: sy.ResampledClassifier(model, ratio=0.01),
    "clusters": lambda model: sy.ClusterClassifier(model, max_removed=0),
    "selected ensemble": lambda model: sy.SelectedEnsemble([model], cv=2, n_iter=2),
    "grid search": lambda model: sy.GridSearchCV(model, {}, cv=2),
    "evolutionary search": lambda model: sy.EvolutionarySearchCV(model, {"C": [1.0]}, cv=2),
}


@pytest.mark.parametrize("request_value", [True, False, "fit_weight"])
@pytest.mark.parametrize("wrap", META_ESTIMATORS.values(), ids=META_ESTIMATORS)
def test_meta_estimator_follows_the_request_of_its_member(wrap, request_value):
    X, y = table(sy.SVC())
    expected = sy.LogisticRegression().fit(X, y, WEIGHTS if request_value else None).predict_proba(X)
    name = request_value if isinstance(request_value, str) else "sample_weight"
    with config_context(enable_metadata_routing=True):
        member = sy.LogisticRegression().set_fit_request(sample_weight=request_value)
        pipeline = make_pipeline(wrap(member)).fit(X, y, **{name: WEIGHTS})
    assert_allclose(pipeline.predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize("wrap", META_ESTIMATORS.values(), ids=META_ESTIMATORS)
def test_metadata_that_nothing_requests_is_rejected(wrap):
    with config_context(enable_metadata_routing=True), pytest.raises(TypeError, match="fit_weight"):
        wrap(sy.LogisticRegression()).fit(*table(sy.SVC()), fit_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("requests", "uses_default_scorer"),
    [((True, False, False), False), ((False, False, "score_weight"), False), ((False, True, True), True)],
)
def test_grid_search_follows_requests_as_sklearn_does(requests, uses_default_scorer):
    X, y = table(sy.SVC())
    scaler_request, model_request, score_request = requests
    params = {"score_weight" if score_request == "score_weight" else "sample_weight": np.where(y == "bad", 9.0, 1.0)}
    with config_context(enable_metadata_routing=True):
        model = sy.LogisticRegression().set_fit_request(sample_weight=model_request)
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=scaler_request),
            model.set_score_request(sample_weight=score_request),
        )
        scorer = metrics.get_scorer("neg_log_loss").set_score_request(sample_weight=score_request)
        options = {"scoring": None if uses_default_scorer else scorer, "cv": 3}
        expected, actual = (
            search_class(pipeline, {"logisticregression__C": [0.02]}, **options).fit(X, y, **params).best_score_
            for search_class in (model_selection.GridSearchCV, sy.GridSearchCV)
        )
    assert actual == pytest.approx(expected, rel=1e-4)
