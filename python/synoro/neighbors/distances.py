"""A named distance, fitted to a training table: the rows that the core should see, and each column's term."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from synoro import _core
from synoro.tables import Floats, Schema, Table, as_table, for_core
from synoro.tables._stored_columns import find_stored_columns, select_columns
from synoro.tables.levels import UNSEEN
from synoro.tables.one_hot import MOST_CELLS, fill_missing_categories, one_hot, origins, refuse_too_many_levels
from synoro.tables.statistics import extents, moments
from synoro.threads import Threads

Labels: TypeAlias = Callable[[], NDArray[np.integer]]
"""Gives each training row's class, for the few things that need it."""

POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev", "p": "minkowski"}
NUMERIC = (*POWERS, "minkowski", "sqeuclidean", "cosine")
# The numeric distances that support missing values. Under Chebyshev's, one missing value would tie all near rows.
IMPUTING = ("euclidean", "sqeuclidean", "manhattan", "minkowski")
MIXED = ("heom", "hvdm", "gower", "overlap", "hamming")

_MISSING_VALUE_REMEDY = (
    "metric={name!r} does not support missing values. Use metric='euclidean' or 'manhattan', or impute them first, as "
    "TableEncoder does."
)


class Terms(NamedTuple):
    """How each column enters a distance."""

    spans: Floats  # what a difference is divided by
    weights: Floats
    nominal: NDArray[np.bool_]
    free_gaps: NDArray[np.bool_]  # whether a gap adds 0, in place of 1

    @classmethod
    def of(cls, schema: Schema, spans: Floats, weights: Floats | None) -> "Terms":
        nominal = np.zeros(schema.width, bool)
        nominal[list(schema.levels)] = True
        # A constant column tells no rows apart, so its differences count for nothing.
        spans = np.where(nominal, 1, np.where(spans > 1e-300, spans, np.inf))
        return cls(spans, np.ones(schema.width) if weights is None else weights, nominal, np.zeros(schema.width, bool))

    def take(self, places: NDArray[np.intp]) -> "Terms":
        return Terms(self.spans[places], self.weights[places], self.nominal[places], self.free_gaps[places])

    def append_plain_column(self) -> "Terms":
        return Terms(
            spans=np.append(self.spans, 1.0),
            weights=np.append(self.weights, 1.0),
            nominal=np.append(self.nominal, False),
            free_gaps=np.append(self.free_gaps, False),
        )

    def as_numbers(self, origins: NDArray[np.intp]) -> "Terms":
        """For a table in which each level has become some numbers, of which only the first pays for a gap."""
        return self.take(origins)._replace(
            nominal=np.zeros(len(origins), bool), free_gaps=np.diff(origins, prepend=-1) == 0
        )


class Spec(NamedTuple):
    """A distance as the core takes it."""

    form: str
    p: float
    terms: Terms | None  # None if all are plain
    takes_gaps: bool


def resolve_metric(metric: str, p: float | None, has_categories: bool) -> str:
    """Return the canonical name of the distance."""
    name = ALIASES.get(metric, metric)
    if name == "auto" and has_categories:
        return "heom"
    if name in ("auto", "minkowski"):
        return next((name for name, power in POWERS.items() if power == p), "minkowski")
    return name


