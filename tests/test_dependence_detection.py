"""`compare` finds identifiers and dates, and `evaluate` copies, in each form that a table can hold them."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from synoro.validation.duplicates import find_duplicate_groups

DAYS = pd.date_range("2020-01-01", periods=120, freq="9D")
DATE_NOTATIONS = {
    "month first": DAYS.strftime("%m/%d/%Y"),
    "time of day": DAYS.strftime("%d/%m/%Y 09:30"),
    "day first": DAYS.strftime("%d.%m.%y"),
    "month name": DAYS.strftime("%d %b %Y"),
    "year and month": DAYS.strftime("%Y-%m"),
    "month name and year": DAYS.strftime("%b %Y"),
    "quarter": DAYS.to_period("Q").astype(str),
    "categorical": pd.Categorical(DAYS),
    "date objects": DAYS.date,
    "YYYYMMDD": DAYS.strftime("%Y%m%d").astype(int),
    "YYYYMM": DAYS.strftime("%Y%m").astype(int),
    "YYYYMM as category": pd.Categorical(DAYS.strftime("%Y%m").astype(int)),
    "blank first cell": ["", *DAYS[1:].strftime("%Y-%m-%d")],
    "Unix time": DAYS.as_unit("s").astype("int64"),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compare_tree(X, y, **options):
    return sy.compare(X, y, {"tree": sy.DecisionTreeRegressor()}, cv=3, explain=False, **options)


def make_random_walks(rng):
    walks = rng.normal(size=(len(DAYS), 3)).cumsum(axis=0)
    return pd.DataFrame(walks[:, :2], columns=["a", "b"]), walks[:, 2]


@pytest.mark.parametrize("notation", DATE_NOTATIONS)
def test_sorted_dates_in_any_notation_give_forward_splits(rng, notation):
    X, y = make_random_walks(rng)
    X["date"] = DATE_NOTATIONS[notation]
    assert "forward in time, by column 'date'" in compare_tree(X, y).verdict
    shuffled_rows = rng.permutation(len(y))
    assert "forward" not in compare_tree(X.iloc[shuffled_rows], y[shuffled_rows]).verdict


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("years_experience", 1, 30), ("income_per_year", 1900, 90_000), ("price", 190_000, 205_000)],
)
def test_sorted_measurement_is_not_a_date(rng, name, low, high):
    X, y = make_random_walks(rng)
    X[name] = np.linspace(low, high, len(y))
    assert "forward" not in compare_tree(X, y).verdict


def test_sorted_codes_with_a_dash_are_not_dates(rng):
    X, y = make_random_walks(rng)
    X["visit"] = [f"{1001 + index // 3}-{1 + index % 3}" for index in range(len(y))]
    assert "forward" not in compare_tree(X, y).verdict


def test_finest_sorted_date_column_orders_the_rows(rng):
    X, y = make_random_walks(rng)
    assert "by column 'day'" in compare_tree(X.assign(month=DAYS.to_period("M"), day=DAYS), y).verdict


def test_date_level_of_index_gives_forward_splits(rng):
    X, y = make_random_walks(rng)
    X.index = pd.MultiIndex.from_arrays([["north", "south"] * 60, DAYS], names=["region", "day"])
    assert "forward in time, by index level 'day'" in compare_tree(X, y).verdict
    shuffled_rows = rng.permutation(len(y))
    result = compare_tree(X.iloc[shuffled_rows], y[shuffled_rows], time="day")
    assert np.array_equal(shuffled_rows[result.rows], np.arange(len(y)))


@pytest.mark.parametrize("levels", [["patient_id"], ["visit", "patient_id"]])
@pytest.mark.parametrize("dtype", [int, str])
def test_identifier_in_index_defines_groups(rng, levels, dtype):
    patients = np.arange(60).repeat(4)
    X = pd.DataFrame(rng.normal(size=(60, 3))[patients] + 0.01 * rng.normal(size=(240, 3))).add_prefix("x")
    X = X.assign(patient_id=patients.astype(dtype), visit=np.arange(240) % 4).set_index(levels)
    result = compare_tree(X, rng.normal(size=60)[patients])
    assert result.group_columns == ["patient_id"]
    assert not result.beats_baseline


def test_repeated_row_labels_of_concatenated_frames_are_not_groups(rng):
    X = pd.concat([pd.DataFrame(rng.normal(size=(40, 2))) for _ in range(3)])
    assert compare_tree(X, rng.normal(size=120)).group_columns == []


@pytest.mark.parametrize("copied_count", [100, 300])
def test_copies_in_a_factorial_design_are_held_out_together(rng, copied_count):
    design = np.indices((20, 15)).reshape(2, -1).T
    rows = np.append(np.arange(300), rng.permutation(300)[:copied_count])
    result = sy.evaluate(sy.KNeighborsClassifier(1), design[rows], rng.integers(0, 2, 300)[rows], cv=5)
    assert result["accuracy"] < 0.6


def test_discrete_table_appended_to_itself_is_held_out_in_pairs(rng):
    rows = np.tile(np.arange(200), 2)
    X = rng.integers(0, 2, (200, 8))[rows]
    assert sy.evaluate(sy.DecisionTreeClassifier(), X, rng.integers(0, 2, 200)[rows], cv=5)["accuracy"] < 0.62


def test_equal_noisy_target_marks_a_copy_among_chance_repeats(rng):
    rows = np.append(np.arange(400), np.arange(40))
    X = rng.integers(0, 20, (400, 2))[rows]
    groups = find_duplicate_groups(X, rng.normal(size=400)[rows], is_regression=True)
    assert np.array_equal(groups, rows)


@pytest.mark.parametrize("row_count", [100, 400, 2000])
@pytest.mark.parametrize("noise", [0, 1])
def test_independent_discrete_rows_are_not_copies(rng, row_count, noise):
    for _ in range(10):
        X = rng.integers(0, 7, (row_count, 3))
        y = X @ [1.0, 7.3, 55.1] + noise * rng.normal(size=row_count)
        assert find_duplicate_groups(X, y, is_regression=True) is None
