"""The AUC, the positive class, the leakage scan, ties and warnings in the results of validation."""

import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from click.testing import CliRunner
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from synoro.cli import main
from synoro.comparison.leaks import scan_for_leaks
from synoro.comparison.screening import screen


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("cv", [None, "loo", LeaveOneOut(), "subsampling", sy.Bootstrap(10, "oob")], ids=str)
def test_auc_ignores_differences_between_intercepts(rng, cv):
    X = rng.normal(size=(67, 1))
    result = sy.evaluate(sy.LogisticRegression(C=1e-5), X, X[:, 0] > 0.2, cv)
    assert result["auc"] == result["fold_auc"] == 1
    assert sy.evaluate(DummyClassifier(), X, X[:, 0] > 0.2, cv)["auc"] == pytest.approx(0.5)


def test_auc_is_unbiased_when_each_left_out_group_has_one_class(rng):
    groups = np.arange(30).repeat(3)
    result = sy.evaluate(DummyClassifier(), rng.normal(size=(90, 2)), groups % 3, "loo", groups=groups)
    assert result["auc"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "model", [sy.DecisionTreeClassifier(max_depth=1), sy.KNeighborsClassifier(35), sy.SVC(C=1e-3, gamma=1)], ids=str
)
def test_leave_one_out_auc_on_noise_averages_one_half(rng, model):
    aucs = [sy.evaluate(model, rng.normal(size=(40, 2)), np.arange(40) % 2, "loo")["auc"] for _ in range(12)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("cv", [5, "loo"])
def test_curve_reports_the_auc_and_interval_of_its_evaluation(rng, class_count, cv):
    y = np.arange(60) % class_count
    result = sy.evaluate(sy.LogisticRegression(C=1e-3), rng.normal(size=(60, 2)) + y[:, None], y, cv)
    curve = pickle.loads(pickle.dumps(result.roc))
    assert (curve.auc, curve.interval()) == (result["auc"], result.interval("auc"))
    assert result.to_frame().index.str.contains("auc").sum() == 1
    if class_count > 2:
        assert curve.to_frame()["auc"].mean() == pytest.approx(result["auc"])


def run_train(table, tmp_path, *options):
    table.to_csv(tmp_path / "table.csv", index=False)
    arguments = ["train", str(tmp_path / "table.csv"), "--target=y", "--model=bayes", "--folds=3", "--quiet"]
    return CliRunner().invoke(main, [*arguments, *options]).stdout


def test_train_prints_one_interval_for_accuracy(rng, tmp_path):
    x = rng.normal(size=150)
    output = run_train(pd.DataFrame({"x": x, "y": 3 * x + rng.normal(size=150) > 0}), tmp_path)
    [in_verdict] = re.findall(r"95% interval (\S+) to ([\d.]+)", output)
    assert re.search(r"^accuracy +\S+ +(\S+) +(\S+)", output, re.MULTILINE).groups() == in_verdict


@pytest.mark.parametrize(
    ("rare", "common", "expected"), [("bad", "good", "bad"), ("spam", "ham", "spam"), (0, 1, 1), (1, 2, 1)]
)
def test_every_interface_picks_the_same_positive_class(rng, tmp_path, rare, common, expected):
    x = rng.normal(size=120)
    table = pd.DataFrame({"x": x, "y": np.where(x + rng.normal(size=120) > 0.8, rare, common)})
    evaluation = sy.evaluate(sy.NaiveBayes(), table[["x"]], table["y"], 3)
    comparison = sy.compare(table[["x"]], table["y"], [sy.NaiveBayes()], cv=3)
    assert evaluation.positive == comparison["NaiveBayes"].positive == expected
    assert json.loads(run_train(table, tmp_path, "--json"))["metrics"]["NaiveBayes"]["recall"] == evaluation["recall"]


def find_leaks(X, y):
    table = screen(X, y, None, (), None, stays_whole=False)
    return {
        table.names[index] for index in scan_for_leaks(table, table.groups, table.time_order is not None, 0).columns
    }


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_leakage_scan_reaches_the_last_of_many_columns(rng, convert):
    y = rng.integers(0, 2, 80)
    X = np.column_stack([rng.normal(size=(80, 6000)), y])
    assert find_leaks(convert(X), y) == {6000}


FORMULAS = {
    "sum": (lambda X: X.a + X.b + X.c, "abc"),
    "difference": (lambda X: X.a - 0.2 * X.c, "ac"),
    "rounded product": (lambda X: (X.a * X.b).round(1), "ab"),
    "ratio": (lambda X: X.a / X.c**2, "ac"),
    "sum with typing errors": (lambda X: (X.a + X.b).mask(X.index < 3, 7.5), "ab"),
    "comparison": (lambda X: X.a > X.b, "ab"),
    "threshold on a ratio": (lambda X: X.a / X.b**2 > 0.02, "ab"),
    "rule": (lambda X: (X.a > 40) & (X.c < 70), "ac"),
    "exclusive or": (lambda X: (X.p == "yes") ^ (X.q == "yes"), "pq"),
}


@pytest.fixture
def ledger(rng):
    X = pd.DataFrame(rng.uniform(10, 90, (400, 20)), columns=list("abcdefghijklmnorstuv"))
    return X.assign(p=rng.choice(["yes", "no"], 400), q=rng.choice(["yes", "no"], 400))


@pytest.mark.parametrize("name", FORMULAS)
def test_columns_that_determine_the_target_together_are_named(ledger, name):
    formula, expected = FORMULAS[name]
    assert find_leaks(ledger, formula(ledger)) == set(expected)


def test_a_sum_is_found_despite_missing_terms(ledger):
    y = ledger.a + ledger.b
    assert find_leaks(ledger.assign(a=ledger.a.mask(ledger.index % 10 == 0)), y) == {"a", "b"}


def test_a_class_spread_over_indicator_columns_is_named(rng, ledger):
    y = rng.choice(list("WXYZ"), 400)
    leaks = find_leaks(ledger.join(pd.get_dummies(y)), y)
    assert len(leaks) == 3
    assert leaks < set("WXYZ")


def test_strong_features_and_wide_noise_are_not_leaks(rng, ledger):
    noisy_sum = ledger.a + ledger.b + 3 * rng.normal(size=400)
    assert find_leaks(ledger, noisy_sum) == find_leaks(ledger, noisy_sum > 100) == set()
    for y in rng.normal(size=24), np.arange(24) % 2, np.arange(24) < 2:
        assert find_leaks(rng.normal(size=(24, 3000)), y) == set()


def test_columns_that_only_tell_the_patient_or_the_time_are_not_leaks(rng):
    patients = np.arange(30).repeat(20)
    X = pd.DataFrame(rng.normal(size=(30, 3))[patients]).add_prefix("x").assign(patient_id=patients)
    y = rng.integers(0, 2, 30)[patients]
    assert find_leaks(X, y) == set()
    assert find_leaks(X.assign(outcome=y), y) == {"outcome"}
    series = pd.DataFrame({"day": pd.date_range("2020", periods=300), "x": rng.normal(size=300)})
    trend = np.arange(300) + rng.normal(size=300)
    assert find_leaks(series.assign(outcome=trend), trend) == {"outcome"}


def test_verdict_gives_the_score_of_the_winner_without_the_leak(rng):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    y = X["a"] + rng.normal(size=200) > 0
    result = sy.compare(X.assign(outcome=y), y, ["logistic"], cv=3)
    expected = sy.compare(X, y, ["logistic"], cv=3)
    assert result.score_without_leaks == expected.best_score
    assert f"Without it, logistic regression has accuracy {expected.best_score:.4f}" in result.verdict
    assert expected.score_without_leaks is None


def test_a_pipeline_that_names_the_leak_is_scored_without_its_values(rng):
    X = pd.DataFrame({"a": rng.normal(size=200), "outcome": rng.integers(0, 2, 200)})
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "outcome"])), sy.LogisticRegression())
    result = sy.compare(X, X["outcome"], [model], cv=3)
    assert result.best_score == 1
    assert result.score_without_leaks < 0.62


