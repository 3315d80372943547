"""Neighbour search beside scikit-learn's, on generated tables. Run with `make bench`."""

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
import synoro
from scipy import sparse

both = pytest.mark.parametrize("library", [synoro, sklearn.neighbors], ids=["synoro", "scikit-learn"])
rng = np.random.default_rng(0)


@both
@pytest.mark.parametrize(
    ("columns", "metric"),
    [(3, "euclidean"), (8, "euclidean"), (64, "euclidean"), (16, "manhattan"), (20_000, "cosine")],
)
def test_fit_and_search(benchmark, library, columns, metric):
    benchmark.group = f"neighbours, {columns} columns, {metric}"
    shape = 20_000, columns
    X = sparse.random_array(shape, density=0.002, format="csr", rng=0) if columns > 1000 else rng.normal(size=shape)
    model = library.NearestNeighbors(metric=metric, n_jobs=-1)
    assert benchmark(lambda: model.fit(X[2000:]).kneighbors(X[:2000]))[1].shape == (2000, 5)


@both
def test_predict_one_row(benchmark, library):
    benchmark.group = "neighbours, predict 1"
    X = rng.normal(size=(20_000, 10))
    assert len(benchmark(library.KNeighborsClassifier().fit(X, X[:, 0] > 0).predict, X[:1])) == 1


@pytest.mark.parametrize("metric", ["heom", "hvdm", "gower", "euclidean"])
def test_mixed_table(benchmark, metric):
    benchmark.group = "neighbours, mixed table"
    numbers, levels = pd.DataFrame(rng.normal(size=(20_000, 4))), pd.DataFrame(rng.choice(list("aabcd"), (20_000, 6)))
    X, y = pd.concat([numbers.add_prefix("number"), levels.add_prefix("level")], axis=1), numbers[0] > 0
    model = synoro.KNeighborsClassifier(metric=metric)
    assert len(benchmark(lambda: model.fit(X[2000:], y[2000:]).predict(X[:2000]))) == 2000
