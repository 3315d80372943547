"""Solving least squares, and the sufficient statistics that a fit keeps."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from synoro import _core
from synoro.linear.basis import Basis, Scaling
from synoro.linear.terms import Mask, Places
from synoro.linear.uncertainty import Uncertainty, cleaned, inverse_of_factor
from synoro.tables import Floats, Table, plain_array
from synoro.threads import Threads


class Sample(NamedTuple):
    """Training rows. A row's weight is either its precision or its count."""

    table: Table
    weights: Floats
    are_counts: bool
    threads: Threads

    @property
    def live(self) -> Places:
        return np.flatnonzero(self.weights)

    @property
    def counts(self) -> Floats:
        return self.weights if self.are_counts else (self.weights > 0).astype(float)

    @property
    def rows(self) -> float:
        return float(self.weights.sum() if self.are_counts else np.count_nonzero(self.weights))


class Solved(NamedTuple):
    """What `linear/factor.rs` gives, in the units of the targets and the weights. Each target has a row."""

    kept: Mask
    factor: Floats
    projections: Floats
    coefficients: Floats
    remainders: Floats
    origins: Floats  # taken from each target before it was fitted
    residuals: Floats  # each target's root of the weighted sum of squares
    correlations: Floats  # of the targets' residuals


def solve(sample: Sample, scaling: Scaling, targets: Floats, allowed: Mask | None = None) -> Solved:
    """Regress each column of `targets` on the allowed columns."""
    (table, weights, _, threads), width, count = sample, scaling.width, targets.shape[1]
    targets, heaviest = plain_array(targets), weights.max()
    origins, scales, _ = Scaling.learn(targets, weights, scaling.intercept, threads)
    kept, (factor, coefficients, remainders, products) = _core.least_squares(
        scaling.of(table),
        (targets, origins, scales, False),
        weights if heaviest == 1 else weights / heaviest,
        [True] * width if allowed is None else allowed.tolist(),
        threads,
    )
    factor, products = factor.reshape(width, width + count) * heaviest**0.5, products.reshape(count, count)
    lengths = np.sqrt(products.diagonal())
    divisors = np.where(lengths > 0, lengths, 1)
    return Solved(
        np.array(kept, bool),
        factor[:, :width].copy(),
        (factor[:, width:] / scales).T,
        coefficients.reshape(count, width) / scales[:, None],
        remainders.reshape(count, width) / scales[:, None],
        origins,
        lengths * heaviest**0.5 / scales,
        products / np.outer(divisors, divisors),
    )


def length(values: Floats) -> float:
    """The Euclidean norm, without overflow."""
    peak = np.abs(values).max(initial=0)
    return float(peak * np.sqrt(np.sum((values / peak) ** 2))) if peak else 0.0


@dataclass(eq=False)
class Fit:
    """One target's regression, in working coordinates. It holds nothing that grows with the rows."""

    basis: Basis
    name: str
    coefficients: Floats
    origin: float
    rows: float
    total: float  # the root of the target's sum of squares, about its mean if there is an intercept
    allowed: Mask
    kept: Mask
    _: KW_ONLY
    residual: float = np.nan
    remainders: Floats | None = None
    log_precision: float = np.nan  # summed over the rows
    factor: Floats | None = None  # None if no inference is possible, for the `obstacle`
    obstacle: str | None = None
    robust: tuple[str, Uncertainty] | None = None

    @cached_property
    def user_coefficients(self) -> Floats:
        if self.remainders is not None:
            return self.basis.exactly_in_user_units(self.coefficients, self.remainders, self.origin)
        [user] = self.basis.in_user_units(self.coefficients[None])
        user[: self.basis.first] += self.origin
        return user

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.kept))

    @property
    def degrees(self) -> float:
        """The residual degrees of freedom, or NaN if there are none."""
        return self.rows - self.rank if self.factor is not None and self.rows > self.rank else np.nan

    @property
    def deviation(self) -> float:
        """The standard deviation of the error in a row of weight one."""
        return float(self.residual / np.sqrt(self.degrees))

    def why_no_errors(self) -> str | None:
        if self.obstacle or self.degrees > 0:
            return self.obstacle
        return f"{self.rank} coefficients on {self.rows:g} rows leave no residual degrees of freedom"

    def inverse(self) -> Floats:
        assert self.factor is not None
        return inverse_of_factor(self.factor, self.kept)

    def uncertainty(self) -> Uncertainty:
        none = np.zeros((len(self.kept), 0))
        if self.why_no_errors():
            return Uncertainty(none, none, np.nan)
        return self.robust[1] if self.robust else Uncertainty(self.inverse(), none, self.deviation)


def aliases(factor: Floats, kept: Mask, allowed: Mask) -> Floats:
    """`find_null_directions`, at unit length and without rounding noise."""
    return cleaned(find_null_directions(factor, kept, allowed))


def find_null_directions(factor: Floats, kept: Mask, allowed: Mask) -> Floats:
    """For each aliased column, the combination of columns that is zero in every training row."""
    aliased = np.flatnonzero(allowed & ~kept)
    combinations = -inverse_of_factor(factor, kept) @ factor[np.ix_(kept, aliased)]
    combinations[aliased, range(len(aliased))] = 1
    return combinations
