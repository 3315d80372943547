"""Changes to the input or the machine that must not change the answer, and faults known from other tools."""

import pickle

import numpy as np
import pytest
import synoro
from numpy.testing import assert_allclose, assert_array_equal
from oracle import MACHINES, blobs, table
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler

UNIX_TIME = 1.7e9


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same_bits(model, other, X):
    assert_array_equal(model.support_, other.support_)
    assert_array_equal(model.intercept_, other.intercept_)
    assert_array_equal(values(model, X), values(other, X))


def rings():
    X = np.random.default_rng(0).normal(size=(200, 2))
    return X, np.hypot(*X.T) > 1.1


def large_tables():
    yield "narrow", *table("SVC", 5000), {"C": 30}
    yield "linear", *table("SVC", 5000, 20), {"kernel": "linear"}
    X, y = table("SVC", 1500, 110)
    X[:150] += np.linspace(200, 290, 150)[:, None] * np.eye(110)[0] * 1.6
    yield "wide with far rows", X, y, {"gamma": 0.005}
    yield "wide classes", *blobs(4, 2400, 130, spread=0.2), {}
    yield "sparse", sparse.random_array((2500, 4000), density=0.004, format="csr", rng=0), np.arange(2500) % 3, {}


@pytest.mark.parametrize("case", list(large_tables()), ids=lambda case: case[0])
def test_threads_and_cache_size_change_no_bit(case):
    _, X, y, options = case
    expected = synoro.SVC(n_jobs=1, **options).fit(X, y)
    for change in (
        {"n_jobs": 2},
        {"n_jobs": 5},
        {"cache_size": 0.01},
        {"cache_size": 4, "n_jobs": 3},
        {"cache_size": 12},
    ):
        assert_same_bits(synoro.SVC(**options, **change).fit(X, y), expected, X)


@pytest.mark.parametrize("name", MACHINES)
def test_batches_change_no_bit(name):
    X, y = table(name, 700)
    model = getattr(synoro, name)().fit(X, y)
    for size in 1, 2, 3, 5, 13:
        assert_array_equal(
            np.concatenate([values(model, X[at : at + size]) for at in range(0, 65, size)])[:65], values(model, X)[:65]
        )


def layouts(X):
    odd = np.frombuffer(b"\0" + X.tobytes(), np.float64, offset=1).reshape(X.shape)
    assert not odd.flags.aligned
    return [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        X.astype(">f8"),
        odd,
        X.astype("f4"),
        X.astype("i2"),
        X.tolist(),
    ]


def test_layout_and_dtype_change_no_bit():
    X, y = table("SVR")
    X = (X * 10).round()
    expected = synoro.SVR().fit(X, y)
    odd_y = np.frombuffer(b"\0" + y.tobytes(), np.float64, offset=1)
    for same in layouts(X):
        assert_array_equal(synoro.SVR().fit(same, odd_y).predict(same), expected.predict(X))
        assert_array_equal(synoro.kernel_matrix(same, X), synoro.kernel_matrix(X, X.copy()))


@pytest.mark.parametrize("name", MACHINES)
def test_integer_weights_repeat_rows_and_zero_drops_them(name):
    X, y = table(name)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = getattr(synoro, name)().fit(X, y, weights)
    repeated = getattr(synoro, name)().fit(X.repeat(weights, axis=0), None if y is None else y.repeat(weights))
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-9)
    assert weights[weighted.support_].all()


def test_balanced_class_weights_count_the_sample_weights():
    X, y = blobs(3, spread=0.8)
    weights = 1 + 2 * (y == 0)
    weighted = synoro.SVC(class_weight="balanced").fit(X, y, weights)
    repeated = synoro.SVC(class_weight="balanced").fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-9)


def test_class_weights_count_in_nu_svc():
    X, y = table("SVC")
    by_class = synoro.NuSVC(class_weight={1: 2}, gamma=0.2).fit(X, y)
    assert_allclose(by_class.decision_function(X), synoro.NuSVC(gamma=0.2).fit(X, y, 1 + y).decision_function(X))


