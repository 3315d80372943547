"""Search spaces, and how genes from 0 to 1 become values."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from synoro.reporting import shortened
from synoro.tables import Floats


class Dimension(Protocol):
    """A key stands for a value, and can be hashed even if the value cannot."""

    @property
    def width(self) -> int: ...

    def key(self, genes: Floats) -> Hashable: ...

    def genes_near(self, value: Any) -> Sequence[float]: ...


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, inclusive: whole ones if both are integers. `log` spreads them by ratio."""

    low: float
    high: float
    log: bool = False

    width = 1

    def __post_init__(self) -> None:
        are_numbers = all(isinstance(end, Real) and math.isfinite(end) for end in (self.low, self.high))
        if not (are_numbers and self.low <= self.high and (self.low > 0 or not self.log)):
            raise ValueError(f"A Range needs finite numbers, low <= high, and low > 0 on a log scale. Got {self}.")

    def key(self, genes: Floats) -> float:
        low, high = self._ends()
        value = low + float(genes[0]) * (high - low)
        value = math.exp(value) if self.log else value
        # Finer steps make no difference to a model, and would let a search spend its budget on twins.
        digits = 2 - math.floor(math.log10(min(abs(value), self.high - self.low) or 1))
        return min(max(round(value) if self._is_whole else round(value, digits), self.low), self.high)

    def genes_near(self, value: Any) -> Sequence[float]:
        # As for a tree's depth, None means no limit.
        value = self.high if value is None else value
        if not isinstance(value, Real) or self.low == self.high:
            return [0.5]
        (low, high), inside = self._ends(), min(max(float(value), self.low), self.high)
        return [((math.log(inside) if self.log else inside) - low) / (high - low)]

    @property
    def _is_whole(self) -> bool:
        return isinstance(self.low, Integral) and isinstance(self.high, Integral)

    def _ends(self) -> tuple[float, float]:
        low, high = self.low - 0.5 * self._is_whole, self.high + 0.5 * self._is_whole
        return (math.log(low), math.log(high)) if self.log else (low, high)


@dataclass(frozen=True)
class Layers:
    """Values for `hidden_layer_sizes`: up to `most` layers, each of `smallest` to `largest` units."""

    most: int = 2
    smallest: int = 4
    largest: int = 128

    def __post_init__(self) -> None:
        are_whole = all(isinstance(each, Integral) for each in (self.most, self.smallest, self.largest))
        if not (are_whole and 1 <= self.most <= 100 and 1 <= self.smallest <= self.largest):
            raise ValueError(f"Layers needs integers, with 1 <= most <= 100 and 1 <= smallest <= largest. Got {self}.")

    @property
    def width(self) -> int:
        return 1 + self.most

    def key(self, genes: Floats) -> tuple[float, ...]:
        units = Range(self.smallest, self.largest, log=True)
        return tuple(units.key(genes[at + 1 :]) for at in range(int(Range(1, self.most).key(genes))))

    def genes_near(self, value: Any) -> Sequence[float]:
        sizes, units = np.atleast_1d(value).tolist(), Range(self.smallest, self.largest, log=True)
        each = (units.genes_near(size)[0] for size in [*sizes, *["any"] * self.most][: self.most])
        return [*Range(1, self.most).genes_near(len(sizes)), *each]


@dataclass
class _Choice:
    values: Sequence[Any]

    width = 1

    def key(self, genes: Floats) -> int:
        place = min(int(genes[0] * len(self.values)), len(self.values) - 1)
        return place if isinstance(self.values, range) else self._place(self.values[place]) or 0

    def genes_near(self, value: Any) -> Sequence[float]:
        if isinstance(self.values, range):
            place = self.values.index(int(value)) if isinstance(value, Integral) and int(value) in self.values else None
        elif not self.is_nominal and isinstance(value, Real):
            place = int(np.abs(np.array(self.values) - value).argmin())
        else:
            place = self._place(value)
        return [0.5 if place is None else (place + 0.5) / len(self.values)]

    @property
    def is_nominal(self) -> bool:
        return not all(isinstance(value, Real) and not isinstance(value, bool) for value in self.values[:100])

    def _place(self, value: Any) -> int | None:
        """The first, if it is listed twice."""
        is_plain = isinstance(value, (str, Real, tuple))
        is_same = (each is value or (is_plain and type(each) is type(value) and each == value) for each in self.values)
        return next((place for place, found in enumerate(is_same) if found), None)


