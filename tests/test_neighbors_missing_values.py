"""Missing values under the numeric distances, against a brute-force computation of each column's term."""

import pickle

import numpy as np
import pandas as pd
import pytest
import synoro
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection
from sklearn.utils import get_tags

ALGORITHMS = ["kd_tree", "brute"]


def make_table(seed, n_samples, n_features=4, missing_fraction=0.1, density=1.0):
    rng = np.random.default_rng(seed)
    shape = n_samples, n_features
    table = (rng.normal(size=shape) + 2) * np.geomspace(1, 30, n_features) * (rng.random(shape) < density)
    table[rng.random(shape) < missing_fraction] = np.nan
    return table


def compute_distances(X, queries, p=2, weights=1.0, spans=1.0):
    means = np.nanmean(X, axis=0)
    differences = np.where(np.isnan(queries), means, queries)[:, None] - np.where(np.isnan(X), means, X)
    missing_counts = np.isnan(queries)[:, None].astype(int) + np.isnan(X)
    terms = np.abs(differences) ** p + missing_counts * np.nanstd(X, axis=0) ** p
    return (terms * weights / spans**p).sum(axis=2) ** (1 / p)


def assert_nearest(actual, all_distances):
    distances, indices = actual
    assert_allclose(distances, np.sort(all_distances, axis=1)[:, : indices.shape[1]], rtol=1e-11)
    assert_allclose(distances, np.take_along_axis(all_distances, indices, axis=1), rtol=1e-11)


def test_missing_value_contributes_expected_squared_difference():
    # The first column has mean 3 and variance 9.
    model = synoro.NearestNeighbors(n_neighbors=3).fit([[0, 0], [6, 1], [np.nan, 2]])
    distances = model.kneighbors_graph([[1, 0], [np.nan, 0]], mode="distance").toarray()
    assert model.effective_metric_ == "euclidean"
    assert_allclose(distances**2, [[1, 25 + 1, 4 + 9 + 4], [9 + 9, 9 + 9 + 1, 2 * 9 + 4]])


