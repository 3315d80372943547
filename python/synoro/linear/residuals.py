"""A fit beside its training rows: residuals, leverage, and standard errors that allow for unequal variance."""

from collections.abc import Iterator

import numpy as np

from synoro.linear.least_squares import Fit, Sample
from synoro.linear.terms import Places
from synoro.linear.uncertainty import Uncertainty, cleaned
from synoro.tables import Floats

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")
FULL_LEVERAGE = 1 - 1e-9


def fitted_and_residuals(fit: Fit, sample: Sample, target: Floats) -> tuple[Floats, Floats]:
    scores = fit.basis.scaling.scores(sample.table, fit.coefficients[None], sample.threads)[:, 0]
    return scores + fit.origin, (target - fit.origin) - scores


def precisions(sample: Sample) -> Floats:
    return (sample.weights > 0).astype(float) if sample.are_counts else sample.weights


def whitened(fit: Fit, sample: Sample) -> Iterator[tuple[Places, Floats]]:
    """Runs of rows, in coordinates where the weighted columns are orthonormal. A squared length is a leverage."""
    inverse, roots = fit.inverse(), np.sqrt(precisions(sample))
    for rows, working in fit.basis.scaling.batches(sample.table, sample.live):
        yield rows, working @ inverse * roots[rows, None]


def sandwich(fit: Fit, sample: Sample, target: Floats, kind: str) -> Uncertainty:
    """The covariance of MacKinnon and White (1985). A row that the fit must pass through hides its own variance."""
    errors = fitted_and_residuals(fit, sample, target)[1] * np.sqrt(precisions(sample)) / fit.deviation
    counts, middle, hidden = sample.counts, np.zeros((fit.rank, fit.rank)), []
    for rows, points in whitened(fit, sample):
        leverage = np.einsum("ij,ij->i", points, points)
        is_full = leverage > FULL_LEVERAGE
        hidden.append(points[is_full])
        inflation = np.where(is_full, 1, 1 - leverage) ** {"HC2": -0.5, "HC3": -1}.get(kind, 0)
        points *= (errors[rows] * inflation * np.sqrt(counts[rows]))[:, None]
        middle += points.T @ points
    values, vectors = np.linalg.eigh(middle * (fit.rows / fit.degrees if kind == "HC1" else 1))
    inverse = fit.inverse()
    root = inverse @ vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0))
    root[np.linalg.norm(root, axis=1) < 1e-9 * np.linalg.norm(inverse, axis=1)] = 0
    return Uncertainty(root, cleaned(inverse @ np.concatenate(hidden).T), fit.deviation)
