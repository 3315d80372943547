"""Samples of a table's rows, for work that would take too long on them all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_OF_A_CLASS = 10


def sample_rows(rows: int, most: int | None, classes: NDArray[Any] | None, seed: Any) -> NDArray[np.intp]:
    """About `most` row numbers, in order. Each class keeps its share, and a rare one some rows at least."""
    if most is None or rows <= most:
        return np.arange(rows)
    codes = np.zeros(rows, np.intp) if classes is None else np.unique(classes, return_inverse=True)[1]
    counts, order = np.bincount(codes), np.lexsort((np.random.default_rng(seed).random(rows), codes))
    ranks = np.arange(rows) - (counts.cumsum() - counts).repeat(counts)
    return np.sort(order[ranks < np.maximum(np.round(counts * most / rows), _FEWEST_OF_A_CLASS).repeat(counts)])
