"""The training rows, ready for queries: in the core's index, or behind distances that the user supplies."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances

from synoro import _core
from synoro.neighbors.distances import Distance
from synoro.neighbors.missing_values import Cells, Imputer, append_column, find_missing_cells, restore_missing_values
from synoro.tables import Floats, Schema, Table, as_table, for_core, from_core
from synoro.tables.rows import FILL_GAPS, coded_rows
from synoro.threads import Threads, thread_count

RowNumbers: TypeAlias = NDArray[np.int64]
Result = TypeVar("Result")
DistanceFunction: TypeAlias = Callable[[Any, Any], float]


class Within(NamedTuple):
    """All the queries' neighbours, end to end."""

    starts: RowNumbers
    distances: Floats
    rows: RowNumbers


class Index:
    """Queries are native tables. None stands for the training rows, of which none is then its own neighbour."""

    searcher: _core.Searcher
    # Set if the core holds imputed training rows, with a last column of offsets.
    missing_cells: Cells | None = None

    def nearest(self, native: Table | None, k: int, threads: Threads) -> tuple[Floats, RowNumbers]:
        return self._search(self.searcher.nearest, native, threads, native is None, k)

    def within(self, native: Table | None, radii: Floats, threads: Threads) -> Within:
        return Within(*self._search(self.searcher.within, native, threads, native is None, radii))

    def count(self, native: Table, radii: Floats, threads: Threads) -> NDArray[np.int64]:
        return self._search(self.searcher.count, native, threads, radii)

    def check(self, native: Table) -> None:
        """Name the row and column of any value that cannot be taken."""
        raise NotImplementedError

    def _search(self, method: Callable[..., Result], native: Table | None, threads: Threads, *arguments: Any) -> Result:
        try:
            return method(*self._prepare_queries(native, threads), *arguments, threads)
        except ValueError as error:
            self._raise_with_column_name(error, native)

    def _raise_with_column_name(self, error: ValueError, native: Table | None) -> NoReturn:
        # The core finds a bad value in passing, but knows neither its column's name nor the remedy.
        if native is not None:
            self.check(native)
        raise error

    def _prepare_queries(self, native: Table | None, threads: Threads) -> tuple[Any, Floats | None]:
        """Return the queries as the core takes them, and their offsets if any value is missing."""
        raise NotImplementedError


class BuiltIndex(Index):
    """The core holds the only copy of the rows, so the index takes little more memory than they do, and later edits
    to the caller's table do not reach it. Its saved state is those rows, as a plain array."""

    def __init__(self, schema: Schema, native: Table, distance: Distance, algorithm: str, threads: Threads) -> None:
        self.schema = schema
        self.distance = distance
        try:
            self._build_searcher(distance.rows(schema, native, threads), algorithm, threads)
        except ValueError as error:
            self._raise_with_column_name(error, native)

    def check(self, native: Table) -> None:
        self.distance.check(self.schema, native)

    def get_rows(self) -> Table:
        """Return a copy of the training rows as `Distance.rows` gave them."""
        rows = from_core(self.searcher.table())
        return rows if self.missing_cells is None else restore_missing_values(rows, self.missing_cells)

    @cached_property
    def _imputer(self) -> Imputer:
        # Computed on first use, so that complete data never pays for the moments.
        return Imputer.fit(self.get_rows(), self.distance.spec)

    def _build_searcher(self, rows: Table, algorithm: str, threads: Threads) -> None:
        spec = self.distance.spec
        if self.distance.imputes and _core.contains_nan(for_core(rows)):
            self.missing_cells = find_missing_cells(rows)
            self._imputer = Imputer.fit(rows, spec)
            rows = append_column(*self._imputer.impute(rows))
            if spec.terms is not None:
                spec = spec._replace(terms=spec.terms.append_plain_column())
        self.searcher = _core.Searcher(for_core(rows), spec, algorithm, threads)

    def _prepare_queries(self, native: Table | None, threads: Threads) -> tuple[Any, Floats | None]:
        rows = self.get_rows() if native is None else self.distance.rows(self.schema, native, threads)
        queries = for_core(rows)
        has_missing_values = _core.contains_nan(queries) and self.distance.imputes
        if not has_missing_values and self.missing_cells is None:
            return queries, None
        offsets = None
        if has_missing_values or self._imputer.unobserved_columns.size:
            rows, offsets = self._imputer.impute(rows)
        if self.missing_cells is not None:
            rows = append_column(rows, np.zeros(rows.shape[0]))
        return for_core(rows), offsets

    def __getstate__(self) -> tuple[Schema, Distance, Table, str]:
        return self.schema, self.distance, self.get_rows(), self.searcher.algorithm

    def __setstate__(self, state: tuple[Schema, Distance, Table, str]) -> None:
        self.schema, self.distance, rows, algorithm = state
        self._build_searcher(as_table(rows), algorithm, partial(thread_count, None))


class SuppliedIndex(Index):
    """Without a function, every table is itself the distances to the training rows."""

    searcher = _core.Searcher.of_distances()

    def __init__(self, schema: Schema, native: Table, function: DistanceFunction | None) -> None:
        self.schema, self.function, self.rows = schema, function, coded_rows(schema, native).copy()
        self.check(native)
        if function is None and native.shape[0] != native.shape[1]:
            raise ValueError(f"Precomputed distances to fit on must be square. Got shape {native.shape}.")
        if function is None and native.min() < 0:
            raise ValueError("Negative values in data: a precomputed distance must be at least 0.")

    def check(self, native: Table) -> None:
        self.schema.check_values(native, FILL_GAPS)

    def _prepare_queries(self, native: Table | None, threads: Threads) -> tuple[Any, None]:
        queries = self.rows if native is None else coded_rows(self.schema, native)
        if self.function is None:
            return for_core(queries), None
        # Given one table twice, scikit-learn would take the function to be symmetric.
        distances = pairwise_distances(queries.copy(), self.rows, metric=self.function)
        if not (np.isfinite(distances) & (distances >= 0)).all():
            raise ValueError("The metric function returned NaN, infinity or a negative number.")
        return as_table(distances), None
