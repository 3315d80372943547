"""The neighbour estimators answer as scikit-learn's do, explain themselves, and refuse bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
import synoro
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from synoro import KDTree, KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

rng = np.random.default_rng(0)
X, Q, y = rng.normal(size=(200, 4)), rng.normal(size=(50, 4)), rng.integers(3, size=200)


@parametrize_with_checks(
    [
        NearestNeighbors(),
        KNeighborsClassifier(),
        KNeighborsRegressor(),
        KNeighborsClassifier(weights="distance", metric="euclidean", scale="range"),
        KNeighborsRegressor(metric="gower"),
        KNeighborsClassifier(metric="cosine"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("metric", ["minkowski", "cityblock", "chebyshev", "cosine", "sqeuclidean"])
@pytest.mark.parametrize("targets", [np.array(list("cab"))[y], np.column_stack([y, y > 0])], ids=["one", "two"])
def test_predictions(weights, metric, targets):
    ours, theirs = (
        m.KNeighborsClassifier(6, weights=weights, metric=metric).fit(X, targets) for m in (synoro, sklearn.neighbors)
    )
    for queries in Q, None:
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        assert_allclose(np.hstack(ours.predict_proba(queries)), np.hstack(theirs.predict_proba(queries)))
    values = X[:, 0] if targets.ndim == 1 else X[:, :2]
    ours, theirs = (
        m.KNeighborsRegressor(weights=weights, metric=metric).fit(X, values) for m in (synoro, sklearn.neighbors)
    )
    assert_allclose(ours.predict(Q), theirs.predict(Q))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("queries", [Q, None], ids=["new", "own"])
def test_graphs(mode, queries):
    ours, theirs = (
        m.NearestNeighbors(p=3, metric_params={"w": [1, 2, 3, 4.0]}, radius=1.5).fit(X)
        for m in (synoro, sklearn.neighbors)
    )
    for method in "kneighbors_graph", "radius_neighbors_graph":
        assert_allclose(*(getattr(model, method)(queries, mode=mode).toarray() for model in (ours, theirs)))


def test_kd_tree():
    ours, theirs = (
        pickle.loads(pickle.dumps(KDTree(X, metric="manhattan"))),
        sklearn.neighbors.KDTree(X, metric="manhattan"),
    )
    assert_array_equal(ours.data, X)
    assert_allclose(ours.query(Q, 3), theirs.query(Q, 3))
    radii = np.linspace(0, 3, 50)
    assert_array_equal(ours.query_radius(Q, radii, count_only=True), theirs.query_radius(Q, radii, count_only=True))
    for found, expected in zip(
        *(tree.query_radius(Q, radii, True, sort_results=True) for tree in (ours, theirs)), strict=True
    ):
        assert_allclose(np.concatenate(found), np.concatenate(expected))


@pytest.mark.parametrize("weights", ["distance", lambda distances: 1 / distances])
def test_neighbours_at_distance_zero_share_the_whole_vote(weights):
    model = KNeighborsRegressor(3, weights=weights).fit([[0], [0], [1e-3]], [1, 3, 100])
    assert model.predict([[0]]).tolist() == [2]
    assert KNeighborsRegressor(2, weights="distance").fit([[1e-320], [3e-320]], [0, 4]).predict([[0]]).tolist() == [1]


def test_the_first_class_wins_a_tie_and_labels_are_only_names():
    assert KNeighborsClassifier(2).fit([[0], [1]], ["b", "a"]).predict([[0.1]]).tolist() == ["a"]
    names = np.array(["z", "m", "a"])
    numbered, named = (KNeighborsClassifier(weights="distance").fit(X, labels) for labels in (y, names[y]))
    assert_array_equal(names[numbered.predict(Q)], named.predict(Q))


def test_long_tables_are_predicted_in_batches(monkeypatch):
    model = KNeighborsClassifier().fit(X, y)
    whole = model.predict_proba(Q)
    monkeypatch.setattr("synoro.tables.arrays.BATCH_VALUES", 60)
    assert_array_equal(model.predict_proba(Q), whole)


def test_explain():
    model = KNeighborsClassifier(3, weights="distance").fit([[0], [3], [5], [9]], ["near", "far", "far", "far"])
    expected = {"row": 0, "rank": [1, 2, 3], "neighbor": [0, 1, 2], "distance": [1.0, 2, 4]}
    expected |= {"target": ["near", "far", "far"], "vote": [4 / 7, 2 / 7, 1 / 7], "prediction": "near"}
    pd.testing.assert_frame_equal(model.explain([[1]]), pd.DataFrame(expected))
    lines = KNeighborsRegressor().fit(X, X[:, :2]).explain(Q)
    assert_allclose((lines.target_1 * lines.vote).groupby(lines.row).sum(), lines.prediction_1[::5])


@pytest.mark.parametrize("form", [np.array, lambda rows: sparse.csr_array(np.pad(rows, ((0, 0), (0, 99))))])
@pytest.mark.parametrize(
    "parameters", [{"algorithm": "brute"}, {"algorithm": "kd_tree"}, {"metric": "cosine"}, {"metric": "hvdm"}], ids=str
)
def test_a_pickle_gives_the_same_bits_and_later_edits_change_nothing(form, parameters):
    table, targets = form(X[np.arange(200) % 70]), y.astype(float)
    model = KNeighborsRegressor(weights="distance", **parameters).fit(table, targets)
    expected = model.predict(form(Q))
    table *= 0
    targets *= 0
    assert_array_equal(model.predict(form(Q)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(form(Q)), expected)


def spoiled(value):
    table = X.copy()
    table[7, 2] = value
    return table


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KDTree(spoiled(np.nan), metric="chebyshev"), "NaN in row 7, column 2"),
        (lambda: KDTree(np.empty((0, 3))), "0 sample"),
        (lambda: KDTree(X).query(spoiled(np.inf)), "infinity in row 7, column 2"),
        (lambda: KDTree(X).query(Q, 201), "n_neighbors = 201, n_samples_fit = 200"),
        (lambda: KDTree(X).query(Q, 0), "at least 1"),
        (lambda: KDTree(X).query(Q[:, :3]), "3 features"),
        (lambda: KDTree(X).query_radius(Q, -1), "radius"),
        (lambda: KDTree(X).query_radius(Q, [1, 2]), "one for each query"),
        (lambda: KDTree(X, metric="cosine"), "'metric'"),
        (lambda: KDTree([[1e308], [-1e308]]).query([[1e308]], 2), "overflow"),
        (lambda: NearestNeighbors().fit(spoiled(np.inf)), "infinity in row 7"),
        (lambda: NearestNeighbors(metric="gower").fit(spoiled(np.inf)), "infinity in row 7"),
        (lambda: NearestNeighbors(metric="cosine").fit(sparse.csr_array(spoiled(np.nan))), "NaN in row 7"),
        (lambda: NearestNeighbors(p=np.inf).fit(X).kneighbors(spoiled(np.nan)), "NaN in row 7.*TableEncoder"),
        (lambda: NearestNeighbors().fit(X).kneighbors(None, 200), "n_neighbors < n_samples_fit"),
        (lambda: NearestNeighbors().fit(X).kneighbors(Q[:0]), "0 sample"),
        (lambda: NearestNeighbors().fit(X).kneighbors_graph(mode="near"), "'mode'"),
        (lambda: NearestNeighbors(metric="hvdm").fit(X.astype(str).astype(object)[:, :0]), "0 feature"),
        (lambda: NearestNeighbors(feature_weights="relieff").fit(X), "pass y"),
        (lambda: NearestNeighbors(feature_weights={"age": 2}).fit(X), "'age', which is no column"),
        (lambda: NearestNeighbors(feature_weights=[1, 2]).fit(X), "4 columns"),
        (lambda: NearestNeighbors(feature_weights=[1, -2, 1, 1]).fit(X), "column 1"),
        (lambda: NearestNeighbors(metric_params={"VI": 1}).fit(X), "'VI'"),
        (lambda: NearestNeighbors(metric="precomputed").fit(X**2), "square"),
        (lambda: NearestNeighbors(metric="precomputed", scale="range").fit(np.eye(3)), "do not apply"),
        (lambda: NearestNeighbors(metric="precomputed").fit(np.eye(9)).kneighbors(-np.eye(9)), "Negative"),
        (lambda: NearestNeighbors(metric="precomputed").fit(sparse.eye_array(9)).kneighbors(), "fewer than 5"),
        (lambda: NearestNeighbors(metric=lambda a, b: np.nan).fit(X).kneighbors(Q[:1]), "returned NaN"),
        (lambda: NearestNeighbors(metric="gower").fit(sparse.eye_array(10**5)), "too large"),
        (lambda: KNeighborsClassifier(weights=np.negative).fit(X, y).predict(Q), "negative"),
        (lambda: KNeighborsClassifier(weights=np.zeros_like).fit(X, y).predict(Q), "weight of zero"),
        (lambda: KNeighborsClassifier(weights=np.sum).fit(X, y).predict(Q), "shape"),
        (lambda: KNeighborsClassifier().fit(X, X[:, 0]), "continuous"),
        (lambda: KNeighborsRegressor().fit(X, spoiled(np.nan)[:, 2]), "y contains NaN in row 7"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = KNeighborsClassifier()
    with pytest.raises(ValueError, match="infinity"):
        model.fit(spoiled(np.inf), y)
    with pytest.raises(NotFittedError):
        model.predict(Q)


@linux_only
def test_ten_million_points_take_under_twice_their_memory():
    script = """
        X = rng.normal(size=(10_000_000, 3))
        before = peak_megabytes()
        rows = synoro.NearestNeighbors().fit(X).kneighbors(X[-5:], 1)[1]
        assert rows.ravel().tolist() == list(range(9_999_995, 10_000_000))
        print((peak_megabytes() - before) / (X.nbytes / 2**20))
    """
    assert float(run(script)) < 2


@linux_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_each_engine_and_a_forked_child_can_search(n_jobs):
    script = f"""
        X = rng.normal(size=(300_000, 30))
        for parameters in dict(algorithm="kd_tree"), dict(algorithm="brute"), dict(algorithm="brute", p=1):
            model = synoro.NearestNeighbors(n_jobs={n_jobs}, **parameters).fit(X)
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.kneighbors(X)
            except KeyboardInterrupt:
                print("stopped", flush=True)
        if os.fork() == 0:
            signal.alarm(100)
            os._exit(int(model.kneighbors(X[:64], 1)[1][-1, 0] != 63))
        print(os.wait()[1])
    """
    assert run(script) == "stopped\nstopped\nstopped\n0"