@dataclass
class _Quantiles:
    """One of SciPy's distributions."""

    distribution: Any

    width = 1

    def key(self, genes: Floats) -> float:
        value = self.distribution.ppf(np.clip(genes[0], 1e-6, 1 - 1e-6))
        return int(value) if hasattr(self.distribution, "pmf") else float(value)

    def genes_near(self, value: Any) -> Sequence[float]:
        return [float(self.distribution.cdf(value)) if isinstance(value, Real) else 0.5]


@dataclass
class Subset:
    """From one to `most` of `width` things, as their places."""

    width: int
    most: int

    def key(self, genes: Floats) -> tuple[int, ...]:
        count = min(max(np.count_nonzero(genes > 0.5), 1), self.most)
        return tuple(np.sort(np.argsort(-genes, kind="stable")[:count]).tolist())

    def genes_near(self, value: Any) -> Sequence[float]:
        return [0.75 if place in value else 0.25 for place in range(self.width)]


class Space:
    def __init__(self, dimensions: Mapping[str, Any]) -> None:
        self._dimensions = {name: _dimension(name, given) for name, given in dimensions.items()}
        parts = self._dimensions.values()
        widths = [part.width for part in parts]
        self._starts = np.cumsum(widths)[:-1]
        is_nominal = [isinstance(part, Subset) or (isinstance(part, _Choice) and part.is_nominal) for part in parts]
        self.is_nominal = np.repeat(is_nominal, widths)
        self._is_subset = np.repeat([isinstance(part, Subset) for part in parts], widths)

    def first_generation(self, size: int, start: Mapping[str, Any], random: np.random.Generator) -> Floats:
        """The values nearest to `start`, and then a Latin hypercube in which the subsets are of every size."""
        shape = size, len(self.is_nominal)
        genes = (random.random(shape).argsort(axis=0) + random.random(shape)) / size
        shares = random.permutation(np.linspace(0.1, 0.7, size))[:, None]
        genes = np.where(self._is_subset, (genes + (random.random(shape) < shares)) / 2, genes)
        genes[0] = np.concatenate([part.genes_near(start.get(name)) for name, part in self._dimensions.items()])
        return genes

    def key(self, genes: Floats) -> tuple[Hashable, ...]:
        parts = zip(self._dimensions.values(), np.split(genes, self._starts), strict=True)
        return tuple(part.key(own) for part, own in parts)

    def values(self, key: Sequence[Any]) -> dict[str, Any]:
        pairs = zip(self._dimensions.items(), key, strict=True)
        return {name: part.values[own] if isinstance(part, _Choice) else own for (name, part), own in pairs}


def _dimension(name: str, given: Any) -> Dimension:
    if isinstance(given, (Range, Layers, Subset)):
        return given
    if hasattr(given, "ppf"):
        return _Quantiles(given)
    if isinstance(given, tuple) and len(given) == 2 and all(isinstance(end, Real) for end in given):
        raise ValueError(
            f"The space of {name!r} is {given}. Write Range{given} for a range, or a list for two choices."
        )
    if isinstance(given, (list, tuple, range, np.ndarray)) and len(given):
        return _Choice(given.tolist() if isinstance(given, np.ndarray) else given)
    raise ValueError(
        f"The space of {name!r} must be a Range, Layers, a list or a SciPy distribution. Got {shortened(given)}."
    )
