"""Schemas of `synoro.tables`."""

from datetime import tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synoro.persistence._records import Record, SchemaError, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    BOOL,
    FLOAT,
    LABEL,
    NONE,
    STRING,
    Array,
    Choice,
    DictOf,
    FixedTuple,
    Index,
    ListOf,
    Nested,
    Scalar,
    Size,
    TupleOf,
    check_finite,
    check_indices,
)
from synoro.persistence.schemas.common import (
    DERIVED_FROM_SCHEMA,
    SCHEMA_FIELD,
    TABLE_SCHEMA,
    split_names,
)
from synoro.reporting import shortened
from synoro.tables._output_schema import OutputSchema
from synoro.tables.encoder import TableEncoder
from synoro.tables.levels import Levels
from synoro.tables.schema import Schema
from synoro.tables.selector import ColumnSelector

_CATEGORY = Scalar("a string, number or boolean", lambda value: type(value) in (str, int, float, bool))
_TIME_ZONE = NONE | STRING | Scalar("a time zone", lambda value: isinstance(value, tzinfo))
_DATE_PARTS = ("time", "year", "month", "day", "weekday", "hour")


def _count_categories(categories: dict[int, Record]) -> dict[int, int]:
    return {feature: record.dimensions["n_categories"] for feature, record in categories.items()}


def _count_encoded_features(n_features: int, category_counts: dict[int, int]) -> int:
    return n_features - len(category_counts) + sum(category_counts.values())


def _check_table_schema(record: Record) -> None:
    names = record["feature_names"] or ()
    require(len(set(names)) == len(names), "field 'feature_names' has duplicates")
    require(record["categories"].keys().isdisjoint(record["time_zones"]), "a feature is both categorical and a date")
    category_counts = _count_categories(record["categories"])
    record.bind_dimension("category_counts", category_counts)
    record.bind_dimension("n_encoded_features", _count_encoded_features(record["n_features"], category_counts))


def _check_encoder_layout(record: Record) -> None:
    """Each feature is listed in order, a date once per part, and the missing-value indicators follow.

    The empty features of a sparse table may be omitted.
    """
    schema = record["schema"]
    values = [(feature, part) for feature, part in record["layout"] if part != "missing"]
    features = [feature for feature, _ in values]
    is_ordered = values == record["layout"][: len(values)] and features == sorted(features)
    may_omit_features = record["preserves_sparsity"] and values and not (schema["categories"] or schema["time_zones"])
    is_complete = (may_omit_features or len(set(features)) == schema["n_features"]) and len(set(values)) == len(values)
    require(is_ordered and is_complete, "field 'layout' must list every feature in order, before the indicators")
    for feature, part in values:
        require(bool(part) == (feature in schema["time_zones"]), "field 'layout' must give parts to dates only")
    categorical = {column for column, feature in enumerate(features) if feature in schema["categories"]}
    require(categorical == set(record["categories"]), "field 'categories' must list the categorical columns")


def _check_encoder_scaling(record: Record) -> None:
    check_finite(record, "offsets")
    require((record["scales"] > 0).all(), "field 'scales' must be positive")
    for column in record["categories"]:
        is_unscaled = record["offsets"][column] == 0 and record["scales"][column] == 1
        require(is_unscaled, f"the categorical column {column} must have offset 0 and scale 1")


def _check_time_zones(record: Record) -> None:
    for zone in record["schema"]["time_zones"].values():
        try:
            pd.Timestamp(0, tz=zone)
        except (LookupError, OSError, ValueError):
            raise SchemaError(f"unknown time zone {shortened(zone)}") from None


def _check_encoder(record: Record) -> None:
    _check_encoder_layout(record)
    _check_encoder_scaling(record)
    _check_time_zones(record)
    input_counts = record.dimensions["category_counts"]
    output_counts = _count_categories(record["categories"])
    require(set(record["category_maps"]) <= set(input_counts), "field 'category_maps' names a numeric feature")
    for column, output_count in output_counts.items():
        feature = record["layout"][column][0]
        category_map = record["category_maps"].get(feature, np.arange(output_count))
        require(len(category_map) == input_counts[feature], f"feature {feature} has inconsistent category counts")
        check_indices(category_map, output_count, "the number of pooled categories")
    n_columns = record.dimensions["n_columns"]
    n_omitted = record["schema"]["n_features"] - len({feature for feature, _ in record["layout"]})
    record.bind_dimension("n_listed_outputs", _count_encoded_features(n_columns, output_counts))
    record.bind_dimension("n_outputs", record.dimensions["n_listed_outputs"] + n_omitted)
    record.bind_dimension("n_numeric_outputs", n_columns - len(output_counts))


