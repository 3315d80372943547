"""What one call to the core's trainer is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.svm.kernels import Kernel, KernelFunction, call_kernel, check_symmetric
from synoro.tables import Floats, Table, for_core, take_rows

Numbers = NDArray[np.uint32]

_SYMMETRY_SAMPLE = 128


class Start(NamedTuple):
    """Coefficients to start from, laid out as a model with these classes has them."""

    classes: int
    one_vs_rest: bool
    support: NDArray[np.integer]
    coefficients: Floats


@dataclass(slots=True)
class Request:
    weights: Floats
    penalties: tuple[float | None, float | None, float | None]  # C, nu, epsilon
    settings: tuple[float, int | None, bool, int]  # tol, max_iter, shrinking, cache bytes
    classes: tuple[Numbers, Floats, bool] | None = None  # labels, class weights, one against the rest
    values: Floats | None = None
    table: Any = None
    kernel: Kernel | None = None
    callback: Callable[[Numbers, Numbers], Floats] | None = None
    warm_start: tuple[Numbers, Floats] | None = None  # support, coefficients

    @property
    def layout(self) -> tuple[int, bool]:
        """The number of classes, and whether each is trained against the rest."""
        return (len(self.classes[1]), self.classes[2]) if self.classes else (1, False)

    def start_from(self, start: Start) -> None:
        if start[:2] == self.layout:
            kept = start.support < len(self.weights)
            self.warm_start = start.support[kept].astype(np.uint32), np.ascontiguousarray(start.coefficients[:, kept])

    def use_precomputed(self, matrix: Table) -> None:
        if sparse.issparse(matrix):
            raise ValueError("Sparse precomputed kernels are not supported; pass a dense array.")
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix. Input has shape {matrix.shape}.")
        check_symmetric(matrix[self._sample, self._sample])
        self.table = for_core(matrix)

    def use_function(self, function: KernelFunction, X: Any) -> None:
        """Call the function once if its matrix fits in the cache, and otherwise for each block as it is needed."""
        if 8 * len(self.weights) ** 2 <= self.settings[-1]:
            return self.use_precomputed(call_kernel(function, X, X))
        sample = take_rows(X, self._sample)
        check_symmetric(call_kernel(function, sample, sample))
        self.callback = lambda rows, columns: call_kernel(function, take_rows(X, rows), take_rows(X, columns))

    @property
    def _sample(self) -> slice:
        return slice(None, None, 1 + len(self.weights) // _SYMMETRY_SAMPLE)
