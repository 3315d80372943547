"""The one solver of logistic models: Newton's method, with limited-memory BFGS steps between Hessians.

A Newton step is the same in any units, and so is the test for stopping. With an L1 penalty, a step minimises the
quadratic model with its penalty (Lee, Sun and Saunders, 2014).
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from synoro.linear.curvature import Inverse, Plan, of_whole, plan
from synoro.linear.lasso import proximal_step
from synoro.linear.objective import Objective, Point
from synoro.tables import Floats, plain_array
from synoro.threads import raise_if_stopped

Report: TypeAlias = Callable[[int, float], None] | None
Memory: TypeAlias = deque[tuple[Floats, Floats, float]]

_REMEMBERED = 8
_FIRST_COLUMNS = 100
# While each step leaves less than this share of the gain, the Hessian is still good.
_QUICK = 0.01
# In units of a row's weight. Below this, the classes are separated and the loss only creeps towards zero.
_NO_LOSS = 1e-10
_MOST_STEPS = 50


class Descent(NamedTuple):
    coefficients: Floats
    point: Point  # the last that was evaluated: a step that is within the tolerance lies between the two
    iterations: int
    converged: bool


def minimise(objective: Objective, start: Floats | None, tol: float, most: int, report: Report = None) -> Descent:
    """From `start` if that beats the model with no slopes, in at most `most` iterations."""
    null, null_loss = objective.null()
    start = rough_start(objective) if start is None else start
    point = None if start is None else objective.at(start)
    if point is None or not point.value < null_loss:
        point = objective.at(null)
    if objective.lasso is not None and objective.scaling.width > 2 * _FIRST_COLUMNS:
        return _on_few_columns(objective, point, tol, most, report)
    return descend(objective, point, plan(objective), tol, most, report)


def rough_start(objective: Objective) -> Floats | None:
    """On a long table, the first steps, which are the most, are taken on a sample of the rows."""
    step = min(16, len(objective.labels) // max(2000, 40 * objective.count * objective.scaling.width))
    if step < 4 or objective.lasso is not None:
        return None
    sample = objective.thinned(step)
    if not np.bincount(sample.labels, sample.weights, sample.classes).all():
        return None
    return minimise(sample, None, 1.0, 10).coefficients


def descend(objective: Objective, point: Point, route: Plan, tol: float, most: int, report: Report = None) -> Descent:
    """An iteration estimates the Hessian, and takes steps with it. After a step that fails, the next is damped."""
    memory: Memory = deque(maxlen=max(_REMEMBERED, route.steps if route.invert is of_whole else 0))
    is_damped = False
    for iteration in range(1, most + 1):
        model = _damped(objective, point) if is_damped else objective
        inverse = route.invert(model, point) if objective.lasso is None else None
        if route.invert is of_whole or is_damped:
            memory.clear()
        takes_one_step, last_gain, has_failed = is_damped or not (inverse and route.steps), 0.0, False
        for taken in range(1 if takes_one_step else _MOST_STEPS):
            raise_if_stopped()
            with np.errstate(over="ignore", invalid="ignore"):
                step, gain = (
                    _quasi_newton(model, point, inverse, memory) if inverse else proximal_step(model, point, route)
                )
            if _is_last(objective, point, step, gain, route, tol):
                if is_damped:
                    break
                return Descent(point.coefficients + step, point, iteration, True)
            if taken >= max(1, route.steps) and not gain < _QUICK * last_gain:
                break
            last_gain, found = gain, _line_search(objective, point, step, gain, 1e-30 if is_damped else 0.01)
            if has_failed := found is None:
                is_rounding = abs(gain) <= (1e-9 if is_damped else 1e-13) * abs(point.value)
                if is_damped or is_rounding:
                    return Descent(point.coefficients, point, iteration, is_rounding)
                break
            assert found
            change, bend = found.coefficients - point.coefficients, found.gradient - point.gradient
            if (curvature := _dot(change, bend)) > 0:
                memory.append((change, bend, curvature))
            point = found
        is_damped = has_failed
        if report:
            report(iteration, point.value)
    return Descent(point.coefficients, point, most, False)


def _is_last(objective: Objective, point: Point, step: Floats, gain: float, route: Plan, tol: float) -> bool:
    """Whether the step moves no coefficient by over `tol` standard errors.

    Without the whole Hessian those are unknown, and the test is whether it gains under `tol²` of the objective.
    """
    size, gain = abs(point.value), abs(gain)
    if gain <= objective.least_gain * size or size < _NO_LOSS * objective.unit:
        return True
    if route.invert is not of_whole:
        return gain <= tol**2 * size / (100 if objective.lasso is None else 1)
    # One far row can hold a coefficient back for many steps that gain little. Under a penalty they cannot be endless.
    is_penalised = objective.lasso is not None or objective.ridge.any()
    is_held_back = is_penalised and tol < 0.1 and (np.abs(step) > 0.01 * (1 + np.abs(point.coefficients))).any()
    return gain <= (1e-16 * size if is_held_back else tol**2 * min(objective.unit, size))


def _damped(objective: Objective, point: Point) -> Objective:
    """Where a row is confidently wrong, the loss is straight and Newton's step absurd. This added curvature keeps each
    coefficient's step to about its own size, and leaves the others their full steps."""
    stiffness = np.abs(point.gradient).max(axis=0) / (1 + np.abs(point.coefficients).max(axis=0))
    return replace(objective, ridge=objective.ridge + stiffness)


