"""Schemas of `synoro.bayes`."""

import math
from graphlib import CycleError, TopologicalSorter

import numpy as np

from synoro.bayes import NaiveBayes
from synoro.bayes.densities import Counts, Discrete, Gaussians
from synoro.bayes.structure import Structure
from synoro.persistence._records import Record, SchemaError, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    FLOAT,
    INTEGER,
    NONE,
    Array,
    DictOf,
    FixedTuple,
    Index,
    ListOf,
    Nested,
    TupleOf,
    check_indices,
)
from synoro.persistence.schemas.common import CLASSES_FIELD, DERIVED_FROM_SCHEMA, SCHEMA_FIELD, split_names

# The limit of `numpy.ravel_multi_index`.
_MAX_PARENTS = 64


def _check_structure(record: Record) -> None:
    graph: TopologicalSorter[int] = TopologicalSorter()
    for parent, child in record["edge_information"]:
        graph.add(child, parent)
    try:
        graph.prepare()
    except CycleError:
        raise SchemaError("field 'edge_information' has a cycle") from None


def _derive_edges(record: Record) -> list[tuple[str, str]]:
    schema = record["schema"].instance
    return [(schema.name(parent), schema.name(child)) for parent, child in record["edge_information"]]


def _check_categorical_likelihood(record: Record) -> None:
    """The last index on the first two axes is for a missing value."""
    parent_counts = record["parent_category_counts"]
    require(len(parent_counts) <= _MAX_PARENTS, f"a feature has {len(parent_counts):,} parents")
    record.bind_dimension("n_parent_states", math.prod(parent_counts) + 1 if parent_counts else 1)


def _check_naive_bayes(record: Record) -> None:
    n_features = record.dimensions["n_features"]
    for name in "multinomial", "gaussian":
        check_indices(record[name]["features"], n_features, "n_features")
        require((np.diff(record[name]["features"]) > 0).all(), f"the features of field {name!r} must increase")
    bin_counts = {feature: len(edges) + 1 for feature, edges in record["bin_edges"].items()}
    counts = record.dimensions["category_counts"] | bin_counts
    likelihoods = record["categorical"]
    features = sorted(likelihood["feature"] for likelihood in likelihoods)
    require(features == sorted(counts), "field 'categorical' must list each categorical or binned feature once")
    for likelihood in likelihoods:
        feature = likelihood["feature"]
        parent_counts = tuple(counts.get(parent) for parent in likelihood["parents"])
        require(parent_counts == likelihood["parent_category_counts"], f"feature {feature} has inconsistent parents")
        require(likelihood.dimensions["n_states"] == counts[feature] + 1, f"feature {feature} has other categories")


def _migrate_multinomial_from_version_1(record: Record) -> Record:
    return record.replace({"unlisted_log_probabilities": None})


SCHEMAS = [
    TypeSchema(
        "naive_bayes.gaussian",
        Gaussians,
        fields={
            "features": Field("columns", Array(np.int64, "n_columns")),
            "offsets": Field("origins", Array(np.float64, "n_columns")),
            "scales": Field("units", Array(np.float64, "n_columns")),
            "means": Field("means", Array(np.float64, "n_classes", "n_columns")),
            "standard_deviations": Field("deviations", Array(np.float64, "n_classes", "n_columns")),
        },
    ),
    TypeSchema(
        "naive_bayes.multinomial",
        Counts,
        fields={
            "features": Field("columns", Array(np.int64, "n_columns")),
            "log_probabilities": Field("logs", Array(np.float64, "n_columns", "n_classes")),
            "unlisted_log_probabilities": Field("empty_column_logs", NONE | Array(np.float64, "n_classes")),
        },
        migrations={1: _migrate_multinomial_from_version_1},
    ),
    TypeSchema(
        "naive_bayes.categorical",
        Discrete,
        fields={
            "feature": Field("column", INTEGER),
            "parents": Field("parents", TupleOf(INTEGER, "n_parents")),
            "parent_category_counts": Field("parent_levels", TupleOf(INTEGER, "n_parents")),
            "log_probabilities": Field("logs", Array(np.float64, "n_parent_states", "n_states", "n_classes")),
        },
        check=_check_categorical_likelihood,
    ),
    TypeSchema(
        "naive_bayes.structure",
        Structure,
        fields={
            **SCHEMA_FIELD,
            "edge_information": Field(
                "_strengths", DictOf(FixedTuple(Index("n_features"), Index("n_features")), FLOAT)
            ),
        },
        derived={"edges": _derive_edges},
        check=_check_structure,
    ),
    TypeSchema(
        "NaiveBayes",
        NaiveBayes,
        parameters=split_names("priors alpha var_smoothing counts structure bins n_jobs"),
        fields={
            **SCHEMA_FIELD,
            **CLASSES_FIELD,
            "class_counts": Field("class_count_", Array(np.float64, "n_classes")),
            "class_priors": Field("class_prior_", Array(np.float64, "n_classes")),
            "multinomial": Field("_counts", Nested("naive_bayes.multinomial", "n_classes")),
            "gaussian": Field("_gaussians", Nested("naive_bayes.gaussian", "n_classes")),
            "categorical": Field("_discrete", ListOf(Nested("naive_bayes.categorical", "n_classes"))),
            "bin_edges": Field("_bin_ends", DictOf(Index("n_features"), Array(np.float64, None))),
            "structure": Field("structure_", Nested("naive_bayes.structure", "n_features")),
        },
        derived=DERIVED_FROM_SCHEMA,
        check=_check_naive_bayes,
    ),
]
