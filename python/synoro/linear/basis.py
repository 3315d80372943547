"""The coordinates that the solvers work in, and the way back to the user's units.

Each column is shifted only where that is exact, and scaled by a power of two. So the data is not rounded, while offsets
and units can do no harm.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.linear._stored_terms import StoredTerms
from synoro.linear.terms import Places, Terms
from synoro.tables import Floats, Table, for_core
from synoro.tables.arrays import BATCH_VALUES, lies_by_columns
from synoro.threads import Threads

MOST_COLUMNS = 4096
"""Inference needs a square matrix with a side this long."""


def power_of_two_above(values: Floats) -> Floats:
    return np.ldexp(1.0, np.clip(np.frexp(values)[1], -1000, 1000))


class Scaling(NamedTuple):
    """A working row is a one, if there is an intercept, and then `(x - shifts) * scales`, which lies within ±1."""

    shifts: Floats
    scales: Floats
    intercept: bool

    @classmethod
    def learn(cls, table: Table, weights: Floats, intercept: bool, threads: Threads) -> "Scaling":
        lows, highs = _core.column_extents(for_core(table), weights, threads)
        # The difference of two numbers within a factor of two of each other is exact.
        is_narrow = bool(intercept) & ((lows >= highs / 2) | (highs <= lows / 2))
        shifts = np.where(is_narrow, lows + (highs / 2 - lows / 2), 0)
        return cls(shifts, 1 / power_of_two_above(np.maximum(highs - shifts, shifts - lows)), bool(intercept))

    @property
    def width(self) -> int:
        return self.intercept + len(self.shifts)

    def estimate_work(self, row_count: int = 0) -> int:
        """The multiply-adds of a factorization of this many working rows, or of their square factor."""
        return max(row_count, self.width) * self.width * min(row_count or self.width, self.width)

    def of(self, table: Table) -> Any:
        """The working rows, as the core takes them."""
        return for_core(table), *self

    def scores(self, table: Table, coefficients: Floats, threads: Threads, classes: int | None = None) -> Floats:
        """Given the number of `classes`, it gives their probabilities."""
        if lies_by_columns(table):
            return _core.linear_scores_by_columns((table, *self), coefficients, threads, classes)
        return _core.linear_scores(self.of(table), coefficients, threads, classes)

    def batches(self, table: Table, rows: Places, spread: int = 1) -> Iterator[tuple[Places, Floats]]:
        """Runs of these rows, each with its working rows, short enough that `spread` copies take little memory."""
        step = max(1, BATCH_VALUES // (16 * spread * max(1, self.width)))
        for run in (rows[start : start + step] for start in range(0, len(rows), step)):
            working, values = np.ones((len(run), self.width)), table[run]
            working[:, self.intercept :] = values.toarray() if sparse.issparse(values) else values
            working[:, self.intercept :] -= self.shifts
            working[:, self.intercept :] *= self.scales
            yield run, working

    def by_column(self, table: Table, weights: Floats) -> tuple[Any, Floats]:
        """The working columns as the rows of a table for the core, and the means that were taken from dense ones.

        Rows without weight had no say in the scales, so they are left at zero.
        """
        first, is_live, means = int(self.intercept), weights > 0, np.zeros(self.width)
        if not sparse.issparse(table):
            columns = np.zeros((self.width, len(weights)))
            for rows, working in self.batches(table, np.flatnonzero(is_live)):
                columns[:, rows] = working.T
            means[first:] = first * np.einsum("ji,i->j", columns[first:], weights / weights.sum())
            columns -= means[:, None]
            return columns, means
        turned = table.tocsc()
        owners = np.arange(len(self.shifts)).repeat(np.diff(turned.indptr))
        values = np.where(is_live[turned.indices], turned.data - self.shifts[owners], 0) * self.scales[owners]
        ones = np.ones(len(weights) * first)
        starts = np.append(np.zeros(first, np.int64), turned.indptr + np.int64(len(ones)))
        rows = np.append(np.arange(len(ones), dtype=np.int32), turned.indices.astype(np.int32))
        return (starts, rows, np.append(ones, values), len(weights)), means

    def narrowed(self, columns: Places) -> "Scaling":
        return Scaling(self.shifts[columns], self.scales[columns], self.intercept)

    def from_user_units(self, slopes: Floats, intercepts: Floats) -> Floats:
        working = slopes / self.scales
        return np.column_stack([intercepts + slopes @ self.shifts, working]) if self.intercept else working


@dataclass(eq=False)
class Basis:
    terms: Terms
    scaling: Scaling

    @property
    def first(self) -> int:
        """The place of the first coefficient that is not the intercept."""
        return int(self.scaling.intercept)

    @property
    def full_width(self) -> int:
        """The number of coefficients, including those of the empty columns that the solvers do not see."""
        return self.first + self.terms.schema.width if isinstance(self.terms, StoredTerms) else self.scaling.width

    @property
    def names(self) -> list[str]:
        return ["intercept"] * self.first + self.terms.names

    def members(self) -> dict[str, Places]:
        """For each term, the places of its coefficients."""
        if isinstance(self.terms, StoredTerms):
            return {name: np.array([self.first + index]) for index, name in enumerate(self.terms.names)}
        return {self.terms.schema.name(at): self.first + places for at, places in enumerate(self.terms.members)}

    def in_user_units(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Rows of working coefficients, which may be floats or fractions."""
        (shifts, scales, _), first = self.scaling, self.first
        number: Any = _fractions if rows.dtype == object else np.asarray
        shifted, user = np.flatnonzero(shifts), rows.copy()
        user[:, first:] *= number(scales)
        if len(shifted):
            user[:, 0] -= (user[:, first + shifted] * number(shifts[shifted])).sum(axis=1)
        self.terms.expand(user, first, number)
        return user

    def exactly_in_user_units(self, coefficients: Floats, remainders: Floats, origin: float) -> Floats:
        """The conversion can cancel many digits, so it takes the coefficients with what rounding took from them."""
        if type(self.terms) in (Terms, StoredTerms) and not (origin or self.scaling.shifts.any()):
            return self.in_user_units(coefficients[None])[0]
        [exact] = self.in_user_units((_fractions(coefficients) + _fractions(remainders))[None])
        exact[: self.first] += Fraction(origin)
        return np.array([float(value) if abs(value) < _LARGEST else math.nan for value in exact])

    def fold_into_output(self, coefficients: Floats) -> tuple[Scaling, Floats]:
        """After `TableEncoder`: a scaling and coefficients that score its output without forming the design matrix."""
        terms = self.terms
        shifts, scales, _ = self.scaling
        is_indicator = terms.is_indicator
        # Indicators lose their scaling, and numeric columns keep theirs.
        slopes = coefficients[:, self.first :] * np.where(is_indicator, scales, 1)
        output_slopes, constants = terms.fold_slopes(slopes)
        constants += coefficients[:, : self.first].sum(axis=1) - (slopes * shifts)[:, is_indicator].sum(axis=1)
        output_scales = terms.scatter_to_output(scales * ~is_indicator)
        scaling = Scaling(
            terms.scatter_to_output(shifts * ~is_indicator), np.where(output_scales, output_scales, 1), True
        )
        return scaling, np.column_stack([constants, output_slopes])

    def conversion(self) -> Floats:
        """The matrix that takes working coefficients to the user's."""
        return self.in_user_units(np.eye(self.scaling.width)).T


_fractions: Any = np.frompyfunc(Fraction, 1, 1)
_LARGEST = int(np.finfo(float).max)
