"""TableEncoder, against hand calculations and scikit-learn's imputer and scalers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from synoro import TableEncoder

TABLE = pd.DataFrame(
    {
        "age": [20, 30, 60, np.nan],
        "home": ["own", "rent", "own", None],
        "opened": pd.to_datetime(["2024-01-31 23:00", "2024-03-05 08:00", None, "2024-12-01 00:00"]).tz_localize(
            "Asia/Tokyo"
        ),
    }
)


@parametrize_with_checks([TableEncoder(), TableEncoder(impute="mean", scale="range", mark_gaps=True)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_by_hand():
    encoder = TableEncoder(scale=None, mark_gaps=True, date_parts=["month", "weekday", "hour"]).set_output(
        transform="pandas"
    )
    expected = {
        "age": [20, 30, 60, 30],
        "home=own": [1, 0, 1, 0],
        "home=rent": [0, 1, 0, 0],
        "opened:month": [1, 3, 3, 12],
        "opened:weekday": [2, 1, 2, 6],
        "opened:hour": [23, 8, 8, 0],
        "age:missing": [0, 0, 0, 1],
        "home:missing": [0, 0, 0, 1],
        "opened:missing": [0, 0, 1, 0],
    }
    pd.testing.assert_frame_equal(encoder.fit_transform(TABLE), pd.DataFrame(expected, dtype=float))
    assert encoder.origins_.tolist() == ["age", "home", "home", *["opened"] * 3, "age", "home", "opened"]
    in_utc = TABLE.assign(opened=TABLE["opened"].dt.tz_convert("UTC"))
    pd.testing.assert_frame_equal(encoder.transform(in_utc), encoder.transform(TABLE))


def holed(seed):
    rng = np.random.default_rng(seed)
    values = rng.exponential(size=(50, 4)) * (rng.random((50, 4)) < [0.2, 0.5, 0.9, 1])
    return np.where(rng.random((50, 4)) < 0.1, np.nan, values)


@pytest.mark.parametrize("impute", ["median", "mean"])
@pytest.mark.parametrize(("scale", "scaler"), [("standard", StandardScaler()), ("range", MinMaxScaler())])
def test_it_learns_only_from_the_training_rows(impute, scale, scaler):
    train, new = holed(0), holed(1) * 9
    encoder = TableEncoder(impute=impute, scale=scale).fit(train)
    assert_allclose(
        encoder.transform(new),
        make_pipeline(scaler, SimpleImputer(strategy=impute)).fit(train).transform(new),
        atol=1e-12,
    )
    assert_array_equal(encoder.transform(new[:1]), encoder.transform(new)[:1])
    assert_array_equal(train, holed(0))


@pytest.mark.parametrize("impute", ["median", "mean"])
def test_a_sparse_table_stays_sparse(impute):
    train, new = sparse.csr_array(holed(0)), sparse.csr_array(holed(1))
    coded = TableEncoder(impute=impute).fit(train).transform(new)
    pipeline = make_pipeline(StandardScaler(with_mean=False), SimpleImputer(strategy=impute)).fit(holed(0))
    assert_allclose(coded.toarray(), pipeline.transform(holed(1)))
    assert_array_equal(new.toarray(), holed(1))


def test_sparse_medians_count_zeros_and_skip_gaps():
    rng = np.random.default_rng(0)
    X = rng.choice([0, 0, 0, 1, 2, -3, np.nan], (9, 500))
    X[0] = 1
    filled = TableEncoder(scale=None).fit(sparse.csr_array(X)).transform(sparse.csr_array(np.full((1, 500), np.nan)))
    assert_array_equal(filled.toarray()[0], np.nanmedian(X, axis=0))


def test_offsets_huge_values_and_constant_or_empty_columns():
    X = np.column_stack([1.7e9 + np.arange(3) / 8, np.arange(3) * 1e200, np.full(3, 0.1), np.full(3, np.nan)])
    assert_allclose(TableEncoder().fit_transform(X), np.outer([-1, 0, 1], [1.5**0.5, 1.5**0.5, 0, 0]), atol=1e-12)


def test_rare_levels_can_be_pooled_and_gaps_kept():
    encoder = TableEncoder(max_levels=3, impute=None).fit(pd.DataFrame({"x": list("dddbbac")}))
    assert encoder.get_feature_names_out().tolist() == ["x=b", "x=d", "x=(other)"]
    assert_array_equal(encoder.transform(pd.DataFrame({"x": ["a", "d", None]})), [[0, 0, 1], [0, 1, 0], [np.nan] * 3])
