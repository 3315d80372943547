"""From a sample to a `Fit` for each target, by the route that the table's shape and the parameters call for."""

from typing import NamedTuple

import numpy as np

from synoro._blas import limit_blas_threads
from synoro.linear.basis import MOST_COLUMNS, Basis, Scaling
from synoro.linear.least_squares import Fit, Sample, Solved, length, solve
from synoro.linear.no_inference import not_negative_from, smallest
from synoro.linear.residuals import fitted_and_residuals, sandwich
from synoro.linear.selection import Selection, Step
from synoro.linear.terms import Mask
from synoro.tables import Floats, plain_array

_UNDETERMINED = "the rows do not determine the coefficients, so those of least norm are given"
_CONSTRAINED = "the usual formulas do not hold for coefficients that are constrained to be positive"
_TOO_WIDE = f"the model has over {MOST_COLUMNS:,} columns"


class Request(NamedTuple):
    robust: str | None
    select: str | None
    criterion: str | float
    positive: bool = False
    tol: float = 1e-6


def fit_targets(
    request: Request, basis: Basis, sample: Sample, targets: Floats, names: list[str]
) -> tuple[list[Fit], list[Step] | None]:
    """Also gives the steps of the selection, if there is one."""
    scaling, steps = basis.scaling, None
    # A table that is only a little wide may still have few columns that are not aliased.
    allowed = np.ones(scaling.width, bool)
    is_wide = basis.full_width > 2 * np.count_nonzero(sample.weights) + 100
    if request.select:
        with limit_blas_threads(scaling.estimate_work()):
            allowed, steps = _select(request, basis, sample, targets)
    elif is_wide or basis.full_width > MOST_COLUMNS:
        obstacle = _CONSTRAINED if request.positive else _UNDETERMINED if is_wide else _TOO_WIDE
        return _smallest_fits(request, basis, sample, targets, names, obstacle), None
    solved = solve(sample, scaling, targets, allowed)
    if request.positive and scaling.width > np.count_nonzero(sample.weights):
        return _smallest_fits(request, basis, sample, targets, names, _CONSTRAINED), None
    if request.positive:
        with limit_blas_threads(scaling.estimate_work()):
            coefficients = not_negative_from(solved, basis.first)
        return _bare_fits(basis, sample, targets, names, coefficients, solved.origins, _CONSTRAINED), None
    if _interpolates(solved, sample) and not request.select:
        return _smallest_fits(request, basis, sample, targets, names, _UNDETERMINED), None
    is_plain = sample.are_counts or sample.weights.min() == 1 == sample.weights.max()
    log_precision = 0.0 if is_plain else float(np.log(sample.weights[sample.live]).sum())
    fits = []
    for at, name in enumerate(names):
        total = length(np.append(solved.projections[at, basis.first :], solved.residuals[at]))
        coefficients, remainders, origin = solved.coefficients[at], solved.remainders[at], solved.origins[at]
        fit = Fit(
            basis,
            name,
            coefficients,
            origin,
            sample.rows,
            total,
            allowed,
            solved.kept,
            residual=float(solved.residuals[at]),
            remainders=remainders,
            log_precision=log_precision,
            factor=solved.factor,
        )
        if request.robust and fit.deviation > 0 and fit.rank:
            with limit_blas_threads(scaling.estimate_work(len(targets))):
                fit.robust = request.robust, sandwich(fit, sample, targets[:, at], request.robust)
        fits.append(fit)
    return fits, steps


def _select(request: Request, basis: Basis, sample: Sample, targets: Floats) -> tuple[Mask, list[Step]]:
    if targets.shape[1] > 1 or request.positive or basis.full_width > MOST_COLUMNS:
        raise ValueError(f"select needs one target, positive=False and at most {MOST_COLUMNS:,} columns.")
    solved = solve(sample, basis.scaling, targets)
    if request.select == "backward" and sample.rows <= solved.kept.sum():
        raise ValueError(
            f"Backward selection needs more rows than the full model has coefficients, but n_samples={sample.rows:g}. "
            "Use select='forward'."
        )
    selection = Selection(solved, basis.members(), basis.first, sample.rows, request.criterion)
    return selection.forward() if request.select == "forward" else selection.backward(), selection.steps


def _interpolates(solved: Solved, sample: Sample) -> bool:
    """Whether the model is too wide for the distinct rows, as it can be where repeats make the table look tall."""
    if solved.kept.all() or solved.residuals.any():
        return False
    probe = np.random.default_rng(0).normal(size=(1, sample.table.shape[1]))
    plain = Scaling(np.zeros(probe.size), np.ones(probe.size), False)
    return len(np.unique(plain.scores(sample.table, probe, sample.threads)[sample.live])) < len(solved.kept)


def _smallest_fits(
    request: Request, basis: Basis, sample: Sample, targets: Floats, names: list[str], obstacle: str
) -> list[Fit]:
    origins = Scaling.learn(plain_array(targets), sample.weights, basis.scaling.intercept, sample.threads).shifts
    with limit_blas_threads(basis.scaling.estimate_work(len(targets))):
        coefficients = smallest(sample, basis.scaling, targets - origins, request.positive, request.tol)
    return _bare_fits(basis, sample, targets, names, coefficients, origins, obstacle)


def _bare_fits(
    basis: Basis,
    sample: Sample,
    targets: Floats,
    names: list[str],
    coefficients: Floats,
    origins: Floats,
    obstacle: str,
) -> list[Fit]:
    fits, roots, every = [], np.sqrt(sample.weights), np.ones(basis.scaling.width, bool)
    for name, target, own, origin in zip(names, targets.T, plain_array(coefficients), origins, strict=True):
        spread = target - origin - basis.first * np.average(target - origin, weights=sample.weights)
        fit = Fit(basis, name, own, origin, sample.rows, length(roots * spread), every, every, obstacle=obstacle)
        fit.residual = length(roots * fitted_and_residuals(fit, sample, target)[1])
        fits.append(fit)
    return fits
