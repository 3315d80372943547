"""Each validation scheme against fitting by hand, and the honesty of what it reports."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
VALUES = X[:, 0] + rng.normal(size=90)
Y = np.where(VALUES > 0.3, "bad", "good")
GROUPS = np.arange(90) // 6


@pytest.mark.parametrize(
    ("keywords", "splitter"),
    [
        ({}, ms.StratifiedKFold(10, shuffle=True, random_state=0)),
        ({"cv": 4, "stratify": False, "random_state": 3}, ms.KFold(4, shuffle=True, random_state=3)),
        ({"cv": 3, "repeats": 2}, ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)),
        ({"cv": "holdout"}, ms.StratifiedShuffleSplit(1, test_size=30, random_state=0)),
        ({"cv": "subsampling", "repeats": 4}, ms.StratifiedShuffleSplit(4, test_size=30, random_state=0)),
        ({"cv": "leave-one-out"}, ms.LeaveOneOut()),
        ({"cv": "loo", "groups": GROUPS}, ms.LeaveOneGroupOut()),
        ({"cv": 5, "groups": GROUPS}, ms.StratifiedGroupKFold(5, shuffle=True, random_state=0)),
        ({"cv": ms.TimeSeriesSplit(3)}, ms.TimeSeriesSplit(3)),
    ],
)
def test_schemes(keywords, splitter):
    result, parts = sy.evaluate(LogisticRegression(), X, Y, **keywords), []
    for train, test in splitter.split(X, Y, keywords.get("groups")):
        model, test = LogisticRegression().fit(X[train], Y[train]), np.sort(test)
        parts.append(
            pd.DataFrame(
                {"row": test, "predicted": model.predict(X[test]), "score": model.predict_proba(X[test])[:, 1]}
            )
        )
    assert_allclose(result.folds["accuracy"], [np.mean(part.predicted == Y[part.row]) for part in parts])
    pooled = pd.concat(parts)
    assert result.held_out["row"].tolist() == pooled.row.tolist()
    if all(Y[part.row].tolist().count("bad") in range(1, len(part)) for part in parts):
        pair_counts = [np.sum(Y[part.row] == "bad") * np.sum(Y[part.row] == "good") for part in parts]
        fold_aucs = [metrics.roc_auc_score(Y[part.row], part.score) for part in parts]
        assert result["auc"] == pytest.approx(np.average(fold_aucs, weights=pair_counts))
    assert result["f1"] == pytest.approx(metrics.f1_score(Y[pooled.row], pooled.predicted, pos_label="bad"))
    assert result["log_loss"] == pytest.approx(metrics.log_loss(Y[pooled.row], pooled.score))
    first = pooled.drop_duplicates("row").sort_values("row")
    assert (result.rows.tolist(), result.predictions.tolist()) == (first.row.tolist(), first.predicted.tolist())
    assert_allclose(result.scores, 1 - first.score)
    assert not result.optimistic


def test_training_rows_and_a_test_table():
    model = sy.KNeighborsClassifier(1)
    own = sy.evaluate(model, X, Y, "training")
    assert own["accuracy"] == 1
    assert own.optimistic
    assert "optimistic" in str(own)
    result = sy.evaluate(model, X[:60], Y[:60], test=(X[60:], Y[60:]), positive="bad", costs={("bad", "good"): 5})
    matrix = sy.ConfusionMatrix(Y[60:], clone(model).fit(X[:60], Y[:60]).predict(X[60:]))
    assert_array_equal(result.confusion.counts, matrix.counts)
    assert_allclose(
        [result["recall"], result["cost"], result.training["accuracy"]],
        [matrix.recall("bad"), matrix.cost({("bad", "good"): 5}), 1],
    )
    assert_allclose(result.interval(), matrix.interval(), atol=0.02)
    assert result.roc.auc == pytest.approx(result["auc"])


def test_a_weighted_regression_through_a_pipeline():
    weights, cv = rng.random(90), ms.KFold(3)
    model = make_pipeline(sy.TableEncoder(), Ridge())
    result = pickle.loads(pickle.dumps(sy.evaluate(model, X, VALUES, cv, sample_weight=weights)))
    expected = ms.cross_val_predict(model, X, VALUES, cv=cv, params={"ridge__sample_weight": weights})
    assert_allclose(result.predictions, expected)
    assert result["r2"] == result.errors.r2 == pytest.approx(metrics.r2_score(VALUES, expected, sample_weight=weights))
    frame = result.to_frame()
    assert ((frame.low < frame.estimate) & (frame.estimate < frame.high)).all()
    assert result.training["mse"] < result["mse"]


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, pl.DataFrame, lambda table: pl.DataFrame(table).to_arrow(), sparse.coo_array, np.ndarray.tolist],
)
def test_any_table(form):
    assert_array_equal(
        sy.evaluate(sy.SVC(), form(X), pd.Series(Y, np.arange(90)[::-1])).predictions,
        sy.evaluate(sy.SVC(), X, Y).predictions,
    )


@pytest.mark.parametrize("k", [1, 9])
def test_the_bootstrap_by_efron_and_tibshirani(k):
    model, errors = sy.KNeighborsClassifier(k), np.full((20, 90), np.nan)
    for draw, (train, test) in enumerate(sy.Bootstrap(20).split(X)):
        assert (len(train), set(test)) == (90, set(range(90)) - set(train))
        errors[draw, test] = clone(model).fit(X[train], Y[train]).predict(X[test]) != Y[test]
    fitted = clone(model).fit(X, Y).predict(X)
    out_of_bag, apparent, chance = (
        np.nanmean(errors, axis=0).mean(),
        np.mean(fitted != Y),
        np.mean(fitted != Y[:, None]),
    )
    weight = 0.632 / (1 - 0.368 * (out_of_bag - apparent) / (chance - apparent))
    for method, share in ("oob", 1), (".632", 0.632), (".632+", weight):
        assert 1 - sy.evaluate(model, X, Y, sy.Bootstrap(20, method))["accuracy"] == pytest.approx(
            share * out_of_bag + (1 - share) * apparent
        )


def test_the_bootstrap_draws_whole_groups():
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in sy.Bootstrap().split(X, groups=GROUPS))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(sy.TableEncoder(), SelectKBest(k=5), sy.SVC()),
        sy.GridSearchCV(
            make_pipeline(sy.TableEncoder(), sy.SVC()), {"svc__C": [0.1, 10, 1000], "svc__gamma": [1e-3, 1]}, cv=3
        ),
        make_pipeline(sy.TableEncoder(), sy.KNeighborsClassifier(feature_weights="mutual_information")),
        make_pipeline(sy.TableEncoder(), SelectKBest(k=5), LogisticRegression()),
    ],
    ids=["selecting", "tuning", "weighting", "another library"],
)
def test_nothing_leaks_on_coin_flips(model):
    rng = np.random.default_rng(1)
    tables = np.where(rng.random((12, 120, 150)) < 0.1, np.nan, rng.integers(100, size=(12, 120, 150)))
    aucs = [sy.evaluate(model, table, rng.integers(2, size=120), 5)["auc"] for table in tables]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("model", "absent"), [(sy.KNeighborsClassifier(), 0), (sy.SVC(), -np.inf)])
def test_columns_follow_all_the_classes_when_a_fold_lacks_one(model, absent):
    y = np.repeat(["a", "b", "c"], [2, 30, 30])
    result = sy.evaluate(
        model, X[:62] + 9 * (y == "c")[:, None], y, [(range(2, 62, 2), [0, 1, 3, 61]), (range(61), [61])]
    )
    assert result.scores[:, 0].tolist() == [absent] * 4
    assert result.scores.argmax(axis=1).tolist() == [1, 1, 1, 2]
    assert np.isfinite(result["auc"])


def test_a_one_class_fold_is_never_averaged_in():
    result = sy.evaluate(sy.SVC(), X, Y, "leave-one-out")
    assert result.folds["auc"].isna().all()
    assert result.interval("auc").low < metrics.roc_auc_score(Y == "bad", result.scores) < result.interval("auc").high
    assert result.interval("auc").low > 0.5


class NearerMean(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.means_ = np.array([0, 1]), np.array([X[y == label].mean(axis=0) for label in (0, 1)])
        return self

    def decision_function(self, X):
        return (X - self.means_.mean(axis=0)) @ (self.means_[1] - self.means_[0])

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def coverage(keywords, rows, shift, trials):
    """The share of intervals that hold the true accuracy and AUC of the model fitted on the whole table."""
    rng, centre, covered = np.random.default_rng(0), np.eye(8)[0] * shift, []
    for _ in range(trials):
        y = np.arange(rows) % 2
        table = rng.normal(size=(rows, 8)) + y[:, None] * centre
        means = NearerMean().fit(table, y).means_
        direction = (means[1] - means[0]) / np.linalg.norm(means[1] - means[0])
        accuracy = stats.norm.cdf([direction @ means.mean(axis=0), direction @ (centre - means.mean(axis=0))]).mean()
        truths, result = (
            {"accuracy": accuracy, "auc": stats.norm.cdf(direction @ centre / 2**0.5)},
            sy.evaluate(NearerMean(), table, y, **keywords),
        )
        covered.append(
            [result.interval(name).low <= truth <= result.interval(name).high for name, truth in truths.items()]
        )
    return np.mean(covered, axis=0)


@pytest.mark.parametrize(
    ("keywords", "shift"),
    [({}, 0), ({}, 1.5), ({"cv": 5, "repeats": 3}, 0.7), ({"cv": "holdout"}, 1.5), ({"cv": sy.Bootstrap(15)}, 3)],
    ids=str,
)
def test_intervals_cover_the_truth(keywords, shift):
    assert coverage(keywords, 60, shift, 100).min() >= 0.9


def test_groups_widen_the_interval_when_their_rows_are_alike():
    table, y = X.repeat(8, axis=0), Y.repeat(8)
    grouped, single = (
        sy.evaluate(sy.SVC(C=0.125), table, y, groups=np.arange(90).repeat(8)),
        sy.evaluate(sy.SVC(), X, Y),
    )
    assert np.diff(grouped.interval()) == pytest.approx(np.diff(single.interval()), rel=0.15)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cv": "tenfold"}, "'holdout'"),
        ({"cv": 0.3}, "number of folds"),
        ({"cv": 1}, "at least 2 folds"),
        ({"cv": "loo", "repeats": 2}, "repeats applies"),
        ({"cv": "loo", "test": (X, Y)}, "either"),
        ({"cv": [([0, 1], [90])]}, "from 0 to 89"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": [(range(89), [89])], "groups": GROUPS}, "group 14 on both sides"),
        ({"groups": GROUPS[1:]}, "one group for each"),
        ({"positive": "Bad"}, "no class 'Bad'"),
        ({"y": Y[1:]}, "90 rows and y has 89"),
        ({"model": sy.SVC}, "such as SVC"),
        (
            {"model": sy.KNeighborsClassifier(89)},
            r"(?s)n_neighbors = 89.*KNeighborsClassifier\(n_neighbors=89\) on split \d+ of 10",
        ),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(ValueError, match=message):
        sy.evaluate(**{"model": sy.SVC(), "X": X, "y": Y, **keywords})


@pytest.mark.parametrize("keywords", [{"groups": np.arange(90).repeat(4), "cv": 3}, {"cv": sy.Bootstrap(3)}])
def test_a_nested_search_keeps_copies_of_a_row_together(keywords):
    repeats, seen = 4 if "groups" in keywords else 1, []

    def overlap(model, rows, y):
        seen.append(model.kneighbors(rows, 1)[0].min())
        return 0

    search = sy.GridSearchCV(sy.KNeighborsClassifier(), {"n_neighbors": [1]}, scoring=overlap)
    sy.evaluate(search, X.repeat(repeats, axis=0), Y.repeat(repeats), **keywords)
    assert min(seen) > 0


def test_a_draw_of_one_class_predicts_it():
    y, splits = np.arange(90) < 3, [(range(10, 90), [0, 5]), (range(2, 90), [1])]
    result = sy.evaluate(sy.SVC(), X, y, splits)
    assert result.held_out["predicted"][:2].tolist() == [False, False]
    assert 0.9 < sy.evaluate(sy.SVC(), X, y, "bootstrap")["accuracy"] < 1


def test_leave_one_out_shows_progress_and_weights_are_never_dropped(capsys):
    table = rng.normal(size=(3000, 4))
    sy.evaluate(sy.SVC(gamma=1), table, table[:, 0] + rng.normal(size=3000) > 0, "loo", verbose=True, n_jobs=1)
    assert "refits" in capsys.readouterr().err
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        sy.evaluate(sy.KNeighborsClassifier(), X, Y, sample_weight=np.ones(90))
