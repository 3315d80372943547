"""Schemas of `synoro.hybrid`."""

import numpy as np

from synoro.hybrid import (
    ClusterClassifier,
    EvolutionarySearchCV,
    EvolvedNetworkClassifier,
    Layers,
    NeuroFuzzyClassifier,
    Range,
    SelectedEnsemble,
    SequentialClassifier,
)
from synoro.hybrid.fuzzy_system import FuzzySystem
from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    FLOAT,
    INTEGER,
    LABEL,
    NONE,
    Array,
    FixedTuple,
    ListOf,
    Matrix,
    Nested,
    check_finite,
)
from synoro.persistence.schemas._internal_encoders import define_encoder_migration
from synoro.persistence.schemas.common import (
    CLASSES_FIELD,
    FITTED_CLASSIFIER,
    INPUT_FIELDS,
    check_estimator_classes,
    check_estimator_features,
    check_nested_classifiers,
    get_classes,
    split_names,
)
from synoro.persistence.schemas.ensemble import DERIVED_FITTED_MEMBERS, define_estimators_field, get_checked_attributes
from synoro.persistence.schemas.neural import check_network_outputs
from synoro.persistence.schemas.validation import SEARCH_FIELDS, check_search


def _check_evolutionary_search(record: Record) -> None:
    check_search(record)
    Array(np.int64, "n_candidates").validate(record["cv_results"].get("generation"), record)


def _check_neuro_fuzzy(record: Record) -> None:
    dimensions = record.dimensions
    record.bind_dimension("n_indicators", dimensions["n_encoded_features"] - dimensions["n_numeric"])
    require(dimensions["n_rules"] > 0, "field 'fuzzy_system' has no rules")


def _check_sequential(record: Record) -> None:
    check_estimator_classes(record, [record["second_estimator"]])
    if record["first_estimator"] is not None:
        check_nested_classifiers(record, [record["first_estimator"]])


def _check_cluster_classifier(record: Record) -> None:
    estimators = record["estimators"]
    check_estimator_features(record, estimators)
    if record["router"] is None:
        record.bind_dimension("n_estimators", 1)
    if record["cluster_classes"] is None:
        check_estimator_classes(record, estimators)
    else:
        clusters = list(range(len(record["cluster_classes"])))
        require(get_classes(estimators[0]).tolist() == clusters, "the estimator must predict indices of clusters")


def _check_selected_ensemble(record: Record) -> None:
    record.bind_dimension("n_estimators", int(record["is_selected"].sum()))
    check_nested_classifiers(record, record["estimators"])


_WRAPPER_FIELDS = {**INPUT_FIELDS, **CLASSES_FIELD}
_ENCODER = Nested("TableEncoder", "n_features", n_listed_outputs="n_encoded_features", n_numeric_outputs="n_numeric")
_ENCODING_FIELDS = {
    "encoder": Field("_encoder", _ENCODER),
    **CLASSES_FIELD,
    "loss_curve": Field("loss_curve_", ListOf(FLOAT)),
}

