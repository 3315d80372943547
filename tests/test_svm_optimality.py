"""Every formulation reaches the optimum that LIBSVM reaches, judged in float64."""

import numpy as np
import pytest
import synoro
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import MACHINES, POSITIVE_DEFINITE, dual_objective, gram_of, libsvm_on_gram, table, violation
from scipy import sparse

WITH_C = [(name, {"C": C}) for name in ("SVC", "SVR", "NuSVR") for C in (0.01, 1, 100, 10_000)]
WITH_NU = [(name, {"nu": nu}) for name in ("NuSVC", "OneClassSVM", "NuSVR") for nu in (0.5, 0.7, 0.95)]


def assert_optimal(model, X, y, weights=None):
    K, each = gram_of(model, X), 1.0 if weights is None else weights
    ours, theirs = (dual_objective(fit, K, y, each) for fit in (model, libsvm_on_gram(model, K, y, weights)))
    assert ours >= theirs - 1e-5 * abs(theirs)
    assert violation(model, K, y, each) <= model.tol
    if not isinstance(model, synoro.NuSVC):
        assert model.objective_ == pytest.approx(ours, rel=1e-5)
    assert model.gap_ <= model.tol


@pytest.mark.parametrize("kernel", POSITIVE_DEFINITE)
@pytest.mark.parametrize(("name", "penalty"), WITH_C + WITH_NU, ids=str)
@pytest.mark.parametrize("rows", [80, 600])
def test_objective_and_conditions(name, penalty, kernel, rows):
    X, y = table(name, rows)
    assert_optimal(getattr(synoro, name)(kernel=kernel, coef0=1, **penalty).fit(X, y), X, y)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("shape", ["wide", "mostly zero", "very sparse", "outliers"])
def test_each_way_of_computing_the_kernel(name, shape):
    X, y = table(name, 900, {"wide": 150, "mostly zero": 60, "very sparse": 400, "outliers": 4}[shape])
    chance = np.random.default_rng(1).random(X.shape)
    X *= {"wide": 1, "mostly zero": chance < 0.15, "very sparse": chance < 0.02, "outliers": 1 + 300 * (chance < 0.01)}[
        shape
    ]
    model = getattr(synoro, name)(gamma=1.0 if shape == "outliers" else "scale")
    assert_optimal(model.fit(X, y), X, y)


@given(
    name=st.sampled_from(["SVC", "SVR", "NuSVR", "OneClassSVM"]),
    kernel=st.sampled_from(POSITIVE_DEFINITE),
    rows=st.integers(4, 400),
    columns=st.integers(1, 20),
    log_penalty=st.floats(-2, 3),
    seed=st.integers(0, 1000),
    rounded=st.booleans(),
    as_sparse=st.booleans(),
    shrinking=st.booleans(),
)
def test_conditions_hold_on_any_weighted_table(
    name, kernel, rows, columns, log_penalty, seed, rounded, as_sparse, shrinking
):
    X, y = table(name, rows, columns, seed)
    X = X.round() if rounded else X
    weights = np.random.default_rng(seed).choice([0.3, 1, 2.5], rows)
    penalty = {"nu": (log_penalty + 2.1) / 5.1} if name == "OneClassSVM" else {"C": 10**log_penalty}
    model = getattr(synoro, name)(kernel=kernel, coef0=0.5, shrinking=shrinking, **penalty)
    model.fit(sparse.csr_array(X) if as_sparse else X, y, weights)
    assert violation(model, gram_of(model, X), y, weights) <= model.tol


