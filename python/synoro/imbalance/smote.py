"""New rows on the lines between neighbours of one class (Chawla, Bowyer, Hall and Kegelmeyer, 2002)."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.neighbors import NearestNeighbors
from synoro.tables import Floats, Schema, TableEncoder, take_rows

Rows = NDArray[np.intp]


class Blends(NamedTuple):
    """Each row lies `steps` of the way, at most a half, from a row of the table to another. A real row has no step."""

    nearer: Rows
    farther: Rows
    steps: Floats

    @classmethod
    def of_rows(cls, rows: Rows) -> "Blends":
        return cls(rows, rows, np.zeros(len(rows)))


class Smote:
    """Neighbours are found with each number scaled by its range, and each level as a flag."""

    def __init__(self, X: Any, live: Rows, neighbors: int, n_jobs: int | None) -> None:
        self._X, self._neighbors, self._n_jobs = X, neighbors, n_jobs
        self._encoder = TableEncoder(scale="range", date_parts=["time"]).set_output(transform="default")
        self._encoder.fit(take_rows(X, live))

    def blends(self, rows: Rows, count: int, generator: np.random.Generator) -> Blends:
        """From these rows of one class, each of which starts about as many."""
        starts = np.resize(generator.permutation(len(rows)), count)
        if len(rows) == 1:
            return Blends.of_rows(rows[starts])
        search = NearestNeighbors(n_neighbors=min(self._neighbors, len(rows) - 1), n_jobs=self._n_jobs)
        near = search.fit(self._encoder.transform(take_rows(self._X, rows))).kneighbors(return_distance=False)
        ends, steps = near[starts, generator.integers(near.shape[1], size=count)], generator.random(count)
        nearer, farther = np.where(steps < 0.5, [starts, ends], [ends, starts])
        return Blends(rows[nearer], rows[farther], np.minimum(steps, 1 - steps))


def _scale_rows(table: Any, factors: Floats) -> Any:
    """In place. A product with a diagonal matrix would allocate arrays as long as the table is wide."""
    table.data *= factors.repeat(np.diff(table.indptr))
    table.eliminate_zeros()
    return table


def blended(X: Any, blends: Blends) -> Any:
    """A table of the same kind as `X`. Levels, flags, dates and gaps come from the nearer row."""
    taken, (nearer, farther, steps) = take_rows(X, blends.nearer), blends
    if not steps.any():
        return taken
    schema, native = Schema.learn(X)
    if sparse.issparse(native) and sparse.issparse(X):
        return type(native)(_scale_rows(native[nearer], 1 - steps) + _scale_rows(native[farther], steps))
    native = native.toarray() if sparse.issparse(native) else native
    is_flag = ((native == 0) | (native == 1) | np.isnan(native)).all(axis=0)
    places = [at for at in np.flatnonzero(~is_flag).tolist() if at not in schema.levels and at not in schema.zones]
    starts, ends = (native[:, places][rows] for rows in (nearer, farther))
    values = starts + steps[:, None] * np.nan_to_num(ends - starts)
    frame = nw.from_native(taken, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        taken = np.array(taken, float if schema.is_numeric else object)
        taken[:, places] = values
        return taken
    columns = {at: own for at, own in zip(places, values.T, strict=True) if not frame.schema.dtypes()[at].is_temporal()}
    if hasattr(taken, "isetitem"):
        taken = taken.reset_index(drop=True)
        for at, own in columns.items():
            taken.isetitem(at, own)
        return taken
    series = (
        nw.new_series(frame.columns[at], own, backend=frame.implementation).fill_nan(None)
        for at, own in columns.items()
    )
    return frame.with_columns(*series).to_native()
