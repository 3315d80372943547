"""Every algorithm and distance against direct float64 subtraction, row numbers included."""

import numpy as np
import pytest
import synoro
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

ALGORITHMS = ["kd_tree", "brute", "auto"]
algorithms = pytest.mark.parametrize("algorithm", ALGORITHMS)


def direct(Q, X, p=2, weights=1.0, spans=1.0):
    sizes = (np.abs(query - X) / spans for query in Q)
    if p == np.inf:
        return np.array([(size * weights).max(axis=1) for size in sizes])
    sums = np.array([(size**p * weights).sum(axis=1) for size in sizes])
    return np.sqrt(sums) if p == 2 else sums ** (1 / p)


def assert_nearest(found, distances, rtol=1e-13):
    expected = np.argsort(distances, axis=1, kind="stable")[:, : found[1].shape[1]]
    assert_array_equal(found[1], expected)
    assert_allclose(found[0], np.take_along_axis(distances, expected, axis=1), rtol=rtol)


def search(X, Q, k, **parameters):
    return synoro.NearestNeighbors(**parameters).fit(X).kneighbors(Q, k)


def rows_of(kind, rng, rows, columns):
    shape = rows, columns
    return {
        "plain": lambda: rng.normal(size=shape),
        "ties": lambda: rng.integers(3, size=shape).astype(float),
        "duplicates": lambda: rng.normal(size=(7, columns))[rng.integers(7, size=rows)],
        "offset": lambda: rng.normal(size=shape) + 1.7e9 * (np.arange(columns) % 2 == 0),
        "near-identical": lambda: rng.normal(size=columns) + 1e-11 * rng.normal(size=shape),
        "far clusters": lambda: rng.normal(size=shape) * 1e-3 + 1e6 * rng.integers(2, size=(rows, 1)),
        "outliers": lambda: rng.standard_cauchy(size=shape) ** 3,
        "low rank": lambda: rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns)) + 0.05 * rng.normal(size=shape),
    }[kind]()


KINDS = ["plain", "ties", "duplicates", "offset", "near-identical", "far clusters", "outliers", "low rank"]


def assert_nearest_to_rounding(found, distances):
    """Where two distances differ only in their last bits, the order of summation may decide between them."""
    assert_allclose(found[0], np.sort(distances, axis=1)[:, : found[1].shape[1]], rtol=1e-13)
    assert_allclose(found[0], np.take_along_axis(distances, found[1], axis=1), rtol=1e-13)
    assert (np.diff(found[1]) > 0)[np.diff(found[0]) == 0].all()


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(
    rows=st.integers(1, 600),
    columns=st.integers(1, 40),
    share=st.sampled_from([0, 0.02, 0.3, 1]),
    seed=st.integers(0, 99),
)
def test_minkowski_distances(kind, p, rows, columns, share, seed):
    table, k = rows_of(kind, np.random.default_rng(seed), rows + 20, columns), max(1, int(share * rows))
    X, Q = table[:rows], table[-25:]
    tree, brute, auto = (search(X, Q, k, p=p, algorithm=algorithm) for algorithm in ALGORITHMS)
    assert_array_equal(tree, brute)
    assert_array_equal(tree, auto)
    on_a_grid = kind in ("outliers", "far clusters", "near-identical") or (kind == "offset" and p == 3)
    (assert_nearest_to_rounding if on_a_grid else assert_nearest)(tree, direct(Q, X, p))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [6, 20, 150])
def test_tables_large_enough_for_projection_and_threads(kind, columns):
    table = rows_of(kind, np.random.default_rng(columns), 6500, columns)
    X, Q = table[:5000], table[-1600:]
    found = search(X, Q, 7, algorithm="brute", n_jobs=2)
    assert_nearest_to_rounding([part[::20] for part in found], direct(Q[::20], X))
    assert_array_equal(found, search(X, Q, 7, algorithm="kd_tree", n_jobs=2))
    assert_array_equal(found, search(np.asfortranarray(X), Q, 7, n_jobs=1))
    assert_array_equal([part[:1] for part in found], search(X, Q[:1], 7, algorithm="brute"))


@algorithms
@pytest.mark.parametrize("p", [0.5, 1, 1.5, 2, np.inf])
def test_weights_and_ranges(algorithm, p):
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(900, 11)) * 10.0 ** np.arange(11) - 5, rng.random(11) * (np.arange(11) != 4)
    X, Q = table[:800], table[800:]
    found = search(X, Q, 6, p=p, algorithm=algorithm, scale="range", feature_weights=weights)
    assert_nearest(found, direct(Q, X, p, weights, np.ptp(X, axis=0)))


@algorithms
@pytest.mark.parametrize(("unit", "p"), [(1e-200, 2), (1e200, 2), (1e-30, 2), (1e30, 2), (1e-3, 200), (1e3, 200)])
def test_powers_that_leave_the_range_of_floats(algorithm, unit, p):
    X = np.random.default_rng(0).normal(size=(300, 7))
    distances, rows = search(X * unit, X[:20] * unit * 0.9, 4, p=p, algorithm=algorithm)
    assert_nearest((distances / unit, rows), direct(X[:20] * 0.9, X, p), rtol=1e-12)


@algorithms
def test_a_unix_time_changes_nothing(algorithm):
    table = np.random.default_rng(0).normal(size=(700, 20))
    table[:, 3] += 1.7e9
    assert_nearest(search(table[:500], table[500:], 1, algorithm=algorithm), direct(table[500:], table[:500]))


@algorithms
def test_two_tight_clusters_far_apart(algorithm):
    table = rows_of("far clusters", np.random.default_rng(0), 3000, 20)
    assert_nearest(search(table[100:], table[:100], 5, algorithm=algorithm), direct(table[:100], table[100:]))


