"""Intervals for a metric that was estimated by resampling.

A jackknife over the tested rows, or their groups, gives `s²`, the metric's variance for one row. Held-out rows are not
independent, since each also trains the models that judge the others. Nadeau and Bengio (2003) allow for that with the
variance `s² (1 / predictions + 1 / training rows)`, which repeats of the splitting cannot bring to zero.

Errors of rows that are close in time are correlated, so forward validation also takes a jackknife over contiguous
blocks, and the wider interval counts.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from synoro.metrics.intervals import Interval, critical_value, wilson
from synoro.tables import Floats
from synoro.validation.forward import divide_into_time_blocks
from synoro.validation.measures import Judged, Measure

# Enough for a variance, and few enough that each block outlasts most serial dependence.
_TIME_BLOCK_COUNT = 10


class Difference(NamedTuple):
    """One model's metric less another's, with its interval and the two-sided p-value for no difference."""

    difference: float
    low: float
    high: float
    p_value: float


class _Jackknife:
    """The values of metrics when each block of rows in turn is left out."""

    def __init__(self, judged: Judged, block_index: NDArray[np.intp], measures: Mapping[str, Measure]) -> None:
        self._judged = judged
        self._block_index = block_index
        self._measures = measures
        self._block_count = int(block_index.max()) + 1
        self._replicates: dict[str, Floats] = {}
        self.degrees_of_freedom = max(self._block_count - 1, 1)

    def prepare(self, names: Iterable[str]) -> None:
        if new_names := [name for name in names if name not in self._replicates]:
            subsets = (self._judged.take(self._block_index != block) for block in range(self._block_count))
            values = np.array([[self._measures[name](subset) for name in new_names] for subset in subsets])
            self._replicates.update(zip(new_names, values.T, strict=True))

    def compute_variance(self, name: str, other: "_Jackknife | None" = None) -> float:
        """Of a metric, or of its difference from `other`'s. NaN if one block decides whether it is defined."""
        values = self._get_replicates(name)
        if other is not None:
            values = values - other._get_replicates(name)
        is_known = self._block_count > 1 and np.isfinite(values).all()
        return (self._block_count - 1) * values.var() if is_known else np.nan

    def _get_replicates(self, name: str) -> Floats:
        self.prepare([name])
        return self._replicates[name]


class Uncertainty:
    def __init__(
        self,
        judged: Judged,
        units: NDArray[np.intp],
        tested: int,
        training_rows: float,
        measures: Mapping[str, Measure],
        most_blocks: int = 100,
        time_order: NDArray[np.intp] | None = None,
    ) -> None:
        """`units` gives each judged row's independent unit, and `tested` counts the distinct rows among them."""
        distinct, unit_index = np.unique(units, return_inverse=True)
        size = len(judged.actual) * len(judged.labels or [0])
        block_count = min(len(distinct), int(np.clip(2e7 / size, 20, most_blocks)))
        unit_blocks = np.random.default_rng(0).permutation(len(distinct)) % block_count
        self._jackknives = [_Jackknife(judged, unit_blocks[unit_index], measures)]
        if time_order is not None:
            self._jackknives.append(
                _Jackknife(judged, divide_into_time_blocks(time_order, _TIME_BLOCK_COUNT), measures)
            )
        self._measures = measures
        self._inflation = tested * (1 / len(units) + 1 / training_rows)
        self._units = self._least_class = self._minorities = len(distinct) / self._inflation
        if judged.labels:
            counts = np.bincount(judged.actual)
            self._least_class = min(len(distinct), counts[counts > 0].min() * tested / len(units)) / self._inflation
            self._minorities *= max(counts.sum() - counts.max(), 1) / counts.sum()

    def prepare(self, names: Collection[str]) -> None:
        """Metrics that are measured together share their tallies."""
        for jackknife in self._jackknives:
            jackknife.prepare(names)

    def interval(self, name: str, estimate: float, level: float) -> Interval:
        measure = self._measures[name]
        variance, degrees = self._find_widest([jackknife.compute_variance(name) for jackknife in self._jackknives])
        rows = self._least_class if measure.by_class else self._units
        bounds = measure.lowest, measure.highest
        return interval_within(bounds, estimate, variance, critical_value(level, degrees), rows)

    def difference(self, other: "Uncertainty", name: str, estimate: float, level: float) -> Difference:
        """For another model's answers on the same rows and splits."""
        pairs = zip(self._jackknives, other._jackknives, strict=True)
        variance, degrees = self._find_widest([first.compute_variance(name, second) for first, second in pairs])
        measure = self._measures[name]
        # A few rows can agree by chance, so the error is at least what one row could change.
        span = measure.highest - measure.lowest
        rows = self._minorities if measure.by_class else self._units
        error = np.sqrt(np.maximum(variance, (span / rows / 2) ** 2 if np.isfinite(span) else 0))
        ratio = abs(estimate) / error if error else np.inf if estimate else 0.0
        reach = float(critical_value(level, degrees) * error)
        return Difference(estimate, estimate - reach, estimate + reach, float(2 * stdtr(degrees, -ratio)))

    def _find_widest(self, variances: list[float]) -> tuple[float, int]:
        """The corrected variance and degrees of freedom of the jackknife that gives the widest interval, or NaN."""
        degrees = [jackknife.degrees_of_freedom for jackknife in self._jackknives]
        index = int(np.argmax(np.multiply(variances, stdtrit(degrees, 0.975) ** 2)))
        return variances[index] * self._inflation, degrees[index]


def interval_within(
    bounds: tuple[float, float], estimate: float, variance: float, critical: float, rows: float
) -> Interval:
    """An interval that respects a metric's bounds. With no variance to go by, as when every prediction is right, the
    number of `rows` sets its width."""
    low, high = bounds
    if np.isnan(estimate + variance):
        return Interval(np.nan, np.nan)
    if np.isfinite(high - low) and high > low:
        share = np.clip((estimate - low) / (high - low), 0, 1)
        if variance > 1e-24 * (high - low) ** 2 and 0 < share < 1:
            rows = share * (1 - share) * (high - low) ** 2 / variance
        return Interval(*(float(low + (high - low) * end) for end in wilson(share, rows, critical)))
    reach, bound = critical * np.sqrt(variance), low if np.isfinite(low) else high
    if np.isinf(bound) or estimate == bound:
        return Interval(float(max(estimate - reach, low)), float(min(estimate + reach, high)))
    # On the logarithm of the distance from the one bound.
    factor = np.exp(min(reach / abs(estimate - bound), 700))
    return Interval(*sorted(float(bound + (estimate - bound) * each) for each in (factor, 1 / factor)))
