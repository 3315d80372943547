"""Independent answers: kernels by direct subtraction, and the dual recomputed in NumPy."""

import warnings

import numpy as np
import sklearn.svm
from scipy import sparse
from scipy.spatial.distance import cdist

POSITIVE_DEFINITE = ["linear", "poly", "rbf", "inverse_multiquadric"]
KERNELS = [*POSITIVE_DEFINITE, "sigmoid"]
MACHINES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def gram(X, Y, kernel, gamma=1.0, coef0=0.0, degree=3):
    if kernel == "rbf":
        return np.exp(-gamma * cdist(X, Y, "sqeuclidean"))
    if kernel == "inverse_multiquadric":
        return 1 / np.sqrt(1 + gamma * cdist(X, Y, "sqeuclidean"))
    if kernel == "linear":
        return X @ Y.T
    inner = gamma * (X @ Y.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def gram_of(model, X, Y=None):
    return gram(X, X if Y is None else Y, model.kernel, model.gamma_, model.coef0, model.degree)


def table(name, rows=200, columns=5, seed=0, noise=0.4):
    """Rows, and targets of the kind that the named machine takes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    signal = X[:, 0] + np.sin(2 * X[:, -1]) + noise * rng.normal(size=rows)
    if name == "OneClassSVM":
        return X + 1, None
    return X, signal if name.endswith("SVR") else (signal > np.median(signal)).astype(int)


def blobs(classes=4, rows=240, columns=4, seed=0, spread=2.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return rng.normal(size=(rows, columns)) + spread * rng.normal(size=(classes, columns))[y], y


def libsvm(model, **changes):
    """scikit-learn's estimator with the same parameters."""
    reference = getattr(sklearn.svm, type(model).__name__)()
    shared = {name: value for name, value in model.get_params().items() if name in reference.get_params()}
    shared.pop("probability", None)
    return reference.set_params(**{**shared, **changes})


def libsvm_on_gram(model, K, y, weights=None):
    # A run that is cut short still gives a feasible point, which an optimum must match or beat.
    with warnings.catch_warnings(action="ignore"):
        return libsvm(model, kernel="precomputed", max_iter=500_000).fit(K, y, sample_weight=weights)


def coefficients(model, rows):
    beta = np.zeros(rows)
    beta[model.support_] = sparse.csr_array(model.dual_coef_).toarray()[0]
    return beta


def dual_objective(model, K, y, weights=1.0):
    """The value to maximise. For NuSVC, that of the problem before it is divided by the margin."""
    name, beta = type(model).__name__, coefficients(model, len(K))
    if name == "NuSVC":
        beta *= model.nu * np.sum(weights * np.ones(len(K))) / np.abs(beta).sum()
    value = -0.5 * beta @ K @ beta
    if name == "SVC":
        value += np.abs(beta).sum()
    if name.endswith("SVR"):
        value += y @ beta - (model.epsilon * np.abs(beta).sum() if name == "SVR" else 0)
    return value


def violation(model, K, y, weights=1.0):
    """Asserts feasibility, and gives the largest violation of the optimality conditions."""
    name, beta = type(model).__name__, coefficients(model, len(K))
    weights = weights * np.ones(len(K))
    outputs = K @ beta + model.intercept_[0]
    scale = np.abs(beta).sum() / (model.nu * weights.sum()) if name == "NuSVC" else getattr(model, "C", 1.0)
    bound = scale * weights
    total = model.nu * weights.sum() if name == "OneClassSVM" else 0.0
    assert abs(beta.sum() - total) <= 1e-9 * max(np.abs(beta).sum(), 1e-9)
    assert np.all(np.abs(beta) <= bound * (1 + 1e-9))
    if name.endswith("SVR"):
        residual = y - outputs
        excess = np.where(beta == 0, np.abs(residual), np.sign(beta) * residual) - model.margin_ / 2
    else:
        sign = 1.0 if name == "OneClassSVM" else 2.0 * y - 1
        assert np.all(beta * sign >= 0)
        excess = (name != "OneClassSVM") - sign * outputs
    has_room = np.abs(beta) < bound * (1 - 1e-9)
    return max(excess[has_room].max(initial=0), -excess[beta != 0].min(initial=0))
