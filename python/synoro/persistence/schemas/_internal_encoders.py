"""Version 1 left the output container of an estimator's own encoders to scikit-learn's global configuration."""

from collections.abc import Callable
from typing import Any

from synoro.persistence._records import Record


def set_default_output(value: Any) -> Any:
    """Return `value` with `set_output(transform="default")` on its encoders, also inside pipelines and tuples."""
    if type(value) in (list, tuple):
        return type(value)(map(set_default_output, value))
    if type(value) is Record and value.tag == "sklearn.Pipeline":
        return value.replace({"steps": set_default_output(value["steps"])})
    if type(value) is Record and value.tag == "TableEncoder" and "output_config" not in value.state:
        return value.replace({"output_config": {"transform": "default"}})
    return value


def define_encoder_migration(field_name: str) -> dict[int, Callable[[Record], Record]]:
    """The migrations of a type whose state field `field_name` holds an encoder of its own."""

    def migrate(record: Record) -> Record:
        return record.replace({field_name: set_default_output(record[field_name])}) if record.is_fitted else record

    return {1: migrate}
