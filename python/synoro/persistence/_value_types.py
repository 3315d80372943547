"""The types of state fields.

A dimension is an integer, None for any length, or a name such as "n_classes". All fields of a record that use a name
must agree on its value. An index range refers to a dimension that an earlier field defines.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from synoro.persistence._records import Record, SchemaError
from synoro.reporting import shortened

Dimension: TypeAlias = str | int | None

MAX_SIZE = 2**31 - 1
"""The core indexes rows and columns with signed 32-bit integers."""


def describe_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of dtype {value.dtype} and shape {value.shape}"
    if isinstance(value, Record):
        return f"a {value.tag}"
    if value is None or isinstance(value, (str, int, float, np.generic)):
        return shortened(value)
    return f"a {type(value).__name__}"


def check_indices(indices: Any, size: int, size_name: str) -> None:
    """Require every element of an integer array to lie in `range(size)`."""
    if indices.size and not (indices.min() >= 0 and indices.max() < size):
        raise SchemaError(f"indices range from {indices.min()} to {indices.max()}, but {size_name}={size}")


def check_finite(record: Record, *names: str) -> None:
    """Require these fields, each a number, an array, a CSR matrix or None, to have no NaN or infinity."""
    for name in names:
        value = record[name]
        if value is not None:
            is_finite = np.isfinite(value if isinstance(value, (np.ndarray, np.generic, float, int)) else value.data)
            if np.count_nonzero(is_finite) < is_finite.size:
                raise SchemaError(f"field {name!r} contains NaN or infinity")


def _bind_shape(record: Record, dimensions: tuple[Dimension, ...], shape: tuple[int, ...]) -> None:
    for axis, dimension in enumerate(dimensions):
        if type(dimension) is str:
            if record.dimensions.get(dimension) != shape[axis]:
                record.bind_dimension(dimension, shape[axis])
        elif dimension is not None and shape[axis] != dimension:
            raise SchemaError(f"expected length {dimension} on axis {axis}, got {shape[axis]}")


class ValueType:
    description: str

    def matches(self, value: Any) -> bool:
        """Whether `value` has this type, regardless of its content. It selects the alternative of a union."""
        raise NotImplementedError

    def check_content(self, value: Any, record: Record) -> None:
        """Check the dimensions, ranges and elements of a `value` that matches."""

    def validate(self, value: Any, record: Record) -> None:
        if not self.matches(value):
            raise SchemaError(f"expected {self.description}, got {describe_value(value)}")
        self.check_content(value, record)

    def __or__(self, other: "ValueType") -> "ValueType":
        return _Union(self, other)


class _Union(ValueType):
    def __init__(self, first: ValueType, second: ValueType) -> None:
        self.description = f"{first.description} or {second.description}"
        self._first = first
        self._second = second

    def matches(self, value: Any) -> bool:
        return self._first.matches(value) or self._second.matches(value)

    def check_content(self, value: Any, record: Record) -> None:
        alternative = self._first if self._first.matches(value) else self._second
        alternative.check_content(value, record)


class Scalar(ValueType):
    """Any value that `predicate` accepts."""

    def __init__(self, description: str, predicate: Callable[[Any], bool]) -> None:
        self.description = description
        self._predicate = predicate

    def matches(self, value: Any) -> bool:
        return self._predicate(value)


class Choice(Scalar):
    def __init__(self, *options: str) -> None:
        super().__init__(f"one of {options}", lambda value: isinstance(value, str) and value in options)


class Integer(ValueType):
    def __init__(self, minimum: int = 0, maximum: int = 2**63 - 1) -> None:
        self.description = f"an integer from {minimum} to {maximum}"
        self._minimum = minimum
        self._maximum = maximum

    def matches(self, value: Any) -> bool:
        return (type(value) is int or isinstance(value, np.integer)) and self._minimum <= int(value) <= self._maximum


class Size(Integer):
    """An integer that is the value of a named dimension."""

    def __init__(self, dimension: str, minimum: int = 1) -> None:
        super().__init__(minimum, MAX_SIZE)
        self._dimension = dimension

    def check_content(self, value: Any, record: Record) -> None:
        record.bind_dimension(self._dimension, int(value))


class Index(Integer):
    """An integer below a named dimension."""

    def __init__(self, dimension: str) -> None:
        super().__init__()
        self.description = f"an index below {dimension}"
        self._dimension = dimension

    def check_content(self, value: Any, record: Record) -> None:
        size = record.dimensions[self._dimension]
        if value >= size:
            raise SchemaError(f"index {value} is out of range for {self._dimension}={size}")


class Array(ValueType):
    """A dense array with one dimension per axis. A `dtype` of None allows any.

    With `index_of`, the elements are indices below that dimension. `row_major` is for a matrix that the core borrows.
    """

    def __init__(self, dtype: Any, *shape: Dimension, index_of: str | None = None, row_major: bool = False) -> None:
        self._dtype = None if dtype is None else np.dtype(dtype)
        self._shape = shape
        self._index_of = index_of
        self._row_major = row_major
        self.description = f"an array of {'any dtype' if dtype is None else f'dtype {self._dtype}'} and shape {shape}"

    def matches(self, value: Any) -> bool:
        is_array = type(value) is np.ndarray and value.ndim == len(self._shape)
        return is_array and (self._dtype is None or value.dtype == self._dtype)

    def check_content(self, value: Any, record: Record) -> None:
        _bind_shape(record, self._shape, value.shape)
        if self._index_of:
            check_indices(value, record.dimensions[self._index_of], self._index_of)
        if self._row_major and not value.flags.c_contiguous:
            raise SchemaError("expected row-major order, got column-major")


class Matrix(ValueType):
    """A dense or CSR matrix of float64."""

    def __init__(self, rows: Dimension, columns: Dimension) -> None:
        self.description = f"a dense or CSR matrix of dtype float64 and shape {(rows, columns)}"
        self._shape = (rows, columns)

    def matches(self, value: Any) -> bool:
        is_matrix = type(value) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
        return is_matrix and value.ndim == 2 and value.dtype == np.float64

    def check_content(self, value: Any, record: Record) -> None:
        _bind_shape(record, self._shape, value.shape)
        if type(value) is not np.ndarray and not value.has_canonical_format:
            raise SchemaError("the column indices of each row must increase")


class Labels(Array):
    """Class labels of any dtype."""

    def __init__(self, length: Dimension) -> None:
        super().__init__(None, length)

    def check_content(self, value: Any, record: Record) -> None:
        super().check_content(value, record)
        if not len(value) or (value.dtype == object and not all(map(_is_hashable, value))):
            raise SchemaError("expected one or more hashable labels")


class ListOf(ValueType):
    _container: type = list

    def __init__(self, element: ValueType, length: Dimension = None, *, min_length: int = 0) -> None:
        self.description = f"a {self._container.__name__}"
        self._element = element
        self._length = length
        self._min_length = min_length

    def matches(self, value: Any) -> bool:
        return type(value) is self._container

    def check_content(self, value: Any, record: Record) -> None:
        if len(value) < self._min_length:
            raise SchemaError(f"expected at least {self._min_length} elements, got {len(value)}")
        _bind_shape(record, (self._length,), (len(value),))
        for element in value:
            self._element.validate(element, record)


class TupleOf(ListOf):
    _container = tuple


class FixedTuple(ValueType):
    """A tuple with one type per position."""

    def __init__(self, *elements: ValueType) -> None:
        self.description = f"a tuple of {len(elements)} elements"
        self._elements = elements

    def matches(self, value: Any) -> bool:
        return type(value) is tuple and len(value) == len(self._elements)

    def check_content(self, value: Any, record: Record) -> None:
        for element_type, element in zip(self._elements, value, strict=True):
            element_type.validate(element, record)


class DictOf(ValueType):
    description = "a dict"

    def __init__(self, key: ValueType, item: ValueType) -> None:
        self._key = key
        self._item = item

    def matches(self, value: Any) -> bool:
        return type(value) is dict

    def check_content(self, value: Any, record: Record) -> None:
        for key, item in value.items():
            self._key.validate(key, record)
            self._item.validate(item, record)


class Nested(ValueType):
    """A fitted object with this tag.

    It shares the `shared` dimensions with the enclosing record. `renamed` maps its name for a shared dimension to the
    enclosing record's name.
    """

    def __init__(self, tag: str, *shared: str, **renamed: str) -> None:
        self.description = f"a fitted {tag}"
        self._tag = tag
        self._dimensions = {name: name for name in shared} | renamed

    def matches(self, value: Any) -> bool:
        return type(value) is Record and value.tag == self._tag and value.is_fitted

    def check_content(self, value: Any, record: Record) -> None:
        for nested_name, name in self._dimensions.items():
            record.bind_dimension(name, value.dimensions[nested_name])


def _is_number(value: Any) -> bool:
    return isinstance(value, (float, np.floating, np.integer)) or (type(value) is int and abs(value) < 2**63)


def _is_hashable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_hashable, value))
    return type(value) is not Record and type(value).__hash__ is not None


ANY = Scalar("any value", lambda value: True)
NONE = Scalar("None", lambda value: value is None)
BOOL = Scalar("a boolean", lambda value: isinstance(value, (bool, np.bool_)))
INTEGER = Integer()
FLOAT = Scalar("a number", _is_number)
STRING = Scalar("a string", lambda value: isinstance(value, str))
LABEL = Scalar("a hashable value", _is_hashable)
