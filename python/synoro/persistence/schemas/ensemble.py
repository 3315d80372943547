"""Schemas of `synoro.ensemble`."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from synoro.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from synoro.ensemble.bagging import Draw
from synoro.ensemble.members import OneClass
from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    BOOL,
    FLOAT,
    INTEGER,
    LABEL,
    NONE,
    STRING,
    Array,
    Choice,
    DictOf,
    FixedTuple,
    Integer,
    ListOf,
    Nested,
    Size,
    TupleOf,
    ValueType,
)
from synoro.persistence.schemas._internal_encoders import define_encoder_migration
from synoro.persistence.schemas.common import (
    CLASSES_FIELD,
    DERIVED_FROM_SCHEMA,
    ESTIMATOR,
    FITTED_CLASSIFIER,
    FITTED_ESTIMATOR,
    INPUT_FIELDS,
    SCHEMA_FIELD,
    SINGLE_CLASS_TAG,
    check_estimator_classes,
    check_estimator_features,
    check_nested_classifiers,
    get_class_count,
    split_names,
)
from synoro.persistence.schemas.tree import GROWTH_PARAMETERS
from synoro.tree.nodes import Woods


def define_estimators_field(estimator_type: ValueType) -> dict[str, Field]:
    as_list = ListOf(estimator_type, "n_estimators", min_length=1)
    # A user may assign a tuple.
    as_tuple = TupleOf(estimator_type, "n_estimators", min_length=1)
    return {"estimators": Field("estimators_", as_list | as_tuple)}


def get_checked_attributes(ensemble: Any) -> dict[str, Any]:
    """A file does not record the fitted order of `estimators_`, so an invalid edit is rejected when saving."""
    if "estimators_" in vars(ensemble):
        ensemble._check_member_edits()
    return vars(ensemble)


DERIVED_FITTED_MEMBERS = {"_fitted_members": lambda record: tuple(member.instance for member in record["estimators"])}


def _migrate_sampler_from_version_1(record: Record) -> Record:
    return record.replace({"group_indices": None})


def _derive_packed_forest(record: Record) -> Woods:
    return Woods([estimator["tree"].instance for estimator in record["estimators"]], record["schema"].instance)


def _check_sampler(record: Record) -> None:
    n_drawn = record["n_drawn_features"]
    require(n_drawn <= record["n_features"], f"field 'n_drawn_features' is {n_drawn}, above n_features")
    group_indices = record["group_indices"]
    is_in_range = group_indices is None or ((group_indices >= 0) & (group_indices < record["n_samples"])).all()
    require(is_in_range, "field 'group_indices' has an index outside the range of n_samples")


def _check_bagging(record: Record) -> None:
    sampler = record["sampler"]
    if "n_features" in record.state:
        record.bind_dimension("n_features", sampler["n_features"])
    if sampler["n_drawn_features"] == sampler["n_features"] and not sampler["bootstrap_features"]:
        check_estimator_features(record, record["estimators"])
        return
    record.bind_dimension("n_estimators", len(record["seeds"]))
    for estimator in record["estimators"]:
        n_features = estimator.dimensions.get("n_features", 0)
        require(n_features <= sampler["n_drawn_features"], f"an estimator has {n_features} features, more than drawn")


def _check_bagging_classifier(record: Record) -> None:
    _check_bagging(record)
    check_estimator_classes(record, record["estimators"])


def _check_adaboost(record: Record) -> None:
    require(len(record["estimator_weights"]) >= len(record["estimators"]), "field 'estimator_weights' is too short")
    check_nested_classifiers(record, record["estimators"])


def _check_stacking(record: Record) -> None:
    check_nested_classifiers(record, record["estimators"])
    check_estimator_classes(record, [record["final_estimator"]])


def _derive_named_estimators(record: Record) -> Any:
    fitted = {name: estimator.instance for name, estimator in record["named_estimators"].items()}
    names = [name for name, _ in record.parameters["estimators"]]
    return Bunch(**dict.fromkeys(names, "drop") | fitted)


_OOB_SCORE_FIELD = {"oob_score": Field("oob_score_", FLOAT, optional=True)}
_CLASSIFIER_OOB_FIELDS = {
    **_OOB_SCORE_FIELD,
    "oob_probabilities": Field("oob_decision_function_", Array(np.float64, "n_samples", "n_classes"), optional=True),
}
_REGRESSOR_OOB_FIELDS = {
    **_OOB_SCORE_FIELD,
    "oob_predictions": Field("oob_prediction_", Array(np.float64, "n_samples"), optional=True),
}

_FOREST_PARAMETERS = (
    *GROWTH_PARAMETERS,
    *split_names("n_estimators bootstrap max_samples oob_score warm_start verbose"),
)
_FOREST_FIELDS = {
    **SCHEMA_FIELD,
    # As (n_samples, sample weights unless they are equal, size of a bootstrap sample).
    "sampling": Field(
        "_draws", FixedTuple(Size("n_samples"), NONE | Array(np.float64, "n_samples"), NONE | Integer(1, 2**31))
    ),
}
_FOREST_DERIVED = {**DERIVED_FROM_SCHEMA, "n_outputs_": lambda record: 1, "_woods": _derive_packed_forest}

_BAGGING_PARAMETERS = split_names(
    "estimator n_estimators max_samples max_features bootstrap bootstrap_features oob_score warm_start n_jobs "
    "random_state verbose"
)
_BAGGING_FIELDS = {
    **INPUT_FIELDS,
    "column_labels": Field("_names", NONE | TupleOf(LABEL, "n_features")),
    "sampler": Field("_draw", Nested("ensemble.bagging_sampler", "n_samples")),
    "seeds": Field("_seeds", ListOf(INTEGER)),
    "base_estimator": Field("estimator_", ESTIMATOR),
}

_NAMED_ENSEMBLE_FIELDS = {
    **INPUT_FIELDS,
    **CLASSES_FIELD,
    **define_estimators_field(FITTED_CLASSIFIER),
    "named_estimators": Field("_members", DictOf(STRING, FITTED_CLASSIFIER)),
}
_NAMED_ENSEMBLE_DERIVED = {**DERIVED_FITTED_MEMBERS, "named_estimators_": _derive_named_estimators}

SCHEMAS = [
    TypeSchema(SINGLE_CLASS_TAG, OneClass, fields={"classes": Field("classes_", Array(None, 1))}),
    TypeSchema(
        "ensemble.bagging_sampler",
        Draw,
        fields={
            "n_samples": Field("rows", Size("n_samples")),
            "sample_probabilities": Field("chances", NONE | Array(np.float64, "n_samples")),
            "n_drawn_samples": Field("size", Integer(1, 2**31)),
            "bootstrap": Field("repeats_rows", BOOL),
            "n_features": Field("width", Size("n_features")),
            "n_drawn_features": Field("columns", Integer(1)),
            "bootstrap_features": Field("repeats_columns", BOOL),
            "group_indices": Field("group_indices", NONE | Array(np.int64, "n_samples")),
        },
        migrations={1: _migrate_sampler_from_version_1},
        check=_check_sampler,
    ),
    TypeSchema(
        "RandomForestClassifier",
        RandomForestClassifier,
        parameters=(*_FOREST_PARAMETERS, "class_weight"),
        fields={
            **_FOREST_FIELDS,
            **CLASSES_FIELD,
            **define_estimators_field(Nested("DecisionTreeClassifier", "n_features", "category_counts", "n_classes")),
            **_CLASSIFIER_OOB_FIELDS,
        },
        derived={**_FOREST_DERIVED, "n_classes_": get_class_count},
    ),
    TypeSchema(
        "RandomForestRegressor",
        RandomForestRegressor,
        parameters=_FOREST_PARAMETERS,
        fields={
            **_FOREST_FIELDS,
            **define_estimators_field(Nested("DecisionTreeRegressor", "n_features", "category_counts")),
            **_REGRESSOR_OOB_FIELDS,
        },
        derived=_FOREST_DERIVED,
    ),
    TypeSchema(
        "BaggingClassifier",
        BaggingClassifier,
        parameters=(*_BAGGING_PARAMETERS, "voting"),
        fields={
            **_BAGGING_FIELDS,
            **CLASSES_FIELD,
            **define_estimators_field(FITTED_CLASSIFIER),
            "estimator_weights": Field("weights_", Array(np.float64, "n_estimators")),
            **_CLASSIFIER_OOB_FIELDS,
        },
        derived={**DERIVED_FITTED_MEMBERS, "n_classes_": get_class_count},
        get_attributes=get_checked_attributes,
        check=_check_bagging_classifier,
    ),
    TypeSchema(
        "BaggingRegressor",
        BaggingRegressor,
        parameters=_BAGGING_PARAMETERS,
        fields={**_BAGGING_FIELDS, **define_estimators_field(FITTED_ESTIMATOR), **_REGRESSOR_OOB_FIELDS},
        derived=DERIVED_FITTED_MEMBERS,
        get_attributes=get_checked_attributes,
        check=_check_bagging,
    ),
    TypeSchema(
        "AdaBoostClassifier",
        AdaBoostClassifier,
        parameters=split_names("estimator n_estimators learning_rate random_state resample n_jobs verbose"),
        fields={
            **INPUT_FIELDS,
            **CLASSES_FIELD,
            "base_estimator": Field("estimator_", ESTIMATOR),
            **define_estimators_field(FITTED_CLASSIFIER),
            "estimator_weights": Field("estimator_weights_", Array(np.float64, "max_estimators")),
            "estimator_errors": Field("estimator_errors_", Array(np.float64, "max_estimators")),
            "is_resampled": Field("resampled_", BOOL),
        },
        derived={**DERIVED_FITTED_MEMBERS, "n_classes_": get_class_count},
        get_attributes=get_checked_attributes,
        check=_check_adaboost,
    ),
    TypeSchema(
        "VotingClassifier",
        VotingClassifier,
        parameters=split_names("estimators voting weights n_jobs flatten_transform verbose"),
        fields={**_NAMED_ENSEMBLE_FIELDS, "estimator_weights": Field("weights_", Array(np.float64, "n_estimators"))},
        derived=_NAMED_ENSEMBLE_DERIVED,
        get_attributes=get_checked_attributes,
        check=lambda record: check_nested_classifiers(record, record["estimators"]),
    ),
    TypeSchema(
        "StackingClassifier",
        StackingClassifier,
        parameters=split_names("estimators final_estimator cv stack_method n_jobs passthrough verbose"),
        fields={
            **_NAMED_ENSEMBLE_FIELDS,
            "stack_methods": Field(
                "stack_method_", ListOf(Choice("predict_proba", "decision_function", "predict"), "n_estimators")
            ),
            "passthrough_encoder": Field("_encoder", NONE | Nested("TableEncoder", "n_features")),
            "final_estimator": Field("final_estimator_", FITTED_CLASSIFIER),
        },
        derived=_NAMED_ENSEMBLE_DERIVED,
        get_attributes=get_checked_attributes,
        check=_check_stacking,
        migrations=define_encoder_migration("passthrough_encoder"),
    ),
]
