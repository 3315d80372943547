"""Schemas of `synoro.imbalance`."""

import numpy as np

from synoro.imbalance import CostSensitiveClassifier, ResampledClassifier
from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import FLOAT, INTEGER, LABEL, NONE, Array, DictOf
from synoro.persistence.schemas._internal_encoders import set_default_output
from synoro.persistence.schemas.common import (
    CLASSES_FIELD,
    FITTED_CLASSIFIER,
    INPUT_FIELDS,
    check_estimator_classes,
    check_nested_classifiers,
    get_classes,
    split_names,
)


def _check_cost_sensitive(record: Record) -> None:
    check_nested_classifiers(record, [record["estimator"]])
    require(0 < record["min_probability"] < 1, "field 'min_probability' is not between 0 and 1")
    if record["calibrator"] is not None:
        check_estimator_classes(record, [record["calibrator"]])


def _migrate_cost_sensitive_from_version_1(record: Record) -> Record:
    if not record.is_fitted:
        return record
    return record.replace({"min_probability": 1e-6, "calibrator": set_default_output(record["calibrator"])})


def _check_resampled(record: Record) -> None:
    check_nested_classifiers(record, [record["estimator"]])
    present_classes = record["classes"][record["class_is_present"]].tolist()
    estimator_classes = get_classes(record["estimator"]).tolist()
    require(present_classes == estimator_classes, "field 'class_is_present' does not match the estimator's classes")


_FIELDS = {**INPUT_FIELDS, **CLASSES_FIELD, "estimator": Field("model_", FITTED_CLASSIFIER)}

SCHEMAS = [
    TypeSchema(
        "CostSensitiveClassifier",
        CostSensitiveClassifier,
        parameters=split_names("model costs calibrate n_jobs"),
        fields={
            **_FIELDS,
            "cost_matrix": Field("costs_", Array(np.float64, "n_classes", "n_classes")),
            "calibrator": Field("_calibration", NONE | FITTED_CLASSIFIER),
            "min_probability": Field("_min_probability", FLOAT),
        },
        derived={"calibrated_": lambda record: record["calibrator"] is not None},
        check=_check_cost_sensitive,
        migrations={1: _migrate_cost_sensitive_from_version_1},
    ),
    TypeSchema(
        "ResampledClassifier",
        ResampledClassifier,
        parameters=split_names("model method ratio k_neighbors restore_priors random_state n_jobs"),
        fields={
            **_FIELDS,
            "class_is_present": Field("_present", Array(bool, "n_classes")),
            "prior_corrections": Field("_corrections", Array(np.float64, "n_classes")),
            "class_counts": Field("class_counts_", DictOf(LABEL, INTEGER)),
        },
        check=_check_resampled,
    ),
]
