"""The terms of a polynomial. Powers are taken about the middle of each column, where they are far from collinear."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.linear.basis import MOST_COLUMNS, power_of_two_above
from synoro.linear.terms import Places, Terms
from synoro.tables import Floats, Table, for_core, plain_array
from synoro.tables.rows import FILL_GAPS


@dataclass(eq=False)
class Powers(Terms):
    """The products of numeric columns by rising degree, and then the flags of nominal ones."""

    products: list[tuple[int, ...]]  # each is its factors' columns, in order
    centres: Floats
    units: Floats

    @classmethod
    def of(cls, terms: Terms, native: Table, weights: Floats, degree: int, mixed: bool, centred: bool) -> "Powers":
        n_numeric = terms.schema.width - len(terms.shares)
        count = comb(n_numeric + degree, degree) - 1 if mixed else n_numeric * degree
        if count >= MOST_COLUMNS:
            raise ValueError(
                f"A polynomial of degree {degree} in {n_numeric:,} columns has {count:,} terms, and must have under "
                f"{MOST_COLUMNS:,}. Lower the degree, drop columns or set interactions=False."
            )
        numeric = [place for place in range(terms.schema.width) if place not in terms.shares]
        products: list[tuple[int, ...]] = []
        for power in range(1, degree + 1):
            products += combinations_with_replacement(numeric, power) if mixed else [(at,) * power for at in numeric]
        lows, highs = _core.column_extents(for_core(native), weights, lambda: 1)
        units = power_of_two_above(highs / 2 - lows / 2 if centred else np.maximum(highs, -lows))
        # A centre with few digits keeps the powers of whole numbers exact.
        middles = np.where(lows == highs, lows, np.round((lows / 2 + highs / 2) / units * 16) / 16 * units)
        return cls(
            terms.schema, terms.shares, terms.references, terms.output_schema, products, middles * centred, units
        )

    @property
    def names(self) -> list[str]:
        def name(product: tuple[int, ...]) -> str:
            powers = Counter(product).items()
            return "*".join(self.schema.name(place) + (f"^{power}" if power > 1 else "") for place, power in powers)

        plain = super().names
        return [*map(name, self.products), *(plain[at] for at in self._flags)]

    @property
    def factors(self) -> list[tuple[int, ...]]:
        return self.products + [(place,) for place in self._origins[self._flags].tolist()]

    @property
    def are_native(self) -> bool:
        return False

    def get_public_names(self) -> list[str]:
        return self.names

    def to_public_coefficients(self, slopes: Floats, intercepts: Floats) -> tuple[Floats, Floats]:
        return slopes, intercepts

    def code(self, table: Table) -> Table:
        native = self.decode(table)
        self.schema.check_values(native, FILL_GAPS)
        native = native.toarray() if sparse.issparse(native) else native
        columns = np.empty((len(self.products) + len(self._flags), len(native)))
        try:
            with np.errstate(over="raise"):
                factors = ((native - self.centres) / self.units).T.copy()
                for column, product in zip(columns, self.products, strict=False):
                    np.multiply(factors[product[-1]], columns[self._places[product[:-1]]] if product[1:] else 1, column)
        except FloatingPointError:
            raise ValueError("X holds values so far beyond the training rows' that their powers overflow.") from None
        if len(self._flags):
            flags = super().code(table)[:, self._flags].T
            columns[len(self.products) :] = flags.toarray() if sparse.issparse(flags) else flags
        return plain_array(columns.T)

    def expand(self, coefficients: NDArray[Any], first: int, number: Callable[[float], Any]) -> None:
        """The binomial theorem, for one column at a time."""
        for place, members in enumerate(self.members):
            centre, unit = number(self.centres[place]), number(self.units[place])
            for at in members[members < len(self.products)]:
                product = self.products[at]
                power, start = product.count(place), product.index(place)
                coefficients[:, first + at] /= unit**power
                for dropped in range(1, power + 1 if centre else 0):
                    lower = first + self._places[product[:start] + product[start + dropped :]]
                    coefficients[:, lower] += coefficients[:, first + at] * (
                        comb(power, dropped) * (-centre) ** dropped
                    )

    @cached_property
    def _places(self) -> dict[tuple[int, ...], int]:
        return {product: at for at, product in enumerate([(), *self.products], -1)}

    @cached_property
    def _flags(self) -> Places:
        return np.flatnonzero(np.isin(self._origins, list(self.shares)))