@dataclass(eq=False)
class Distance:
    name: str
    spec: Spec
    # For HVDM, each level's coordinates, and a last row of NaN for a gap.
    profiles: dict[int, Floats] = field(default_factory=dict)
    # The coded columns that have any weight, unless all do. Rows that differ only in the others are then identical.
    kept: NDArray[np.intp] | None = None
    # For the cosine, what each column is multiplied by before the rows are brought to length 1.
    factors: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def learn(
        cls, name: str, p: float, schema: Schema, native: Table, by_range: bool, weights: Floats | None, labels: Labels
    ) -> "Distance":
        stored_columns = find_stored_columns(native) if by_range and name not in MIXED else None
        if stored_columns is not None and (weights is None or weights[stored_columns].any()):
            # An empty column has no range, so it adds nothing to a distance.
            stored = select_columns(native, stored_columns)
            stored_weights = None if weights is None else weights[stored_columns]
            distance = cls.learn(name, p, Schema(len(stored_columns)), stored, by_range, stored_weights, labels)
            distance.kept = stored_columns if distance.kept is None else stored_columns[distance.kept]
            return distance
        if name in MIXED:
            distance = cls._mixed(name, p, schema, dense(native, f"metric={name!r}"), by_range, weights, labels)
        else:
            distance = cls._numeric(name, p, schema, native, by_range, weights)
        terms = distance.spec.terms
        if terms and not terms.weights.all():
            distance.kept = np.flatnonzero(terms.weights)
            terms = terms.take(distance.kept)
        if terms and name == "cosine":
            distance.factors, terms = np.sqrt(terms.weights) / terms.spans, None
        distance.spec = distance.spec._replace(terms=terms)
        return distance

    @classmethod
    def _numeric(
        cls, name: str, p: float, schema: Schema, native: Table, by_range: bool, weights: Floats | None
    ) -> "Distance":
        refuse_too_many_levels(schema, schema.levels, native.shape[0])
        terms = None
        if by_range or weights is not None:
            spans = extents(native).ranges if by_range else np.ones(schema.width)
            terms = Terms.of(schema, spans, weights).as_numbers(origins(schema.width, schema.levels))
        return cls(
            name, Spec(name if name in ("sqeuclidean", "cosine") else "minkowski", POWERS.get(name, p), terms, False)
        )

    @classmethod
    def _mixed(
        cls, name: str, p: float, schema: Schema, native: Floats, by_range: bool, weights: Floats | None, labels: Labels
    ) -> "Distance":
        terms = Terms.of(
            schema, 4 * moments(native)[1] if name == "hvdm" and not by_range else extents(native).ranges, weights
        )
        if name in ("overlap", "hamming"):
            terms.nominal[:] = True
        if name != "hvdm":
            form = "mean" if name in ("gower", "hamming") else "minkowski"
            return cls(name, Spec(form, p if name == "heom" else 1, terms, True))
        if p != 2:
            raise ValueError(f"metric='hvdm' is defined for p=2. Got p={p!r} instead.")
        classes = labels()
        profiles = {at: _profile(native[:, at], len(levels.values), classes) for at, levels in schema.levels.items()}
        counts = [profiles[place].shape[1] if place in profiles else 1 for place in range(schema.width)]
        if sum(counts) * len(native) > max(MOST_CELLS, 4 * native.size):
            widest = schema.title(int(np.argmax(counts)))
            raise ValueError(f"Column {widest} has too many levels, and y too many classes, for HVDM. Try HEOM.")
        return cls(name, Spec("minkowski", 2, terms.as_numbers(np.arange(schema.width).repeat(counts)), True), profiles)

    @property
    def imputes(self) -> bool:
        """Whether missing values are handled as `missing_values.py` describes."""
        return self.name in IMPUTING

    def check(self, schema: Schema, native: Table) -> None:
        """Name the row and column of any value that this distance cannot take."""
        allows_nan = self.imputes or self.name in MIXED
        schema.check_values(native, None if allows_nan else _MISSING_VALUE_REMEDY.format(name=self.name))

    def rows(self, schema: Schema, native: Table, threads: Threads) -> Table:
        """A native table as the core should see it."""
        if schema.levels or self.kept is not None:
            self.check(schema, native)
        if self.name in MIXED:
            table = self._mixed_rows(schema, dense(native, f"metric={self.name!r}"))
        else:
            table = one_hot(fill_missing_categories(native, schema.levels), schema.levels)
        if self.kept is not None:
            table = as_table(select_columns(table, self.kept))
        if self.name != "cosine":
            return table
        values = _core.unit_rows(for_core(table), self.factors, threads)
        if isinstance(table, np.ndarray):
            return values.reshape(table.shape)
        return type(table)((values, table.indices, table.indptr), table.shape)

    def _mixed_rows(self, schema: Schema, native: Floats) -> Floats:
        if not schema.levels:
            return native
        if not self.profiles:
            unseen = [UNSEEN if place in schema.levels else np.nan for place in range(schema.width)]
            return np.where(native == unseen, np.nan, native)
        columns = (
            self.profiles[place][np.nan_to_num(values, nan=UNSEEN).astype(np.intp)]
            if place in self.profiles
            else values
            for place, values in enumerate(native.T)
        )
        return np.column_stack(list(columns))


def dense(table: Table, purpose: str, remedy: str = "Choose another, such as 'cosine'.") -> Floats:
    if isinstance(table, np.ndarray):
        return table
    if table.shape[0] * table.shape[1] > MOST_CELLS:
        raise ValueError(f"{purpose} needs dense rows, and X is too large for that. {remedy}")
    return table.toarray()


def _profile(codes: Floats, levels: int, labels: NDArray[np.integer]) -> Floats:
    """Each level's shares of the classes, whose Euclidean distances are Wilson and Martinez's."""
    present, classes = ~np.isnan(codes), int(labels.max()) + 1
    cells = codes[present].astype(np.intp) * classes + labels[present]
    counts = np.bincount(cells, minlength=levels * classes).reshape(levels, classes)
    shares = counts / counts.sum(axis=1, keepdims=True)
    if 0 < levels < classes:
        # The same distances in fewer coordinates. Levels with equal shares must keep equal ones.
        distinct, places = np.unique(shares, axis=0, return_inverse=True)
        shares = (distinct @ np.linalg.qr(distinct.T)[0])[places.ravel()]
    return np.vstack([shares, np.full(shares.shape[1], np.nan)])
