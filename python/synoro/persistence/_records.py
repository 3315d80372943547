"""The data that a model file holds for one object."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from synoro.reporting import shortened


class SchemaError(ValueError):
    """Content that violates the model file format."""


def require(condition: Any, message: str) -> None:
    if not condition:
        raise SchemaError(message)


@dataclass(eq=False, slots=True)
class Record:
    """An object under the file's names. A nested object is a `Record` too, and `record[name]` is a state field."""

    tag: str
    state: dict[str, Any]
    parameters: dict[str, Any] = field(default_factory=dict)
    user_attributes: dict[str, Any] = field(default_factory=dict)

    # Set by validation. `dimensions` holds the value of each named dimension, such as "n_features".
    # `is_fitted` is also set for the argument of a migration.
    dimensions: dict[str, Any] = field(default_factory=dict, init=False)
    cls: type = field(default=object, init=False)
    is_fitted: bool = field(default=False, init=False)
    is_validated: bool = field(default=False, init=False)
    n_estimators: int = field(default=1, init=False)  # with the nested ones, each as often as it is referenced
    # Set when the object is built.
    instance: Any = field(default=None, init=False)

    def __getitem__(self, name: str) -> Any:
        return self.state[name]

    def __repr__(self) -> str:
        return f"<{self.tag}>"

    def replace(
        self,
        state: Mapping[str, Any] | None = None,
        *,
        parameters: Mapping[str, Any] | None = None,
        remove: Iterable[str] = (),
    ) -> "Record":
        """Return a copy with these state fields and parameters set, and without the state fields in `remove`."""
        new_state = {**self.state, **(state or {})}
        for name in remove:
            del new_state[name]
        return Record(self.tag, new_state, {**self.parameters, **(parameters or {})}, self.user_attributes)

    def bind_dimension(self, name: str, value: Any) -> None:
        """Define a named dimension or, if it is already defined, require the same value."""
        expected = self.dimensions.setdefault(name, value)
        if value != expected:
            raise SchemaError(f"{name} is {shortened(value)}, but another field has {name}={shortened(expected)}")