@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}, {"probability": True}, {"kernel": "linear"}], ids=str)
@pytest.mark.parametrize("machine", [synoro.SVC, synoro.NuSVC])
def test_a_class_of_zero_weight_is_never_predicted(machine, options):
    y = np.repeat([0, 1, 2], 30)
    X = np.random.default_rng(0).normal(size=(90, 2)) + 10 * y[:, None]
    model = machine(**options).fit(X, y, y > 0)
    assert_array_equal(model.predict(X[30:]), y[30:])
    assert 0 not in model.predict(np.random.default_rng(0).normal(scale=100, size=(500, 2)))
    assert 0 not in model.predict(X)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.support_.min() >= 30
    assert_array_equal(model.support_vectors_, X[model.support_])


def test_the_order_of_the_rows_changes_nothing():
    X, y = blobs(3, 900, spread=0.8)
    order = np.random.default_rng(0).permutation(900)
    assert_allclose(
        synoro.SVC().fit(X[order], y[order]).decision_function(X),
        synoro.SVC().fit(X, y).decision_function(X),
        atol=1e-12,
    )


@pytest.mark.parametrize("names", [["c", "a", "b"], [70_000, -3, 5], [2.0, 0.0, 1.0]])
def test_renaming_labels_renames_predictions(names):
    X, y = blobs(3)
    names = np.array(names)
    renamed = synoro.SVC(class_weight={names[0].item(): 3}).fit(X, names[y])
    assert_array_equal(renamed.predict(X), names[synoro.SVC(class_weight={0: 3}).fit(X, y).predict(X)])


@pytest.mark.parametrize("classes", [2, 3])
def test_an_exact_tie_goes_to_the_first_class(classes):
    model = synoro.SVC(kernel="precomputed").fit(np.eye(classes), list("cba")[:classes])
    assert model.predict(np.zeros((1, classes))) == model.classes_[0]


@pytest.mark.parametrize("kernel", ["rbf", "inverse_multiquadric", "linear"])
@pytest.mark.parametrize("shift", [[UNIX_TIME, UNIX_TIME], [UNIX_TIME, 0]])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_large_offset_changes_nothing(kernel, shift, form):
    X, y = table("SVC", 200, 2) if kernel == "linear" else rings()
    plain = synoro.SVC(kernel=kernel, gamma=1).fit(X, y)
    shifted = synoro.SVC(kernel=kernel, gamma=1).fit(form(X + shift), y)
    assert_allclose(shifted.decision_function(form(X + shift)), plain.decision_function(X), atol=3e-3)
    assert shifted.score(form(X + shift), y) == plain.score(X, y)


def test_default_gamma_ignores_a_large_offset():
    X, y = rings()
    assert synoro.SVC().fit(X, y).gamma_ == pytest.approx(1 / (2 * X.var()))
    shifted = X + np.array([UNIX_TIME, 0])
    model = synoro.SVC().fit(shifted, y)
    assert model.gamma_ == pytest.approx(1 / X.var(axis=0).sum())
    assert model.score(shifted, y) > 0.93
    assert synoro.SVC(kernel="sigmoid").fit(X + np.array([50, 0]), y).gamma_ == pytest.approx(
        1 / (2 * (X + np.array([50, 0])).var())
    )


@pytest.mark.parametrize("distance", [30, 1e3, 1e6, 1e9])
def test_two_tight_clusters_far_apart(distance):
    X, y = rings()
    near, far = (np.vstack([X, X + offset]) for offset in (20, distance))
    labels = np.r_[y, ~y]
    expected, model = (synoro.SVC(gamma=1, C=10).fit(rows, labels) for rows in (near, far))
    assert_allclose(model.decision_function(far), expected.decision_function(near), atol=3e-3)
    assert_array_equal(model.predict(far), expected.predict(near))


