"""Schemas of `synoro.comparison`: the classes of a comparison's `best_model`."""

import numpy as np

from synoro.comparison.baseline import BaselineClassifier, BaselineRegressor
from synoro.comparison.tuned import TunedClassifier, TunedRegressor
from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import ANY, FLOAT, LABEL, STRING, Array, DictOf, ListOf
from synoro.persistence.schemas.common import (
    CLASSES_FIELD,
    FITTED_CLASSIFIER,
    FITTED_ESTIMATOR,
    INPUT_FIELDS,
    check_estimator_features,
    check_nested_classifiers,
    split_names,
)


def _check_baseline_classifier(record: Record) -> None:
    labels = record.parameters["labels"]
    ListOf(LABEL, "n_classes").validate(labels, record)
    require(record["prediction"] in labels, "field 'prediction' is not one of the labels")


def _migrate_baseline_from_version_1(record: Record) -> Record:
    return record.replace({}, parameters={"window": None})


_TUNED_PARAMETERS = split_names("model grid metric tuning_rows random_state")
_TUNED_FIELDS = {**INPUT_FIELDS, "best_params": Field("best_params_", DictOf(STRING, ANY))}

SCHEMAS = [
    TypeSchema(
        "comparison.baseline_classifier",
        BaselineClassifier,
        parameters=split_names("labels counts costs window"),
        fields={
            **CLASSES_FIELD,
            "class_priors": Field("shares_", Array(np.float64, "n_classes")),
            "prediction": Field("answer_", LABEL),
        },
        check=_check_baseline_classifier,
        migrations={1: _migrate_baseline_from_version_1},
    ),
    TypeSchema(
        "comparison.baseline_regressor",
        BaselineRegressor,
        parameters=split_names("answer median window"),
        fields={"prediction": Field("answer_", FLOAT)},
        migrations={1: _migrate_baseline_from_version_1},
    ),
    TypeSchema(
        "comparison.tuned_classifier",
        TunedClassifier,
        parameters=(*_TUNED_PARAMETERS, *split_names("costs positive calibrate resample")),
        fields={**_TUNED_FIELDS, **CLASSES_FIELD, "estimator": Field("model_", FITTED_CLASSIFIER)},
        check=lambda record: check_nested_classifiers(record, [record["estimator"]]),
    ),
    TypeSchema(
        "comparison.tuned_regressor",
        TunedRegressor,
        parameters=(*_TUNED_PARAMETERS, "standardize"),
        fields={
            **_TUNED_FIELDS,
            "estimator": Field("model_", FITTED_ESTIMATOR),
            "target_offset": Field("centre_", FLOAT),
            "target_scale": Field("spread_", FLOAT),
        },
        check=lambda record: check_estimator_features(record, [record["estimator"]]),
    ),
]
