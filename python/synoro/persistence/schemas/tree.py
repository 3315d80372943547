"""Schemas of `synoro.tree`."""

import numpy as np

from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import Array, Index, Integer, ListOf, Nested, Size, check_finite
from synoro.persistence.schemas.common import (
    CLASSES_FIELD,
    DERIVED_FROM_SCHEMA,
    SCHEMA_FIELD,
    get_class_count,
    split_names,
)
from synoro.tree import DecisionTreeClassifier, DecisionTreeRegressor
from synoro.tree.nodes import LEAF, Nodes, Woods


def _check_tree_structure(record: Record) -> None:
    """A left child follows its parent, so every node that follows a leaf must be the right child of one split."""
    right_children = record["right_children"]
    is_leaf = right_children == LEAF
    n_nodes = len(is_leaf)
    # `count_nonzero` is several times faster than `all` on the small trees of a large ensemble.
    n_splits = n_nodes - np.count_nonzero(is_leaf)
    require(n_nodes == 2 * n_splits + 1, "field 'right_children' must mark one more leaf than it has splits")
    is_forward = (right_children > np.arange(n_nodes, dtype=np.int32)) & (right_children < n_nodes)
    require(np.count_nonzero(is_forward) == n_splits, "field 'right_children' has a cycle or an index out of range")

    # The leaves' index of -1 marks the extra element, which follows the last node.
    is_right_child = np.zeros(n_nodes + 1, bool)
    is_right_child[right_children.astype(np.intp)] = True
    require(not np.count_nonzero(is_right_child[1:] != is_leaf), "field 'right_children' gives a node two parents")

    features = record["features"]
    require(not np.count_nonzero((features == LEAF) != is_leaf), "field 'features' marks other nodes as leaves")
    # As unsigned integers, negative indices are out of range too.
    n_in_range = np.count_nonzero(features.view(np.uint32) < record.dimensions["n_features"])
    require(n_in_range == n_splits, "field 'features' has an index out of range")


def _check_categorical_splits(record: Record) -> None:
    """The threshold of a categorical split is the offset of its bit set in 'category_bits'."""
    category_counts = record.dimensions["category_counts"]
    if not category_counts:
        return
    tree = record["tree"]
    categorical = np.array(sorted(category_counts))
    counts = np.array([category_counts[feature] for feature in categorical.tolist()])
    nodes = np.flatnonzero(np.isin(tree["features"], categorical[counts > 0]))
    offsets = tree["thresholds"][nodes]
    byte_counts = (counts[categorical.searchsorted(tree["features"][nodes])] + 7) // 8
    is_in_range = (
        (offsets >= 0) & (offsets == np.floor(offsets)) & (offsets + byte_counts <= len(tree["category_bits"]))
    )
    require(is_in_range.all(), "a categorical split refers to bits outside field 'category_bits'")


def _check_classifier(record: Record) -> None:
    record.bind_dimension("n_values", record.dimensions["n_classes"])
    _check_categorical_splits(record)


def _check_regressor(record: Record) -> None:
    record.bind_dimension("n_values", 1)
    _check_categorical_splits(record)


GROWTH_PARAMETERS = split_names(
    "criterion max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf max_features random_state "
    "max_leaf_nodes min_impurity_decrease ccp_alpha monotonic_cst n_jobs"
)
_FIELDS = {
    **SCHEMA_FIELD,
    "tree": Field("_nodes", Nested("tree.structure", "n_features", "n_values")),
    "max_features": Field("max_features_", Integer(1)),
    "features_with_missing": Field("_gappy", ListOf(Index("n_features"))),
}
_DERIVED = {
    **DERIVED_FROM_SCHEMA,
    "n_outputs_": lambda record: 1,
    "_woods": lambda record: Woods([record["tree"].instance], record["schema"].instance),
}

SCHEMAS = [
    TypeSchema(
        "tree.structure",
        Nodes,
        fields={
            "n_features": Field("n_features", Size("n_features")),
            "features": Field("columns", Array(np.int32, "n_nodes")),
            "right_children": Field("rights", Array(np.int32, "n_nodes")),
            "thresholds": Field("thresholds", Array(np.float64, "n_nodes")),
            "category_bits": Field("level_bits", Array(np.uint8, None)),
            "missing_goes_left": Field("gaps_left", Array(bool, "n_nodes")),
            "values": Field("values", Array(np.float64, "n_nodes", "n_values", row_major=True)),
            "impurities": Field("impurity", Array(np.float64, "n_nodes")),
            "sample_counts": Field("n_node_samples", Array(np.uint32, "n_nodes")),
            "sample_weights": Field("weighted_n_node_samples", Array(np.float64, "n_nodes")),
        },
        check=lambda record: check_finite(record, "values"),
        check_on_load=_check_tree_structure,
    ),
    TypeSchema(
        "DecisionTreeClassifier",
        DecisionTreeClassifier,
        parameters=(*GROWTH_PARAMETERS, "splitter", "class_weight"),
        fields={**_FIELDS, **CLASSES_FIELD},
        derived={**_DERIVED, "n_classes_": get_class_count},
        check=_check_classifier,
    ),
    TypeSchema(
        "DecisionTreeRegressor",
        DecisionTreeRegressor,
        parameters=(*GROWTH_PARAMETERS, "splitter"),
        fields=_FIELDS,
        derived=_DERIVED,
        check=_check_regressor,
    ),
]
