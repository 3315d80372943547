import numpy as np
import pytest
import synoro
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, gram, table
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from synoro.svm.calibration import Calibration


def gaussians(classes, rows, seed):
    """Rows, labels and the true probabilities."""
    rng, centres = np.random.default_rng(seed), 1.5 * np.eye(classes)
    y = rng.integers(classes, size=rows)
    X = rng.normal(size=(rows, classes)) + centres[y]
    return X, y, softmax(X @ centres.T, axis=1)


@pytest.mark.parametrize(("classes", "scheme"), [(2, "ovo"), (4, "ovo"), (4, "ovr")])
@pytest.mark.parametrize("machine", [synoro.SVC, synoro.NuSVC])
def test_probabilities_are_near_the_truth_and_agree_with_predict(machine, classes, scheme):
    X, y, _ = gaussians(classes, 2000, 0)
    new, _, truth = gaussians(classes, 3000, 1)
    options = {"nu": 0.42 if scheme == "ovr" else 0.6} if machine is synoro.NuSVC else {}
    model = machine(kernel="linear", probability=True, multi_class=scheme, random_state=0, **options).fit(X, y)
    probabilities = model.predict_proba(new)
    assert np.abs(probabilities - truth).mean() < 0.04
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(new), probabilities.argmax(axis=1))
    assert_allclose(np.exp(model.predict_log_proba(new)), probabilities)


def test_the_sigmoid_is_a_logistic_regression_on_smoothed_targets():
    rng = np.random.default_rng(0)
    decisions, weights = rng.normal(size=(300, 1)), rng.uniform(1, 3, 300)
    labels = (rng.random(300) < expit(2 * decisions[:, 0] - 1)).astype(np.uint32)
    targets = np.where(labels, (labels.sum() + 1) / (labels.sum() + 2), 1 / (302 - labels.sum()))
    reference = LogisticRegression(C=1e12, tol=1e-10)
    reference.fit(
        np.r_[decisions, decisions], np.repeat([1, 0], 300), np.r_[weights * targets, weights * (1 - targets)]
    )
    calibration = Calibration.fit([(1, 0)], decisions, labels, weights)
    assert_allclose(calibration.probabilities(decisions), reference.predict_proba(decisions), atol=1e-5)


def test_consistent_pairwise_probabilities_are_recovered():
    truth = np.array([0.5, 0.3, 0.15, 0.05])
    first, second = np.triu_indices(4, 1)
    calibration = Calibration(np.ones(6), np.zeros(6), np.ones(4, bool), by_pairs=True)
    assert_allclose(calibration.probabilities(np.log(truth[first] / truth[second])[None]), [truth])


def test_the_sigmoids_parameters_mean_what_they_do_in_libsvm():
    X, y = table("SVC")
    model = synoro.SVC(probability=True, class_weight={0: 3}).fit(X, y)
    first_class = 1 / (1 + np.exp(model.probA_ * -model.decision_function(X) + model.probB_))
    assert_allclose(model.predict_proba(X)[:, 0], first_class)


@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (1, 40), (2, 30, 30), (3, 4, 5), (1, 1, 1), (5, 5)])
def test_classes_too_small_to_cross_validate(sizes):
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 8 * np.eye(3)[y, :2]
    model = synoro.SVC(probability=True, C=10, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


def test_memorised_noise_is_not_mistaken_for_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 10)), rng.integers(2, size=400)
    model = synoro.SVC(C=1000, probability=True, random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.15


@pytest.mark.parametrize("by_class", [True, False])
def test_calibration_keeps_the_weights(by_class):
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.1).astype(int)
    X = rng.normal(size=(3000, 1)) + 2 * y[:, None]
    model = synoro.SVC(kernel="linear", probability=True, random_state=0, class_weight={1: 9} if by_class else None)
    model.fit(X, y, None if by_class else 1 + 8 * y)
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(0.5, abs=0.06)


def test_a_seed_fixes_the_probabilities_whatever_the_threads_and_the_input():
    X, y = blobs(3, 900, spread=0.8)
    options = {"probability": True, "random_state": 3, "tol": 1e-8}
    expected = synoro.SVC(gamma=0.3, n_jobs=1, **options).fit(X, y).predict_proba(X)
    assert_array_equal(synoro.SVC(gamma=0.3, n_jobs=3, **options).fit(X, y).predict_proba(X), expected)
    for kernel, rows in ("rbf", sparse.csr_array(X)), ("precomputed", gram(X, X, "rbf", 0.3)):
        assert_allclose(
            synoro.SVC(kernel=kernel, gamma=0.3, **options).fit(rows, y).predict_proba(rows), expected, atol=1e-5
        )


def test_the_largest_feasible_nu_can_be_calibrated():
    X, y = blobs(2, 46)
    assert synoro.NuSVC(nu=1, probability=True, random_state=0).fit(X, y).score(X, y) > 0.9


def test_probabilities_have_to_be_asked_for_before_fitting():
    X, y = table("SVC")
    model = synoro.SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
