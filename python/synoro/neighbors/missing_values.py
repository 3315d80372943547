"""Missing values under the numeric distances.

A missing value contributes its expected squared difference: `(x - mean)**2 + variance`, or `2 * variance` if both
values are missing. So the squared distance between two rows is that between the mean-imputed rows, plus the variances
of the columns that each row lacks. A row's *offset* is the root of its sum of variances, and acts as a coordinate on an
axis that no other row uses. The indexed rows store it in one more column, and the core adds the queries' offsets.
Every search engine therefore works on complete rows. For another `p`, the offset is the p-norm of the standard
deviations.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.neighbors.distances import Spec
from synoro.tables import Floats, Table
from synoro.tables._stored_columns import locate_columns, select_columns
from synoro.tables.statistics import moments

# Below this fraction of nonzero values, the moments are computed on a sparse matrix.
_MAX_SPARSE_DENSITY = 0.1


class Cells(NamedTuple):
    """Coordinates in a table, in row-major order."""

    row_indices: NDArray[np.intp]
    column_indices: NDArray[np.intp]


def find_missing_cells(table: Table) -> Cells:
    if isinstance(table, np.ndarray):
        return Cells(*np.nonzero(np.isnan(table)))
    positions = np.flatnonzero(np.isnan(table.data))
    row_indices = np.searchsorted(table.indptr, positions, side="right") - 1
    return Cells(row_indices, table.indices[positions].astype(np.intp))


def append_column(table: Table, values: Floats) -> Table:
    if isinstance(table, np.ndarray):
        return np.concatenate([table, values[:, None]], axis=1)
    return sparse.hstack([table, sparse.csr_array(values[:, None])], format="csr")


def restore_missing_values(indexed_rows: Table, cells: Cells) -> Table:
    """Undo imputation and drop the column of offsets."""
    table = indexed_rows[:, :-1]
    if isinstance(table, np.ndarray):
        table = table.copy()
        table[cells] = np.nan
        return table
    return table + sparse.csr_array((np.full(len(cells.row_indices), np.nan), cells), table.shape)


@dataclass(frozen=True)
class Imputer:
    """The training statistics of the columns, and the distance that they apply to."""

    spec: Spec
    # Sorted. Any other column is all zeros, and is left out so that memory does not grow with a sparse table's width.
    column_indices: NDArray[np.intp]
    means: Floats
    standard_deviations: Floats
    # Columns with no observed training value. They contribute nothing to any distance.
    unobserved_columns: NDArray[np.intp]

    @classmethod
    def fit(cls, table: Table, spec: Spec) -> Self:
        missing_columns, missing_counts = np.unique(find_missing_cells(table).column_indices, return_counts=True)
        unobserved_columns = missing_columns[missing_counts == table.shape[0]]
        column_indices, nonzero_columns = _select_nonzero_columns(table)
        return cls(spec, column_indices, *moments(nonzero_columns), unobserved_columns)

    def impute(self, table: Table) -> tuple[Table, Floats]:
        """Return a copy of `table` with the means in place of NaN, and each row's offset."""
        cells = find_missing_cells(table)
        means = self._look_up(self.means, cells.column_indices)
        imputed = table.copy()
        if isinstance(imputed, np.ndarray):
            imputed[cells] = means
            imputed[:, self.unobserved_columns] = 0
        else:
            imputed.data[np.isnan(imputed.data)] = means
            imputed.data[np.isin(imputed.indices, self.unobserved_columns)] = 0
        return imputed, self._compute_offsets(cells, table.shape[0])

    def _look_up(self, statistics: Floats, column_indices: NDArray[np.intp]) -> Floats:
        positions = locate_columns(self.column_indices, column_indices)
        return np.where(positions >= 0, statistics[positions], 0.0)

    def _compute_offsets(self, cells: Cells, n_samples: int) -> Floats:
        power = 2 if self.spec.form == "sqeuclidean" else self.spec.p
        sizes = self._look_up(self.standard_deviations, cells.column_indices)
        weights: Floats | float = 1.0
        if self.spec.terms is not None:
            sizes /= self.spec.terms.spans[cells.column_indices]
            weights = self.spec.terms.weights[cells.column_indices]
        # Dividing by each row's largest size keeps the powers within the range of float64.
        largest_sizes = np.full(n_samples, np.finfo(np.float64).tiny)
        np.maximum.at(largest_sizes, cells.row_indices, sizes)
        terms = weights * (sizes / largest_sizes[cells.row_indices]) ** power
        return largest_sizes * np.bincount(cells.row_indices, terms, n_samples) ** (1 / power)


def _select_nonzero_columns(table: Table) -> tuple[NDArray[np.intp], Table]:
    """Return the indices and the values of at least one column, and of every column that is not all zeros.

    Dense and sparse moments round differently, so the format depends on the values and not on the container.
    """
    n_samples, n_features = table.shape
    is_dense = isinstance(table, np.ndarray)
    if np.count_nonzero(table if is_dense else table.data) >= _MAX_SPARSE_DENSITY * n_samples * n_features:
        return np.arange(n_features), table if is_dense else table.toarray()
    matrix = sparse.csr_array(table, copy=True)
    matrix.eliminate_zeros()
    column_indices = np.union1d(matrix.indices, [0])
    return column_indices, select_columns(matrix, column_indices)
