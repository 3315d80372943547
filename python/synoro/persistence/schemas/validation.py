"""Schemas of `synoro.validation`."""

import numpy as np

from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import ANY, BOOL, FLOAT, INTEGER, STRING, Array, DictOf, Integer, ListOf
from synoro.persistence.schemas.common import FITTED_ESTIMATOR, split_names
from synoro.validation import Bootstrap, GridSearchCV

SEARCH_FIELDS = {
    "cv_results": Field("cv_results_", DictOf(STRING, ANY)),
    "n_splits": Field("n_splits_", Integer(1)),
    # As (test, training).
    "mean_split_sizes": Field("_split_sizes", Array(np.float64, 2)),
    "is_multimetric": Field("multimetric_", BOOL),
    "best_index": Field("best_index_", INTEGER, optional=True),
    "best_score": Field("best_score_", FLOAT, optional=True),
    "best_params": Field("best_params_", DictOf(STRING, ANY), optional=True),
    "best_estimator": Field("best_estimator_", FITTED_ESTIMATOR, optional=True),
    "refit_time": Field("refit_time_", FLOAT, optional=True),
}


def check_search(record: Record) -> None:
    results = record["cv_results"]
    ListOf(DictOf(STRING, ANY), "n_candidates", min_length=1).validate(results.get("params"), record)
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    require(metrics, "field 'cv_results' has no test scores")
    for metric in metrics:
        for statistic in "mean", "std":
            Array(np.float64, "n_candidates").validate(results.get(f"{statistic}_test_{metric}"), record)
    best_index = record.state.get("best_index", 0)
    require(best_index < len(results["params"]), f"field 'best_index' is {best_index}, which is not a candidate")
    if "best_estimator" in record.state and "n_features" in record["best_estimator"].dimensions:
        record.bind_dimension("n_features", record["best_estimator"].dimensions["n_features"])


SCHEMAS = [
    TypeSchema(
        "Bootstrap",
        Bootstrap,
        parameters=split_names("n_resamples method random_state"),
        build=lambda attributes: Bootstrap(**attributes),
    ),
    TypeSchema(
        "GridSearchCV",
        GridSearchCV,
        parameters=split_names(
            "estimator param_grid scoring n_jobs refit cv verbose pre_dispatch error_score return_train_score"
        ),
        fields=SEARCH_FIELDS,
        check=check_search,
    ),
]
