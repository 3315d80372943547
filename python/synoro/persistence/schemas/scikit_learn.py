"""Schemas of scikit-learn's pipeline and scalers. Its other estimators keep state in undocumented attributes."""

from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import FLOAT, NONE, STRING, Array, Choice, FixedTuple, ListOf, ValueType
from synoro.persistence.schemas._internal_encoders import set_default_output
from synoro.persistence.schemas.common import ESTIMATOR, INPUT_FIELDS, split_names


def _check_pipeline(record: Record) -> None:
    """A pipeline is fitted if its steps are, and it takes the input of the first. A `Normalizer` needs no fit."""
    steps = [step for _, step in record["steps"] if type(step) is Record]
    record.is_fitted = all(step.is_fitted or step.tag == "sklearn.Normalizer" for step in steps)
    if steps and "n_features" in steps[0].dimensions:
        record.bind_dimension("n_features", steps[0].dimensions["n_features"])
    if record.is_fitted:
        for transformer, next_step in pairwise(steps):
            _check_adjacent_steps(transformer, next_step)


def _check_adjacent_steps(transformer: Record, next_step: Record) -> None:
    require(hasattr(transformer.cls, "transform"), f"a {transformer.tag} is not a transformer, but has a next step")
    n_outputs = transformer.dimensions.get("n_outputs")
    # Named features are matched by name, so only a step that takes them by position needs every output.
    is_positional = "schema" in next_step.state and next_step["schema"]["feature_names"] is None
    if n_outputs is not None and is_positional:
        n_features = next_step.dimensions["n_features"]
        require(n_features == n_outputs, f"a {next_step.tag} with {n_features} features follows {n_outputs} outputs")


def _migrate_pipeline_from_version_1(record: Record) -> Record:
    """The hybrids and `compare` wrote their own pipelines with these step names."""
    is_internal = [name for name, _ in record["steps"]] == ["encoder", "model"]
    return set_default_output(record) if is_internal else record


def _get_pipeline_attributes(pipeline: Pipeline) -> dict[str, Any]:
    return {**vars(pipeline), "steps": [tuple(step) for step in pipeline.steps]}


def _define_scaler(cls: type, parameters: str, fields: dict[str, Field], **options: Any) -> TypeSchema:
    all_fields = {**INPUT_FIELDS, **fields}
    return TypeSchema(f"sklearn.{cls.__name__}", cls, split_names(parameters), all_fields, **options)


def _define_statistics(names: str, value_type: ValueType) -> dict[str, Field]:
    return {name: Field(f"{name}_", value_type) for name in split_names(names)}


# Scalers keep their statistics in the dtype of the training data.
_PER_FEATURE = Array(None, "n_features")
_SAMPLE_COUNT_FIELD = _define_statistics("n_samples_seen", FLOAT | _PER_FEATURE)

SCHEMAS = [
    TypeSchema(
        "sklearn.Pipeline",
        Pipeline,
        parameters=("verbose", "transform_input"),
        fields={
            "steps": Field("steps", ListOf(FixedTuple(STRING, ESTIMATOR | NONE | Choice("passthrough")), min_length=1))
        },
        # A refit would unpickle the files in the `memory` directory.
        caches=("memory",),
        check=_check_pipeline,
        migrations={1: _migrate_pipeline_from_version_1},
        get_attributes=_get_pipeline_attributes,
        build=lambda attributes: Pipeline(**attributes),
    ),
    _define_scaler(
        StandardScaler,
        "copy with_mean with_std",
        _SAMPLE_COUNT_FIELD | _define_statistics("mean var scale", NONE | _PER_FEATURE),
    ),
    _define_scaler(
        MinMaxScaler,
        "feature_range copy clip",
        _SAMPLE_COUNT_FIELD | _define_statistics("min scale data_min data_max data_range", _PER_FEATURE),
    ),
    _define_scaler(
        MaxAbsScaler,
        "copy clip",
        _SAMPLE_COUNT_FIELD | _define_statistics("max_abs scale", _PER_FEATURE),
        # Added in scikit-learn 1.8.
        parameter_defaults={"clip": False},
    ),
    _define_scaler(
        RobustScaler,
        "with_centering with_scaling quantile_range copy unit_variance",
        _define_statistics("center scale", NONE | _PER_FEATURE),
    ),
    _define_scaler(Normalizer, "norm copy", {}),
]
