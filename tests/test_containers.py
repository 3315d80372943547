"""A container that `fit` accepts is accepted by every other function, and gives the same results."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_regressor
from test_grid import ALL, MEMBERS, among, answer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NUMBERS = np.random.default_rng(0).normal(size=(60, 3))
TARGETS = NUMBERS.sum(axis=1)
LABELS = np.where(TARGETS > 0.5, "high", "low")
FRAME = pd.DataFrame({"a": NUMBERS[:, 0], "b": NUMBERS[:, 1], "text": list("abc") * 20, "category": list("uv") * 30})
# Polars exports its strings and the values of its dictionaries as `string_view`.
VIEW_TABLE = pa.table(pl.from_pandas(FRAME).with_columns(pl.col("category").cast(pl.Categorical)))
TREE = sy.DecisionTreeClassifier(max_depth=2)


class ArrayProvider:
    def __array__(self, dtype=None, copy=None):
        return NUMBERS[:, :2].copy()


def make_int64_sparse_array():
    rows, columns = NUMBERS[:, :2].nonzero()
    return sparse.csr_array((NUMBERS[rows, columns], (rows, columns)))


# Each container is paired with a common one that holds the same values.
CONTAINERS = {
    "arrow views": (VIEW_TABLE, FRAME),
    "record batch": (VIEW_TABLE.to_batches()[0], FRAME),
    "run-end encoding": (VIEW_TABLE.set_column(2, "text", pc.run_end_encode(pa.array(list("abc") * 20))), FRAME),
    "pandas arrow views": (VIEW_TABLE.to_pandas(types_mapper=pd.ArrowDtype), FRAME),
    "narwhals": (nw.from_native(pl.from_pandas(FRAME)), FRAME),
    "structured array": (FRAME.to_records(index=False), FRAME),
    "int64 indices": (make_int64_sparse_array(), sparse.csr_matrix(NUMBERS[:, :2])),
    "dok": (sparse.dok_array(NUMBERS[:, :2]), sparse.csr_matrix(NUMBERS[:, :2])),
    "strings": (NUMBERS[:, :2].astype(str), NUMBERS[:, :2]),
    "array provider": (ArrayProvider(), NUMBERS[:, :2]),
}
INDEXING_ESTIMATORS = [
    sy.BaggingClassifier(sy.KNeighborsClassifier(), 3, max_features=1, random_state=0),
    sy.StackingClassifier(MEMBERS, passthrough=True, cv=2),
    sy.SequentialClassifier(*dict(MEMBERS).values(), mode="columns", cv=2),
    sy.SequentialClassifier(*dict(MEMBERS).values(), mode="edit", cv=2),
    sy.SVC(probability=True, random_state=0),
    sy.EvolutionarySearchCV(TREE, n_iter=2, cv=2, select_features=True),
]
FUNCTIONS = {
    "evaluate": lambda X: sy.evaluate(TREE, X, LABELS, cv=2)["brier"],
    "evaluate on a test table": lambda X: sy.evaluate(TREE, X, LABELS, test=(X, LABELS))["brier"],
    "bootstrap": lambda X: sy.evaluate(TREE, X, LABELS, cv=sy.Bootstrap(2))["accuracy"],
    "learning_curve": lambda X: sy.learning_curve(TREE, X, LABELS, cv=2, train_sizes=[1.0])[2],
    "validation_curve": lambda X: sy.validation_curve(TREE, X, LABELS, param_name="max_depth", param_range=[1])[1],
    "compare": lambda X: sy.compare(X, LABELS, {"tree": TREE}, cv=2, repeats=1).best_model.predict_proba(X),
    "kernel_matrix": lambda X: sy.kernel_matrix(X, X),
    "diagnostics": lambda X: sy.LinearRegression().fit(X, TARGETS).diagnostics(X, TARGETS).residuals,
}


def densify(values):
    return values.toarray() if sparse.issparse(values) else values


@among(ALL + INDEXING_ESTIMATORS)
def test_every_estimator_accepts_every_container(model):
    y = TARGETS if is_regressor(model) else LABELS
    expected_by_id = {}
    for name, (X, common) in CONTAINERS.items():
        if id(common) not in expected_by_id:
            expected_by_id[id(common)] = densify(answer(clone(model).fit(common, y), common))
        actual = densify(answer(clone(model).fit(X, y), X))
        assert_allclose(actual, expected_by_id[id(common)], atol=1e-9, err_msg=name)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_function_accepts_every_container(function, container):
    X, common = CONTAINERS[container]
    assert_allclose(FUNCTIONS[function](X), FUNCTIONS[function](common), atol=1e-9)


@pytest.mark.parametrize(
    "y",
    [
        pa.array(LABELS.tolist(), pa.string_view()),
        pa.chunked_array(pl.Series(LABELS, dtype=pl.Categorical)),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(LABELS.tolist(), pa.string_view()))),
        pl.Series(LABELS),
    ],
    ids=["string_view", "dictionary", "pandas string_view", "polars"],
)
def test_search_accepts_every_label_container(y):
    search = sy.GridSearchCV(TREE, {"max_depth": [1, 2]}, cv=2, error_score="raise")
    assert_array_equal(clone(search).fit(FRAME, y).predict(FRAME), search.fit(FRAME, LABELS).predict(FRAME))
