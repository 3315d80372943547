"""`gamma="scale"` on columns whose means differ."""

import numpy as np
import pytest
import synoro
from numpy.testing import assert_allclose
from oracle import gram
from scipy import sparse
from sklearn import model_selection

ESTIMATOR_CLASSES = [synoro.SVC, synoro.NuSVC, synoro.SVR, synoro.NuSVR, synoro.OneClassSVM]


def make_shifted_table(variance_ratio):
    """Both columns have variance 1, and all the values together have variance `variance_ratio`."""
    X = np.random.default_rng(0).normal(size=(60, 2))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = (np.hypot(*X.T) > 1.2).astype(int)
    X[:, 0] += 2 * np.sqrt(variance_ratio - 1)
    return X, y


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("kernel", ["rbf", "inverse_multiquadric"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("variance_ratio", "expected_variance"), [(9.9, 9.9), (10.1, 1)])
def test_gamma_ignores_means_above_ratio_of_ten(estimator_class, kernel, container, variance_ratio, expected_variance):
    X, y = make_shifted_table(variance_ratio)
    assert estimator_class(kernel=kernel).fit(container(X), y).gamma_ == pytest.approx(1 / (2 * expected_variance))


@pytest.mark.parametrize(("kernel", "expected_variance"), [("rbf", 1), ("inverse_multiquadric", 1), ("poly", 20)])
def test_kernel_matrix_ignores_means_for_distance_kernels_only(kernel, expected_variance):
    X, _ = make_shifted_table(20)
    assert_allclose(synoro.kernel_matrix(X, kernel=kernel), gram(X, X, kernel, 1 / (2 * expected_variance)), atol=1e-12)


def test_grid_search_uses_the_gamma_of_separate_fits():
    X, y = make_shifted_table(20)
    actual, expected = (
        search_class(synoro.SVR(tol=1e-6), {"C": [0.5, 1, 2]}, cv=3).fit(X, y).cv_results_["mean_test_score"]
        for search_class in (synoro.GridSearchCV, model_selection.GridSearchCV)
    )
    assert_allclose(actual, expected, atol=1e-4)
