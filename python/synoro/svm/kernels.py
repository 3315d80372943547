"""The kernels: built in, precomputed, or a function of the user's."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.parameters import FINITE, N_JOBS, NOT_NEGATIVE, Rule, check_parameters, integer, one_of
from synoro.tables import Floats, as_table, for_core, plain_array, row_count
from synoro.tables.rows import coded_pair
from synoro.threads import thread_count

KernelFunction: TypeAlias = Callable[[Any, Any], Any]

_BUILT_IN = ("linear", "poly", "rbf", "sigmoid", "inverse_multiquadric")
KERNEL_RULES = {
    "kernel": one_of(*_BUILT_IN, "precomputed") | Rule("a callable", callable),
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "degree": integer("an integer from 0 to 1000", lambda value: 0 <= value <= 1000),
    "coef0": FINITE,
    "n_jobs": N_JOBS,
}


class Kernel(NamedTuple):
    """A built-in kernel. A gamma of None is still to be scaled to the data."""

    name: str
    gamma: float | None
    coef0: float
    degree: int

    @classmethod
    def of(cls, name: str, gamma: float | str, coef0: float, degree: int, columns: int) -> "Kernel":
        width = None if gamma == "scale" else 1 / columns if gamma == "auto" else float(gamma)
        return cls(name, width, float(coef0), int(degree))


def kernel_matrix(
    X: Any,
    Y: Any = None,
    kernel: str | KernelFunction = "rbf",
    gamma: float | str = "scale",
    *,
    degree: int = 3,
    coef0: float = 0.0,
    n_jobs: int | None = None,
) -> NDArray[np.floating]:
    """The kernel's value for each row of `X` with each row of `Y`.

    Parameters
    ----------
    X : table of shape (m, columns)
    Y : table of shape (n, columns), optional
        By default, `X`. It stands for the training table: `X` is read by its columns and levels.
    kernel, gamma, degree, coef0, n_jobs
        As for `SVC`. `gamma="scale"` is taken from `Y`, so `kernel_matrix(X_new, X_train)` and
        `kernel_matrix(X_train)` use the same kernel.

    Returns
    -------
    array of shape (m, n)
        float32 if the tables are arrays of it, and otherwise float64. Either is accurate to its last few digits.
    """
    given = {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0, "n_jobs": n_jobs}
    check_parameters("kernel_matrix", given, KERNEL_RULES)
    Y = X if Y is None else Y
    if callable(kernel):
        return call_kernel(kernel, X, Y)
    single = all(getattr(table, "dtype", None) == np.float32 for table in (X, Y))
    if kernel == "precomputed":
        return _finite_values(as_table(X))
    left, right = coded_pair(X, Y)
    threads = partial(thread_count, n_jobs)
    spec = Kernel.of(kernel, gamma, coef0, degree, right.shape[1])
    if spec.gamma is None and kernel != "linear":
        spec = spec._replace(gamma=_core.scale_gamma(for_core(right), Y is not X, spec, threads))
    matrix = _core.kernel_matrix(for_core(left), for_core(right), spec, single, threads)
    if Y is X and kernel in ("rbf", "inverse_multiquadric"):
        np.fill_diagonal(matrix, 1)
    return matrix


def call_kernel(function: KernelFunction, left: Any, right: Any) -> Floats:
    """The result of a user's kernel, checked."""
    values = _finite_values(function(left, right))
    if values.shape != (row_count(left), row_count(right)):
        raise ValueError(
            f"The kernel function returned shape {values.shape} for {row_count(left)} and {row_count(right)} rows; "
            "it must return a value for each pair."
        )
    return values


def _finite_values(values: Any) -> Floats:
    values = plain_array(values.toarray() if sparse.issparse(values) else values)
    if not np.isfinite(values).all():
        raise ValueError("The kernel's values include NaN or infinity.")
    return values


def check_symmetric(sample: Floats) -> None:
    """The solver takes symmetry for granted, and a matrix without it is nearly always a mix-up of tables."""
    with np.errstate(invalid="ignore", over="ignore"):
        if np.abs(sample - sample.T).max() > 1e-4 * np.abs(sample).max():
            raise ValueError(
                "The kernel matrix is not symmetric; fit needs the kernel of the training rows with themselves."
            )