@pytest.mark.parametrize("name", MACHINES)
def test_weights_mean_what_they_do_in_libsvm(name):
    X, y = table(name, 300)
    weights = np.random.default_rng(0).uniform(0.2, 3, 300)
    assert_optimal(getattr(synoro, name)().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("name", MACHINES)
def test_a_tight_tolerance_is_met(name):
    X, y = table(name, 500)
    model = getattr(synoro, name)(tol=1e-9).fit(X, y)
    assert violation(model, gram_of(model, X), y) <= 1e-9


def test_sigmoid_reaches_a_stationary_point():
    X, y = table("SVC", 500)
    model = synoro.SVC(kernel="sigmoid", C=10, coef0=-0.5).fit(X, y)
    assert violation(model, gram_of(model, X), y) <= model.tol


def test_targets_in_small_units_are_fitted_as_closely():
    X, y = table("SVR")
    small = synoro.SVR(C=1e-6, epsilon=1e-7).fit(X, y * 1e-6)
    assert_allclose(small.predict(X) * 1e6, synoro.SVR().fit(X, y).predict(X), atol=3e-3)


def test_hard_margin_by_hand():
    X, y = np.array([[0.0, 0], [0, 5], [-3, 1], [4, 2], [9, 2]]), [0, 0, 0, 1, 1]
    model = synoro.SVC(C=np.inf, kernel="linear", tol=1e-8).fit(X, y)
    assert_allclose(model.coef_, [[0.5, 0]], atol=1e-7)
    assert_allclose(model.intercept_, [-1], atol=1e-7)
    assert model.margin_ == pytest.approx(4)
    assert model.objective_ == pytest.approx(0.125)
    assert model.support_.tolist() == [0, 1, 3]
    assert not model.slack_.any()


@pytest.mark.parametrize("kernel", ["rbf", "inverse_multiquadric"])
def test_hard_margin_separates_noisy_labels_when_the_kernel_can(kernel):
    X, y = table("SVC", 400)
    model = synoro.SVC(C=np.inf, kernel=kernel).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() > 1 - 1e-3


def test_a_narrow_hard_margin_is_found():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    y = X[:, 0] > X[:, 1]
    assert synoro.SVC(C=np.inf, kernel="linear").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("kernel", "rows"), [("linear", 30), ("linear", 5000), ("poly", 2000)])
def test_hard_margin_says_when_there_is_none(kernel, rows):
    X, y = table("SVC", rows, 2, noise=1)
    with pytest.raises(ValueError, match="Classes 'no' and 'yes' cannot be separated"):
        synoro.SVC(C=np.inf, kernel=kernel).fit(X, np.array(["no", "yes"])[y])


def test_hard_margin_refuses_one_row_with_two_labels():
    with pytest.raises(ValueError, match="cannot be separated"):
        synoro.SVC(C=np.inf).fit([[0.0], [1], [1], [2]], [0, 0, 1, 1])


def test_nu_too_small_for_the_overlap_is_refused():
    with pytest.raises(ValueError, match="Raise nu"):
        synoro.NuSVC(nu=0.05, kernel="linear").fit(*table("SVC", noise=1))


@pytest.mark.parametrize("name", MACHINES)
def test_slack_and_margin(name):
    X, y = table(name)
    model = getattr(synoro, name)(tol=1e-7).fit(X, y)
    norm = np.sqrt(model.dual_coef_ @ gram_of(model, model.support_vectors_) @ model.dual_coef_.T).item()
    if name.endswith("SVR"):
        slack = np.abs(y - model.predict(X)) - model.margin_ / 2
    elif name == "OneClassSVM":
        slack = -model.decision_function(X)
        assert model.margin_ == pytest.approx(model.offset_[0] / norm)
    else:
        slack = 1 - (2 * y - 1) * model.decision_function(X)
        assert model.margin_ == pytest.approx(2 / norm)
    assert model.slack_.any()
    assert_allclose(model.slack_, slack.clip(0), atol=1e-6)


@pytest.mark.parametrize("name", MACHINES)
def test_warm_start_saves_steps_and_reaches_the_same_optimum(name):
    X, y = table(name, 800)
    model = getattr(synoro, name)(warm_start=True).fit(X, y)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < cold_steps / 3
    for change in [{"C": 3}, {"C": 0.2}] if hasattr(model, "C") else [{"nu": 0.7}, {"nu": 0.4}]:
        assert_optimal(model.set_params(**change).fit(X, y), X, y)
    other_X, other_y = table(name, 300, 3, seed=5)
    assert_optimal(model.fit(other_X, other_y), other_X, other_y)


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize(
    ("kernel", "columns", "density", "C"),
    [("rbf", 4, 1, 30), ("linear", 6, 1, 0.01), ("linear", 40, 0.2, 10_000), ("linear", 2000, 0.01, 1)],
)
def test_the_quick_starts_of_long_tables_end_at_the_optimum(name, kernel, columns, density, C):
    X, y = table(name, 2500, columns)
    rng = np.random.default_rng(1)
    X, weights = X * (rng.random(X.shape) < density), rng.choice([0.5, 1, 4], 2500)
    model = getattr(synoro, name)(kernel=kernel, **({} if name == "OneClassSVM" else {"C": C})).fit(X, y, weights)
    assert violation(model, gram_of(model, X), y, weights) <= model.tol