@pytest.mark.parametrize("distance", [8, 15, 40, 1e4])
@pytest.mark.parametrize(("columns", "density"), [(3, 1), (40, 1), (40, 0.1)])
def test_outlying_support_vectors_are_summed_as_by_hand(distance, columns, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1203, columns)) * (rng.random((1203, columns)) < density) / (columns * density) ** 0.5
    y = np.sin(3 * X[:, 0]) + 0.3 * rng.normal(size=len(X))
    X[-9:, 1] += distance
    model = synoro.SVR(gamma=1, C=10).fit(X, y)
    by_hand = np.exp(-cdist(X, model.support_vectors_, "sqeuclidean")) @ model.dual_coef_[0] + model.intercept_
    assert model.support_[-1] >= len(X) - 9
    assert_allclose(model.predict(X), by_hand, atol=1e-9)
    assert np.abs(np.delete(y - by_hand, model.support_)).max() <= model.epsilon + model.tol


def test_regression_with_every_target_inside_the_tube():
    X, y = table("SVR")
    for kernel, rows in (
        ("rbf", X),
        ("linear", X),
        ("rbf", sparse.csr_array(X)),
        ("precomputed", X @ X.T),
        (np.inner, X),
    ):
        model = pickle.loads(pickle.dumps(synoro.SVR(kernel=kernel, epsilon=100).fit(rows, y)))
        assert len(model.support_) == 0
        assert_allclose(model.predict(rows), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("name", MACHINES)
def test_identical_rows(name):
    model = getattr(synoro, name)(**({"nu": 1} if name == "NuSVC" else {}))
    X, y = np.ones((50, 3)), np.arange(50) % 2
    if name == "NuSVC":
        with pytest.raises(ValueError, match="overlap"):
            model.fit(X, y)
    else:
        assert_allclose(values(model.fit(X, y), X), 0.5 if name.endswith("SVR") else 0, atol=1e-5)


def test_the_practical_guide_first_example(data):
    X, y, X_test, y_test = load_svmlight_files([data / "files/libsvm/svmguide1", data / "files/libsvm/svmguide1.t"])
    raw = synoro.SVC(gamma=0.25).fit(X, y)
    assert raw.score(X_test, y_test) == 0.66925
    assert raw.objective_ == pytest.approx(1061.53, abs=0.005)
    scale = MinMaxScaler((-1, 1)).fit(X.toarray()).transform
    X, X_test = scale(X.toarray()), scale(X_test.toarray())
    scaled = synoro.SVC(gamma=0.25).fit(X, y)
    # One test row lies 0.0002 from the boundary. The guide's 96.15% counts it as right; at the exact optimum it is not.
    decisions = scaled.decision_function(X_test)
    clear = np.abs(decisions) > 1e-3
    assert (np.sum((decisions > 0)[clear] == y_test[clear]) + 1) / 4000 == 0.9615
    assert scaled.objective_ == pytest.approx(507.307, abs=0.001)
    assert synoro.SVC(C=2, gamma=2).fit(X, y).score(X_test, y_test) == 0.96875


def test_the_practical_guide_third_example(data):
    X, y, X_test, y_test = load_svmlight_files([data / "files/libsvm/svmguide3", data / "files/libsvm/svmguide3.t"])
    scale = MinMaxScaler((-1, 1)).fit(X.toarray()).transform
    model = synoro.SVC(C=128, gamma=0.125).fit(scale(X.toarray()), y)
    assert np.sum(model.predict(scale(X_test.toarray())) == y_test) == 36


def test_a_weightless_class_loses_even_where_every_other_machine_says_no():
    X, y = blobs(6, 300, 10)
    model = synoro.SVC(kernel="linear", multi_class="ovr", class_weight={0: 0}).fit(X, y)
    new = np.random.default_rng(0).normal(scale=10, size=(5000, 10))
    scores = model.decision_function(new)
    assert scores[:, 1:].max(axis=1).min() < -1
    assert_array_equal(model.predict(new), 1 + scores[:, 1:].argmax(axis=1))
