import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.linear_model
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from statsmodels.stats.multitest import multipletests
from synoro.comparison.effort import Effort
from synoro.comparison.verdict import holm

COSTS = {("bad", "good"): 5}
QUICK = ["logistic", "bayes"]


def loans(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.normal(3e4, 1e4, rows), "housing": rng.choice(["own", "rent", "free"], rows)})
    X["noise"] = rng.normal(size=rows)
    risk = (3e4 - X["income"]) / 4e3 + 2 * (X["housing"] == "rent") - 2 + rng.logistic(size=rows)
    X.loc[::17, "income"] = np.nan
    return X, pd.Series(np.where(risk > 0, "bad", "good"))


@pytest.fixture(scope="module")
def result():
    X, y = loans()
    y[[3, 8]] = None, " "
    return sy.compare(X.assign(customer=[f"C{row}" for row in range(400)], number=np.arange(400)), y, costs=COSTS, cv=4)


def test_the_default_field_is_ranked_by_cost(result):
    frame, y = result.to_frame(), loans()[1][result.rows].to_numpy()
    assert len(frame) == 9
    assert frame["cost"].is_monotonic_increasing
    assert ((frame["low"] < frame["cost"]) & (frame["cost"] < frame["high"])).all()
    for name, cost in frame["cost"].items():
        predicted = result[name].predictions
        assert cost == pytest.approx(np.mean(np.where(y == "bad", 5, 1) * (predicted != y)))
        assert_array_equal(result[name].held_out[["split", "row"]], result["baseline"].held_out[["split", "row"]])
    assert frame.loc["baseline", "cost"] == pytest.approx(np.mean(y == "good"))
    assert result.beats_baseline
    assert "cannot be told apart" in result.verdict


def test_identifiers_and_rows_without_a_target_are_left_out_and_named(result):
    assert result.identifiers == ["customer", "number"]
    assert result.rows_without_target.tolist() == [3, 8]
    assert "'customer', 'number'" in repr(result)
    assert "2 rows (3, 8," in repr(result)


def test_the_best_model_takes_raw_rows_and_decides_by_cost(result):
    X = loans(200, seed=1)[0]
    probabilities = result.best_model.predict_proba(X)
    assert_array_equal(result.best_model.predict(X) == "bad", probabilities[:, 0] > 1 / 6)
    assert_array_equal(
        result.best_model.predict_proba(pl.from_pandas(X.assign(customer="new").iloc[:, ::-1])), probabilities
    )


def test_importance_is_by_original_column(result):
    assert result.importances.index.tolist() == ["income", "housing", "noise"]
    assert result.importances.loc["income", "low"] > 0


def test_the_result_prints_plots_and_pickles(result):
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert result.verdict.split(".")[0] in result._repr_html_()
    assert [label.get_text() for label in result.plot().get_yticklabels()] == list(result.to_frame().index)
    assert len(result.plot_importances().get_yticklabels()) == 3
    plt.close("all")


def test_with_shuffled_labels_nothing_beats_the_baseline():
    X, y = loans()
    result = sy.compare(X, np.random.default_rng(0).permutation(y), metric="auc", resample="smote", cv=4)
    assert result.verdict.startswith("Nothing beats the baseline")
    assert_allclose(result.to_frame()["auc"], 0.5, atol=0.09)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "kappa", "mcc", "f1", "auc", "log_loss", "brier"])
def test_every_metric_tells_signal_from_chance(metric):
    X, y = loans()
    models = [sy.SVC(), sy.NaiveBayes()]
    assert sy.compare(X, y, models, metric=metric, cv=3, explain=False).beats_baseline
    assert not sy.compare(X[["noise"]], y, models, metric=metric, cv=3, explain=False).beats_baseline


def test_leave_one_out_does_not_sink_the_baseline():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    result = sy.compare(X, y, [sy.KNeighborsClassifier()], cv="loo")
    assert result["baseline"]["accuracy"] == 0.5
    assert not result.beats_baseline


def test_the_paired_test_is_nadeau_and_bengios_on_the_rows():
    X, y = (part[:100] for part in loans())
    first, second = (
        sy.evaluate(model, X, y, cv=5) for model in (sy.NaiveBayes(), sy.DecisionTreeClassifier(random_state=0))
    )
    differences = 1.0 * (first.predictions == y) - (second.predictions == y)
    ratio = differences.mean() / np.sqrt(differences.var(ddof=1) * (1 / 100 + 1 / 80))
    assert first.compare(second).p_value == pytest.approx(2 * stats.t.sf(abs(ratio), 99))
    assert first.compare(first).p_value == 1
    with pytest.raises(ValueError, match="same rows and splits"):
        first.compare(sy.evaluate(sy.NaiveBayes(), X, y, cv=5, random_state=1))