def _dot(left: Floats, right: Floats) -> float:
    # BLAS would wake its threads, which then spin on the cores that the next pass needs.
    return float(np.einsum("ij,ij->", left, right))


def _quasi_newton(objective: Objective, point: Point, inverse: Inverse, memory: Memory) -> tuple[Floats, float]:
    """A step, and the fall in the objective that its slope promises."""

    def guess(vector: Floats) -> Floats:
        step = inverse(vector)
        return step - step.mean(axis=0) if objective.is_centred else step

    step, shares = -point.gradient, []
    for change, bend, curvature in reversed(memory):
        shares.append(_dot(change, step) / curvature)
        step -= shares[-1] * bend
    step = guess(step)
    if memory:
        _, bend, curvature = memory[-1]
        step *= curvature / _dot(bend, guess(bend))
    for (change, bend, curvature), share in zip(memory, reversed(shares), strict=True):
        step += (share - _dot(bend, step) / curvature) * change
    return step, -_dot(point.gradient, step)


def _line_search(objective: Objective, point: Point, step: Floats, gain: float, shortest: float) -> Point | None:
    length = 1.0
    while length >= shortest and 0 < gain < np.inf:
        with np.errstate(over="ignore", invalid="ignore"):
            trial = objective.at(point.coefficients + length * step)
        rise = trial.value - point.value
        if rise <= 1e-14 * abs(point.value) - 1e-4 * length * gain:
            return trial
        # The minimum of the parabola through both ends.
        length *= min(0.5, max(0.1, length * gain / (2 * (rise + length * gain)))) if np.isfinite(rise) else 1e-3
    return None


def _on_few_columns(objective: Objective, point: Point, tol: float, most: int, report: Report) -> Descent:
    """Solves on the columns in use and those that most want to be, until no other does."""
    assert objective.lasso is not None
    chosen, found = np.zeros(objective.scaling.width, bool), Descent(point.coefficients, point, 0, False)
    for iteration in range(1, most + 1):
        is_used = point.coefficients.any(axis=0) | (objective.lasso == 0)
        urges = np.where(is_used, np.inf, np.abs(point.gradient).max(axis=0) / np.where(is_used, 1, objective.lasso))
        is_settled = not (urges[~chosen] > 1).any()
        if is_settled and found.converged:
            return Descent(point.coefficients, point, iteration, True)
        wanted = np.flatnonzero(urges > 0.9)
        columns = np.sort(wanted[np.argsort(-urges[wanted], kind="stable")[: 2 * is_used.sum() + _FIRST_COLUMNS]])
        if not len(columns):
            return Descent(point.coefficients, point, iteration, True)
        chosen = np.isin(np.arange(len(chosen)), columns)
        part, coefficients = objective.narrowed(columns), np.zeros(objective.shape)
        start = part.at(plain_array(point.coefficients[:, columns]))
        # While columns are still coming in, a rough answer will do.
        found = descend(part, start, plan(part), tol, most if is_settled else 1)
        coefficients[:, columns] = found.coefficients
        point = objective.at(coefficients)
        if report:
            report(iteration, point.value)
        if is_settled and not found.converged:
            return Descent(point.coefficients, point, found.iterations, False)
    return Descent(point.coefficients, point, most, False)
