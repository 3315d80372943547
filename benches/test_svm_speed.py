"""The Python API beside scikit-learn's, on generated tables. Run with `make bench`."""

import numpy as np
import pytest
import sklearn.svm
import synoro
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

both = pytest.mark.parametrize("library", [synoro, sklearn.svm], ids=["synoro", "scikit-learn"])


def table(rows, columns, classes=2, density=None):
    rng = np.random.default_rng(0)
    X = (
        sparse.random_array((rows, columns), density=density, format="csr", rng=0)
        if density
        else rng.normal(size=(rows, columns))
    )
    signal = X @ rng.normal(size=columns)
    signal = np.sin(signal / signal.std()) + 0.2 * rng.normal(size=rows)
    return X, signal.argsort().argsort() * classes // rows if classes else signal


CASES = {
    "small": ("SVC", {}, (200, 20)),
    "rbf": ("SVC", {"C": 10}, (8000, 10)),
    "linear": ("SVC", {"kernel": "linear"}, (8000, 10)),
    "wide": ("SVC", {}, (3000, 300)),
    "sparse": ("SVC", {}, (3000, 20_000, 2, 0.002)),
    "ten classes": ("SVC", {}, (6000, 10, 10)),
    "nu": ("NuSVC", {}, (6000, 10)),
    "regression": ("SVR", {}, (6000, 10, 0)),
    "one class": ("OneClassSVM", {}, (6000, 10)),
}


def model_and_table(library, case):
    name, parameters, shape = CASES[case]
    return getattr(library, name)(**parameters), *table(*shape)


@both
@pytest.mark.parametrize("case", CASES)
def test_fit(benchmark, library, case):
    benchmark.group = f"fit, {case}"
    model, X, y = model_and_table(library, case)
    assert len(benchmark(model.fit, X, y).support_)


@both
@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize("case", ["rbf", "sparse", "ten classes", "regression"])
def test_predict(benchmark, library, case, rows):
    benchmark.group = f"predict {rows}, {case}"
    model, X, y = model_and_table(library, case)
    assert len(benchmark(model.fit(X, y).predict, X[:rows])) == rows


@pytest.mark.parametrize("function", [synoro.kernel_matrix, rbf_kernel], ids=["synoro", "scikit-learn"])
def test_kernel_matrix(benchmark, function):
    benchmark.group = "kernel matrix"
    X, _ = table(4000, 20)
    assert benchmark(function, X, gamma=0.05).shape == (4000, 4000)