SCHEMAS = [
    TypeSchema("Range", Range, parameters=split_names("low high log")),
    TypeSchema("Layers", Layers, parameters=split_names("most smallest largest")),
    TypeSchema(
        "hybrid.fuzzy_system",
        FuzzySystem,
        fields={
            "centers": Field("centres", Array(np.float64, "n_rules", "n_numeric")),
            "precisions": Field("sharpness", Array(np.float64, "n_rules", "n_numeric")),
            "category_penalties": Field("dislikes", Array(np.float64, "n_rules", "n_indicators")),
            "biases": Field("biases", Array(np.float64, "n_rules", 1)),
            "consequents": Field("conclusions", Array(np.float64, "n_rules", "n_classes")),
        },
        check=lambda record: check_finite(record, *record.state),
    ),
    TypeSchema(
        "EvolutionarySearchCV",
        EvolutionarySearchCV,
        parameters=split_names(
            "model space optimizer select_features parsimony n_iter population scoring cv refit error_score "
            "random_state n_jobs verbose"
        ),
        fields={
            **SEARCH_FIELDS,
            "feature_mask": Field("support_", Array(bool, "n_features"), optional=True),
            "selected_features": Field("selected_features_", ListOf(LABEL), optional=True),
        },
        check=_check_evolutionary_search,
    ),
    TypeSchema(
        "EvolvedNetworkClassifier",
        EvolvedNetworkClassifier,
        parameters=split_names(
            "hidden_layer_sizes activation optimizer population generations alpha max_rows random_state n_jobs verbose"
        ),
        fields={
            **_ENCODING_FIELDS,
            "network": Field("_network", Nested("neural_network.network", "n_outputs", n_inputs="n_encoded_features")),
            "loss": Field("loss_", FLOAT),
        },
        check=check_network_outputs,
        migrations=define_encoder_migration("encoder"),
    ),
    TypeSchema(
        "NeuroFuzzyClassifier",
        NeuroFuzzyClassifier,
        parameters=split_names("n_rules alpha max_iter random_state"),
        fields={
            **_ENCODING_FIELDS,
            "fuzzy_system": Field(
                "_system", Nested("hybrid.fuzzy_system", "n_rules", "n_numeric", "n_indicators", "n_classes")
            ),
            "feature_bounds": Field("_extents", Array(np.float64, 2, "n_numeric")),
            "rule_coverage": Field("_shares", Array(np.float64, "n_rules")),
            "n_iter": Field("n_iter_", INTEGER),
        },
        derived={"n_rules_": lambda record: record.dimensions["n_rules"]},
        check=_check_neuro_fuzzy,
        migrations=define_encoder_migration("encoder"),
    ),
    TypeSchema(
        "SequentialClassifier",
        SequentialClassifier,
        parameters=split_names("first second mode n_columns cv random_state n_jobs"),
        fields={
            **_WRAPPER_FIELDS,
            "first_estimator": Field("first_", NONE | FITTED_CLASSIFIER),
            "second_estimator": Field("model_", FITTED_CLASSIFIER),
            "column_selector": Field("_selector", NONE | Nested("data.column_selector", "n_features")),
            "selected_features": Field("selected_features_", NONE | ListOf(LABEL)),
            "sample_indices": Field("rows_", Array(np.int64, None)),
        },
        check=_check_sequential,
    ),
    TypeSchema(
        "ClusterClassifier",
        ClusterClassifier,
        parameters=split_names("model mode n_clusters max_removed random_state n_jobs"),
        fields={
            **_WRAPPER_FIELDS,
            **define_estimators_field(FITTED_CLASSIFIER),
            "outlier_indices": Field("outliers_", Array(np.int64, None)),
            "sample_clusters": Field("clusters_", NONE | Array(np.int64, None)),
            # As (encoder, cluster centers).
            "router": Field("_router", NONE | FixedTuple(_ENCODER, Matrix("n_estimators", "n_encoded_features"))),
            "cluster_classes": Field("_class_of", NONE | Array(np.int64, None, index_of="n_classes")),
        },
        derived=DERIVED_FITTED_MEMBERS,
        get_attributes=get_checked_attributes,
        check=_check_cluster_classifier,
        migrations=define_encoder_migration("router"),
    ),
    TypeSchema(
        "SelectedEnsemble",
        SelectedEnsemble,
        parameters=split_names("estimators voting max_members diversity n_iter cv random_state n_jobs verbose"),
        fields={
            **_WRAPPER_FIELDS,
            **define_estimators_field(FITTED_CLASSIFIER),
            "candidate_names": Field("names_", ListOf(LABEL, "n_candidates")),
            "candidate_accuracies": Field("accuracies_", Array(np.float64, "n_candidates")),
            "is_selected": Field("support_", Array(bool, "n_candidates")),
            "selected_names": Field("selected_", ListOf(LABEL, "n_estimators")),
        },
        derived=DERIVED_FITTED_MEMBERS,
        get_attributes=get_checked_attributes,
        check=_check_selected_ensemble,
    ),
]