def _derive_stored_columns(record: Record) -> NDArray[np.intp] | None:
    features = [feature for feature, part in record["layout"] if part != "missing"]
    return np.array(features, np.intp) if len(features) < record["schema"]["n_features"] else None


def _check_selector(record: Record) -> None:
    indices = record.parameters["places"]
    ListOf(Index("n_features"), "n_selected", min_length=1).validate(indices, record)


def _check_output_schema(record: Record) -> None:
    category_counts = record.dimensions["category_counts"]
    n_outputs = record.dimensions["n_outputs"]
    for feature, start in enumerate(record["first_columns"].tolist()):
        is_in_range = 0 <= start <= n_outputs - category_counts.get(feature, 1)
        require(is_in_range, f"the output columns of feature {feature} are out of range")
    require(
        set(record["indicator_columns"]) <= set(category_counts), "field 'indicator_columns' names a numeric feature"
    )
    n_columns = record.dimensions["n_encoded_features"] + len(record["indicator_columns"])
    record.bind_dimension("n_outputs", n_columns)


def _migrate_categories_from_version_1(record: Record) -> Record:
    """Version 1 encoded a missing or unseen category as the training frequencies."""
    return record.replace({"missing_pattern": record["frequencies"]})


def _migrate_encoder_from_version_1(record: Record) -> Record:
    """Version 1 did not mark an unseen category as missing."""
    return record.replace({"unseen_indicator": 0.0}, remove=["source_features"]) if record.is_fitted else record


SCHEMAS = [
    TypeSchema(
        "data.categories",
        Levels,
        fields={
            "values": Field("values", TupleOf(_CATEGORY, "n_categories")),
            "frequencies": Field("shares", Array(np.float64, "n_categories")),
            "missing_pattern": Field("missing_pattern", Array(np.float64, "n_categories")),
        },
        check=lambda record: check_finite(record, "frequencies", "missing_pattern"),
        migrations={1: _migrate_categories_from_version_1},
    ),
    TypeSchema(
        "data.schema",
        Schema,
        fields={
            "n_features": Field("width", Size("n_features")),
            "feature_names": Field("names", NONE | TupleOf(LABEL, "n_features")),
            "categories": Field("levels", DictOf(Index("n_features"), Nested("data.categories"))),
            "time_zones": Field("zones", DictOf(Index("n_features"), _TIME_ZONE)),
        },
        check=_check_table_schema,
    ),
    TypeSchema(
        "TableEncoder",
        TableEncoder,
        parameters=split_names("impute scale mark_gaps date_parts max_levels"),
        fields={
            **SCHEMA_FIELD,
            "preserves_sparsity": Field("_keeps_zeros", BOOL),
            # The columns before one-hot encoding, as (feature, part).
            "layout": Field(
                "_layout", ListOf(FixedTuple(Index("n_features"), Choice("", "missing", *_DATE_PARTS)), "n_columns")
            ),
            "categories": Field("_levels", DictOf(Index("n_columns"), Nested("data.categories"))),
            "category_maps": Field("_recodings", DictOf(Index("n_features"), Array(np.int64, None))),
            "offsets": Field("_shifts", Array(np.float64, "n_columns")),
            "scales": Field("_spreads", Array(np.float64, "n_columns")),
            "fill_values": Field("_fills", Array(np.float64, "n_columns")),
            "unseen_indicator": Field("_unseen_indicator", FLOAT),
        },
        derived={**DERIVED_FROM_SCHEMA, "_stored_columns": _derive_stored_columns},
        check=_check_encoder,
        migrations={1: _migrate_encoder_from_version_1},
    ),
    TypeSchema(
        "data.output_schema",
        OutputSchema,
        fields={
            "schema": Field("schema", TABLE_SCHEMA),
            "output_names": Field("output_names", ListOf(STRING, "n_outputs")),
            "first_columns": Field("starts", Array(np.int64, "n_features")),
            "indicator_columns": Field("indicators", DictOf(Index("n_features"), Index("n_outputs"))),
        },
        check=_check_output_schema,
    ),
    TypeSchema(
        "data.column_selector",
        ColumnSelector,
        parameters=("places",),
        fields={
            "n_features": Field("n_features_in_", Size("n_features")),
            "selected_names": Field("_names", NONE | TupleOf(LABEL, "n_selected")),
        },
        check=_check_selector,
    ),
]
