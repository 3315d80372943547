"""From validated records to objects."""

from typing import Any

from synoro.io._limits import MAX_NESTING
from synoro.persistence._library_types import JSON_SCALARS, NESTING_MESSAGE, Container
from synoro.persistence._records import Record, SchemaError
from synoro.persistence._type_schema import ABSENT
from synoro.persistence._validation import validate_parameters
from synoro.persistence.schemas import SCHEMAS

_COMPOSITE_TYPES = frozenset({list, tuple, dict, Record, Container})


def build_value(value: Any, depth: int = 0) -> Any:
    """Return `value` with each record replaced by its object. A record that occurs twice gives one object."""
    value_type = type(value)
    if value_type not in _COMPOSITE_TYPES:
        return value
    if depth > MAX_NESTING:
        raise SchemaError(NESTING_MESSAGE)
    if value_type is list or value_type is tuple:
        return value_type([item if type(item) in JSON_SCALARS else build_value(item, depth + 1) for item in value])
    if value_type is dict:
        return {build_value(key, depth + 1): build_value(item, depth + 1) for key, item in value.items()}
    if value.instance is None:
        if value_type is Record:
            value.instance = _build_object(value, depth + 1)
        else:
            value.instance = value.codec.decode(build_value(value.content, depth + 1))
    return value.instance


def _build_object(record: Record, depth: int) -> Any:
    schema = SCHEMAS[record.tag]
    attributes = dict(record.parameters)
    for name, value in record.state.items():
        attributes[schema.fields[name].attribute] = value
    for name, value in attributes.items():
        if type(value) in _COMPOSITE_TYPES:
            attributes[name] = build_value(value, depth)
    if record.is_fitted:
        for name, derive in schema.derived.items():
            if (value := derive(record)) is not ABSENT:
                attributes[name] = value
    instance = schema.build_instance(attributes)
    for name, value in record.user_attributes.items():
        vars(instance)[name] = build_value(value, depth)
    validate_parameters(record, instance)
    return instance
