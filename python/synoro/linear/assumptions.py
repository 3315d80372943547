"""Tests of the four assumptions of least squares. Each takes residuals that are scaled to unit variance."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, fdtrc

from synoro.linear.basis import Scaling
from synoro.linear.least_squares import Fit, Sample, length, solve
from synoro.linear.residuals import whitened
from synoro.tables import Floats


class Outcome(NamedTuple):
    statistic: float = np.nan
    p_value: float = np.nan
    remark: str = ""  # what went wrong if the test fails, or why it is withheld


def reset(fit: Fit, sample: Sample, fitted: Floats, residuals: Floats) -> Outcome:
    """Ramsey's F test of adding the fitted values' squares and cubes."""
    values = np.where(sample.weights > 0, fitted - fit.basis.first * np.average(fitted, weights=sample.weights), 0)
    values /= np.abs(values).max() or 1
    squares = values * values
    links = solve(
        sample, fit.basis.scaling, np.column_stack([residuals, squares, squares * values]), fit.kept
    ).correlations
    sizes, directions = np.linalg.eigh(links[1:, 1:])
    real = sizes > 1e-12
    df, share = int(real.sum()), np.sum((links[0, 1:] @ directions[:, real]) ** 2 / sizes[real])
    if not df or fit.rank == fit.basis.first:
        return Outcome(remark="the model already fits a mean to each distinct fitted value")
    if fit.degrees <= df:
        return Outcome(remark="there are too few rows")
    statistic = share / df / (max(1 - share, 1e-16) / (fit.degrees - df))
    remark = "The residuals curve with the fitted values: a power, an interaction or a column is missing."
    return Outcome(statistic, fdtrc(df, fit.degrees - df, statistic), remark)


def breusch_pagan(fit: Fit, sample: Sample, errors: Floats) -> Outcome:
    """Koenker's form, which does not assume normal errors: rows times the r² of the squared errors on the columns."""
    plain = sample._replace(weights=sample.counts)
    scaling = fit.basis.scaling if fit.basis.first else Scaling.learn(plain.table, plain.weights, True, plain.threads)
    solved = solve(plain, scaling, errors[:, None] ** 2, np.append(True, fit.kept[fit.basis.first :]))
    explained, df = length(solved.projections[0, 1:]), int(solved.kept.sum()) - 1
    total = np.hypot(explained, solved.residuals[0])
    if not df:
        return Outcome(remark="the model has no column for the variance to depend on")
    statistic = fit.rows * (explained / total) ** 2 if total > 1e-9 else 0.0
    advice = "The robust errors allow for that, but prediction intervals do not."
    if not fit.robust:
        advice = 'Standard errors may mislead: use covariance="robust", or weights.'
    return Outcome(statistic, chdtrc(df, statistic), f"The residuals' spread changes with the columns. {advice}")


def durbin_watson(fit: Fit, sample: Sample, errors: Floats) -> Outcome:
    """The two-sided p-value comes from the beta distribution with the statistic's exact mean and variance."""
    if sample.are_counts and sample.weights.max() != 1:
        return Outcome(remark="rows with counts have no order")
    if fit.degrees < 2:
        return Outcome(remark="there are too few rows")
    errors, rows, degrees = errors[sample.live], len(sample.live), fit.degrees
    statistic = float(np.sum(np.diff(errors) ** 2) / np.sum(errors**2))
    # With D the first differences, A = DᵀD and Q the whitened rows, these are QᵀAQ and the trace of QᵀA²Q.
    products, bends, last_point, last_step = np.zeros((fit.rank, fit.rank)), 0.0, None, np.zeros((1, fit.rank))
    for _, points in whitened(fit, sample):
        steps = np.diff(points, axis=0, prepend=points[:1] if last_point is None else last_point)
        products += steps.T @ steps
        bends += np.sum(np.diff(steps, axis=0, prepend=last_step) ** 2)
        last_point, last_step = points[-1:], steps[-1:]
    mean = (2 * (rows - 1) - np.trace(products)) / degrees
    trace = 2 * (3 * rows - 4) - 2 * (bends + np.sum(last_step**2)) + np.sum(products**2)
    variance = 2 * (trace - degrees * mean**2) / (degrees * (degrees + 2))
    if variance < 1e-12 / degrees:
        return Outcome(remark="the columns leave the statistic only one possible value")
    size = mean * (4 - mean) / variance - 1
    shapes = size * mean / 4, size * (1 - mean / 4)
    tail = min(betainc(*shapes, statistic / 4), betainc(*shapes[::-1], 1 - statistic / 4))
    remark = (
        f"Neighbouring rows have {'alike' if statistic < mean else 'opposite'} residuals. If the rows are in order of "
        "time or group, standard errors mislead, robust ones too."
    )
    return Outcome(statistic, 2 * tail, remark)


def jarque_bera(fit: Fit, sample: Sample, errors: Floats) -> Outcome:
    shares = sample.counts / fit.rows
    centred = errors - np.sum(shares * errors)
    squares = centred * centred
    variance = np.sum(shares * squares)
    if variance < 1e-20:
        return Outcome(remark="the residuals are all the same")
    skew, kurtosis = np.sum(shares * squares * centred) / variance**1.5, np.sum(shares * squares**2) / variance**2
    statistic = fit.rows / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    remark = (
        f"The residuals have skewness {skew:.2f} and kurtosis {kurtosis:.2f}, against 0 and 3 if normal. Prediction "
        "intervals may mislead; tests of coefficients suffer only with few rows."
    )
    return Outcome(statistic, chdtrc(2, statistic), remark)
