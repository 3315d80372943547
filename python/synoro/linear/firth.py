"""Firth's (1993) penalty, minus half the log-determinant of the information. Its estimates are always finite."""

import numpy as np
from scipy.linalg import lapack

from synoro.linear.objective import Objective, Point
from synoro.linear.uncertainty import inverse_of_factor
from synoro.tables import Floats


class FirthObjective(Objective):
    """For a model with a baseline class. The solver takes the plain information for its Hessian, and corrects it."""

    least_gain = 1e-11  # The determinant of an ill-conditioned matrix is noisy.

    def at(self, coefficients: Floats) -> Point:
        point, (count, width) = super().at(coefficients), self.shape
        factor, failed = lapack.dpotrf(self.information(point.probabilities))
        if failed or not np.isfinite(point.value):
            return point._replace(value=np.inf)
        root = inverse_of_factor(factor, np.ones(len(factor), bool))
        covariance = (root @ root.T).reshape(count, width, count * width)
        gradient = point.gradient.copy()
        for rows, working in self.scaling.batches(self.table, np.flatnonzero(self.weights), count**2):
            # For each row, the covariance of its classes' scores.
            spreads = np.einsum("aibj,ij->iab", (working @ covariance).reshape(count, -1, count, width), working)
            shares = point.probabilities[rows, 1:]
            pulls = np.einsum("iaa->ia", spreads) - 2 * np.einsum("iab,ib->ia", spreads, shares)
            pulls -= np.sum(shares * pulls, axis=1, keepdims=True)
            gradient -= (self.weights[rows, None] * shares * pulls).T @ working / 2
        return Point(coefficients, point.value - np.log(factor.diagonal()).sum(), gradient, point.probabilities)
