"""Finding out that a logit has no finite estimate.

That is so when some direction raises a row's own class against another and lowers none (Albert and Anderson, 1984).
Along it the fitted probabilities of those rivals go to zero, so the solver's last point shows which they can be. The
other rivals make up a limiting model, and what that model determines still has a standard error (Geyer, 2009).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, lapack

from synoro.linear.objective import Objective, Point
from synoro.linear.terms import Mask
from synoro.linear.uncertainty import cleaned, for_each_class
from synoro.tables import Floats

_VANISHING = 1e-7
_FLAT = 1e-11


class Separation(NamedTuple):
    flat: Floats  # directions in which the limiting model does not change
    rest: Floats  # the other directions
    is_complete: bool


def separation(objective: Objective, point: Point, information: Floats, squares: Floats) -> Separation | None:
    """`squares` holds the weighted sums of products of the working columns."""
    metric = for_each_class(objective.count, squares)
    if not lapack.dpotrf(information - 10 * _VANISHING * metric)[1]:
        return None
    is_live = objective.weights[:, None] > 0
    is_rival = is_live & (np.arange(objective.classes) != objective.labels[:, None])
    vanishing = is_rival & (objective.weights[:, None] * point.probabilities < _VANISHING * objective.unit)
    sizes = np.tile(squares.diagonal(), objective.count)
    flat, rest, units = _directions(objective, vanishing, sizes)
    if not flat.size:
        return None
    # The solver's own heading mostly proves the separation. Failing that, a linear programme settles it.
    heading = flat @ ((flat.T * units**2) @ point.coefficients.ravel())
    if not (_margins(objective, vanishing, heading[:, None]) > 1).all():
        vanishing[vanishing] = _separable(_margins(objective, vanishing, flat))
        flat, rest, _ = _directions(objective, vanishing, sizes)
    return Separation(flat, rest, bool((vanishing == is_rival).all())) if vanishing.any() and flat.size else None


def _directions(objective: Objective, vanishing: Mask, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """Those that change no margin against a rival that remains, and the others, orthonormal in the units given last.

    The units are the remaining rows' own, or one far row among the others would make its column look flat.
    """
    remaining = ~vanishing
    squares = objective.information(remaining / remaining.sum(axis=1, keepdims=True))
    units = np.sqrt(np.where(squares.diagonal() > 1e-28 * sizes, squares.diagonal(), sizes))
    values, directions = eigh(squares / np.outer(units, units))
    is_flat = values < _FLAT
    return cleaned(directions[:, is_flat]) / units[:, None], directions[:, ~is_flat] / units[:, None], units


def _margins(objective: Objective, rivals: Mask, directions: Floats) -> Floats:
    """For each of these rivals, how much each direction raises the row's own class above it."""
    (count, width), (rows, classes) = objective.shape, np.nonzero(rivals)
    involved, places = np.unique(rows, return_inverse=True)
    coefficients = np.ascontiguousarray(directions.T.reshape(-1, width))
    scores = objective.scaling.scores(objective.table[involved], coefficients, objective.threads)
    scores = np.pad(scores.reshape(len(involved), directions.shape[1], count), [(0, 0), (0, 0), (1, 0)])
    return scores[places, :, objective.labels[rows]] - scores[places, :, classes]


def _separable(margins: Floats) -> Mask:
    """Which margins can be made positive together, with none negative."""
    from scipy.optimize import linprog

    lengths = np.linalg.norm(margins, axis=1, keepdims=True)
    margins = margins / np.where(lengths > 1e-7 * lengths.max(), lengths, np.inf)
    distinct, places = np.unique(margins.round(9), axis=0, return_inverse=True)
    count, width = distinct.shape
    limits = sparse.hstack([sparse.csr_array(-distinct), sparse.identity(count)])
    bounds = [(-1e5, 1e5)] * width + [(0, 1)] * count
    found = linprog(np.append(np.zeros(width), -np.ones(count)), limits, np.zeros(count), bounds=bounds)
    if found.x is None:
        raise ValueError(f"The test for separation failed ({found.message}). Try Logit(firth=True).")
    return found.x[width:][places.ravel()] > 0.5