def test_equally_good_models_are_seldom_told_apart():
    def p_value(seed):
        rng = np.random.default_rng(seed)
        y = np.arange(150) % 2
        tables = rng.normal(size=(2, 150, 2)) + y[:, None]
        first, second = (sy.evaluate(sy.KNeighborsClassifier(), X, y, cv=5, n_jobs=1) for X in tables)
        return first.compare(second).p_value

    assert np.mean([p_value(seed) < 0.05 for seed in range(80)]) <= 0.05


def test_holm_agrees_with_statsmodels():
    values = np.random.default_rng(0).random(9) ** 4
    assert_allclose(holm(values), multipletests(values, method="holm")[1])


@pytest.mark.parametrize("kind", ["level", "number", "gap"])
def test_a_column_that_gives_the_target_away_is_named(kind):
    X, y = loans()
    leaks = {
        "level": y + X["housing"],
        "number": (y == "bad") * (5 + X["noise"].abs()),
        "gap": X["noise"].where(y == "bad"),
    }
    result = sy.compare(X.assign(recovered=leaks[kind]), y, ["bayes"], cv=3, explain=False)
    assert result.leaks == ["recovered"]
    assert result.verdict.startswith("The column 'recovered' alone predicts the target")


def test_a_regression_in_any_unit():
    X, _ = loans(320)
    y = 1e6 + 50 * X["income"].fillna(3e4) + 4e5 * (X["housing"] == "own") + 2e5 * X.pop("noise")
    result = sy.compare(X, y, cv=3)
    assert result["baseline"]["rmse"] == pytest.approx(y.std(ddof=0))
    assert (result.to_frame()["rmse"].drop("baseline") < 2.9e5).all()
    assert result.leaks == []
    assert sy.compare(X.assign(log=np.log(y)), y, ["linear"], cv=3).leaks == ["log"]


def test_users_models_are_prepared_and_left_as_they_are():
    X, y = loans()
    models = {"svm": sy.SVC(), "other": sklearn.linear_model.RidgeClassifier()}
    result = sy.compare(X, y, models, costs=COSTS, cv=KFold(3, shuffle=True))
    assert (result.to_frame()["cost"].drop("baseline") < 0.5).all()
    assert_array_equal(result["svm"].held_out["row"], result["other"].held_out["row"])
    assert not hasattr(models["svm"], "classes_")


def test_groups_are_kept_apart():
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(5)
    X, y = rng.normal(size=(60, 3))[groups] + rng.normal(0, 0.01, (300, 3)), rng.integers(2, size=60)[groups]
    assert sy.compare(X, y, ["knn"], cv=3).beats_baseline
    assert not sy.compare(X, y, ["knn"], cv=3, groups=groups).beats_baseline


def test_noise_is_measured_on_true_targets():
    X = np.random.default_rng(0).normal(size=(400, 2))
    frame = sy.compare(
        X, X[:, 0] > 0, [sy.KNeighborsClassifier(1), sy.LogisticRegression()], noise=0.4, cv=4
    ).to_frame()
    assert frame.loc["KNeighborsClassifier", "with_noise"] == pytest.approx(0.79, abs=0.06)
    assert frame.loc["LogisticRegression", "with_noise"] > 0.92


def test_a_rare_class_is_not_ranked_by_accuracy():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = (X[:, 0] + np.random.default_rng(1).normal(size=600) > 2.2) * 1
    result = sy.compare(X, y, ["logistic"], cv=4)
    assert result.metric == "balanced_accuracy"
    assert result["logistic regression"]["recall"] > 0.75


