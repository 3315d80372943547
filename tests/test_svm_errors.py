"""Bad input and hopeless problems end in a message that names the cause."""

import pickle

import numpy as np
import pandas as pd
import pytest
import synoro
from numpy.testing import assert_array_equal
from oracle import MACHINES, table
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

X, y = table("SVC", 40)


def changed(array, place, value):
    array = np.array(array, dtype=float)
    array[place] = value
    return array


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite(name, form, value, word):
    bad, model = form(changed(X, (7, 2), value)), getattr(synoro, name)()
    with pytest.raises(ValueError, match=f"{word} in row 7, column 2"):
        model.fit(bad, y)
    with pytest.raises(ValueError, match=f"{word} in row 7, column 2"):
        model.fit(form(X), y).predict(bad)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (synoro.SVC(), (X, np.zeros(40)), "1 class"),
        (synoro.SVC(), (X, y[:-1]), "40 rows and y has 39"),
        (synoro.SVC(), (X, X[:, 0]), "continuous"),
        (synoro.SVC(), (X, changed(y, 3, np.nan)), "y contains NaN in row 3"),
        (synoro.SVC(), (X, pd.Series(["a", "b", None, "a"] * 10)), "in row 2"),
        (synoro.SVC(), (X, y, y), "Fewer than two classes"),
        (synoro.SVC(), (X, y, -y), "negative"),
        (synoro.SVC(), (X, y, changed(y, 5, np.inf)), "sample_weight contains infinity in row 5"),
        (synoro.SVC(), (X, y, [1, 2]), "sample_weight has shape"),
        (synoro.SVC(), (np.ma.masked_greater(X, 1), y), "NaN"),
        (synoro.SVC(), (np.zeros((6000, 1)), np.arange(6000) // 2), "3,000 classes"),
        (synoro.SVC(class_weight={"1": 2}), (X, y), r"names \['1'\]"),
        (synoro.SVC(class_weight={1: -2}), (X, y), "at least 0"),
        (synoro.SVC(C=1e308), (X, y, np.full(40, 1e10)), "overflows"),
        (synoro.SVC(kernel="poly", degree=400, gamma=10), (X, y), "kernel overflows"),
        (synoro.SVC(kernel="linear"), (X * 1e200, y), "kernel overflows"),
        (synoro.SVC(), (X * 1e-170, y), "too small"),
        (synoro.SVC(kernel=np.inner), (None, y), "sequence of rows"),
        (synoro.NuSVR(C=1e16), (X, y), "cannot converge"),
        (synoro.NuSVR(C=1e30), (X, y), "cannot converge"),
        (synoro.SVC(), (X * 1e200, y), "kernel overflows"),
        (synoro.SVC(kernel="precomputed"), (X, y), "square"),
        (synoro.SVC(kernel="precomputed"), (X @ X[::-1].T, y), "not symmetric"),
        (synoro.SVC(kernel="precomputed"), (changed(X @ X.T, (1, 2), np.nan), y), "NaN in row 1"),
        (synoro.SVC(kernel="precomputed"), (sparse.eye_array(40), y), "dense"),
        (synoro.SVC(kernel=lambda A, B: A), (X, y), "returned shape"),
        (synoro.SVC(kernel=lambda A, B: A @ B.T * np.nan), (X, y), "NaN"),
        (synoro.SVC(multi_class="ovr", decision_function_shape="ovo"), (X, y), "needs multi_class='ovo'"),
        (synoro.NuSVC(nu=0.9), (X, np.arange(40) < 10), "nu is infeasible: class True.*at most 0.5"),
        (synoro.SVR(), (X, changed(y, 3, np.inf)), "y contains infinity in row 3"),
        (synoro.SVR(), (X, ["a"] * 40), "y must hold numbers"),
        (synoro.SVR(), (np.empty((0, 5)), []), "0 sample"),
    ],
)
def test_bad_training_input(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@pytest.mark.parametrize("name", MACHINES)
def test_every_parameter_is_checked(name):
    model = getattr(synoro, name)
    for parameter in model().get_params():
        for value in "nonsense", np.nan, [1], *([-2] if parameter not in ("coef0", "n_jobs") else []):
            with pytest.raises(ValueError, match=f"The '{parameter}' parameter of {name} must be"):
                model(**{parameter: value}).fit(X, y)


def test_a_failed_fit_leaves_the_last_model():
    model = synoro.SVC(kernel="linear").fit(X, y)
    expected = model.decision_function(X)
    with pytest.raises(ValueError, match="cannot be separated"):
        model.set_params(C=np.inf).fit(np.zeros((4, 1)), list("abab"))
    assert_array_equal(model.decision_function(X), expected)
    assert model.classes_.tolist() == [0, 1]


def test_a_damaged_sparse_matrix():
    damaged = sparse.csr_array(X)
    damaged.indices[4] = 99
    with pytest.raises(ValueError, match="damaged"):
        synoro.SVC().fit(damaged, y)


def test_an_exception_in_a_kernel_function_comes_through():
    calls = iter(range(5))

    def function(A, B):
        return A @ B.T * (1 / (4 - next(calls)) > 0)

    with pytest.raises(ZeroDivisionError):
        synoro.SVC(kernel=function, cache_size=0.01).fit(*table("SVC", 400))


def test_prediction_that_overflows():
    with pytest.raises(ValueError, match="overflows"):
        synoro.SVC(kernel="poly").fit(X, y).predict(X * 1e150)
    model = synoro.SVC().fit(X, y)
    assert_array_equal(model.decision_function(X * 1e200), model.intercept_.repeat(40))


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = synoro.SVC(max_iter=5).fit(X, y)
    assert model.n_iter_.tolist() == [5]
    assert model.fit_status_ == 1


def test_a_tolerance_below_rounding_warns():
    with pytest.warns(ConvergenceWarning, match="Rounding errors"):
        model = synoro.SVC(tol=1e-300).fit(X, y)
    assert model.gap_ < 1e-12


@pytest.mark.filterwarnings("ignore:Rounding errors")
@pytest.mark.parametrize("seed", range(5))
def test_a_linear_kernel_on_unscaled_columns_is_solved(seed):
    rows, labels = table("SVC", 60, 2, seed, noise=1)
    # Beyond a factor of a thousand, the larger column's weight is as good as unpenalised.
    expected = synoro.SVC(kernel="linear").fit(rows * [1, 1e3], labels)
    model = synoro.SVC(kernel="linear").fit(rows * [1, 1e6], labels)
    assert np.abs(model.decision_function(rows * [1, 1e6]) - expected.decision_function(rows * [1, 1e3])).max() < 0.05


@pytest.mark.parametrize("rows", [60, 3000])
def test_a_problem_beyond_float64_stops_with_advice(rows):
    rows, labels = table("SVC", rows, 2, noise=1)
    with pytest.raises(ValueError, match=r"cannot converge.*Scale the columns"):
        synoro.SVC(kernel="linear").fit(rows * [1, 1e12], labels)


def test_the_largest_nu_that_is_named_works():
    labels = np.repeat([0, 1, 2], [14, 19, 7])
    with pytest.raises(ValueError, match=r"class 2 .* at most 0\.5384\."):
        synoro.NuSVC(nu=0.95).fit(X, labels)
    assert synoro.NuSVC(nu=0.5384).fit(X, labels).fit_status_ == 0


def test_slack_is_right_for_a_fit_that_was_cut_short():
    with pytest.warns(ConvergenceWarning):
        model = synoro.SVC(max_iter=5).fit(X, y)
    assert model.slack_ == pytest.approx((1 - (2 * y - 1) * model.decision_function(X)).clip(0), abs=1e-4)


def test_huge_targets():
    rows, targets = table("SVR")
    with pytest.warns(ConvergenceWarning, match="Rounding errors"):
        huge = synoro.SVR(C=1e14, epsilon=1e13).fit(rows, targets * 1e14)
    assert huge.predict(rows) / 1e14 == pytest.approx(synoro.SVR().fit(rows, targets).predict(rows), abs=3e-3)
    wild, far = (synoro.SVR().fit(rows, changed(targets, 0, value)) for value in (1e15, 100))
    assert wild.predict(rows) == pytest.approx(far.predict(rows), abs=3e-3)


def test_the_arrays_of_a_model_cannot_be_edited():
    model = synoro.SVC(kernel="linear").fit(X, y)
    for copy in model, pickle.loads(pickle.dumps(model)):
        for name in "intercept_", "dual_coef_", "support_vectors_", "coef_":
            with pytest.raises(ValueError, match="read-only"):
                getattr(copy, name)[0] += 1
