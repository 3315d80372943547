"""Metadata that belongs to one table object, for as long as it lives.

A pipeline passes only the table between its steps, and neither NumPy nor Polars has a place for metadata. A table that
is computed from a declared one has no declaration.
"""

import weakref
from functools import partial
from typing import Any

_declarations: dict[int, Any] = {}  # From the id of a table to a weak reference to it and its declaration.


def declare(table: Any, declaration: Any) -> None:
    key = id(table)
    # The callback receives the dead reference, which serves as the default of `pop`.
    _declarations[key] = weakref.ref(table, partial(_declarations.pop, key)), declaration


def get_declaration(table: Any) -> Any:
    """None if nothing has been declared for this object."""
    return _declarations.get(id(table), (None, None))[1]


def copy_declaration(source: Any, target: Any) -> Any:
    """Returns `target`, which has the same columns as `source`, with the same declaration."""
    if (declaration := get_declaration(source)) is not None:
        declare(target, declaration)
    return target
