"""Least squares with no standard errors: too many columns, or a constraint on the signs."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from synoro.linear.basis import Scaling
from synoro.linear.least_squares import Sample, Solved
from synoro.reporting import warn
from synoro.tables import Floats

_MOST_DENSE_CELLS = 2**22
_LONGEST = 100.0


def not_negative_from(solved: Solved, first: int) -> Floats:
    """Working coefficients whose slopes are at least zero. The factor stands in for the rows."""
    slopes = _not_negative(solved.factor[first:, first:], solved.projections[:, first:])
    if not first:
        return slopes
    return np.column_stack([(solved.projections[:, 0] - slopes @ solved.factor[0, 1:]) / solved.factor[0, 0], slopes])


def _not_negative(columns: Floats, targets: Floats) -> Floats:
    from scipy.optimize import nnls

    if not columns.size:
        return np.zeros((len(targets), 0))
    return np.array([nnls(columns, target, maxiter=30 * columns.shape[1])[0] for target in targets])


def smallest(sample: Sample, scaling: Scaling, targets: Floats, positive: bool, tol: float) -> Floats:
    """Working coefficients, a row for each target. Of the slopes that fit best, these have the least norm."""
    live = sample.live
    table, roots, shares = (
        sample.table[live],
        np.sqrt(sample.weights[live]),
        sample.weights[live] / sample.weights.sum(),
    )
    if sparse.issparse(table) and (positive or table.shape[0] * table.shape[1] <= _MOST_DENSE_CELLS):
        table = table.toarray()
    if sparse.issparse(table):
        table.data -= scaling.shifts[table.indices]
    else:
        table -= scaling.shifts
    means, levels = shares @ table * scaling.intercept, shares @ targets[live] * scaling.intercept
    centred = (targets[live] - levels).T * roots
    if sparse.issparse(table):
        slopes = _iteratively(table, means, roots, centred, tol)
    else:
        table -= means
        table *= roots[:, None]
        slopes = _not_negative(table, centred) if positive else _directly(table, centred)
    working = slopes / scaling.scales
    return np.column_stack([levels - slopes @ means, working]) if scaling.intercept else working


def _tamed(lengths: Floats, most: float) -> Floats:
    """Factors that shorten any column in such large units that it would hide the others from the solver."""
    longest = most * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    return longest / np.maximum(lengths, longest)


def _directly(table: Floats, targets: Floats) -> Floats:
    from scipy.linalg import lstsq

    factors = _tamed(np.maximum(table.max(axis=0), -table.min(axis=0)), _LONGEST**2)
    table *= factors
    limit = max(table.shape) * np.finfo(float).eps
    return lstsq(table, targets.T, cond=limit, overwrite_a=True, check_finite=False)[0].T * factors


def _iteratively(table: Any, means: Floats, roots: Floats, targets: Floats, tol: float) -> Floats:
    from scipy.sparse.linalg import LinearOperator, lsqr

    factors = _tamed(np.sqrt(roots**2 @ table.power(2)), _LONGEST)

    def forward(slopes: Floats) -> Floats:
        return roots * (table @ (factors * slopes) - np.sum(means * factors * slopes))

    def backward(residuals: Floats) -> Floats:
        return factors * (table.T @ (roots * residuals) - means * np.sum(roots * residuals))

    operator, slopes = LinearOperator(table.shape, forward, backward, dtype=float), []
    for target in targets:
        found, stop, steps, *_ = lsqr(
            operator, target, atol=tol**2, btol=tol**2, conlim=0, iter_lim=4 * min(table.shape)
        )
        if stop == 7:  # the limit on iterations
            warn(f"Least squares did not converge in {steps:,} steps. Scale the columns alike.", ConvergenceWarning)
        slopes.append(found * factors)
    return np.array(slopes)
