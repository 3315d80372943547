"""The default splits keep duplicates, repeated identifiers and the future out of the training rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import synoro as sy
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, LeaveOneGroupOut, StratifiedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from synoro.cli import main
from synoro.validation.duplicates import find_duplicate_groups
from synoro.validation.fold_assignment import make_group_folds
from synoro.validation.forward import make_forward_splits

TWICE = np.tile(np.arange(150), 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def count_split_groups(evaluation, groups):
    """The number of groups whose rows are tested by more than one split."""
    held_out = evaluation.held_out
    return (held_out["split"].groupby(np.asarray(groups)[held_out["row"]]).nunique() > 1).sum()


def run_compare(X, y, models=("knn",), **options):
    return sy.compare(X, y, list(models), **{"cv": 4, "explain": False} | options)


def make_visits(rng, patient_count=60, visit_count=4):
    """Patients whom their features identify, with a label by coin flip for each."""
    patients = rng.permutation(np.arange(patient_count).repeat(visit_count))
    values = rng.normal(size=(patient_count, 4))[patients] + 0.05 * rng.normal(size=(len(patients), 4))
    return pd.DataFrame(values).add_prefix("x"), rng.integers(0, 2, patient_count)[patients], patients


def make_random_walks(rng, row_count=240):
    X = pd.DataFrame(rng.normal(size=(row_count, 3)).cumsum(axis=0)).add_prefix("x")
    return X.assign(day=pd.date_range("2021-03-01", periods=row_count)), rng.normal(size=row_count).cumsum()


@pytest.mark.parametrize("copy_count", [1, 8, 150, 600])
@pytest.mark.parametrize("cv", [None, 3, "loo"])
def test_duplicates_share_a_fold_at_any_fraction(rng, copy_count, cv):
    originals = rng.permutation(np.r_[:150, np.arange(copy_count) % 150])
    X = rng.normal(size=(150, 3))[originals]
    result = sy.evaluate(sy.KNeighborsClassifier(1), X, rng.integers(0, 2, 150)[originals], cv)
    assert count_split_groups(result, originals) == 0
    assert result["accuracy"] < 0.65
    assert f"duplicate rows ({copy_count})" in repr(result)


@pytest.mark.parametrize("cv", ["holdout", "subsampling", sy.Bootstrap(8, "oob")], ids=str)
def test_random_holdouts_never_train_on_a_copy_of_a_tested_row(rng, cv):
    result = sy.evaluate(sy.KNeighborsRegressor(1), rng.normal(size=(150, 3))[TWICE], rng.normal(size=150)[TWICE], cv)
    assert (result.held_out["actual"] != result.held_out["predicted"]).all()


@pytest.mark.parametrize("model", [sy.KNeighborsClassifier(3), sy.SVC(gamma=0.5)], ids=["knn", "svm"])
def test_leave_one_out_with_duplicates_equals_leaving_each_group_out(rng, model):
    originals = np.r_[:50, 3, 3, 7]
    X = rng.normal(size=(50, 2))[originals]
    y = rng.integers(0, 2, 50)[originals]
    expected = cross_val_predict(model, X, y, groups=originals, cv=LeaveOneGroupOut())
    assert_array_equal(sy.evaluate(model, X, y, "loo").predictions, expected)


def make_mixed_frame(values):
    frame = pd.DataFrame({"size": values[:, 0], "kind": np.where(values[:, 1] > 0, "a", "b")})
    return frame.assign(weight=pd.Series(values[:, 2]).where(values[:, 2] > -0.5))


@pytest.mark.parametrize(
    "convert",
    [
        make_mixed_frame,
        lambda values: pl.from_pandas(make_mixed_frame(values)),
        lambda values: sparse.csr_array(np.maximum(values, 0)),
        lambda values: values > 0,
        lambda values: values[:, :1],
        lambda values: values.astype(np.float32).tolist(),
    ],
    ids=["pandas", "polars", "sparse", "binary", "one column", "list"],
)
def test_duplicates_are_found_in_every_container(rng, convert):
    X = convert(rng.normal(size=(150, 24))[TWICE])
    result = sy.evaluate(sy.DecisionTreeClassifier(), X, rng.integers(0, 2, 150)[TWICE], 3)
    assert count_split_groups(result, TWICE) == 0


def test_duplicate_documents_share_a_fold(rng):
    documents = np.array([" ".join(f"word{index}" for index in rng.integers(0, 400, 5)) for _ in range(150)])
    model = make_pipeline(TfidfVectorizer(), sy.KNeighborsClassifier(1))
    result = sy.evaluate(model, documents[TWICE].tolist(), rng.integers(0, 2, 150)[TWICE], 3)
    assert count_split_groups(result, TWICE) == 0


def test_copies_in_a_discrete_table_are_found_by_their_regression_target(rng):
    X = rng.integers(0, 3, (150, 2))[TWICE]
    assert_array_equal(find_duplicate_groups(X, rng.normal(size=150)[TWICE], is_regression=True), TWICE)


@pytest.mark.parametrize(
    "make_table",
    [
        lambda rng: rng.integers(0, 2, (400, 3)),
        lambda rng: rng.integers(0, 6, (400, 4)),
        lambda rng: rng.integers(0, 120, (400, 1)),
        lambda rng: rng.poisson(2, (400, 3)) / 7,
        lambda rng: np.hstack([np.eye(5)[rng.integers(0, 5, 400)] for _ in range(3)]),
        lambda rng: rng.integers(0, 6, (400, 2))[:, [0, 0, 1]] // [1, 2, 1],
        lambda rng: rng.integers(0, 25, (400, 1)) + rng.integers(0, 2, (400, 3)),
    ],
    ids=["binary", "sparse cells", "one column", "scaled counts", "one-hot", "redundant", "correlated"],
)
def test_chance_repeats_stay_independent(rng, make_table):
    X = make_table(rng)
    y = rng.integers(0, 2, 400)[np.unique(X, axis=0, return_inverse=True)[1].ravel()]
    model = sy.DecisionTreeClassifier(random_state=0)
    expected = cross_val_predict(model, X, y, cv=StratifiedKFold(4, shuffle=True, random_state=0))
    assert_array_equal(sy.evaluate(model, X, y, 4).predictions, expected)


def test_a_splitter_or_groups_override_duplicate_detection(rng):
    X = rng.normal(size=(150, 3))[TWICE]
    y = rng.integers(0, 2, 150)[TWICE]
    assert sy.evaluate(sy.KNeighborsClassifier(1), X, y, KFold(2))["accuracy"] == 1
    assert sy.evaluate(sy.KNeighborsClassifier(1), X, y, groups=np.arange(300) // 150)["accuracy"] == 1
    assert "duplicate rows (150) on both sides" in run_compare(X, y, cv=KFold(2)).verdict


def test_compare_finds_duplicates_that_differ_only_in_an_identifier(rng):
    X = pd.DataFrame(rng.normal(size=(150, 3))[TWICE]).add_prefix("x").assign(id=np.arange(300))
    result = run_compare(X, rng.integers(0, 2, 150)[TWICE], noise=True)
    assert not result.beats_baseline
    assert "150 duplicate rows" in result.verdict


@given(st.integers(0, 2**32 - 1), st.integers(2, 6), st.integers(1, 4))
def test_group_folds_partition_whole_groups(seed, fold_count, class_count):
    random_state = np.random.RandomState(seed)
    groups = np.r_[:8, random_state.randint(8, size=30)]
    splits = make_group_folds(groups, random_state.randint(class_count, size=38), fold_count, random_state)
    assert len(splits) == fold_count
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(38))
    assert not any(set(groups[split.train]) & set(groups[split.test]) for split in splits)


def test_group_folds_balance_a_rare_class():
    classes = (np.arange(400) < 20).astype(int)
    splits = make_group_folds(np.arange(400) // 2, classes, 5, np.random.RandomState(0))
    assert [(classes[split.test].sum(), len(split.test)) for split in splits] == [(4, 80)] * 5


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("patient_id", lambda index: [f"P{value}" for value in index]),
        ("FirmID", lambda index: 1000 + 37 * index),
        ("customerid", lambda index: index.astype(str)),
        ("Account No.", lambda index: index * 1.0),
        ("subject", lambda index: index),
        ("device_uuid", lambda index: pd.Categorical([f"{value:x}-a" for value in index])),
        ("who", lambda index: [f"name {value}" for value in index]),
    ],
)
def test_repeated_identifier_defines_groups_and_is_no_feature(rng, name, convert):
    X, y, patients = make_visits(rng)
    result = run_compare(X.assign(**{name: convert(patients)}), y, refit="knn")
    assert result.group_columns == result.identifiers == [name]
    assert count_split_groups(result["k-NN"], patients) == 0
    assert not result.beats_baseline
    assert repr(name) in result.verdict
    assert len(result.best_model.predict(X)) == len(X)


@pytest.mark.parametrize(
    ("name", "make_column"),
    [
        ("Reynolds number", lambda rng: rng.integers(100_000, 900_000, 120)),
        ("price index", lambda rng: rng.choice(5000, 120, replace=False)),
        ("number of visits", lambda rng: rng.integers(0, 40, 120)),
        ("loan", lambda rng: rng.integers(10, 60, 120) * 100),
        ("region_id", lambda rng: rng.integers(0, 6, 120)),
        ("zip_code", lambda rng: [f"Z{value}" for value in rng.integers(0, 30, 120)]),
        ("subject", lambda rng: rng.choice(["art", "law", "music", "physics"], 120)),
        ("lipid", lambda rng: rng.integers(100, 300, 120)),
    ],
)
def test_measurements_and_categories_stay_features(rng, name, make_column):
    X = pd.DataFrame({name: make_column(rng), "x": rng.normal(size=120), "z": rng.normal(size=120)})
    result = run_compare(X, rng.integers(0, 2, 120), ["bayes"])
    assert result.identifiers == result.group_columns == []


def test_identifiers_beyond_float64_stay_distinct(rng):
    X, y, patients = make_visits(rng)
    result = run_compare(X.assign(patient_id=10**18 + patients, receipt=10**18 + 5 * np.arange(240)), y)
    assert result.identifiers == ["patient_id", "receipt"]
    assert result["k-NN"].folds["test_rows"].tolist() == pytest.approx([60] * 4, abs=4)


def test_nested_identifiers_group_by_the_coarser(rng):
    X, y, patients = make_visits(rng)
    result = run_compare(X.assign(patient_id=patients, clinic_id=patients // 2), y)
    assert count_split_groups(result["k-NN"], patients // 2) == 0


def test_crossed_identifiers_group_by_the_one_that_predicts_the_target(rng):
    X, y, patients = make_visits(rng)
    result = run_compare(X.assign(doctor_id=rng.integers(0, 70, 240), patient_id=patients), y)
    assert result.group_columns == ["patient_id"]
    assert result.identifiers == ["doctor_id", "patient_id"]


def test_rows_without_an_identifier_are_groups_of_their_own(rng):
    X, y, patients = make_visits(rng)
    result = run_compare(X.assign(patient_id=pd.Series(patients).where(patients >= 30)), y)
    assert result["k-NN"].folds["test_rows"].tolist() == pytest.approx([60] * 4, abs=4)


def test_keep_a_splitter_and_groups_override_the_identifier(rng):
    X, y, patients = make_visits(rng)
    X["patient_id"] = patients
    for override in {"keep": ["patient_id"]}, {"cv": KFold(4)}, {"groups": np.arange(240) // 6}:
        result = run_compare(X, y, **override)
        assert result.group_columns == []
        assert count_split_groups(result["k-NN"], patients) > 30


class LatestTimeRegressor(sy.LinearRegression):
    """Predicts the largest training target."""

    def fit(self, X, y):
        self.latest_ = max(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.latest_)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda X: (X, {}),
        lambda X: (X[::-1], {}),
        lambda X: (X.assign(day=X["day"].dt.strftime("%Y-%m-%d")), {}),
        lambda X: (X.set_index("day"), {}),
        lambda X: (X.iloc[np.arange(240) ^ 1], {}),
        lambda X: (X.sample(frac=1, random_state=0), {"time": "day"}),
        lambda X: (X.drop(columns="day").sample(frac=1, random_state=0), {"time": "age"}),
        lambda X: (X.drop(columns="day")[::-1], {"time": np.arange(240)[::-1] // 3}),
    ],
    ids=["sorted", "descending", "text", "index", "nearly sorted", "named", "numbers", "array"],
)
def test_time_order_trains_only_on_the_past(rng, arrange):
    days = np.arange(240) // 3
    X = pd.DataFrame({"x": rng.normal(size=240), "age": days / 2, "day": pd.to_datetime(days, unit="D")})
    X, options = arrange(X)
    result = sy.compare(X, X["age"].to_numpy(), {"latest": LatestTimeRegressor()}, cv=5, explain=False, **options)
    held_out = result["latest"].held_out
    assert held_out["split"].nunique() == 5
    assert (held_out["predicted"] < held_out["actual"]).all()
    assert_array_equal(held_out["actual"], X["age"].to_numpy()[result.rows[held_out["row"]]])
    assert "forward in time" in result.verdict


def test_an_unsorted_date_column_leaves_the_folds_shuffled(rng):
    X, y = make_random_walks(rng)
    result = run_compare(X.assign(day=rng.permutation(X["day"])), y)
    assert len(result["k-NN"].rows) == 240
    assert "give time or groups" in repr(result)


def test_a_splitter_or_groups_override_the_time_order(rng):
    X, y = make_random_walks(rng)
    for override in {"cv": KFold(4)}, {"groups": np.arange(240) % 8}:
        result = run_compare(X, y, **override)
        assert len(result["k-NN"].rows) == 240
        assert "and not time" in result.verdict


def test_a_splitter_sees_the_rows_in_the_order_of_time(rng):
    X, y = make_random_walks(rng)
    order = rng.permutation(240)
    expected = run_compare(X, y, cv=TimeSeriesSplit(3))
    actual = run_compare(X.iloc[order], y[order], cv=TimeSeriesSplit(3), time="day")
    assert_allclose(actual["k-NN"].predictions, expected["k-NN"].predictions)


def test_following_a_drift_does_not_beat_the_baseline(rng):
    X, _ = make_random_walks(rng)
    result = run_compare(X, np.arange(240) + rng.normal(size=240), ["tree"], cv=10)
    assert not result.beats_baseline
    assert "last" in result.verdict


def test_a_real_signal_is_found_forward_in_time(rng):
    X, _ = make_random_walks(rng)
    X["signal"] = rng.normal(size=240)
    assert run_compare(X, X["signal"] + 0.5 * rng.normal(size=240) > 0, ["logistic"], cv=3).beats_baseline


@given(st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_forward_splits_of_a_panel_share_neither_time_nor_group(seed, split_count):
    random_state = np.random.RandomState(seed)
    times = np.sort(random_state.randint(12, size=120)) * 1.0
    groups = random_state.randint(15, size=120)
    for split in make_forward_splits(times, groups, split_count, 0.25, random_state):
        assert times[split.train].max() < times[split.test].min()
        assert not set(groups[split.train]) & set(groups[split.test])


def test_visits_sorted_by_date_are_validated_forward_and_by_patient(rng):
    X, y, patients = make_visits(rng)
    result = run_compare(X.assign(patient_id=patients, day=pd.date_range("2022-01-01", periods=240)), y, ["tree"])
    assert not result.beats_baseline
    assert "forward in time" in result.verdict
    assert result.group_columns == ["patient_id"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "date"}, "time names 'date', which is not a column"),
        ({"time": np.arange(5)}, r"time has shape \(5,\)"),
        ({"time": ["early", "late"] * 120}, "time must hold dates, numbers or ordered categories"),
        ({"time": [1, np.nan, 3] * 80}, "time is missing in row 1"),
        ({"time": np.ones(240)}, "same value in every row"),
        ({"time": "day", "cv": "loo"}, "With time, cv must be"),
    ],
)
def test_compare_rejects_unusable_times(rng, options, message):
    with pytest.raises(ValueError, match=message):
        run_compare(*make_random_walks(rng), **options)


def test_command_line_takes_time_and_keeps_the_defaults_under_folds(rng, tmp_path):
    X, y, patients = make_visits(rng)
    X.assign(patient_id=patients, year=2000 + rng.integers(0, 12, 240), y=y).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["compare", str(tmp_path / "t.csv"), "--target=y", "--model=knn", "--folds=3", "--json", "--quiet"]
    summary = json.loads(CliRunner().invoke(main, [*arguments, "--time=year"]).stdout)
    assert summary["group_columns"] == ["patient_id"]
    assert "forward in time, by column 'year'" in summary["verdict"]
    assert "3-fold forward" in summary["method"][0]


def make_noise(kind, rng):
    if kind == "independent":
        return rng.normal(size=(120, 3)), rng.integers(0, 2, 120)
    if kind == "duplicated":
        originals = rng.integers(0, 60, 120)
        return rng.normal(size=(60, 3))[originals], rng.integers(0, 2, 60)[originals]
    if kind == "grouped":
        X, y, patients = make_visits(rng, 30)
        return X.assign(patient_id=patients), y
    X, walk = make_random_walks(rng, 120)
    return X, walk if kind == "random walk" else walk > np.median(walk)


@pytest.mark.parametrize("kind", ["independent", "duplicated", "grouped", "random walk", "persistent classes"])
def test_noise_seldom_beats_the_baseline(kind):
    def beats_baseline(seed):
        X, y = make_noise(kind, np.random.default_rng(seed))
        model = sy.DecisionTreeRegressor() if kind == "random walk" else sy.DecisionTreeClassifier()
        return sy.compare(X, y, [model], cv=5, explain=False, n_jobs=1).beats_baseline

    assert sum(map(beats_baseline, range(20))) <= 2
