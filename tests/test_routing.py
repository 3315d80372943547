"""`groups` and `sample_weight` reach every inner split, step and scorer, through any nesting."""

import numpy as np
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import calibration, ensemble, linear_model, metrics, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synoro._utils.routing import fit_estimator, route_fit_params
from synoro.neural.network import Network

pytestmark = pytest.mark.filterwarnings("error", "ignore::sklearn.exceptions.ConvergenceWarning")

GROUPS = np.arange(30).repeat(4)
RNG = np.random.default_rng(0)
Y = (np.arange(30) % 3 == 0).astype(int)[GROUPS]
# The first column identifies the group.
X = np.column_stack([GROUPS, 2 * Y + RNG.normal(size=120), RNG.normal(size=120)])
WEIGHTS = RNG.integers(1, 5, 120).astype(float)


class LeakDetector(ClassifierMixin, BaseEstimator):
    """Records, for each prediction, whether it includes a group from the training rows."""

    leaks = []  # noqa: RUF012 (shared by the clones)

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.training_groups_ = set(X[:, 0])
        return self

    def predict_proba(self, X):
        self.leaks.append(bool(self.training_groups_ & set(X[:, 0])))
        probabilities = 1 / (1 + np.exp(1 - X[:, 1]))
        return np.column_stack([1 - probabilities, probabilities])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class StatelessTransformer(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X + 0.0


@pytest.fixture
def leaks():
    LeakDetector.leaks.clear()
    return LeakDetector.leaks


SPLITTING_ESTIMATORS = {
    "stacking": lambda model: sy.StackingClassifier([("model", model)], cv=2),
    "weighted voting": lambda model: sy.VotingClassifier([("model", model)], voting="weighted"),
    "weighted bagging": lambda model: sy.BaggingClassifier(model, 4, voting="weighted", random_state=0),
    "costs": sy.CostSensitiveClassifier,
    "grid search": lambda model: sy.GridSearchCV(model, {}, cv=3),
    "evolutionary search": lambda model: sy.EvolutionarySearchCV(model, {"unused": [0, 1]}, n_iter=2, cv=3),
    "selected ensemble": lambda model: sy.SelectedEnsemble([model], cv=2, n_iter=2),
    "sequential": lambda model: sy.SequentialClassifier(model, cv=2),
    "sklearn search": lambda model: model_selection.GridSearchCV(model, {}, cv=3),
    "sklearn calibration": lambda model: calibration.CalibratedClassifierCV(model, cv=3),
    "sklearn threshold": lambda model: model_selection.TunedThresholdClassifierCV(model, cv=3, thresholds=3),
    "sklearn stacking": lambda model: ensemble.StackingClassifier([("model", model)], cv=3),
}
CONTAINERS = {
    "pipeline": lambda model: make_pipeline(StatelessTransformer(), make_pipeline("passthrough", model)),
    "voting": lambda model: sy.VotingClassifier([("model", model)]),
    "bagging": lambda model: sy.BaggingClassifier(model, 2, random_state=0),
    "uncalibrated costs": lambda model: sy.CostSensitiveClassifier(model, calibrate=False),
    "clusters": sy.ClusterClassifier,
    "undersampling": lambda model: sy.ResampledClassifier(model, method="under", random_state=0),
    "search": lambda model: sy.GridSearchCV(model, {}, cv=2),
    "sklearn voting": lambda model: ensemble.VotingClassifier([("model", model)]),
    "sklearn search": lambda model: model_selection.GridSearchCV(model, {}, cv=2),
}


def parametrize_over(factories):
    return pytest.mark.parametrize("wrap", factories.values(), ids=factories)


def fit_with_groups(model, groups, are_inferred=False):
    fit_params = route_fit_params(model, groups=groups, groups_are_inferred=are_inferred)
    return fit_estimator(clone(model), X, Y, fit_params)


@pytest.mark.parametrize("are_inferred", [False, True])
@parametrize_over(SPLITTING_ESTIMATORS)
def test_groups_reach_the_inner_splits(wrap, are_inferred, leaks):
    fit_with_groups(wrap(LeakDetector()), GROUPS, are_inferred)
    assert set(leaks) == {False}


@pytest.mark.parametrize("inner", ["stacking", "sklearn calibration"])
@parametrize_over(CONTAINERS)
def test_groups_reach_nested_inner_splits(wrap, inner, leaks):
    fit_with_groups(wrap(SPLITTING_ESTIMATORS[inner](LeakDetector())), GROUPS)
    assert set(leaks) == {False}


def test_groups_reach_a_step_before_the_last(leaks):
    stack = SPLITTING_ESTIMATORS["stacking"](LeakDetector())
    fit_with_groups(make_pipeline(stack, sy.LogisticRegression()), GROUPS)
    # After its two folds, the stack transforms its training rows.
    assert leaks == [False, False, True]


def test_groups_reach_the_inner_splits_of_curves(leaks):
    stack = SPLITTING_ESTIMATORS["stacking"](LeakDetector())
    options = {"groups": GROUPS, "cv": 2, "scoring": lambda model, X, y: 0.0}
    sy.learning_curve(stack, X, Y, train_sizes=[1.0], **options)
    sy.validation_curve(stack, X, Y, param_name="passthrough", param_range=[False], **options)
    assert leaks == [False] * 8


@pytest.mark.parametrize("bag_class", [sy.BaggingClassifier, sy.AdaBoostClassifier])
def test_bootstrap_copies_of_a_row_stay_on_one_side(bag_class):
    distances = []

    def record_distance(model, X, y):
        distances.append(model.kneighbors(X, 1)[0].min())
        return 0.0

    search = sy.GridSearchCV(sy.KNeighborsClassifier(1), {}, scoring=record_distance)
    bag_class(search, n_estimators=2, random_state=0).fit(X, Y)
    assert min(distances) > 0


@pytest.mark.parametrize("groups", [np.zeros(120), Y, np.arange(120) // 60, np.where(Y, 0, GROUPS)])
@parametrize_over(
    {
        **SPLITTING_ESTIMATORS,
        "search by AUC": lambda model: sy.GridSearchCV(model, {}, scoring="roc_auc"),
        "evolution by AUC": lambda model: sy.EvolutionarySearchCV(model, {"unused": [0]}, scoring="roc_auc"),
        "svm": lambda _: sy.SVC(probability=True),
        "network": lambda _: sy.MLPClassifier(3, early_stopping=True, max_iter=2, random_state=0),
    }
)
def test_few_inferred_groups_cause_no_error_or_warning(wrap, groups):
    assert len(fit_with_groups(wrap(LeakDetector()), groups, are_inferred=True).predict(X)) == 120


@pytest.mark.parametrize("search_class", [sy.GridSearchCV, model_selection.GridSearchCV])
def test_splitter_that_ignores_groups_rejects_given_ones_and_never_gets_inferred_ones(search_class):
    splitter = model_selection.KFold(3, shuffle=True, random_state=0)
    search = search_class(sy.LogisticRegression(), {"C": [1]}, cv=splitter)
    with pytest.raises(ValueError, match="on both sides"):
        fit_with_groups(search, GROUPS)
    assert fit_with_groups(search, GROUPS, are_inferred=True).best_score_ == clone(search).fit(X, Y).best_score_


@pytest.mark.parametrize(
    "model",
    [
        sy.SVC(probability=True),
        sy.MLPClassifier(early_stopping=True),
        *(SPLITTING_ESTIMATORS[name](sy.NaiveBayes()) for name in ("stacking", "costs", "weighted bagging")),
    ],
    ids=lambda model: type(model).__name__,
)
def test_single_given_group_is_rejected(model):
    with pytest.raises(ValueError, match="No group can be held out"):
        clone(model).fit(X, Y, groups=np.zeros(120))


def test_groups_that_a_meta_estimator_cannot_forward_are_rejected():
    model = ensemble.AdaBoostClassifier(sy.SVC(probability=True), n_estimators=1)
    with pytest.raises(ValueError, match="AdaBoostClassifier cannot pass groups"):
        fit_with_groups(model, GROUPS)


def test_third_party_cv_parameter_is_restored_after_the_fit():
    assert fit_with_groups(calibration.CalibratedClassifierCV(sy.SVC(), cv=3), GROUPS).cv == 3


@pytest.mark.parametrize("model", [sy.SVC(C=100, gamma=5), sy.NuSVC(gamma=5)], ids=repr)
def test_svm_calibration_with_groups_is_not_confident_about_noise(model):
    table = np.random.default_rng(1).normal(size=(30, 3))[GROUPS]
    model = clone(model).set_params(probability=True, random_state=0)
    assert model.fit(table, Y).predict_proba(table)[Y == 1, 1].mean() > 0.9
    assert np.abs(model.fit(table, Y, groups=GROUPS).predict_proba(table + 100)[:, 1] - Y.mean()).max() < 0.15


@pytest.mark.parametrize("network_class", [sy.MLPClassifier, sy.MLPRegressor])
def test_early_stopping_validates_on_whole_groups(network_class, monkeypatch):
    scored_tables = []
    original_method = Network.judged

    def record_table(network, examples, threads):
        scored_tables.append(examples.table)
        return original_method(network, examples, threads)

    monkeypatch.setattr(Network, "judged", record_table)
    network_class(3, early_stopping=True, max_iter=1, random_state=0).fit(X, Y, groups=GROUPS)
    assert np.unique(scored_tables[-1][:, 0], return_counts=True)[1].tolist() == [4, 4, 4]


@pytest.mark.parametrize("bag_class", [sy.BaggingClassifier, sy.BaggingRegressor])
def test_out_of_bag_score_with_groups_does_not_reward_memorized_groups(bag_class):
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(6)
    table = rng.normal(size=(100, 3))[groups]
    y = rng.integers(2, size=100)[groups]
    bag = bag_class(n_estimators=30, oob_score=True, random_state=0)
    assert bag.fit(table, y).oob_score_ > 0.9
    assert bag.fit(table, y, groups=groups).oob_score_ < 0.65


def make_scaled_model():
    return make_pipeline(StandardScaler(), linear_model.LogisticRegression(C=0.01))


def fit_scaled_model(table, y, weights):
    step_weights = {"standardscaler__sample_weight": weights, "logisticregression__sample_weight": weights}
    return make_scaled_model().fit(table, y, **step_weights)


@parametrize_over(
    {
        "voting": lambda model: sy.VotingClassifier([("model", model)], voting="soft"),
        "bagging": lambda model: sy.BaggingClassifier(model, 1, bootstrap=False),
        "costs": lambda model: sy.CostSensitiveClassifier(model, calibrate=False),
        "search": lambda model: sy.GridSearchCV(model, {}, cv=2),
        "pipeline": lambda model: make_pipeline(StatelessTransformer(), model),
        "columns": lambda model: make_pipeline(make_column_transformer((model[0], [0, 1, 2])), model[1]),
        "sklearn voting": lambda model: ensemble.VotingClassifier([("model", model)], voting="soft"),
        "sklearn search": lambda model: model_selection.GridSearchCV(model, {}, cv=2, scoring="accuracy"),
        "sklearn threshold": lambda model: model_selection.TunedThresholdClassifierCV(model, cv=2, thresholds=3),
    }
)
def test_weights_reach_every_pipeline_step(wrap):
    model = wrap(make_scaled_model())
    fit_estimator(model, X, Y, route_fit_params(model, sample_weight=WEIGHTS))
    assert_allclose(model.predict_proba(X), fit_scaled_model(X, Y, WEIGHTS).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("scoring", [None, "accuracy", "balanced_accuracy"])
def test_searches_and_curves_over_a_pipeline_score_with_weights(scoring):
    train, test = np.arange(80), np.arange(80, 120)
    weights = WEIGHTS * (1 + Y)
    reference = fit_scaled_model(X[train], Y[train], weights[train])
    scorer = metrics.get_scorer(scoring or "accuracy")
    expected = scorer(reference, X[test], Y[test], sample_weight=weights[test])
    options = {"cv": [(train, test)], "scoring": scoring}
    grid = {"logisticregression__C": [0.01]}
    for search_class in sy.GridSearchCV, sy.EvolutionarySearchCV:
        search = search_class(make_scaled_model(), grid, **options).fit(X, Y, sample_weight=weights)
        assert search.best_score_ == pytest.approx(expected)
    curve = sy.learning_curve(make_scaled_model(), X, Y, train_sizes=[80], params={"sample_weight": weights}, **options)
    assert curve.test_scores.item() == pytest.approx(expected)


def test_search_scores_every_fold_when_a_run_of_rows_has_no_weight():
    search = sy.GridSearchCV(sy.LogisticRegression(), {"C": [1]}).fit(X, Y, sample_weight=np.arange(120) >= 60)
    assert np.isfinite(search.best_score_)


@parametrize_over({name: wrap for name, wrap in CONTAINERS.items() if name != "bagging"})
def test_weights_that_a_nested_predictor_would_ignore_are_rejected(wrap):
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        sy.evaluate(wrap(sy.KNeighborsClassifier()), X, Y, sample_weight=WEIGHTS)


THIRD_PARTY_MODELS = {
    "voting": ensemble.VotingClassifier([("logit", sy.LogisticRegression())], voting="soft"),
    "threshold": model_selection.TunedThresholdClassifierCV(sy.LogisticRegression(), cv=2, thresholds=5),
    "calibration": calibration.CalibratedClassifierCV(sy.SVC(kernel="linear"), cv=2),
    "frozen": FrozenEstimator(sy.LogisticRegression().fit(X, Y)),
    "stateless step": make_pipeline(StatelessTransformer(), sy.LogisticRegression()),
}


@pytest.mark.parametrize("model", THIRD_PARTY_MODELS.values(), ids=THIRD_PARTY_MODELS)
def test_third_party_meta_estimator_works_in_validation_and_in_wrappers(model):
    assert sy.evaluate(model, X, Y, cv=2, groups=GROUPS, sample_weight=WEIGHTS)["auc"] > 0.6
    assert sy.compare(X, Y, {"model": model}, cv=2, groups=GROUPS, costs={(1, 0): 2})["model"]["auc"] > 0.6
    wrappers = [SPLITTING_ESTIMATORS[name] for name in ("stacking", "weighted bagging", "costs", "selected ensemble")]
    for wrap in *wrappers, sy.ClusterClassifier, CONTAINERS["undersampling"], CONTAINERS["search"]:
        assert wrap(model).fit(X, Y, sample_weight=WEIGHTS, groups=GROUPS).score(X, Y) > 0.55


def test_weights_and_groups_reach_a_regressor_inside_a_target_transformer():
    model = TransformedTargetRegressor(linear_model.RidgeCV(alphas=[10.0]))
    fit_estimator(model, X, Y, route_fit_params(model, sample_weight=WEIGHTS, groups=GROUPS))
    assert_allclose(model.predict(X), linear_model.Ridge(10.0).fit(X, Y, WEIGHTS).predict(X))


def test_compare_gives_a_frozen_estimator_the_unscaled_table():
    frozen = THIRD_PARTY_MODELS["frozen"]
    assert_array_equal(
        sy.compare(X, Y, {"frozen": frozen}, cv=2, groups=GROUPS)["frozen"].predictions, frozen.predict(X)
    )
