"""The Newton step under an L1 penalty."""

import numpy as np

from synoro import _core
from synoro.linear.curvature import Plan, hessian, of_whole, solver_for
from synoro.linear.objective import Objective, Point
from synoro.tables import Floats

_ROUNDS = 5
_SOLVES = 20
_SWEEPS = 15


def proximal_step(objective: Objective, point: Point, route: Plan) -> tuple[Floats, float]:
    """The step to the minimum of the quadratic model with its penalty, and the fall that it promises."""
    assert objective.lasso is not None
    start, gradient = point.coefficients.ravel(), point.gradient.ravel()
    penalties = np.tile(objective.lasso, objective.count)
    if route.invert is of_whole:
        is_flat = objective.count == objective.classes and not objective.ridge.any()
        end = _minimum(hessian(objective, point), gradient, start, penalties, objective.count if is_flat else 1)
    else:
        # Centring a column only moves a part of its coefficient into the intercept.
        columns, means = objective.columns
        slopes = point.gradient - means * point.gradient[:, :1]
        shares = point.probabilities.T[-objective.count :].ravel()
        vectors = objective.weights, shares, objective.ridge, objective.lasso, start, slopes.ravel()
        end = _core.column_minimum(columns, vectors, objective.threads)
        end[:: len(means)] -= np.sum(means * (end - start).reshape(objective.shape), axis=1)
    gain = np.sum(gradient * (start - end) + penalties * (np.abs(start) - np.abs(end)))
    return (end - start).reshape(objective.shape), float(gain)


def _minimum(hessian: Floats, gradient: Floats, point: Floats, penalties: Floats, alike: int) -> Floats:
    """Coordinate descent finds the signs. It crawls on correlated columns, so linear solves find the values.

    If `alike` is over one, that many classes' coefficients may all move by the same without changing the quadratic.
    """
    for _ in range(_ROUNDS):
        point, gradient = _core.coordinate_sweeps(hessian, penalties, _SWEEPS, point, gradient)
        if alike > 1:
            by_class = point.reshape(alike, -1)
            middles = np.sort(by_class, axis=0)[[(alike - 1) // 2, alike // 2]]
            by_class -= np.where(by_class.all(axis=0), np.where(np.abs(middles[0]) < np.abs(middles[1]), *middles), 0)
        is_solved = any(_step_within_signs(hessian, gradient, point, penalties) for _ in range(_SOLVES))
        if is_solved and (np.abs(gradient) <= penalties * (1 + 1e-9))[(point == 0) & (penalties > 0)].all():
            break
    return point


def _step_within_signs(hessian: Floats, gradient: Floats, point: Floats, penalties: Floats) -> bool:
    """Moves `point` towards the minimum for its signs, until a coefficient reaches zero. Gives whether none did."""
    free = np.flatnonzero((point != 0) | (penalties == 0))
    rows, slope = hessian[free], (gradient + np.sign(point) * penalties)[free]
    step = -solver_for(rows[:, free])(slope)
    crossing = (np.abs(step) > np.abs(point[free])) & (step * point[free] < 0) & (penalties[free] > 0)
    lengths = np.divide(-point[free], step, out=np.ones(len(free)), where=crossing)
    step *= lengths.min(initial=1)
    stopped = crossing & (lengths == lengths.min(initial=1))
    step[stopped] = -point[free[stopped]]
    point[free] += step
    gradient += np.einsum("i,ij->j", step, rows)
    return not crossing.any()
