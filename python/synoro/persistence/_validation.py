"""Checking a record against its schema, on saving and on loading."""

from collections.abc import Iterable, Set
from typing import Any

from synoro.estimator import Estimator
from synoro.parameters import check_parameters
from synoro.persistence._records import Record, SchemaError
from synoro.persistence._type_schema import TypeSchema
from synoro.reporting import listed, shortened

# Limits on how often estimators may be shared. A model without sharing has fewer estimators than entries.
_MAX_ESTIMATORS_PER_ENTRY = 8
_MAX_SHARED_ESTIMATORS = 2**16


def validate_record(record: Record, schema: TypeSchema, *, is_loading: bool) -> None:
    """The records nested in `record` must already be validated."""
    record.cls = schema.cls
    try:
        _check_names("parameters", record.parameters.keys(), schema.parameter_names, schema.parameter_names)
        _check_user_attributes(record, schema)
        record.is_fitted = schema.has_fitted_state(record)
        if record.is_fitted:
            _check_names("fields", record.state.keys(), schema.required_fields, schema.fields.keys())
        _check_fields(record, schema)
        if schema.check and record.is_fitted:
            schema.check(record)
        if schema.check_on_load and record.is_fitted and is_loading:
            schema.check_on_load(record)
    except SchemaError as error:
        raise SchemaError(f"{record.tag}: {error}") from None
    record.is_validated = True


def validate_parameters(record: Record, instance: Any) -> None:
    """Prediction reads the parameters of a fitted estimator. Those of an unfitted one are checked by `fit`."""
    if record.is_fitted and isinstance(instance, Estimator):
        check_parameters(record.tag, vars(instance), instance._rules)


def check_expanded_size(record: Record, n_entries: int) -> None:
    """If each level refers twice to the one below, a small file describes a model that never finishes predicting."""
    if not record.parameters:
        return
    record.n_estimators += _count_estimators(record.parameters.values()) + _count_estimators(record.state.values())
    if record.n_estimators > max(_MAX_SHARED_ESTIMATORS, _MAX_ESTIMATORS_PER_ENTRY * n_entries):
        raise SchemaError(f"{record.tag}: {n_entries:,} entries expand to {record.n_estimators:,} nested estimators")


def _count_estimators(values: Iterable[Any]) -> int:
    count = 0
    for value in values:
        value_type = type(value)
        if value_type is Record and value.parameters:
            count += value.n_estimators
        elif value_type is list or value_type is tuple:
            count += _count_estimators(value)
    return count


def _check_names(kind: str, actual: Set[str], required: Set[str], allowed: Set[str]) -> None:
    if not actual >= required:
        raise SchemaError(f"missing {kind}: {listed(sorted(required - actual))}")
    if not actual <= allowed:
        raise SchemaError(f"unknown {kind}: {listed(sorted(actual - allowed))}")


def _check_user_attributes(record: Record, schema: TypeSchema) -> None:
    for name in record.user_attributes:
        if not schema.is_public:
            raise SchemaError(f"unknown attribute {shortened(name)}")
        if name in schema.declared_attributes or name.startswith("__") or hasattr(schema.cls, name):
            raise SchemaError(f"the attribute {shortened(name)} would shadow a method or attribute of the class")


def _check_fields(record: Record, schema: TypeSchema) -> None:
    state = record.state
    for name, state_field in schema.fields.items():
        if name in state:
            try:
                state_field.value_type.validate(state[name], record)
            except SchemaError as error:
                raise SchemaError(f"field {name!r}: {error}") from None
