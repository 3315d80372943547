"""Schemas of `synoro.svm`."""

import numpy as np

from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    BOOL,
    FLOAT,
    INTEGER,
    NONE,
    Array,
    Choice,
    FixedTuple,
    Integer,
    Matrix,
    Nested,
    Size,
    check_finite,
    check_indices,
)
from synoro.persistence.schemas.common import CLASSES_FIELD, DERIVED_FROM_SCHEMA, SCHEMA_FIELD, split_names
from synoro.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from synoro.svm.calibration import Calibration
from synoro.svm.kernels import Kernel
from synoro.svm.machines import Machines


def _check_kernel(record: Record) -> None:
    gamma = record["gamma"]
    require(0 <= gamma < np.inf, f"field 'gamma' must be finite and at least 0, got {gamma}")
    check_finite(record, "coef0")


def _check_binary_models(record: Record) -> None:
    n_classes = record["n_classes"]
    is_pairwise = n_classes > 2 and not record["one_vs_rest"]
    if is_pairwise:
        record.bind_dimension("n_models", n_classes * (n_classes - 1) // 2)
        record.bind_dimension("n_coefficient_rows", n_classes - 1)
    else:
        record.bind_dimension("n_models", n_classes if n_classes > 2 else 1)
        record.bind_dimension("n_coefficient_rows", record.dimensions["n_models"])
    counts = record["support_counts"]
    require(len(counts) == n_classes, f"field 'support_counts' has {len(counts)} of {n_classes} classes")
    require(counts.min() >= 0, "field 'support_counts' is negative")
    record.bind_dimension("n_support", int(counts.sum(dtype=np.int64)))

    check_finite(record, "dual_coefficients", "intercepts", "support_vectors", "primal_coefficients")

    kernel = record["kernel"]
    is_linear = kernel is not None and kernel["type"] == "linear"
    require((record["support_vectors"] is None) == (kernel is None), "only a built-in kernel has 'support_vectors'")
    require((record["primal_coefficients"] is not None) == is_linear, "only a linear kernel has 'primal_coefficients'")
    if kernel is None:
        record.bind_dimension("n_encoded_features", record["n_samples"])


def _check_svm(record: Record) -> None:
    models = record["binary_models"]
    slack_indices, _ = record["slacks"]
    check_indices(slack_indices, models["n_samples"] * len(models["dual_coefficients"]), "the number of slacks")


def _check_classifier(record: Record) -> None:
    _check_svm(record)
    models = record["binary_models"]
    record.bind_dimension("n_classes", models["n_classes"])
    require(models["n_classes"] >= 2, "a classifier needs at least two classes")
    if calibration := record["calibration"]:
        is_pairwise = models["n_classes"] == 2 or not models["one_vs_rest"]
        require(calibration["is_pairwise"] == is_pairwise, "field 'calibration' has another multiclass strategy")
        require(calibration["class_has_weight"].sum() >= 2, "field 'calibration' needs two classes with weight")


def _check_single_model(record: Record) -> None:
    _check_svm(record)
    require(record["binary_models"]["n_classes"] == 1, "field 'binary_models' belongs to a classifier")


_PER_MODEL = FLOAT | Array(np.float64, "n_models")
_PARAMETERS = split_names("kernel degree gamma coef0 shrinking tol cache_size verbose max_iter warm_start n_jobs")
_FIELDS = {
    **SCHEMA_FIELD,
    "binary_models": Field("_machines", Nested("svm.binary_models", "n_models", "n_encoded_features")),
    # The nonzero slacks, as (flat indices, values).
    "slacks": Field("_slacks", FixedTuple(Array(np.uint64, "n_slacks"), Array(np.float64, "n_slacks"))),
    "fitted_C": Field("_fitted_C", NONE | FLOAT),
    "objective": Field("objective_", _PER_MODEL),
    "max_violation": Field("gap_", _PER_MODEL),
    "margin": Field("margin_", _PER_MODEL),
    "n_iter": Field("n_iter_", INTEGER | Array(np.int64, "n_models")),
    "fit_status": Field("fit_status_", INTEGER),
}
_DERIVED = {
    **DERIVED_FROM_SCHEMA,
    "shape_fit_": lambda record: (record["binary_models"]["n_samples"], record.dimensions["n_encoded_features"]),
}

_CLASSIFIER_PARAMETERS = (
    *_PARAMETERS,
    *split_names("probability class_weight decision_function_shape break_ties random_state multi_class"),
)
_CLASSIFIER_FIELDS = {
    **_FIELDS,
    **CLASSES_FIELD,
    "class_weights": Field("class_weight_", Array(np.float64, "n_classes")),
    "calibration": Field("_calibration", NONE | Nested("svm.calibration", "n_models", "n_classes")),
}

SCHEMAS = [
    TypeSchema(
        "svm.kernel",
        Kernel,
        fields={
            "type": Field("name", Choice("linear", "poly", "rbf", "sigmoid", "inverse_multiquadric")),
            "gamma": Field("gamma", FLOAT),
            "coef0": Field("coef0", FLOAT),
            "degree": Field("degree", Integer(0, 1000)),
        },
        check=_check_kernel,
    ),
    TypeSchema(
        "svm.binary_models",
        Machines,
        fields={
            "n_classes": Field("classes", Size("n_classes")),
            "one_vs_rest": Field("one_vs_rest", BOOL),
            "n_samples": Field("training_rows", Size("n_samples")),
            "support_indices": Field("support", Array(np.int32, "n_support", index_of="n_samples")),
            "support_counts": Field("counts", Array(np.int32, None)),
            "dual_coefficients": Field("coefficients", Array(np.float64, "n_coefficient_rows", "n_support")),
            "intercepts": Field("intercepts", Array(np.float64, "n_models")),
            "kernel": Field("kernel", NONE | Nested("svm.kernel")),
            "support_vectors": Field("vectors", NONE | Matrix("n_support", "n_encoded_features")),
            "primal_coefficients": Field("weight_vectors", NONE | Matrix("n_models", "n_encoded_features")),
        },
        check=_check_binary_models,
    ),
    TypeSchema(
        "svm.calibration",
        Calibration,
        fields={
            "slopes": Field("slopes", Array(np.float64, "n_models")),
            "offsets": Field("offsets", Array(np.float64, "n_models")),
            "class_has_weight": Field("has_weight", Array(bool, "n_classes")),
            "is_pairwise": Field("by_pairs", BOOL),
        },
        check=lambda record: check_finite(record, "slopes", "offsets"),
    ),
    TypeSchema("SVC", SVC, ("C", *_CLASSIFIER_PARAMETERS), _CLASSIFIER_FIELDS, _DERIVED, check=_check_classifier),
    TypeSchema(
        "NuSVC",
        NuSVC,
        ("nu", *_CLASSIFIER_PARAMETERS),
        _CLASSIFIER_FIELDS,
        _DERIVED,
        check=_check_classifier,
    ),
    TypeSchema("SVR", SVR, ("C", "epsilon", *_PARAMETERS), _FIELDS, _DERIVED, check=_check_single_model),
    TypeSchema("NuSVR", NuSVR, ("C", "nu", *_PARAMETERS), _FIELDS, _DERIVED, check=_check_single_model),
    TypeSchema(
        "OneClassSVM",
        OneClassSVM,
        parameters=("nu", *_PARAMETERS),
        fields=_FIELDS,
        derived=_DERIVED,
        check=_check_single_model,
    ),
]