@pytest.mark.parametrize("slope", [0, 100])
@pytest.mark.parametrize("metric", ["rmse", "r2", "mae"])
def test_a_model_far_worse_than_the_baseline_is_not_tied_with_the_best(rng, slope, metric):
    X = pd.DataFrame({"size": rng.random(150)})
    y = slope * X["size"] + rng.normal(size=150)
    X.loc[0, "size"] = 1e6
    models = {"tree": sy.DecisionTreeRegressor(max_depth=3), "line": sy.LinearRegression()}
    result = sy.compare(X, y, models, metric=metric, cv=4, explain=False)
    assert result.to_frame().loc["line", "p_best"] > 0.05
    assert "line" not in result.tied_with_best


def test_convergence_warning_of_a_default_model_becomes_a_note(rng):
    X = rng.normal(size=(300, 12))
    result = sy.compare(X, rng.integers(0, 2, 300), ["network"], cv=2, explain=False)
    assert any(note.startswith("network warned: L-BFGS") for note in result.notes)


class FilterRecorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        warnings.warn(f"{len(warnings.filters)} filters", stacklevel=1)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


def test_compare_leaves_warnings_of_other_libraries_to_the_callers_filters(rng):
    with warnings.catch_warnings(record=True) as caught:
        warnings.resetwarnings()
        warnings.simplefilter("always", UserWarning)
        sy.compare(rng.normal(size=(40, 2)), np.arange(40) % 2, [FilterRecorder()], cv=2, n_jobs=1)
    assert {str(warning.message) for warning in caught} == {"1 filters"}
