"""From the index and array bytes of a file to validated records of the current version."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from synoro.io._limits import MAX_NESTING
from synoro.persistence import _version_1
from synoro.persistence._container import VERSION, ContainerReader
from synoro.persistence._library_types import ARRAY_KINDS, CODECS, JSON_SCALARS, NESTING_MESSAGE, Container
from synoro.persistence._records import Record, SchemaError, require
from synoro.persistence._validation import check_expanded_size, validate_record
from synoro.persistence._value_types import describe_value
from synoro.persistence.schemas import SCHEMAS
from synoro.reporting import shortened

_SECTIONS = frozenset({"state", "parameters", "user_attributes"})
_MAX_RANK = 32


class Reader:
    """Consumes `entries` in order. It builds arrays and library values, but none of the objects that have a schema."""

    def __init__(self, entries: list[Any], container: ContainerReader) -> None:
        self._values: list[Any] = []
        self._container = container
        self._version = container.version
        self._refers_to_record = False
        # Entries are freed as they are decoded, which shortens the garbage collections of a large ensemble.
        entries.reverse()
        while entries:
            self._values.append(self._decode_entry(*entries.pop()))
        require(not container.remaining_bytes, f"{container.remaining_bytes:,} bytes belong to no array")

    def decode(self, encoded: Any, depth: int = 0) -> Any:
        if type(encoded) in JSON_SCALARS:
            return encoded
        if depth > MAX_NESTING:
            raise SchemaError(NESTING_MESSAGE)
        if type(encoded) is list:
            return [item if type(item) in JSON_SCALARS else self.decode(item, depth + 1) for item in encoded]
        [(kind, content)] = encoded.items()
        if kind == "object":
            return self._resolve_reference(content)
        if kind not in ("tuple", "dict") or type(content) is not list:
            raise SchemaError(f"unknown encoding {shortened(kind)} of {describe_value(content)}")
        items = self.decode(content, depth)
        return tuple(items) if kind == "tuple" else dict(zip(items[::2], items[1::2], strict=True))

    def _resolve_reference(self, index: Any) -> Any:
        if type(index) is not int or not 0 <= index < len(self._values):
            raise SchemaError(f"entry {len(self._values)} refers to {shortened(index)}, which is not an earlier entry")
        value = self._values[index]
        if type(value) is Record or type(value) is Container:
            self._refers_to_record = True
        return value

    def _decode_entry(self, tag: str, content: Any) -> Any:
        if tag == "array":
            return self._read_array(*content)
        if self._version == 1 and tag in _version_1.TAGS:
            return self._migrate(_version_1.convert_entry(tag, self.decode(content)))
        if self._version > 1 and tag in SCHEMAS:
            return self._migrate(self._decode_record(tag, content))
        if tag not in CODECS:
            raise SchemaError(f"unknown type {shortened(tag)}, which may need a newer synoro")
        self._refers_to_record = False
        decoded = self.decode(content)
        return Container(CODECS[tag], decoded) if self._refers_to_record else CODECS[tag].decode(decoded)

    def _decode_record(self, tag: str, content: Any) -> Record:
        if type(content) is not dict or not _SECTIONS.issuperset(content):
            raise SchemaError(f"{tag}: expected a JSON object with keys among {sorted(_SECTIONS)}")
        for section in content.values():
            for name, value in section.items():
                if type(value) not in JSON_SCALARS:
                    section[name] = self.decode(value)
        return Record(tag, content.get("state", {}), content.get("parameters", {}), content.get("user_attributes", {}))

    def _migrate(self, record: Record) -> Record:
        """Apply the type's migrations from the file's version on, and validate the result."""
        if record.tag in _version_1.OBSOLETE_TAGS:
            return record
        schema = SCHEMAS[record.tag]
        if schema.parameter_defaults:
            record = record.replace(parameters={**schema.parameter_defaults, **record.parameters})
        if self._version < VERSION:
            for version in range(self._version, VERSION):
                if version in schema.migrations:
                    record.is_fitted = schema.has_fitted_state(record)
                    record = schema.migrations[version](record)
            _validate_new_records(record.state)
        validate_record(record, SCHEMAS[record.tag], is_loading=True)
        check_expanded_size(record, len(self._values))
        return record

    def _read_array(self, dtype_code: str, shape: list[int], order: Any, writeable: bool) -> Any:
        """Each array takes the next bytes, so all of them together take no more memory than the file."""
        dtype = _parse_dtype(dtype_code)
        if len(shape) > _MAX_RANK:
            raise SchemaError(f"an array has rank {len(shape)}, and the limit is {_MAX_RANK}")
        size = math.prod(map(int, shape)) * dtype.itemsize
        if not 0 <= size <= self._container.remaining_bytes:
            raise SchemaError(f"an array of shape {shortened(shape)} exceeds the remaining bytes of the file")
        array = np.empty(shape, dtype, order)
        self._container.read_into(array.ravel(order).view(np.uint8))
        if not dtype.isnative:
            array = array.astype(dtype.newbyteorder("="))
        if not writeable:
            array.flags.writeable = False
        return array


@lru_cache(maxsize=64)
def _parse_dtype(code: str) -> Any:
    dtype = np.dtype(str(code))
    require(dtype.kind in ARRAY_KINDS and dtype.itemsize, f"unsupported array dtype {shortened(code)}")
    return dtype


def _validate_new_records(value: Any) -> None:
    """Validate the records that a migration has created inside `value`, innermost first."""
    if type(value) is Record and not value.is_validated:
        _validate_new_records(value.state)
        validate_record(value, SCHEMAS[value.tag], is_loading=True)
    elif type(value) in (list, tuple, dict):
        for item in value.values() if type(value) is dict else value:
            _validate_new_records(item)
