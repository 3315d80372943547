"""Different integers beyond 2**53 are kept apart or rejected, and never merged by conversion to float64."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from test_grid import ALL, among, answer, table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LARGE = 2**60
COLLISION = rf"{LARGE} and {LARGE + 1}, which are equal in float64"


def make_rows(values, other=1):
    return [[other, value] for value in values]


def make_pandas(values, dtype):
    return pd.DataFrame({"x": 0.5, "n": pd.array(values, dtype)})


CONTAINERS = {
    "int64": lambda values: np.array(make_rows(values)),
    "uint64": lambda values: np.array(make_rows(values), np.uint64),
    "big-endian": lambda values: np.array(make_rows(values), ">i8"),
    "masked": lambda values: np.ma.masked_equal(make_rows([0, *values]), 0),
    "object": lambda values: np.array(make_rows(values, 0.5), object),
    "strings": lambda values: np.array(make_rows(values)).astype(str),
    "list": lambda values: make_rows(values, 0.5),
    "csr": lambda values: sparse.csr_array(np.array(make_rows(values))),
    "coo": lambda values: sparse.coo_matrix(np.array(make_rows(values))),
    "pandas": lambda values: make_pandas(values, np.int64),
    "pandas integers": lambda values: pd.DataFrame(make_rows(values), columns=["x", "n"]),
    "pandas nullable": lambda values: make_pandas([None, *values], "UInt64"),
    "pandas arrow": lambda values: make_pandas([None, *values], "int64[pyarrow]"),
    "pandas object": lambda values: make_pandas([None, *values], object),
    "pandas decimal": lambda values: make_pandas(list(map(Decimal, values)), object),
    "pandas sparse": lambda values: pd.DataFrame({"n": pd.arrays.SparseArray(values, fill_value=0)}),
    "pandas with text": lambda values: make_pandas(values, np.int64).assign(text="a"),
    "polars": lambda values: pl.DataFrame({"n": [None, *values]}),
    "polars mixed": lambda values: pl.DataFrame({"x": 0.5, "n": [None, *values]}),
    "polars int128": lambda values: pl.DataFrame({"n": pl.Series(values, dtype=pl.Int128)}),
    "arrow": lambda values: pa.table({"n": pa.array([None, *values], pa.uint64())}),
    "arrow decimal": lambda values: pa.table({"n": pa.array(map(Decimal, values), pa.decimal128(38, 0))}),
}
CATEGORICAL_CONTAINERS = {
    "pandas": lambda values: pd.DataFrame({"n": pd.Categorical(pd.array(values, "Int64"))}),
    "arrow": lambda values: pa.table({"n": pa.array(values).dictionary_encode()}),
}
QUERY_CONTAINERS = {
    **{f"categorical {name}": make for name, make in CATEGORICAL_CONTAINERS.items()},
    "pandas": lambda values: pd.DataFrame({"n": pd.array(values, "Int64")}),
    "polars": lambda values: pl.DataFrame({"n": values}),
    "arrow": lambda values: pa.table({"n": values}),
    "array": lambda values: np.array(values)[:, None],
    "list": lambda values: [[value] for value in values],
}
TARGET_CONTAINERS = {
    "int64": np.array,
    "uint64": lambda values: np.array(values, np.uint64),
    "list": list,
    "pandas nullable": lambda values: pd.Series(values, dtype="Int64"),
    "pandas arrow": lambda values: pd.Series(values, dtype="int64[pyarrow]"),
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "arrow": pa.array,
}


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("container", CONTAINERS)
def test_colliding_features_are_rejected_at_fit_and_at_prediction(container, repeats):
    colliding = CONTAINERS[container]([LARGE, LARGE + 1] * repeats)
    with pytest.raises(ValueError, match=rf"Column (1|'n') holds the integers {COLLISION}"):
        sy.TableEncoder().fit(colliding)
    encoder = sy.TableEncoder().fit(CONTAINERS[container]([1, 2]))
    with pytest.raises(ValueError, match=COLLISION):
        encoder.transform(colliding)


@pytest.mark.parametrize("container", CONTAINERS)
def test_large_features_that_stay_distinct_are_accepted(container):
    X = CONTAINERS[container]([LARGE + 1, LARGE + 1025] * 20)
    encoded = sy.TableEncoder(scale=None).fit(X).transform(X)
    encoded = encoded.toarray() if sparse.issparse(encoded) else encoded
    assert encoded[-2:].max(axis=1).tolist() == [LARGE, LARGE + 1024]


def test_negative_integers_collide_too():
    with pytest.raises(ValueError, match="equal in float64"):
        sy.KDTree(np.array([[-LARGE], [-LARGE - 1]]))


@among(ALL)
def test_every_estimator_rejects_colliding_features(model):
    X, y = table(model)
    integers = (256 * X).astype(np.int64)
    colliding = integers + np.array([0, LARGE, 0])
    with pytest.raises(ValueError, match="Column 1 holds the integers"):
        clone(model).fit(colliding, y)
    with pytest.raises(ValueError, match="Column 1 holds the integers"):
        answer(clone(model).fit(integers, y), colliding)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("values", [[LARGE + 1], [LARGE + 1, LARGE, None], [LARGE + 1, LARGE, None] * 10], ids=len)
@pytest.mark.parametrize("query_container", QUERY_CONTAINERS)
@pytest.mark.parametrize("container", CATEGORICAL_CONTAINERS)
def test_large_integer_categories_stay_distinct(container, query_container, values):
    X = CATEGORICAL_CONTAINERS[container]([LARGE, LARGE + 1, None] * 10)
    model = sy.DecisionTreeRegressor().fit(X, [0, 1, 2] * 10)
    expected = [2 if value is None else value - LARGE for value in values]
    assert_allclose(model.predict(QUERY_CONTAINERS[query_container](values)), expected)


@pytest.mark.parametrize("container", TARGET_CONTAINERS)
def test_large_labels_stay_distinct_in_every_container(container):
    labels = [LARGE, LARGE + 1] * 20
    X = np.arange(40)[:, None] % 2
    y = TARGET_CONTAINERS[container](labels)
    assert sy.DecisionTreeClassifier().fit(X, y).predict(X).tolist() == labels
    assert (
        sy.evaluate(sy.DecisionTreeClassifier(), X, y, cv=[(np.arange(20), np.arange(20, 40))]).classes.tolist()
        == labels[:2]
    )
    assert sy.ConfusionMatrix(y, TARGET_CONTAINERS[container](labels[::-1])).accuracy == 0


@among([model for model in ALL if is_classifier(model)])
def test_every_classifier_keeps_large_labels_distinct(model):
    X, y = table(model)
    codes = (y == "good").astype(np.int64)
    actual = clone(model).fit(X, pd.Series(LARGE + codes, dtype="Int64")).predict(X)
    assert_array_equal(actual - LARGE, clone(model).fit(X, codes).predict(X))


@pytest.mark.parametrize("container", [*TARGET_CONTAINERS.values(), lambda values: [0.5, *values[1:]]])
@among([model for model in ALL if is_regressor(model)])
def test_every_regressor_rejects_colliding_targets(model, container):
    X, _ = table(model)
    with pytest.raises(ValueError, match=f"y holds the integers {COLLISION}"):
        clone(model).fit(X, container([LARGE, LARGE + 1] * 60))


@pytest.mark.parametrize("metric", [sy.roc, sy.precision_recall])
@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_scores_that_collide_in_float64_are_rejected(metric, container):
    with pytest.raises(ValueError, match=r"scores holds the integers .* exceed 2\*\*53"):
        metric([0, 1], container([2**60, 2**60 + 1]))