@algorithms
def test_ties_go_to_the_lower_row_and_a_row_is_excluded_by_index(algorithm):
    X = rows_of("ties", np.random.default_rng(0), 300, 4)
    assert_nearest(search(X, X, 12, algorithm=algorithm), direct(X, X), rtol=0)
    for k in 12, 299:
        assert_nearest(search(X, None, k, algorithm=algorithm), direct(X, X) + np.diag([np.inf] * 300), rtol=0)


@algorithms
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "heom"])
def test_a_hundred_thousand_rows_at_two_places(algorithm, metric):
    # Comparing every pair would take minutes.
    X = np.tile([[1.0, 2, 3], [4, 0, 1]], (50_000, 1))
    distances, rows = search(X, None, 3, algorithm=algorithm, metric=metric)
    assert not distances.any()
    assert rows[:4].tolist() == [[2, 4, 6], [3, 5, 7], [0, 4, 6], [1, 5, 7]]
    assert rows[-2:].tolist() == [[0, 2, 4], [1, 3, 5]]


@algorithms
@pytest.mark.parametrize("places", [np.arange(33.0), np.zeros(33), np.arange(33) // 32])
def test_thirty_three_points_on_a_line(algorithm, places):
    X = np.column_stack([places, np.ones(33)])
    assert_nearest(search(X, None, 32, algorithm=algorithm), direct(X, X) + np.diag([np.inf] * 33), rtol=0)


@algorithms
@given(kind=st.sampled_from(["plain", "ties", "duplicates", "offset"]), seed=st.integers(0, 99))
@settings(max_examples=15)
def test_radius_includes_its_edge(algorithm, kind, seed):
    X = rows_of(kind, np.random.default_rng(seed), 300, 5)
    distances = direct(X[:30], X)
    radii = np.sort(distances, axis=1)[np.arange(30), 10 * np.arange(30)]
    found = synoro.NearestNeighbors(algorithm=algorithm).fit(X).radius_neighbors(X[:30], radii)
    for own, rows, all_distances, radius in zip(*found, distances, radii, strict=True):
        assert_array_equal(rows, np.argsort(all_distances, kind="stable")[: (all_distances <= radius).sum()])
        assert_array_equal(own, all_distances[rows])


def cosine(Q, X):
    lengths = [np.linalg.norm(table, axis=1, keepdims=True) for table in (Q, X)]
    return 1 - (Q / np.where(lengths[0], lengths[0], 1)) @ (X / np.where(lengths[1], lengths[1], 1)).T


def mostly_zeros(seed, rows, columns, density):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)


@algorithms
@pytest.mark.parametrize(("columns", "density"), [(3, 1), (40, 1), (300, 0.015)])
def test_cosine_with_zero_and_orthogonal_rows(algorithm, columns, density):
    table = mostly_zeros(0, 330, columns, density)
    table[[5, 310]] = 0
    X, Q = table[:300], table[300:]
    distances, rows = search(X, Q, 40, metric="cosine", algorithm=algorithm)
    assert_array_equal(rows, np.argsort(cosine(Q, X), axis=1, kind="stable")[:, :40])
    assert_allclose(distances, np.sort(cosine(Q, X), axis=1)[:, :40], atol=1e-14)


def test_cosine_tells_tiny_angles_apart_and_ties_multiples():
    distances, rows = search([[1, 3e-9], [7, 0], [1, 1e-9], [3, 0]], [[1e-300, 0]], 4, metric="cosine")
    assert rows.tolist() == [[1, 3, 2, 0]]
    assert_allclose(distances, [[0, 0, 0.5e-18, 4.5e-18]])


@pytest.mark.parametrize(
    "extra", [{}, {"scale": "range", "feature_weights": np.arange(400) % 3}], ids=["plain", "weighted"]
)
@pytest.mark.parametrize("metric", [{"p": 1}, {"p": 2}, {"p": 3}, {"p": np.inf}, {"metric": "cosine"}], ids=str)
@pytest.mark.parametrize("density", [0.01, 0.3])
def test_sparse_rows_give_the_bits_of_dense_ones(metric, extra, density):
    table = mostly_zeros(1, 260, 400, density)
    table[:, 7] += 1.7e9 * (metric.get("p") == 2)
    table[100:130] = table[130:160]
    X, Q = table[:230], table[220:]
    expected = search(X, Q, 9, **metric, **extra)
    for train, queries in (
        (sparse.csr_array(X), sparse.coo_matrix(Q)),
        (sparse.csc_array(X), Q),
        (X, sparse.csr_array(Q)),
    ):
        assert_array_equal(search(train, queries, 9, **metric, **extra), expected)
    assert_array_equal(search(sparse.csr_array(X), None, 9, **metric, **extra), search(X, None, 9, **metric, **extra))


def test_supplied_distances():
    X = rows_of("ties", np.random.default_rng(0), 60, 4)
    square, across = direct(X, X), direct(X[:9] + 0.5, X)
    assert_nearest(search(square, across, 8, metric="precomputed"), across)
    assert_array_equal(search(square, None, 8, metric="precomputed"), search(X, None, 8))
    graph = synoro.NearestNeighbors().fit(X).kneighbors_graph(X, 9, "distance")
    assert_array_equal(search(graph, None, 8, metric="precomputed"), search(X, None, 8))
    function = {"metric": lambda a, b, power: (np.abs(a - b) ** power).sum(), "metric_params": {"power": 2}}
    assert_array_equal(search(X, None, 8, **function), search(X, None, 8, metric="sqeuclidean"))
