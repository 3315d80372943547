"""Resampling and costs."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin


class Witness(ClassifierMixin, BaseEstimator):
    """Keeps what it is fitted on, and reads its probabilities from the rows."""

    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)


def seen(X, y, **settings):
    witness = sy.ResampledClassifier(Witness(), random_state=0, **settings).fit(X, y).model_
    return witness.X_, witness.y_


def rare(rows=20_000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    chances = expit(2 * X[:, 0] - 3.5)
    return X, rng.random(rows) < chances, chances


def test_small_integers_stay_in_range_and_the_ratio_is_exact():
    X, y = np.random.default_rng(0).integers(100, 108, (60, 3), np.uint8), np.arange(60) >= 50
    table, labels = seen(X, y, ratio=0.58)
    assert (labels.sum(), len(labels)) == (29, 79)
    assert 100 <= table.min() < table.max() <= 107
    assert_array_equal(table[:60], X)
    assert [np.bincount(seen(X, y, method=method, ratio=0.5)[1]).tolist() for method in ("over", "under")] == [
        [50, 25],
        [20, 10],
    ]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_new_rows_lie_between_neighbours_however_few(form):
    X, y = np.array([[0, 0], [1, 2], [100, 0], [101, 2], [7, 7], *[[50, 50]] * 40]), np.repeat([0, 1, 2], [4, 1, 40])
    table, labels = seen(form(X), y, k_neighbors=1)
    table = sparse.csr_array(table).toarray()
    assert_allclose(table[labels == 1], 7)
    # Scaled by their ranges, the nearest rows are those 1 and 2 apart.
    assert_allclose(table[labels == 0, 0] % 100 * 2, table[labels == 0, 1], atol=1e-9)
    assert len(np.unique(seen(X[1:], y[1:])[0][:, 0])) > 35


def test_levels_flags_dates_and_gaps_are_real_ones():
    rng, y = np.random.default_rng(0), np.arange(200) < 20
    frame = pd.DataFrame(
        {
            "x": rng.integers(9, size=200),
            "city": np.where(y, rng.choice(["a", "b"], 200), "c"),
            "flag": rng.random(200) < 0.5,
        }
    )
    frame = frame.assign(day=pd.date_range("2020", periods=200), gappy=np.where(np.arange(200) % 3, 2.5, np.nan))
    new = seen(frame, y)[0][200:]
    assert set(new["city"]) == {"a", "b"}
    assert new["day"].isin(frame["day"][:20]).all()
    assert (new["flag"].dtype, set(new["gappy"].dropna())) == (bool, {2.5})
    assert new["x"].nunique() > 9


@pytest.mark.parametrize("method", ["smote", "over", "under"])
def test_priors_are_restored_on_request(method):
    X, y, chances = rare()
    plain, restored = (
        sy.ResampledClassifier(sy.Logit(), method=method, restore_priors=flag, random_state=0).fit(X, y)
        for flag in (False, True)
    )
    assert_array_equal(plain.predict(X), plain.model_.predict(X))
    assert plain.predict_proba(X)[:, 1].mean() > 0.25
    assert np.abs(restored.predict_proba(X)[:, 1] - chances).mean() < 0.01


def test_validation_of_resampling_does_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 5)), rng.random(1500) < 0.2
    result = sy.evaluate(sy.ResampledClassifier(sy.KNeighborsClassifier(), random_state=0), X, y)
    assert sy.roc(y, result.scores).auc == pytest.approx(0.5, abs=0.05)


def test_smote_raises_recall_on_mammography(data):
    frame = pd.read_parquet(data / "tables/mammography.parquet")
    y = frame.pop("target")
    is_rare, models = y == y.value_counts().idxmin(), [sy.Logit(), sy.ResampledClassifier(sy.Logit(), random_state=0)]
    plain, resampled = (np.mean((sy.evaluate(model, frame, y).predictions == y)[is_rare]) for model in models)
    assert plain < 0.65 < 0.8 < resampled


@pytest.mark.parametrize(("miss", "other"), [("bad", "good"), ("good", "bad")])
def test_the_decision_flips_at_one_in_eleven(miss, other):
    model = sy.CostSensitiveClassifier(Witness(), costs={(miss, other): 10}).fit(np.eye(2), ["bad", "good"])
    chances = np.array([1 / 11 - 1e-9, 1 / 11 + 1e-9])
    assert model.predict(np.column_stack([chances, 1 - chances])[:, :: 1 if miss == "bad" else -1]).tolist() == [
        other,
        miss,
    ]
    with pytest.raises(ValueError, match="no class 'Bad'"):
        model.set_params(costs={("Bad", "good"): 5}).fit(np.eye(2), ["bad", "good"])


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_very_rare_class_is_not_calibrated_on_its_own_training_rows(count):
    X, y = np.random.default_rng(0).normal(size=(2300, 10)), np.arange(300) < count
    model = sy.CostSensitiveClassifier(sy.SVC(class_weight="balanced")).fit(X[:300], y)
    assert 0.3 < model.predict_proba(X[300:])[:, 1].mean() / y.mean() < 3


def test_wrappers_in_an_order_that_would_leak_or_lose_the_costs_are_refused():
    X, y, _ = rare(500)
    careful = sy.CostSensitiveClassifier(sy.Logit(), {(True, False): 20})
    for model, message in [
        (sy.BaggingClassifier(careful), "outermost, or use voting='hard'"),
        (sy.StackingClassifier([("careful", careful)]), "outermost"),
        (sy.ResampledClassifier(careful, restore_priors=True), "outermost"),
        (sy.ResampledClassifier(sy.GridSearchCV(sy.SVC(), {"C": [1]})), "Put ResampledClassifier inside"),
        (sy.ResampledClassifier(sy.RandomForestClassifier(oob_score=True)), "Put ResampledClassifier inside"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, y)


def test_many_classes_by_hand():
    model = sy.CostSensitiveClassifier(Witness(), costs={("c", "a"): 10, ("a", "b"): 0.5}).fit(np.eye(3), list("abc"))
    assert_allclose(model.expected_costs([[0.6, 0.3, 0.1]]), [[0.3 + 1, 0.3 + 0.1, 0.6 + 0.3]])
    assert model.predict([[0.6, 0.3, 0.1]]) == "b"


@pytest.mark.parametrize(
    "member",
    [
        sy.SVC(kernel="linear", class_weight="balanced"),
        sy.LogisticRegression(class_weight={True: 20}),
        sy.ResampledClassifier(sy.Logit(), random_state=0),
        sy.BaggingClassifier(sy.ResampledClassifier(sy.Logit(), method="under"), random_state=0),
        sy.AdaBoostClassifier(),
        sy.GridSearchCV(sy.NaiveBayes(), {"priors": ["uniform"]}),
        sy.NaiveBayes(priors="uniform"),
    ],
    ids=repr,
)
def test_distorted_scores_are_calibrated_to_the_real_shares(member):
    X, y, chances = rare(6000)
    model = sy.CostSensitiveClassifier(member, costs={(True, False): 4}).fit(X, y)
    assert model.calibrated_
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.02
    assert np.mean(model.predict(X) == (chances > 0.2)) > 0.97
