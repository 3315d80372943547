"""Which estimators are calibrated, and on which rows."""

import numpy as np
import pytest
import synoro as sy
from scipy.special import expit
from sklearn import calibration, linear_model, naive_bayes, svm, tree
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from synoro.neural.network import Network
from synoro.svm.calibration import Calibration

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def make_table(row_count, seed=0, intercept=-1.0):
    """The first four columns are near copies, which makes naive Bayes overconfident."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=row_count)
    X = np.column_stack([signal[:, None] + 0.1 * rng.normal(size=(row_count, 4)), rng.normal(size=row_count)])
    return X, (rng.random(row_count) < expit(1.5 * signal + intercept)).astype(int)


@pytest.mark.parametrize(
    "model",
    [
        sy.NaiveBayes(),
        sy.DecisionTreeClassifier(),
        sy.KNeighborsClassifier(3),
        sy.RandomForestClassifier(50, random_state=0),
        sy.BaggingClassifier(random_state=0),
        sy.LogisticRegression(C=1e-4),
        sy.GridSearchCV(sy.LogisticRegression(), {"class_weight": [{1: 9}]}, cv=2),
        make_pipeline(sy.TableEncoder(), sy.NaiveBayes()),
        naive_bayes.GaussianNB(),
        tree.DecisionTreeClassifier(random_state=0),
    ],
    ids=repr,
)
def test_distorted_probabilities_are_calibrated(model):
    X, y = make_table(1500)
    X_test, y_test = make_table(6000, seed=1)
    wrapper = sy.CostSensitiveClassifier(model).fit(X, y)
    probabilities = wrapper.predict_proba(X_test)[:, 1]
    assert wrapper.calibrated_
    for is_selected in probabilities < y.mean(), probabilities >= y.mean():
        assert probabilities[is_selected].mean() == pytest.approx(y_test[is_selected].mean(), abs=0.05)


@pytest.mark.parametrize(
    "model",
    [
        sy.Logit(),
        sy.DecisionTreeClassifier(max_depth=2),
        sy.SVC(probability=True),
        sy.GridSearchCV(sy.LogisticRegression(), {"class_weight": [None]}, cv=2),
        make_pipeline(sy.TableEncoder(), linear_model.LogisticRegression()),
        calibration.CalibratedClassifierCV(sy.NaiveBayes(), cv=2),
    ],
    ids=repr,
)
def test_calibrated_probabilities_are_used_directly(model):
    assert not sy.CostSensitiveClassifier(model).fit(*make_table(200)).calibrated_


CONTAINERS = {
    "alone": lambda model: model,
    "pipeline": lambda model: make_pipeline(sy.TableEncoder(scale=None), model),
    "voting": lambda model: sy.VotingClassifier([("model", model)], voting="soft"),
}


@pytest.mark.parametrize("method", ["smote", "over"])
@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_svm_in_a_resampler_is_calibrated_on_real_rows_for_balanced_classes(wrap, method, monkeypatch):
    calibration_inputs = []
    original_method = Calibration.fit

    def record_inputs(sides, decisions, labels, weights):
        calibration_inputs.append((decisions, labels, weights))
        return original_method(sides, decisions, labels, weights)

    monkeypatch.setattr(Calibration, "fit", record_inputs)
    X = np.random.default_rng(0).normal(size=(300, 8))
    y = np.arange(300) % 6 == 0
    model = wrap(sy.SVC(C=100, gamma=0.5, probability=True, random_state=0))
    sy.ResampledClassifier(model, method=method, random_state=0).fit(X, y)
    [(decisions, labels, weights)] = calibration_inputs
    assert np.flatnonzero(weights).tolist() == list(range(300))
    assert np.bincount(labels, weights) == pytest.approx([250, 250])
    # The labels are noise, so only a leak from the added rows could rank them.
    assert sy.roc(y, decisions[:300, 0]).auc < 0.62


@pytest.mark.parametrize("method", ["smote", "over"])
@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_network_in_a_resampler_stops_early_on_real_rows(wrap, method, monkeypatch):
    scored_examples = []
    original_method = Network.judged

    def record_examples(network, examples, threads):
        scored_examples.append(examples)
        return original_method(network, examples, threads)

    monkeypatch.setattr(Network, "judged", record_examples)
    X, y = make_table(300, intercept=-2.5)
    model = wrap(sy.MLPClassifier(3, early_stopping=True, max_iter=1, random_state=0))
    sy.ResampledClassifier(model, method=method, random_state=0).fit(X, y)
    training_rows, validation_rows = ({tuple(row) for row in examples.table} for examples in scored_examples)
    assert len(validation_rows) == len(scored_examples[1].table) == 30
    assert validation_rows <= {tuple(row) for row in X} - training_rows


@pytest.mark.parametrize("method", ["smote", "over", "under"])
@pytest.mark.parametrize(
    ("model", "restore_priors"),
    [
        (sy.SVC(probability=True, random_state=0), True),
        (sy.CostSensitiveClassifier(sy.SVC(), {(1, 0): 2}), False),
        (sy.CostSensitiveClassifier(sy.Logit(), {(1, 0): 2}), False),
    ],
    ids=repr,
)
def test_probabilities_in_a_resampler_match_the_real_class_frequencies(model, restore_priors, method):
    X, y = make_table(800, intercept=-2.5)
    resampler = sy.ResampledClassifier(model, method=method, restore_priors=restore_priors, random_state=0).fit(X, y)
    X_test, _ = make_table(2000, seed=1)
    assert resampler.predict_proba(X_test)[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)


def test_third_party_calibration_in_a_resampler_is_rejected():
    with pytest.raises(ValueError, match="SVC validates on its own rows"):
        sy.ResampledClassifier(svm.SVC(probability=True)).fit(*make_table(100))


def test_compare_resamples_models_that_split_internally():
    models = {"svm": sy.SVC(probability=True), "costs": sy.CostSensitiveClassifier(sy.SVC(), {(1, 0): 3})}
    result = sy.compare(*make_table(300, intercept=-2), models, cv=2, resample="smote", explain=False)
    assert min(result["svm"]["auc"], result["costs"]["auc"]) > 0.65


def test_resampler_refuses_early_stopping_of_gradient_boosting():
    model = sy.ResampledClassifier(GradientBoostingClassifier(n_iter_no_change=3))
    with pytest.raises(ValueError, match="GradientBoostingClassifier validates on its own rows"):
        model.fit(np.arange(40.0)[:, None], np.arange(40) < 10)


def test_resampler_turns_off_automatic_early_stopping():
    X = np.random.default_rng(0).normal(size=(6000, 1))
    booster = HistGradientBoostingClassifier(max_iter=1)
    model = sy.ResampledClassifier(booster, method="over").fit(X, np.arange(6000) < 100)
    assert not model.model_.do_early_stopping_
    assert booster.early_stopping == "auto"


@pytest.mark.parametrize(("row_count", "expected_fit_count"), [(499, 6), (500, 4)])
def test_calibration_of_a_large_table_takes_three_folds(row_count, expected_fit_count):
    fitted_row_counts = []

    class CountingBayes(sy.NaiveBayes):
        def fit(self, X, y):
            fitted_row_counts.append(len(X))
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(row_count, 2))
    sy.CostSensitiveClassifier(CountingBayes(), n_jobs=1).fit(X, X[:, 0] > 0)
    assert len(fitted_row_counts) == expected_fit_count
