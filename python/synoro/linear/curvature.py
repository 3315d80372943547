"""Approximate inverses of the Hessian, from the whole to the diagonal, and which one a problem can afford."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from synoro import _core
from synoro.linear.objective import Objective, Point
from synoro.tables import Floats, plain_array

Inverse: TypeAlias = Callable[[Floats], Floats]

_LONGEST_SIDE = 2048
_MOST_PASSES = 150
_TINY = 1e-200


class Plan(NamedTuple):
    invert: Callable[[Objective, Point], Inverse]
    steps: int  # to take with each inverse, or more while they do well. Zero is plain Newton, where time is no object.


def plan(objective: Objective) -> Plan:
    """An inverse is kept for about as many steps as it costs."""
    (count, width), pairs = objective.shape, objective.classes * (objective.classes - 1) // 2
    rows, length = len(objective.labels), objective.row_length
    # In multiply-adds of a dense product. Scattered ones take about 30 times as long.
    slowness = 30 if sparse.issparse(objective.table) else 1
    each_pass = 3e6 + rows * (slowness * length * (2 * count + 16 / slowness**0.5) + 100 * objective.classes + 300)
    square = rows * slowness * (length + 16) ** 2 / 2 if slowness == 1 else rows * slowness * length**2 / 2
    whole = (pairs * square + (count * width) ** 3 / 3 + 100 * (count * width) ** 2) / each_pass
    by_class = count * (square + width**3 / 3 + 100 * width**2) / each_pass
    # With an L1 penalty, a sweep of coordinate descent reads either the Hessian or the columns.
    if objective.lasso is not None and (count * width) ** 2 > max(40_000, 4 * count * rows * length):
        return Plan(of_diagonal, 0)
    if count * width <= _LONGEST_SIDE and whole < _MOST_PASSES:
        return Plan(of_whole, 0 if (whole + 1) * each_pass < 3e7 else max(1, min(int(whole), 8)))
    if width <= _LONGEST_SIDE and by_class < _MOST_PASSES:
        return Plan(of_each_class, 20)
    return Plan(of_diagonal, 20)


def solver_for(matrix: Floats) -> Inverse:
    """By Cholesky's method, with the least ridge that rounding or a singular matrix calls for."""
    for rounding in 1e-16, 1e-12, 1e-8, 1e-4:
        if factor := _core.Cholesky.of(plain_array(matrix), rounding):
            return factor.solve
    return lambda vector: vector / (matrix.diagonal() + _TINY)


def hessian(objective: Objective, point: Point) -> Floats:
    matrix = objective.information(point.probabilities)
    matrix.flat[:: len(matrix) + 1] += np.tile(objective.ridge, objective.count)
    return matrix


def of_whole(objective: Objective, point: Point) -> Inverse:
    matrix, (count, width) = hessian(objective, point), objective.shape
    if objective.is_centred:
        # No step adds the same to every class, so that flat direction may be given any curvature.
        stiffness = matrix.diagonal().reshape(count, width).mean(axis=0) / count
        matrix.reshape(count, width, count, width)[:, range(width), :, range(width)] += stiffness[:, None, None]
    free = None if objective.free is None else np.tile(objective.free, count)
    solve = solver_for(matrix if free is None else matrix[np.ix_(free, free)])

    def inverse(gradient: Floats) -> Floats:
        step = np.zeros(gradient.size)
        step[... if free is None else free] = solve(gradient.ravel()[... if free is None else free])
        return step.reshape(count, width)

    return inverse


def of_each_class(objective: Objective, point: Point) -> Inverse:
    """Leaves out the blocks between classes."""
    alone, solvers = replace(objective, classes=2, count=1), []
    for own in point.probabilities.T[-objective.count :]:
        solvers.append(solver_for(hessian(alone, point._replace(probabilities=np.column_stack([1 - own, own])))))
    return lambda gradient: np.array([solve(row) for solve, row in zip(solvers, gradient, strict=True)])


def of_diagonal(objective: Objective, point: Point) -> Inverse:
    """The diagonal that the columns would have if they were centred."""
    sums, squares = objective.curvatures(point.probabilities)
    if not objective.scaling.intercept:
        diagonal = squares + objective.ridge + _TINY
        return lambda gradient: gradient / diagonal
    means = sums / (sums[:, :1] + _TINY)
    means[:, 0] = 0
    diagonal = np.maximum(squares - means * sums, 1e-12 * squares) + objective.ridge + _TINY

    def inverse(gradient: Floats) -> Floats:
        step = (gradient - means * gradient[:, :1]) / diagonal
        step[:, 0] -= np.einsum("ij,ij->i", means, step)
        return step

    return inverse
