"""Confidence intervals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit


class Interval(NamedTuple):
    low: float
    high: float


def critical_value(level: float, degrees: float | None = None) -> float:
    """How many standard errors a two-sided interval reaches: by the normal distribution, or by Student's."""
    if not (isinstance(level, float) and 0 < level < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95. Got {level!r}.")
    return float(ndtri((1 + level) / 2) if degrees is None else stdtrit(degrees, (1 + level) / 2))


def wilson(share: Any, rows: Any, critical: float) -> tuple[Any, Any]:
    """Wilson's score interval for a proportion, which keeps its width at 0 and at 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        pull = critical**2 / np.asarray(rows, dtype=np.float64)
        centre = (share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
