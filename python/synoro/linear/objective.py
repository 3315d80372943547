"""What a logistic fit minimises: the negative log-likelihood, with any penalty."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.linear.basis import Scaling
from synoro.linear.terms import Mask, Places
from synoro.tables import Floats, Table, plain_array
from synoro.threads import Threads


class Point(NamedTuple):
    """The gradient leaves out any L1 penalty."""

    coefficients: Floats
    value: float
    gradient: Floats
    probabilities: Floats


@dataclass(eq=False)
class Objective:
    """Coefficients have a row for each class or, if `count` is one less, for each but the first, which scores zero.

    The penalties are `Σ ridge β² / 2` and `Σ lasso |β|`, with a factor for each column. Only `free` columns may move.
    """

    table: Table
    scaling: Scaling
    labels: NDArray[np.uint32]
    weights: Floats
    classes: int
    count: int
    threads: Threads
    ridge: Floats
    lasso: Floats | None = None
    free: Mask | None = None

    least_gain: ClassVar[float] = 1e-22
    """The share of the objective below which a step's promise is rounding."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.scaling.width

    @property
    def is_centred(self) -> bool:
        """Whether the optimum's coefficients sum to zero over the classes, so that every step may."""
        return self.count == self.classes and self.lasso is None

    @property
    def row_length(self) -> float:
        return 1 + (self.table.nnz / self.table.shape[0] if sparse.issparse(self.table) else self.table.shape[1])

    @cached_property
    def unit(self) -> float:
        """The weight of the lightest row that is not lost in the others' rounding."""
        return float(max(self.weights.min(initial=np.inf, where=self.weights > 0), 1e-9 * self.weights.mean()))

    def at(self, coefficients: Floats) -> Point:
        loss, gradient, probabilities = _core.logistic_loss(self._model(), self.labels, coefficients.ravel())
        pull = self.ridge * coefficients
        value = loss + np.sum(pull * coefficients) / 2 + self.lasso_penalty(coefficients)
        return Point(coefficients, value, gradient.reshape(self.shape) + pull, probabilities)

    def lasso_penalty(self, coefficients: Floats) -> float:
        return 0.0 if self.lasso is None else float(np.sum(self.lasso * np.abs(coefficients)))

    def information(self, probabilities: Floats) -> Floats:
        """The Hessian of the loss alone."""
        side = self.count * self.scaling.width
        return _core.logistic_hessian(self._model(), probabilities).reshape(side, side)

    def curvatures(self, probabilities: Floats) -> list[Floats]:
        """Each coefficient's entry in `information` with its class's intercept, and with itself."""
        return [sums.reshape(self.shape) for sums in _core.logistic_curvatures(self._model(), probabilities)]

    def null(self) -> tuple[Floats, float]:
        """The best coefficients with no slopes, and their loss."""
        totals, coefficients = np.bincount(self.labels, self.weights, self.classes), np.zeros(self.shape)
        logs = np.log(totals / totals.sum()) if self.scaling.intercept else np.full(self.classes, -np.log(self.classes))
        if self.scaling.intercept:
            coefficients[:, 0] = logs - logs.mean() if self.count == self.classes else logs[1:] - logs[0]
        return coefficients, float(-totals @ logs)

    def narrowed(self, columns: Places) -> Self:
        """The same problem on these working columns, which start with any intercept."""
        own = columns[self.scaling.intercept :] - self.scaling.intercept
        table = self.table[:, own] if sparse.issparse(self.table) else plain_array(self.table.take(own, axis=1))
        lasso = None if self.lasso is None else self.lasso[columns]
        return replace(self, table=table, scaling=self.scaling.narrowed(own), ridge=self.ridge[columns], lasso=lasso)

    def thinned(self, step: int) -> "Objective":
        """The problem on one row in `step`, with a ridge to restrain the columns that those rows barely show."""
        rows = np.arange(0, len(self.labels) - step, step)
        rows += np.random.default_rng(0).integers(step, size=len(rows))
        ridge = self.ridge + 0.05 * self.weights.mean() * step * (np.arange(len(self.ridge)) >= self.scaling.intercept)
        sample = self.table[rows], self.scaling, self.labels[rows], self.weights[rows] * step
        return Objective(*sample, self.classes, self.count, self.threads, ridge)

    @cached_property
    def columns(self) -> tuple[Any, Floats]:
        return self.scaling.by_column(self.table, self.weights)

    def _model(self) -> Any:
        return self._rows, self.weights, self.classes, self.count, self.threads

    @cached_property
    def _rows(self) -> Any:
        return self.scaling.of(self.table)
