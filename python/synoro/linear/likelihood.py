"""Maximum likelihood for a logit, and what a fit keeps of it."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from synoro.linear.basis import Basis, Scaling
from synoro.linear.curvature import of_whole, plan
from synoro.linear.descent import Descent, Report, descend, rough_start
from synoro.linear.firth import FirthObjective
from synoro.linear.least_squares import Sample
from synoro.linear.objective import Objective
from synoro.linear.separation import separation
from synoro.linear.terms import Mask, Places
from synoro.linear.uncertainty import Uncertainty, cleaned, factor_of, for_each_class, inverse_of_factor
from synoro.tables import Floats, plain_array

_TOL = 1e-6
_FIRTH_STEPS = 30
_WELL_CONDITIONED = 1e-3
_MOST_DENSE_CELLS = 2**25


@dataclass(eq=False)
class LogitFit:
    """In working coordinates, with a row of coefficients for each class but the first. It holds none of the rows."""

    basis: Basis
    classes: list[Any]
    coefficients: Floats
    kept: Mask
    factor: Floats
    uncertainty: Uncertainty
    rows: float
    log_likelihood: float
    null_log_likelihood: float
    is_firth: bool
    value: float  # of the objective, and of the same with no slopes
    null_value: float
    converged: bool
    separation: str | None  # "complete" or "quasi-complete"

    @property
    def size(self) -> int:
        return len(self.coefficients) * int(self.kept.sum())


class Problem(NamedTuple):
    """A sample, and the columns of it that are not aliased."""

    basis: Basis
    sample: Sample
    labels: NDArray[np.uint32]
    classes: int
    kept: Mask
    factor: Floats
    is_firth: bool
    most: int
    report: Report = None

    def fit(self, classes: list[Any]) -> tuple[LogitFit, Descent]:
        null, null_loss = self._plain().null()
        objective, mapping, found = self._minimum()
        point, count = found.point, self.classes - 1
        information, whole = objective.information(point.probabilities), for_each_class(count, mapping)
        inner = self.factor @ mapping
        split = (
            None if self.is_firth or not mapping.size else separation(objective, point, information, inner.T @ inner)
        )
        if split:
            information = split.rest.T @ information @ split.rest
        factor, failed = lapack.dpotrf(information) if information.size else (information, False)
        converged = bool(split or found.converged) and not failed
        root = inverse_of_factor(factor, np.full(len(factor), converged))
        blind = cleaned(whole @ split.flat) if split else np.zeros((len(whole), 0))
        uncertainty = Uncertainty(whole @ (split.rest @ root if split else root), blind, 1.0 if converged else np.nan)
        loss, null_value = point.value, null_loss
        if self.is_firth:
            slopes = np.arange(self.basis.first, len(self.kept))
            loss, null_value = Objective.at(objective, found.coefficients).value, self.value_without(slopes, null)
        fit = LogitFit(
            basis=self.basis,
            classes=classes,
            coefficients=plain_array(found.coefficients @ mapping.T),
            kept=self.kept,
            factor=self.factor,
            uncertainty=uncertainty,
            rows=self.sample.rows,
            log_likelihood=-loss,
            null_log_likelihood=-null_loss,
            is_firth=self.is_firth,
            value=point.value,
            null_value=null_value,
            converged=converged,
            separation=split and ("complete" if split.is_complete else "quasi-complete"),
        )
        return fit, found._replace(converged=converged)

    def value_without(self, fixed: Places, start: Floats) -> float:
        """The least value of the objective with these coefficients at zero, or NaN if it is not found."""
        found = self._minimum(start, fixed)[2]
        return found.point.value if found.converged else np.nan

    def _minimum(self, start: Floats | None = None, fixed: Places | None = None) -> tuple[Objective, Floats, Descent]:
        """Also gives the matrix that takes the solver's coefficients to working ones."""
        objective, mapping, free = self._plain(), np.eye(len(self.kept))[:, self.kept], np.ones(len(self.kept), bool)
        null, null_loss = objective.null()
        start = rough_start(objective) if start is None else start
        if fixed is not None:
            free[fixed] = False
        order = np.flatnonzero(self.kept)
        starts = [(point * free)[:, order] for point in (start, null) if point is not None]
        if self._needs_whitening():
            # The fixed columns come last, so that the triangle keeps them apart from the free ones.
            turn = np.argsort(~free[order], kind="stable")
            order = order[turn]
            factor = factor_of(self.factor[:, order]) / np.sqrt(self.sample.rows)
            mapping[order] = inverse_of_factor(factor, np.ones(len(order), bool))
            table = self.basis.scaling.scores(self.sample.table, plain_array(mapping.T), self.sample.threads)
            zeros = np.zeros(len(order))
            objective = replace(objective, table=table, scaling=Scaling(zeros, zeros + 1, False), ridge=zeros)
            starts = [point[:, turn] @ factor.T for point in starts]
        elif not self.kept.all():
            objective = objective.narrowed(order)
        objective.free = None if fixed is None else free[order]
        route = plan(objective)._replace(invert=of_whole)
        point = objective.at(plain_array(starts[0]))
        if not point.value < null_loss and starts[1:]:
            point = objective.at(plain_array(starts[1]))
        found = descend(objective, point, route, _TOL, self.most, self.report)
        if self.is_firth and len(order):
            objective = FirthObjective(**{field.name: getattr(objective, field.name) for field in fields(objective)})
            # With a far row the penalised likelihood has a second peak, so the plain estimate is a start too.
            points = [objective.at(plain_array(start)) for start in (starts[-1], found.coefficients)]
            route, points = route._replace(steps=_FIRTH_STEPS), [point for point in points if np.isfinite(point.value)]
            ends = [descend(objective, point, route, _TOL, self.most, self.report) for point in points]
            found = min(
                ends, key=lambda end: end.point.value - 1e-6 * end.converged, default=found._replace(converged=False)
            )
        return objective, mapping, found

    def _plain(self) -> Objective:
        (table, weights, _, threads), scaling = self.sample, self.basis.scaling
        return Objective(
            table, scaling, self.labels, weights, self.classes, self.classes - 1, threads, np.zeros(scaling.width)
        )

    def _needs_whitening(self) -> bool:
        """A Hessian in float64 squares the columns' condition number, so nearly collinear ones are made orthogonal."""
        factor, table = self.factor[np.ix_(self.kept, self.kept)], self.sample.table
        fits = not sparse.issparse(table) or table.shape[0] * len(factor) <= _MOST_DENSE_CELLS
        return bool(fits and (factor.diagonal() < _WELL_CONDITIONED * np.linalg.norm(factor, axis=0)).any())
