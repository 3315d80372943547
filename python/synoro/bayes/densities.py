"""How each kind of column depends on the class. A gap is skipped, in learning and in scoring."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.tables import Floats, Table, batches, plain_array
from synoro.tables._stored_columns import locate_columns, select_columns
from synoro.tables.arrays import BATCH_VALUES
from synoro.tables.statistics import Labelled, class_moments, class_totals, extents
from synoro.threads import Threads

Codes = NDArray[np.intp]

# Rows' worth of a column's plain distribution that is added to each conditional one (Friedman et al., 1997).
_BACKING_ROWS = 5


def code_weights(rows: Labelled, codes: Codes, levels: int) -> Floats:
    """For each class, the weight of each code. A code of -1 is a gap."""
    places = rows.labels.astype(np.intp) * (levels + 1) + (codes + 1)
    cells = np.bincount(places, rows.weights, rows.classes * (levels + 1))
    return cells.reshape(rows.classes, levels + 1)[:, 1:].astype(float)


@dataclass(eq=False)
class Gaussians:
    """Means and deviations, of shape (classes, columns), in `units` above `origins`. Constant columns are left out."""

    columns: Codes
    origins: Floats
    units: Floats
    means: Floats
    deviations: Floats

    @classmethod
    def learn(cls, table: Table, columns: Codes, rows: Labelled, smoothing: float, threads: Threads) -> "Gaussians":
        """A sparse table is made dense in blocks of columns."""
        if not len(columns):
            return cls(columns, np.empty(0), np.empty(0), np.empty((rows.classes, 0)), np.empty((rows.classes, 0)))
        if not sparse.issparse(table):
            return cls._learn_dense(table, columns, rows, smoothing, threads)
        by_columns = select_columns(table, columns).tocsc()
        block_width = max(1, BATCH_VALUES // table.shape[0])
        parts = []
        for start in range(0, len(columns), block_width):
            block = by_columns[:, start : start + block_width].toarray(order="C")
            part = cls._learn_dense(block, np.arange(block.shape[1]), rows, smoothing, threads)
            part.columns = columns[start + part.columns]
            parts.append(astuple(part))
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    @classmethod
    def _learn_dense(
        cls, table: Floats, columns: Codes, rows: Labelled, smoothing: float, threads: Threads
    ) -> "Gaussians":
        extent = extents(table, threads)
        columns = columns[extent.ranges[columns] > 0]
        totals, means, squares = (each[:, columns] for each in class_moments(table, extent, rows, threads))
        centres, divisors = (totals * means).sum(axis=0) / totals.sum(axis=0), np.where(totals > 0, totals, 1)
        means = np.where(totals > 0, means, centres)
        overall = (squares + totals * (means - centres) ** 2).sum(axis=0) / totals.sum(axis=0)
        # A class that shows one value, or none, gets the variance that one more row of the usual kind would give it.
        variances = np.where(squares > 1e-26 * totals, squares / divisors, overall / (totals + 1))
        deviations = np.sqrt(variances + smoothing * overall)
        return cls(columns, extent.lows[columns], extent.ranges[columns], means, deviations)

    def add_to(self, scores: Floats, table: Table, threads: Threads) -> None:
        if not len(self.columns):
            return
        origins = self.origins, self.units, plain_array(self.means)
        deviations = plain_array(self.deviations)
        if isinstance(table, np.ndarray):
            _core.add_log_densities(table, self.columns, origins, deviations, scores, threads)
            return
        block_columns = np.arange(len(self.columns))
        blocks = batches(select_columns(table, self.columns), len(self.columns))
        for block, block_scores in zip(blocks, batches(scores, len(self.columns)), strict=True):
            _core.add_log_densities(block.toarray(), block_columns, origins, deviations, block_scores, threads)


@dataclass(eq=False)
class Counts:
    """One multinomial distribution over some columns, as for the words of a text."""

    columns: Codes
    logs: Floats  # of shape (columns, classes)
    # For each class. If it is set, the columns that are not listed are counts too, and were empty in training.
    empty_column_logs: Floats | None

    @classmethod
    def learn(
        cls, table: Table, columns: Codes, n_empty_columns: int, rows: Labelled, alpha: float, threads: Threads
    ) -> "Counts":
        sums = class_totals(cls._values(select_columns(table, columns)), rows, threads) + alpha
        totals = sums.sum(axis=1) + n_empty_columns * alpha
        return cls(
            columns, np.log(sums / totals[:, None]).T.copy(), np.log(alpha / totals) if n_empty_columns else None
        )

    def add_to(self, scores: Floats, table: Table) -> None:
        if self.empty_column_logs is not None:
            counts = self._values(table if sparse.issparse(table) else sparse.csr_array(table))
            # Every unlisted column becomes column 0.
            indices = locate_columns(self.columns, counts.indices) + 1
            shape = len(scores), len(self._padded_logs)
            scores += sparse.csr_array((counts.data, indices, counts.indptr), shape) @ self._padded_logs
        elif len(self.columns):
            scores += self._values(select_columns(table, self.columns)) @ self.logs

    @cached_property
    def _padded_logs(self) -> Floats:
        assert self.empty_column_logs is not None
        return np.vstack([self.empty_column_logs, self.logs])

    @staticmethod
    def _values(table: Table) -> Table:
        stored = table.data if sparse.issparse(table) else table
        if stored.size and not stored.min() >= 0:
            if (stored < 0).any():
                raise ValueError(
                    "Negative values in data cannot be counts. Pass counts=False to treat them as numbers."
                )
            table = table.copy()
            np.nan_to_num(table.data if sparse.issparse(table) else table, copy=False)
        return table


@dataclass(eq=False)
class Discrete:
    """A column of levels, or of bins, given the class and the levels of its parents."""

    column: int
    parents: tuple[int, ...]
    parent_levels: tuple[int, ...]
    # Of shape (parents' combinations + 1, levels + 1, classes). The last on each axis is for a gap.
    logs: Floats

    @classmethod
    def learn(
        cls,
        codes: dict[int, Codes],
        levels: dict[int, int],
        column: int,
        parents: tuple[int, ...],
        rows: Labelled,
        alpha: float,
    ) -> "Discrete":
        own, count = codes[column], levels[column]
        counts = code_weights(rows, own, count)
        # A level without weight is no more known than one that training lacked.
        is_known = counts.any(axis=0)
        plain = (counts + alpha) / ((counts + alpha) * is_known).sum(axis=1, keepdims=True).clip(min=alpha)
        found = cls(column, parents, tuple(levels[parent] for parent in parents), plain)
        shares = plain[:, None]
        if parents:
            given, size = found._combinations(codes), int(np.prod(found.parent_levels))
            cells = code_weights(rows, np.where((given >= 0) & (own >= 0), given * count + own, -1), size * count)
            cells = cells.reshape(rows.classes, size, count) + _BACKING_ROWS * shares * is_known
            shares = np.concatenate([cells / cells.sum(axis=2, keepdims=True), shares], axis=1)
        found.logs = np.pad(np.log(np.where(is_known, shares, 1)).transpose(1, 2, 0), [(0, 0), (0, 1), (0, 0)])
        return found

    def add_to(self, scores: Floats, codes: dict[int, Codes]) -> None:
        own = codes[self.column]
        scores += self.logs[self._combinations(codes), own] if self.parents else self.logs[0].take(own, axis=0)

    def _combinations(self, codes: dict[int, Codes]) -> Codes:
        given = np.array([codes[parent] for parent in self.parents])
        return np.where((given >= 0).all(axis=0), np.ravel_multi_index(tuple(given), self.parent_levels, "clip"), -1)


def bin_edges(values: Floats, weights: Floats, bins: int) -> Floats:
    """The upper ends of all but the last of some bins of about equal weight. With few values, each has its own."""
    present = ~np.isnan(values)
    distinct, places = np.unique(values[present], return_inverse=True)
    if len(distinct) <= bins:
        return distinct[:-1] / 2 + distinct[1:] / 2
    shares = np.bincount(places, weights[present]).cumsum()
    ends = np.unique(shares.searchsorted(shares[-1] * (np.arange(1, bins) / bins - 1e-12)).clip(max=len(distinct) - 2))
    return distinct[ends] / 2 + distinct[ends + 1] / 2
