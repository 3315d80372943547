"""A fitted model's machines: the plain arrays that prediction needs."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.svm.kernels import Kernel, KernelFunction, call_kernel
from synoro.tables import Floats, Table, batches, for_core, plain_array, row_count
from synoro.tables.arrays import make_read_only
from synoro.threads import Threads


@dataclass(eq=False)
class Machines:
    classes: int
    one_vs_rest: bool
    support: NDArray[np.int32]
    counts: NDArray[np.int32]
    coefficients: Floats
    intercepts: Floats
    training_rows: int
    kernel: Kernel | KernelFunction | None  # None for a precomputed one
    vectors: Any  # the support vectors, in the form in which they were given
    weight_vectors: Table | None  # for a linear kernel

    def __post_init__(self) -> None:
        # The estimator shows these arrays, and an edit would not reach a predictor that is already built.
        for array in self.support, self.counts, self.coefficients, self.intercepts:
            make_read_only(array)
        if isinstance(self.kernel, Kernel):
            for table in self.vectors, self.weight_vectors:
                if table is not None:
                    make_read_only(table)

    def decisions(self, X: Any, threads: Threads, by_class: bool = False) -> Floats:
        """A column for each machine or, with `by_class`, for each class."""
        if callable(self.kernel):
            return np.vstack([self._predictor.decisions(block, by_class, threads) for block in self._blocks(X)])
        return self._predictor.decisions(for_core(X), by_class, threads)

    def winners(self, X: Any, threads: Threads) -> NDArray[np.int64]:
        if callable(self.kernel):
            return np.concatenate([self._predictor.classes(block, threads) for block in self._blocks(X)])
        return self._predictor.classes(for_core(X), threads)

    @property
    def by_pairs(self) -> bool:
        return self.classes > 2 and not self.one_vs_rest

    def sides(self) -> list[tuple[int, int | None]]:
        """For each machine, the class that it is positive for and the one opposite; None stands for the rest."""
        if self.by_pairs:
            return [(first, second) for first in range(self.classes) for second in range(first + 1, self.classes)]
        return [(1, 0)] if self.classes == 2 else [(positive, None) for positive in range(self.classes)]

    def _blocks(self, X: Any) -> Iterator[Floats]:
        assert callable(self.kernel)
        if not row_count(X):
            raise ValueError("X has no rows.")
        for rows in batches(X, len(self.support)):
            yield call_kernel(self.kernel, rows, self.vectors) if len(self.support) else np.empty((row_count(rows), 0))

    @cached_property
    def _predictor(self) -> _core.Predictor:
        coefficients, counts = self.coefficients, self.counts.tolist() if self.by_pairs else [len(self.support)]
        vectors = self.vectors
        if self.weight_vectors is not None:
            coefficients, counts, vectors = np.empty((0, 0)), [len(self.intercepts)], self.weight_vectors
        arrays = self.classes, self.one_vs_rest, plain_array(coefficients), counts, self.intercepts.tolist()
        if isinstance(self.kernel, Kernel):
            return _core.Predictor(
                arrays, self.kernel, for_core(vectors if sparse.issparse(vectors) else plain_array(vectors))
            )
        if self.kernel is None:
            return _core.Predictor.supplied(arrays, self.support.astype(np.uint32), self.training_rows)
        return _core.Predictor.supplied(arrays, np.arange(len(self.support), dtype=np.uint32), len(self.support))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()
