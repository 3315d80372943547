import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KERNELS, gram
from scipy import sparse
from synoro import SVC, kernel_matrix


@given(
    kernel=st.sampled_from(KERNELS),
    rows=st.tuples(st.integers(1, 120), st.integers(1, 700)),
    columns=st.sampled_from([1, 3, 8, 17, 70, 300]),
    density=st.sampled_from([1, 0.2, 0.02]),
    forms=st.tuples(*[st.sampled_from([np.asarray, sparse.csr_array])] * 2),
    degree=st.integers(0, 6),
)
def test_agrees_with_numpy(kernel, rows, columns, density, forms, degree):
    rng = np.random.default_rng(rows)
    X, Y = (rng.normal(size=(count, columns)) * (rng.random((count, columns)) < density) for count in rows)
    options = {"gamma": 1 / columns, "coef0": 0.7, "degree": degree}
    expected = gram(X, Y, kernel, **options)
    assert_allclose(kernel_matrix(forms[0](X), forms[1](Y), kernel, **options), expected, rtol=1e-12, atol=1e-13)


def test_by_hand():
    X, Y = [[0, 0]], [[3, 4]]
    assert kernel_matrix(X, Y, "rbf", 0.04) == pytest.approx(1 / np.e)
    assert kernel_matrix(X, Y, "inverse_multiquadric", 0.12) == pytest.approx(0.5)
    assert kernel_matrix(Y, Y, "poly", 0.04, coef0=1) == pytest.approx(8)


@pytest.mark.parametrize("kernel", ["rbf", "inverse_multiquadric"])
@pytest.mark.parametrize("distance", [10, 1e3, 1e6, 1e12, 1e200])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_clusters_far_apart(kernel, distance, form):
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[::2] += distance
    assert_allclose(kernel_matrix(form(X), form(X.copy()), kernel, 1.0), gram(X, X, kernel), atol=2e-13, rtol=0)


def test_float32_gives_float32_to_its_last_digit():
    X = (np.random.default_rng(0).normal(size=(70, 30)) + 1000).astype(np.float32)
    matrix = kernel_matrix(X, gamma=0.02)
    assert matrix.dtype == np.float32
    assert_allclose(matrix, gram(X, X, "rbf", 0.02), rtol=1e-7)
    assert_array_equal(matrix, matrix.T)
    assert_array_equal(matrix.diagonal(), 1)


def test_default_gamma_is_that_of_a_model_trained_on_the_second_table():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(50, 4)), 5 * rng.normal(size=(7, 4))
    gamma = SVC().fit(X, X[:, 0] > 0).gamma_
    assert_allclose(kernel_matrix(new, X), gram(new, X, "rbf", gamma), atol=1e-14)


def test_callable_and_precomputed():
    X = np.arange(6.0).reshape(3, 2)
    assert_array_equal(kernel_matrix(X, X[:2], np.inner), X @ X[:2].T)
    assert_array_equal(kernel_matrix(X, kernel="precomputed"), X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1.0, 2]], [[1.0]]), "2 columns and Y has 1"),
        (([[1.0]], [[2], [np.nan]]), "Y contains NaN in row 1"),
        (([[np.inf]],), "X contains infinity"),
        (([[1e200]], None, "linear"), "overflows"),
        (([[1.0]], None, "gauss"), "'kernel' parameter"),
        ((np.empty((0, 2)),), "0 sample"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        kernel_matrix(*arguments)