@pytest.mark.parametrize(("models", "metric"), [(["logistic"], "f1"), (["logistic"], "mcc"), ([sy.Logit()], None)])
def test_a_weak_signal_in_a_rare_class_is_found(models, metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = 0.8 * X[:, 0] + rng.logistic(size=2000) > 2.8
    assert sy.compare(X, y, models, metric=metric, cv=4, explain=False).beats_baseline


def test_a_pipeline_that_picks_columns_gets_the_table_as_it_came():
    X, y = loans()
    X.insert(0, "id", np.argsort(y.to_numpy(), kind="stable").argsort())
    X["note"] = [f"case{row} {housing}" for row, housing in enumerate(X["housing"])]
    picker = make_column_transformer((sy.TableEncoder(), [1]), (TfidfVectorizer(), "note"))
    result = sy.compare(X, y, {"mine": make_pipeline(picker, sy.LogisticRegression()), "bayes": sy.NaiveBayes()}, cv=3)
    assert result.to_frame()["accuracy"].drop("baseline").between(0.75, 0.92).all()
    assert len(result.best_model.predict(X)) == 400


def test_calibration_keeps_groups_apart():
    rng = np.random.default_rng(0)
    groups, centres = np.arange(90).repeat(4), rng.normal(size=(90, 4))
    X, y = centres[groups] + rng.normal(0, 0.01, (360, 4)), (centres[:, 0] + rng.normal(size=90) > 0)[groups]
    result = sy.compare(X, y, ["svm", "adaboost"], metric="log_loss", groups=groups, cv=3, explain=False)
    assert result.to_frame()["log_loss"].max() < 0.75


def test_the_baseline_does_not_see_the_future():
    x = np.random.default_rng(0).normal(size=300)
    y, splitter = np.arange(300) / 30 + 5 * x, TimeSeriesSplit(5)
    result = sy.compare(x[:, None], y, "linear", cv=splitter)
    assert_allclose(result["baseline"].predictions[:50], y[:50].mean())
    assert result.beats_baseline


def test_years_are_not_identifiers():
    years = pd.DataFrame({"year": np.arange(1980, 2020), "x": np.random.default_rng(0).normal(size=40)})
    assert sy.compare(years, years["year"] * 0.5 + years["x"] ** 2, "linear", cv=3).beats_baseline


def test_a_class_of_one_row_does_not_spoil_the_verdict_or_the_costs():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.where(X[:, 0] > 1.1, "ill", "well").astype(object)
    y[0] = "rare"
    assert sy.compare(X, y, ["forest"], cv=3).beats_baseline
    assert len(sy.compare(X, y, ["svm", "bayes"], costs={("rare", "well"): 3}, cv=3).to_frame()) == 3


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, pl.DataFrame, lambda X: X.astype(object), np.ndarray.tolist]
)
def test_every_kind_of_table(form):
    X = np.random.default_rng(0).normal(size=(120, 3))
    if form is not sparse.csr_array:
        X[:, 0] = np.arange(120)
    result = sy.compare(form(X), (X[:, 2] > 0).tolist(), QUICK[:1], cv=3)
    assert len(result.identifiers) == (form is not sparse.csr_array)
    assert result.importances.index[0] in (2, "column_2")
    assert np.mean(result.best_model.predict(form(X)) == (X[:, 2] > 0)) > 0.9


def test_threads_change_nothing():
    X, y = loans(200)
    one, all_cores = (sy.compare(X, y, ["svm", "forest"], cv=3, n_jobs=jobs) for jobs in (1, None))
    assert one.verdict == all_cores.verdict
    assert one.importances.equals(all_cores.importances)


def test_a_large_table_is_sampled_and_the_winner_sees_it_all():
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    result = sy.compare(X, X.sum(axis=1) > 0, ["knn"], explain=False)
    assert len(result.rows) == 50_000
    assert "a sample of 50,000 rows" in repr(result)
    assert result.best_model[-1].model_.n_samples_fit_ == 60_000
    assert not Effort(200_001).has_svm


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": {("Bad", "good"): 5}}, "no class 'Bad'"),
        ({"metric": "recall"}, "metric must be one of"),
        ({"metric": "cost"}, "give costs"),
        ({"task": "regression"}, "must hold numbers"),
        ({"models": [sy.SVC(), sy.SVR()]}, "not both"),
        ({"models": [sy.SVC]}, "such as SVC"),
        ({"models": [sy.SVC(C=-1)]}, "'C' parameter"),
        ({"models": ["svn"]}, "no model 'svn'"),
        ({"groups": pd.Series(range(400))[::-1]}, "X and groups have the same index"),
        ({"cv": "training"}, "memorises"),
        ({"y": ["a"] * 400}, "same target"),
        ({"y": ["good", "bad", "Bad", "good"] * 100}, "'Bad', 'bad', which look like one"),
        ({"y": "class"}, "must hold the target's values"),
        ({"y": loans()[1][:99]}, "400 rows and y has 99"),
        ({"X": loans()[0][::-1], "y": loans()[1].sample(frac=1, random_state=0)}, "different orders"),
        ({"X": loans()[0][::-1]}, "different orders"),
        ({"X": pd.DataFrame({"text": [f"note {row}" for row in range(400)]})}, "No column is left"),
    ],
)
def test_mistakes_are_named(change, message):
    X, y = loans()
    with pytest.raises(ValueError, match=message):
        sy.compare(**{"X": X, "y": y, "models": QUICK} | change)


def test_german_credit(data):
    table = sy.read_table(data / "files/arff/credit-g.arff")
    X, y = table.drop(columns="class"), table["class"]
    result = sy.compare(X, y, costs=COSTS)
    assert result.best_score < 0.58
    assert result.beats_baseline
    assert result["baseline"]["cost"] == pytest.approx(0.7)
    assert result.importances.index[0] == "checking_status"
    assert not sy.compare(X, np.random.default_rng(0).permutation(y), costs=COSTS).beats_baseline
