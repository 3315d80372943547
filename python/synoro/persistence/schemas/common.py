"""Fields and checks that the schemas of several packages share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from synoro.persistence._records import Record, SchemaError, require
from synoro.persistence._type_schema import ABSENT, Field
from synoro.persistence._value_types import Array, Labels, Nested, Scalar, Size
from synoro.reporting import listed

SINGLE_CLASS_TAG = "ensemble.constant_classifier"


def split_names(names: str) -> tuple[str, ...]:
    return tuple(names.split())


def _is_estimator(value: Any) -> bool:
    return type(value) is Record and (issubclass(value.cls, BaseEstimator) or value.tag == SINGLE_CLASS_TAG)


def get_classes(estimator: Record) -> Any:
    """Return the `classes_` of a fitted estimator, or None if it is not a classifier."""
    if estimator.tag == "sklearn.Pipeline":
        final_step = estimator["steps"][-1][1]
        return get_classes(final_step) if type(final_step) is Record else None
    if "best_estimator" in estimator.state:
        return get_classes(estimator["best_estimator"])
    if "output_classes" in estimator.state:
        return estimator["output_classes"][0]
    return estimator.state.get("classes")


ESTIMATOR = Scalar("an estimator", _is_estimator)
FITTED_ESTIMATOR = Scalar("a fitted estimator", lambda value: _is_estimator(value) and value.is_fitted)
FITTED_CLASSIFIER = Scalar(
    "a fitted classifier", lambda value: FITTED_ESTIMATOR.matches(value) and get_classes(value) is not None
)

# "category_counts" maps each categorical feature to its number of categories, and "n_encoded_features" is the number
# of features after one-hot encoding.
TABLE_SCHEMA = Nested("data.schema", "n_features", "n_encoded_features", "category_counts")
SCHEMA_FIELD = {"schema": Field("_schema", TABLE_SCHEMA)}
CLASSES_FIELD = {"classes": Field("classes_", Labels("n_classes"))}
# For an estimator without a table schema. Its input may be a sequence of texts, which has no features.
INPUT_FIELDS = {
    "n_features": Field("n_features_in_", Size("n_features", minimum=0), optional=True),
    "feature_names": Field("feature_names_in_", Array(object, "n_features"), optional=True),
}


def _derive_feature_names(record: Record) -> Any:
    names = record["schema"]["feature_names"]
    return np.array(names, dtype=object) if names and all(isinstance(name, str) for name in names) else ABSENT


DERIVED_FROM_SCHEMA = {
    "n_features_in_": lambda record: record.dimensions["n_features"],
    "feature_names_in_": _derive_feature_names,
}


def get_class_count(record: Record) -> int:
    return record.dimensions["n_classes"]


def check_estimator_classes(record: Record, estimators: Iterable[Record]) -> None:
    """Require each fitted classifier in `estimators` to predict only classes of `record`."""
    classes = set(record["classes"].tolist())
    require(sorted(classes) == record["classes"].tolist(), "field 'classes' must be sorted and have no duplicates")
    for estimator in estimators:
        if unknown := set(get_classes(estimator).tolist()) - classes:
            raise SchemaError(f"a nested {estimator.tag} has classes that field 'classes' lacks: {listed([*unknown])}")


def check_estimator_features(record: Record, estimators: Iterable[Record]) -> None:
    """Require each fitted estimator in `estimators` to take the input of `record`.

    Named features are matched by name, so a nested estimator may then use only some of them.
    """
    if "feature_names" in record.state:
        return
    for estimator in estimators:
        if "n_features" in estimator.dimensions:
            record.bind_dimension("n_features", estimator.dimensions["n_features"])


def check_nested_classifiers(record: Record, classifiers: list[Record]) -> None:
    check_estimator_classes(record, classifiers)
    check_estimator_features(record, classifiers)
