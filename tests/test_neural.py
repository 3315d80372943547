"""Networks against scikit-learn's arithmetic and finite differences."""

import numpy as np
import pytest
import sklearn.neural_network
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import scale
from synoro import _core

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = load_wine(return_X_y=True)
X = scale(X)


@pytest.mark.parametrize(
    ("name", "y"),
    [("MLPClassifier", Y), ("MLPClassifier", Y > 0), ("MLPRegressor", Y / 2)],
    ids=["three", "two", "value"],
)
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("route", [{}, {"solver": "sgd"}, {"solver": "sgd", "nesterovs_momentum": False}], ids=str)
def test_steps_from_the_same_start_are_scikit_learns(name, y, activation, route):
    settings = {
        "hidden_layer_sizes": (7, 5),
        "activation": activation,
        "alpha": 0.5,
        "batch_size": 50,
        "shuffle": False,
    }
    settings |= {"warm_start": True, "max_iter": 1, "learning_rate_init": 1e-30, "random_state": 0, **route}
    ours, theirs = (getattr(module, name)(**settings).fit(X, y) for module in (sy, sklearn.neural_network))
    ours._record.moments, ours._record.steps = None, 0
    for target, source in zip([*ours.coefs_, *ours.intercepts_], [*theirs.coefs_, *theirs.intercepts_], strict=True):
        target[:] = source
    for model in ours, theirs:
        model.set_params(max_iter=4, learning_rate_init=0.01).fit(X, y, np.linspace(0.5, 2, len(y)))
    for found, expected in zip(ours.coefs_, theirs.coefs_, strict=True):
        assert_allclose(found, expected, atol=2e-5)
    method = "predict_proba" if name == "MLPClassifier" else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@pytest.mark.parametrize(("outputs", "classifies"), [(3, True), (1, True), (2, False)])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_gradients_match_finite_differences(outputs, classifies, is_sparse):
    rng, shape = np.random.default_rng(0), ([13, 4, 3, outputs], ["tanh", "logistic"], classifies)
    table = sparse.csr_array(X * (X > 0)) if is_sparse else X.copy(order="C")
    targets = np.minimum(Y, outputs) * 1.0 if classifies else rng.normal(size=len(Y) * outputs)
    examples, point = (sy.tables.for_core(table), targets, rng.random(len(Y))), rng.normal(size=71 + 4 * outputs)

    def loss(at):
        return _core.network_loss(shape, at, examples, lambda: 1)

    slopes = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-6 for step in 1e-6 * np.eye(len(point))]
    assert_allclose(loss(point)[1], slopes, atol=1e-6)


@pytest.mark.parametrize("activation", ["step", "stochastic"])
@pytest.mark.parametrize("seed", range(5))
def test_step_and_stochastic_units_learn_xor_in_their_hidden_layer(activation, seed):
    corners, y = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1)), np.tile([0, 1, 1, 0], 25)
    model = sy.MLPClassifier(8, activation, learning_rate_init=0.05, max_iter=3000, random_state=seed)
    assert model.fit(corners, y).score(corners, y) == 1
    # The weights start within 0.78.
    assert np.abs(model.coefs_[0]).max() > 1
    if activation == "step":
        hidden = corners @ model.coefs_[0] + model.intercepts_[0] > 0
        assert_allclose(np.diff(model.predict_log_proba(corners)), hidden @ model.coefs_[1] + model.intercepts_[1])


def test_early_stopping_keeps_the_best_epoch():
    noisy = np.where(np.random.default_rng(0).random(len(Y)) < 0.4, (Y + 1) % 3, Y)
    settings = {"early_stopping": True, "validation_fraction": 0.3, "learning_rate_init": 0.02, "random_state": 0}
    model = sy.MLPClassifier(**settings).fit(X, noisy)
    best = int(np.argmax(model.validation_scores_)) + 1
    assert model.n_iter_ == best + 11
    assert_array_equal(model.coefs_[0], sy.MLPClassifier(**settings, max_iter=best).fit(X, noisy).coefs_[0])
    assert [line.get_label() for line in model.history().plot().lines] == ["training", "validation"]


@pytest.mark.parametrize("kind", [sy.MLPClassifier, sy.MLPRegressor])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("seed", range(3))
def test_divergence_is_an_error(kind, solver, seed):
    model = kind(solver=solver, learning_rate_init=1, random_state=seed)
    with pytest.raises(ValueError, match="Training diverged"):
        model.fit(X * 1000, Y)
    assert not hasattr(model, "coefs_")


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_threads_change_no_bit_and_sparse_rows_train_alike(solver):
    table, y = load_digits(return_X_y=True)
    models = [
        sy.MLPClassifier((300, 50), solver=solver, max_iter=25, random_state=0, n_jobs=count) for count in (1, 2, 2)
    ]
    one, two, spread = (
        model.fit(each / 16, y) for model, each in zip(models, [table, table, sparse.csr_array(table)], strict=True)
    )
    assert_array_equal(one.coefs_[0], two.coefs_[0])
    assert min(one.score(table / 16, y), spread.score(table / 16, y)) > 0.9


def test_partial_fits_are_epochs():
    whole, steps = sy.MLPClassifier(max_iter=3, random_state=0).fit(X, Y), sy.MLPClassifier(random_state=0)
    for _ in range(3):
        steps.partial_fit(X, Y, classes=[0, 1, 2])
    assert_array_equal(steps.coefs_[0], whole.coefs_[0])
