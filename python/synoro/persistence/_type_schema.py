"""The declaration of how one class is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

import synoro
from synoro.persistence._records import Record
from synoro.persistence._value_types import STRING, DictOf, Scalar, ValueType

ABSENT: Any = object()
"""What a function in `TypeSchema.derived` returns for an attribute that the object does not have."""


class Field(NamedTuple):
    """A state field: the Python attribute that holds it, and its type."""

    attribute: str
    value_type: ValueType
    optional: bool = False  # whether a fitted object may lack the attribute


# What `set_output` and methods such as `set_fit_request` store on any scikit-learn estimator.
_ESTIMATOR_CONFIGURATION = {
    "output_config": Field("_sklearn_output_config", DictOf(STRING, STRING), optional=True),
    "metadata_request": Field(
        "_metadata_request", Scalar("a metadata request", lambda value: type(value) is MetadataRequest), optional=True
    ),
}


@dataclass(eq=False)
class TypeSchema:
    """The tag, the parameter names and the keys of `fields` are the file format. Attribute names are not.

    Attributes
    ----------
    parameters
        The public constructor parameters. A type that has any may be saved unfitted, without state.
    fields
        The state fields by their names in the file, in the order of validation.
    derived
        For each attribute that is not stored, a function that computes it from the fitted record.
    caches
        Attributes that are neither stored nor restored. Every `cached_property` is a cache without being listed.
    check
        Checks a fitted record for what the field types cannot express, and raises `SchemaError`.
    check_on_load
        The same, but skipped on saving. It is for a costly check of arrays that users cannot edit.
    migrations
        For a format version, the pure function that converts a record of that version to the next.
    parameter_defaults
        Values for parameters that only some versions of a third-party class have.
    get_attributes, build
        Replace the default conversions between an object and a dict of its attributes.
    """

    tag: str
    cls: type
    parameters: tuple[str, ...] = ()
    fields: Mapping[str, Field] = field(default_factory=dict)
    derived: Mapping[str, Callable[[Record], Any]] = field(default_factory=dict)
    caches: tuple[str, ...] = ()
    check: Callable[[Record], None] | None = None
    check_on_load: Callable[[Record], None] | None = None
    migrations: Mapping[int, Callable[[Record], Record]] = field(default_factory=dict)
    parameter_defaults: Mapping[str, Any] = field(default_factory=dict)
    get_attributes: Callable[[Any], Mapping[str, Any]] | None = None
    build: Callable[[dict[str, Any]], Any] | None = None

    def __post_init__(self) -> None:
        if issubclass(self.cls, BaseEstimator):
            self.fields = {**self.fields, **_ESTIMATOR_CONFIGURATION}

    @cached_property
    def declared_attributes(self) -> frozenset[str]:
        cached = [name for name in dir(self.cls) if isinstance(getattr(self.cls, name, None), cached_property)]
        stored = [state_field.attribute for state_field in self.fields.values()]
        return frozenset([*self.parameters, *stored, *self.derived, *self.caches, *cached])

    @cached_property
    def parameter_names(self) -> frozenset[str]:
        return frozenset(self.parameters)

    @cached_property
    def required_fields(self) -> frozenset[str]:
        return frozenset(name for name, state_field in self.fields.items() if not state_field.optional)

    @property
    def is_public(self) -> bool:
        """Whether users hold objects of this type, and so may set attributes of their own on them."""
        return bool(self.parameters) or self.tag in synoro.__all__

    def has_fitted_state(self, record: Record) -> bool:
        return not self.parameters or not record.state.keys() <= _ESTIMATOR_CONFIGURATION.keys()

    def read_attributes(self, instance: Any) -> Mapping[str, Any]:
        if self.get_attributes:
            return self.get_attributes(instance)
        return instance._asdict() if isinstance(instance, tuple) else vars(instance)  # type: ignore[attr-defined]

    def build_instance(self, attributes: dict[str, Any]) -> Any:
        if self.build:
            return self.build(attributes)
        if self._has_field_constructor:
            return self.cls(**attributes)
        instance: Any = object.__new__(self.cls)
        vars(instance).update(attributes)
        return instance

    @cached_property
    def _has_field_constructor(self) -> bool:
        return is_dataclass(self.cls) or issubclass(self.cls, tuple)
