"""Schemas of `synoro.neighbors`."""

from typing import Any

import numpy as np

from synoro.neighbors import KDTree, KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from synoro.neighbors.distances import MIXED, NUMERIC, Distance, Spec, Terms
from synoro.neighbors.index import BuiltIndex, SuppliedIndex
from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    ANY,
    BOOL,
    FLOAT,
    INTEGER,
    NONE,
    STRING,
    Array,
    Choice,
    DictOf,
    Labels,
    ListOf,
    Matrix,
    Nested,
    check_indices,
)
from synoro.persistence.schemas.common import DERIVED_FROM_SCHEMA, SCHEMA_FIELD, TABLE_SCHEMA, split_names

_INDEX_ATTRIBUTES = ("schema", "distance", "rows", "algorithm")


def _get_index_attributes(index: BuiltIndex) -> dict[str, Any]:
    return dict(zip(_INDEX_ATTRIBUTES, index.__getstate__(), strict=True))


def _build_index(attributes: dict[str, Any]) -> BuiltIndex:
    index = object.__new__(BuiltIndex)
    index.__setstate__(tuple(attributes[name] for name in _INDEX_ATTRIBUTES))
    return index


def _count_transformed_features(index: Record) -> int:
    """Return the number of columns that the distance makes of the features, before it drops any."""
    category_counts = index.dimensions["category_counts"]
    name = index["distance"]["name"]
    embeddings = index["distance"]["category_embeddings"]
    expected_rows = {feature: count + 1 for feature, count in category_counts.items() if name == "hvdm"}
    actual_rows = {feature: len(embedding) for feature, embedding in embeddings.items()}
    require(actual_rows == expected_rows, "field 'category_embeddings' of the distance does not match the categories")
    if name not in MIXED:
        return index.dimensions["n_encoded_features"]
    return index.dimensions["n_features"] + sum(embedding.shape[1] - 1 for embedding in embeddings.values())


def _check_index(record: Record) -> None:
    distance = record["distance"]
    n_columns = _count_transformed_features(record)
    if distance["active_columns"] is not None:
        check_indices(distance["active_columns"], n_columns, "the number of transformed features")
        n_columns = len(distance["active_columns"])
    record.bind_dimension("n_columns", n_columns)
    if terms := distance["metric"]["column_terms"]:
        record.bind_dimension("n_columns", terms.dimensions["n_columns"])
    if len(distance["cosine_scales"]):
        record.bind_dimension("n_columns", len(distance["cosine_scales"]))


def _check_classifier(record: Record) -> None:
    for classes, labels in zip(record["output_classes"], record["targets"], strict=True):
        check_indices(labels, len(classes), "n_classes")


def _check_regressor(record: Record) -> None:
    require(record["is_multi_output"] or len(record["targets"]) == 1, "several targets need 'is_multi_output'")


_INDEX_DIMENSIONS = ("n_samples", "n_features", "category_counts")
_PARAMETERS = split_names("n_neighbors algorithm leaf_size p metric metric_params n_jobs scale feature_weights")
_FIELDS = {
    **SCHEMA_FIELD,
    "index": Field(
        "_index",
        Nested("neighbors.index", *_INDEX_DIMENSIONS) | Nested("neighbors.precomputed_index", *_INDEX_DIMENSIONS),
    ),
    "effective_metric": Field("effective_metric_", STRING),
    "effective_metric_params": Field("effective_metric_params_", DictOf(STRING, ANY)),
    "feature_weights": Field("feature_weights_", NONE | Array(np.float64, "n_features")),
}
_DERIVED = {
    **DERIVED_FROM_SCHEMA,
    "n_samples_fit_": lambda record: record.dimensions["n_samples"],
    "algorithm_": lambda record: record["index"].instance.searcher.algorithm,
}

SCHEMAS = [
    TypeSchema(
        "neighbors.column_terms",
        Terms,
        fields={
            "scales": Field("spans", Array(np.float64, "n_columns")),
            "weights": Field("weights", Array(np.float64, "n_columns")),
            "is_categorical": Field("nominal", Array(bool, "n_columns")),
            "ignores_missing": Field("free_gaps", Array(bool, "n_columns")),
        },
    ),
    TypeSchema(
        "neighbors.metric",
        Spec,
        fields={
            "reduction": Field("form", Choice("minkowski", "sqeuclidean", "cosine", "mean")),
            "p": Field("p", FLOAT),
            "column_terms": Field("terms", NONE | Nested("neighbors.column_terms")),
            "allows_missing": Field("takes_gaps", BOOL),
        },
    ),
    TypeSchema(
        "neighbors.distance",
        Distance,
        fields={
            "name": Field("name", Choice(*NUMERIC, *MIXED)),
            "metric": Field("spec", Nested("neighbors.metric")),
            "category_embeddings": Field("profiles", DictOf(INTEGER, Array(np.float64, None, None))),
            "active_columns": Field("kept", NONE | Array(np.int64, None)),
            "cosine_scales": Field("factors", Array(np.float64, None)),
        },
    ),
    TypeSchema(
        "neighbors.index",
        BuiltIndex,
        fields={
            "schema": Field("schema", TABLE_SCHEMA),
            "distance": Field("distance", Nested("neighbors.distance")),
            "samples": Field("rows", Matrix("n_samples", "n_columns")),
            "algorithm": Field("algorithm", Choice("kd_tree", "brute")),
        },
        check=_check_index,
        get_attributes=_get_index_attributes,
        build=_build_index,
    ),
    TypeSchema(
        "neighbors.precomputed_index",
        SuppliedIndex,
        fields={
            "schema": Field("schema", TABLE_SCHEMA),
            # Declared so that saving a distance function is an error.
            "distance_function": Field("function", NONE),
            "distances": Field("rows", Matrix("n_samples", "n_encoded_features")),
        },
        check=lambda record: record.bind_dimension("n_samples", record.dimensions["n_features"]),
    ),
    TypeSchema("NearestNeighbors", NearestNeighbors, ("radius", *_PARAMETERS), _FIELDS, _DERIVED),
    TypeSchema(
        "KNeighborsClassifier",
        KNeighborsClassifier,
        parameters=("weights", *_PARAMETERS),
        fields={
            **_FIELDS,
            "output_classes": Field("_classes", ListOf(Labels(None), "n_outputs", min_length=1)),
            "targets": Field("_targets", ListOf(Array(np.uint32, "n_samples"), "n_outputs")),
        },
        derived={
            **_DERIVED,
            "outputs_2d_": lambda record: record.dimensions["n_outputs"] > 1,
            "_tally_width": lambda record: max(map(len, record["output_classes"])),
        },
        caches=("_shared_query",),
        check=_check_classifier,
    ),
    TypeSchema(
        "KNeighborsRegressor",
        KNeighborsRegressor,
        parameters=("weights", *_PARAMETERS),
        fields={
            **_FIELDS,
            "targets": Field("_targets", ListOf(Array(np.float64, "n_samples"), min_length=1)),
            "is_multi_output": Field("outputs_2d_", BOOL),
        },
        derived={**_DERIVED, "_tally_width": lambda record: 1},
        caches=("_shared_query",),
        check=_check_regressor,
    ),
    TypeSchema("KDTree", KDTree, fields={"estimator": Field("_search", Nested("NearestNeighbors"))}),
]