@pytest.mark.parametrize("training_missing_fraction", [0, 0.001, 0.3])
@pytest.mark.parametrize("n_features", [2, 8, 30])
@pytest.mark.parametrize("p", [0.5, 1, 2, 3])
def test_algorithms_agree_with_brute_force(p, n_features, training_missing_fraction):
    X = make_table(0, 2100, n_features, training_missing_fraction)
    queries = make_table(1, 12, n_features, 0.2)
    expected = compute_distances(X, queries, p)
    models = [synoro.NearestNeighbors(algorithm=algorithm, p=p).fit(X) for algorithm in ALGORITHMS]
    for n_neighbors in 3, 120:
        by_tree, by_brute_force = (model.kneighbors(queries, n_neighbors) for model in models)
        assert_array_equal(by_tree, by_brute_force)
        assert_nearest(by_tree, expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_squared_euclidean_distance_ignores_p(algorithm):
    X = make_table(0, 200)
    queries = make_table(1, 20)
    model = synoro.NearestNeighbors(metric="sqeuclidean", p=1, algorithm=algorithm).fit(X)
    assert_nearest(model.kneighbors(queries), compute_distances(X, queries) ** 2)


@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
@pytest.mark.parametrize("n_features", [3, 16])
def test_one_missing_value_keeps_distances_between_complete_rows(algorithm, n_features):
    X = make_table(0, 300, n_features, 0)
    queries = make_table(1, 20, n_features, 0)
    complete_model = synoro.NearestNeighbors(n_neighbors=300, algorithm=algorithm).fit(X)
    X[0, 1] = np.nan
    model = synoro.NearestNeighbors(n_neighbors=300, algorithm=algorithm).fit(X)
    expected = complete_model.kneighbors_graph(queries, mode="distance").toarray()
    assert_array_equal(model.kneighbors_graph(queries, mode="distance").toarray()[:, 1:], expected[:, 1:])
    assert model.algorithm_ == complete_model.algorithm_


@pytest.mark.parametrize("training_missing_fraction", [0, 0.1])
def test_result_does_not_depend_on_other_queries(training_missing_fraction):
    model = synoro.NearestNeighbors().fit(make_table(0, 200, 4, training_missing_fraction))
    queries = make_table(1, 20, 4, 0.2)
    one_by_one = np.concatenate([model.kneighbors(query[None]) for query in queries], axis=1)
    assert_array_equal(model.kneighbors(queries), one_by_one)


@pytest.mark.parametrize("queries", [[[np.nan], [7.0]], [[np.nan], [3.0]]], ids=["distinct", "equal to the mean"])
def test_repeated_queries_keep_their_missing_values(queries):
    X = np.array([[0.0], [3.0], [6.0]])
    queries = np.tile(queries, (600, 1))
    assert_nearest(synoro.NearestNeighbors(n_neighbors=2).fit(X).kneighbors(queries), compute_distances(X, queries))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("p", [1, 2, 3])
def test_radius_includes_its_boundary(algorithm, p):
    model = synoro.NearestNeighbors(algorithm=algorithm, p=p).fit(make_table(0, 300))
    queries = make_table(1, 30, 4, 0.3)
    distances, indices = model.kneighbors(queries, 7)
    actual_distances, actual_indices = model.radius_neighbors(queries, distances[:, -1])
    assert_array_equal(np.stack(actual_indices), indices)
    assert_array_equal(np.stack(actual_distances), distances)


@pytest.mark.parametrize("radius", [0, 5, 20, np.inf])
def test_kd_tree_radius_queries_agree_with_brute_force(radius):
    X = make_table(0, 300)
    queries = make_table(1, 30, 4, 0.3)
    is_within = compute_distances(X, queries) <= radius
    tree = synoro.KDTree(X)
    assert_array_equal(tree.query_radius(queries, radius, count_only=True), is_within.sum(axis=1))
    for indices, expected in zip(tree.query_radius(queries, radius), is_within, strict=True):
        assert_array_equal(np.sort(indices), np.flatnonzero(expected))


def test_kd_tree_data_keeps_missing_values():
    X = make_table(0, 50)
    assert_array_equal(synoro.KDTree(X).data, X)


def test_training_rows_as_queries_exclude_themselves():
    X = make_table(0, 100)
    expected = compute_distances(X, X)
    np.fill_diagonal(expected, np.inf)
    assert_nearest(synoro.NearestNeighbors().fit(X).kneighbors(), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("feature_weights", [[3, 0, 0.5, 1], "mutual_information", "relieff"])
@pytest.mark.parametrize("p", [1, 2])
def test_weights_and_ranges_apply_to_missing_values(p, feature_weights, container):
    X = make_table(0, 200)
    queries = make_table(1, 20, 4, 0.3)
    model = synoro.KNeighborsClassifier(p=p, scale="range", feature_weights=feature_weights)
    model.fit(container(X), X[:, 0] > 2)
    spans = np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    assert model.feature_weights_.argmax() == 0
    assert_nearest(
        model.kneighbors(container(queries)), compute_distances(X, queries, p, model.feature_weights_, spans)
    )


@pytest.mark.parametrize("training_missing_fraction", [0, 0.005])
@pytest.mark.parametrize("density", [0.03, 0.5])
@pytest.mark.parametrize("p", [1, 2])
def test_containers_and_pickles_give_identical_results(p, density, training_missing_fraction):
    X = make_table(0, 150, 80, training_missing_fraction, density)
    X[:, 40] = 0
    queries = make_table(1, 20, 80, 0.02, density)
    queries[0, 40] = np.nan
    expected = synoro.NearestNeighbors(p=p).fit(X).kneighbors(queries)
    assert_nearest(expected, compute_distances(X, queries, p))
    model = synoro.NearestNeighbors(p=p).fit(sparse.csr_array(X))
    assert_array_equal(model.kneighbors(queries), expected)
    assert_array_equal(model.kneighbors(sparse.csr_matrix(queries)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(queries), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_model_file_keeps_missing_values(container, tmp_path):
    X = make_table(0, 60, 40, 0.01, 0.03)
    model = synoro.KNeighborsRegressor(weights="distance").fit(container(X), np.arange(60.0))
    synoro.save(model, tmp_path / "model.synoro")
    assert_array_equal(synoro.load(tmp_path / "model.synoro").kneighbors(X), model.kneighbors(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_fit_and_queries_leave_input_unchanged(container):
    X = make_table(0, 50)
    table = container(X.copy())
    synoro.NearestNeighbors().fit(table).kneighbors(table)
    assert_array_equal(sparse.csr_array(table).toarray(), X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_column_without_training_values_is_ignored(container, missing_fraction):
    X = make_table(0, 50)
    queries = make_table(1, 10, 4, missing_fraction)
    model = synoro.NearestNeighbors().fit(container(np.column_stack([X, np.full(50, np.nan)])))
    actual = model.kneighbors(container(np.column_stack([queries, np.full(10, 1.7e9)])))
    assert_nearest(actual, compute_distances(X, queries))


@pytest.mark.parametrize(("factor", "shift"), [(1, 1.7e9), (1e200, 0), (1e-200, 0)])
def test_distances_follow_units_and_ignore_shifts(factor, shift):
    X = make_table(0, 100)
    queries = make_table(1, 20, 4, 0.3)
    distances, _ = synoro.NearestNeighbors().fit(X * factor + shift).kneighbors(queries * factor + shift)
    assert_allclose(distances / factor, np.sort(compute_distances(X, queries))[:, :5], rtol=1e-5)


def test_one_hot_columns_take_missing_categories():
    X = pd.DataFrame({"home": ["own", "own", "own", "rent"]})
    model = synoro.NearestNeighbors(n_neighbors=4, metric="euclidean").fit(X)
    distances = model.kneighbors_graph(pd.DataFrame({"home": [None]}), mode="distance").toarray()
    # A missing category is all zeros, which is at a distance of 1 from every category.
    assert_allclose(distances, [[1, 1, 1, 1]])


@pytest.mark.parametrize("estimator_class", [synoro.KNeighborsClassifier, synoro.KNeighborsRegressor])
def test_prediction_and_explanation_use_the_same_neighbors(estimator_class):
    X = make_table(0, 100)
    y = np.arange(100) % 2
    queries = make_table(1, 20, 4, 0.1)
    all_distances = compute_distances(X, queries)
    model = estimator_class(1).fit(pd.DataFrame(X), y)
    explanation = model.explain(pd.DataFrame(queries))
    assert_array_equal(model.predict(queries), y[all_distances.argmin(axis=1)])
    assert_array_equal(explanation["neighbor"], all_distances.argmin(axis=1))
    assert_allclose(explanation["distance"], all_distances.min(axis=1))


@pytest.mark.parametrize("missing_fraction", [0.01, 0.2])
def test_grid_search_matches_separate_fits(missing_fraction):
    X = make_table(0, 60, 3, missing_fraction)
    y = np.random.default_rng(0).normal(size=60)
    grid = {"n_neighbors": [1, 4], "weights": ["uniform", "distance"], "p": [1, 2]}
    actual, expected = (
        search_class(synoro.KNeighborsRegressor(), grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
        for search_class in (synoro.GridSearchCV, model_selection.GridSearchCV)
    )
    assert_allclose(actual, expected)


def test_leave_one_out_excludes_the_held_out_row_from_the_moments():
    X = make_table(0, 25, 3, 0.2)
    y = np.random.default_rng(0).normal(size=25)
    model = synoro.KNeighborsRegressor(3, weights="distance")
    expected = model_selection.cross_val_predict(model, X, y, cv=model_selection.LeaveOneOut())
    result = synoro.evaluate(model, X, y, cv=model_selection.LeaveOneOut())
    assert result["mae"] == pytest.approx(np.abs(expected - y).mean())


@pytest.mark.parametrize("parameters", [{"metric": "cosine"}, {"metric": "chebyshev"}, {"p": np.inf}], ids=str)
def test_unsupported_metrics_reject_missing_values(parameters):
    X = pd.DataFrame({"age": [20, 30, np.nan], "income": [1, 2, 3]})
    model = synoro.NearestNeighbors(n_neighbors=1, **parameters)
    message = r"row 2, column 'age'. metric='(cosine|chebyshev)' does not support missing values"
    assert not get_tags(model).input_tags.allow_nan
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X[:2]).kneighbors(X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_infinity_is_rejected_beside_missing_values(container):
    table = container(np.array([[np.nan, 1], [2, np.inf], [3, 4]]))
    with pytest.raises(ValueError, match="infinity in row 1, column 1"):
        synoro.NearestNeighbors(n_neighbors=1).fit(table)
    with pytest.raises(ValueError, match="infinity in row 1, column 1"):
        synoro.NearestNeighbors(n_neighbors=1).fit(np.eye(2)).kneighbors(table)


@pytest.mark.parametrize("options", [{}, {"scale": "range"}, {"feature_weights": {"a": 2}}], ids=str)
def test_column_of_none_does_not_change_the_default_distance(options):
    X = pd.DataFrame(make_table(0, 50, missing_fraction=0), columns=list("abcd"))
    expected = synoro.NearestNeighbors(**options).fit(X).kneighbors(X)[0]
    padded = X.assign(empty=None)
    assert_allclose(synoro.NearestNeighbors(**options).fit(padded).kneighbors(padded)[0], expected)
