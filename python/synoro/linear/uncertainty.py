"""Standard errors and Wald tests from the covariance of the working coefficients."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from synoro.linear.terms import Mask, Places
from synoro.tables import Floats

NOISE = 1e-7


def inverse_of_factor(factor: Floats, kept: Mask) -> Floats:
    """The inverse of an upper triangle's kept part, with rows of zeros for the other columns."""
    inverse = np.zeros((len(kept), np.count_nonzero(kept)))
    if inverse.size:
        inverse[kept] = lapack.dtrtri(factor[np.ix_(kept, kept)])[0]
    return inverse


def factor_of(columns: Floats) -> Floats:
    """The `R` of their QR factorisation."""
    return np.asarray(np.linalg.qr(columns, mode="r"))


def for_each_class(count: int, matrix: Floats) -> Floats:
    """Copies of a matrix along the diagonal."""
    return np.asarray(np.kron(np.eye(count), matrix), float)


def cleaned(directions: Floats) -> Floats:
    """Columns of unit length, with zeros where there was only rounding."""
    directions = directions / np.linalg.norm(directions, axis=0)
    return np.where(np.abs(directions) > NOISE, directions, 0)


def leans_on(combinations: Floats, directions: Floats) -> Mask:
    """Whether each combination of the coefficients changes along any of these `cleaned` directions."""
    return (np.abs(combinations @ directions) > NOISE * (np.abs(combinations) @ np.abs(directions))).any(axis=1)


class Uncertainty(NamedTuple):
    """The covariance is `unit² root rootᵀ`, except that nothing is known along the columns of `blind`."""

    root: Floats
    blind: Floats
    unit: float = 1.0

    def errors(self, combinations: Floats) -> Floats:
        """The standard error of each row times the coefficients, or NaN if it has none."""
        sizes = np.abs(combinations).max(axis=1, initial=np.finfo(float).tiny)
        errors = np.linalg.norm(combinations / sizes[:, None] @ self.root, axis=1) * sizes * self.unit
        return np.where(leans_on(combinations, self.blind), np.nan, errors)

    def wald(self, coefficients: Floats, places: Places) -> float:
        """The chi-squared statistic for these coefficients all being zero."""
        if not (len(places) and self.unit > 0) or self.blind[places].any():
            return np.nan
        root = self.root[places]
        lengths = np.linalg.norm(root, axis=1)
        if not lengths.all():
            return np.nan
        steps, _, rank, _ = np.linalg.lstsq(root / lengths[:, None], coefficients[places] / lengths, rcond=1e-13)
        return float(np.sum((steps / self.unit) ** 2)) if rank == len(places) else np.nan
