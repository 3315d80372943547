"""From a model to the index and array buffers of a file. `docs/files.md` describes the encoding."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from synoro.io._limits import MAX_NESTING
from synoro.persistence._library_types import ARRAY_KINDS, JSON_SCALARS, NESTING_MESSAGE, get_codec
from synoro.persistence._records import Record
from synoro.persistence._type_schema import TypeSchema
from synoro.persistence._validation import check_expanded_size, validate_parameters, validate_record
from synoro.persistence.schemas import SCHEMAS_BY_CLASS
from synoro.reporting import shortened


class Writer:
    """Collects the index `entries`, each of which refers only to earlier ones, and the arrays' `buffers`."""

    def __init__(self) -> None:
        self.entries: list[Any] = []
        self.buffers: list[Any] = []
        self.array_bytes = 0
        self._references: dict[int, dict[str, int]] = {}
        self._records: dict[int, Record] = {}
        # Keeps temporary values alive, so that their ids are not reused.
        self._encoded_values: list[Any] = []

    def encode(self, value: Any, name: Any, depth: int = 0) -> Any:
        """Return the JSON form of `value`. `name` identifies it in an error message."""
        value_type = type(value)
        if value_type in JSON_SCALARS:
            return value
        if depth > MAX_NESTING:
            raise ValueError(NESTING_MESSAGE)
        if reference := self._references.get(id(value)):
            return reference
        if value_type is np.ndarray and value.dtype.kind in ARRAY_KINDS:
            return self._add_entry(value, "array", self._encode_array(value))
        if value_type is list or value_type is tuple:
            items = [item if type(item) in JSON_SCALARS else self.encode(item, name, depth + 1) for item in value]
            return items if value_type is list else {"tuple": items}
        if schema := SCHEMAS_BY_CLASS.get(value_type):
            return self._add_entry(value, schema.tag, self._encode_object(value, schema, depth + 1))
        if codec := get_codec(value):
            return self._add_entry(value, codec.tag, self.encode(codec.encode(value), name, depth + 1))
        if isinstance(value, Mapping):
            return {"dict": self._encode_pairs(value, name, depth + 1)}
        description = "a function" if callable(value) else f"a {value_type.__module__}.{value_type.__name__}"
        raise ValueError(
            f"{shortened(name)} holds {description}, and a model file holds only synoro's own estimators, pipelines "
            "and scalers. Use TableEncoder to prepare columns, or keep this model with pickle."
        )

    def _add_entry(self, value: Any, tag: str, content: Any) -> dict[str, int]:
        reference = {"object": len(self.entries)}
        self.entries.append((tag, content))
        self._references[id(value)] = reference
        self._encoded_values.append(value)
        return reference

    def _encode_array(self, array: Any) -> tuple[Any, ...]:
        # The memory order can decide the order of a later sum.
        order = "F" if array.flags.fnc else "C"
        little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
        self.buffers.append(little_endian.ravel(order).view(np.uint8))
        self.array_bytes += array.nbytes
        return little_endian.dtype.str, array.shape, order, array.flags.writeable

    def _encode_pairs(self, mapping: Mapping[Any, Any], name: Any, depth: int) -> list[Any]:
        items = []
        for key, item in mapping.items():
            items.append(self.encode(key, name, depth))
            items.append(self.encode(item, key, depth))
        return items

    def _encode_object(self, instance: Any, schema: TypeSchema, depth: int) -> dict[str, Any]:
        record = _extract_record(instance, schema)
        content = {"parameters": record.parameters, "state": record.state, "user_attributes": record.user_attributes}
        encoded = {key: self._encode_section(section, depth) for key, section in content.items() if section}
        # A file that loading would reject must not replace a good one.
        validate_record(record, schema, is_loading=False)
        check_expanded_size(record, len(self.entries))
        validate_parameters(record, instance)
        self._records[id(instance)] = record
        return encoded

    def _encode_section(self, section: dict[str, Any], depth: int) -> dict[str, Any]:
        """Return the JSON form of a record's `section`, and replace the objects in `section` by their records."""
        encoded = section.copy()
        for name, value in section.items():
            if type(value) not in JSON_SCALARS:
                encoded[name] = self.encode(value, name, depth)
                section[name] = self._substitute_records(value)
        return encoded

    def _substitute_records(self, value: Any) -> Any:
        """Return an encoded value as validation sees it, with each object replaced by its record."""
        value_type = type(value)
        if value_type is list or value_type is tuple:
            return value_type(map(self._substitute_records, value))
        if value_type is dict:
            return {key: self._substitute_records(item) for key, item in value.items()}
        return self._records.get(id(value), value)


def _extract_record(instance: Any, schema: TypeSchema) -> Record:
    """Return a record that still holds the nested objects themselves."""
    attributes = {**schema.parameter_defaults, **schema.read_attributes(instance)}
    parameters = {name: attributes[name] for name in schema.parameters if name in attributes}
    state = {
        name: attributes[field.attribute] for name, field in schema.fields.items() if field.attribute in attributes
    }
    user_attributes = {name: attributes[name] for name in sorted(attributes.keys() - schema.declared_attributes)}
    return Record(schema.tag, state, parameters, user_attributes)
