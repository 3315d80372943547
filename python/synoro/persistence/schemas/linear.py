"""Schemas of `synoro.linear`.

"n_columns" is the number of columns of the design matrix, and "n_coefficients" adds the intercept. "n_terms" is the
number of features before one-hot encoding, which differs from the input's "n_features" after `TableEncoder`.
"""

import numpy as np

from synoro.linear import LinearRegression, LogisticRegression, Logit, PolynomialRegression
from synoro.linear._stored_terms import StoredTerms
from synoro.linear.basis import Basis, Scaling
from synoro.linear.fingerprint import Fingerprint
from synoro.linear.least_squares import Fit
from synoro.linear.likelihood import LogitFit
from synoro.linear.powers import Powers
from synoro.linear.selection import Step
from synoro.linear.terms import Terms
from synoro.linear.uncertainty import Uncertainty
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
    Index,
    ListOf,
    Nested,
    TupleOf,
    check_finite,
)
from synoro.persistence.schemas.common import (
    CLASSES_FIELD,
    DERIVED_FROM_SCHEMA,
    SCHEMA_FIELD,
    split_names,
)

_MAX_DEGREE = 30


def _count_indicator_columns(design: Record) -> int:
    """Check the categorical features of a design, and return the number of their columns."""
    # Each feature's last frequency is that of missing values.
    frequencies = design["category_frequencies"]
    design.bind_dimension("term_category_counts", {feature: len(values) - 1 for feature, values in frequencies.items()})
    is_coded = {feature: values > 0 for feature, values in frequencies.items()}
    for feature, category in design["reference_categories"].items():
        slot_count = len(frequencies.get(feature, ()))
        is_valid = 0 <= category < slot_count and (category == slot_count - 1 or is_coded[feature][category])
        require(is_valid, f"the reference category {category} of feature {feature} has no training weight")
        is_coded[feature][category] = False
    return sum(int(mask.sum()) for mask in is_coded.values())


def _bind_input_dimensions(design: Record) -> None:
    output_schema = design["output_schema"]
    if output_schema is None:
        design.bind_dimension("n_features", design.dimensions["n_terms"])
        design.bind_dimension("category_counts", design.dimensions["term_category_counts"])
    else:
        design.bind_dimension("n_features", output_schema.dimensions["n_outputs"])
        design.bind_dimension("category_counts", {})


def _check_design(record: Record) -> None:
    _bind_input_dimensions(record)
    n_numeric = record.dimensions["n_terms"] - len(record["category_frequencies"])
    record.bind_dimension("n_columns", n_numeric + _count_indicator_columns(record))


def _check_sparse_design(record: Record) -> None:
    record.bind_dimension("term_category_counts", {})
    _bind_input_dimensions(record)
    require(not (record["category_frequencies"] or record["reference_categories"]), "a sparse design has no categories")
    require((np.diff(record["features"]) > 0).all(), "field 'features' must increase")


def _check_polynomial_design(record: Record) -> None:
    _bind_input_dimensions(record)
    check_finite(record, "centers", "scales")
    earlier: set[tuple[int, ...]] = {()}
    for monomial in record["monomials"]:
        require(len(monomial) <= _MAX_DEGREE, f"a monomial has degree {len(monomial)}, above {_MAX_DEGREE}")
        divisors = {monomial[:index] + monomial[index + 1 :] for index in range(len(monomial))}
        is_ordered = monomial not in earlier and divisors <= earlier and list(monomial) == sorted(monomial)
        require(is_ordered, f"the monomial {monomial} must be sorted, occur once and follow its divisors")
        require(record["category_frequencies"].keys().isdisjoint(monomial), f"the monomial {monomial} is categorical")
        earlier.add(monomial)
    record.bind_dimension("n_columns", len(record["monomials"]) + _count_indicator_columns(record))


def _check_scaling(record: Record) -> None:
    check_finite(record, "offsets", "scales")
    require(record["scales"].all(), "field 'scales' contains zero")
    record.bind_dimension("n_coefficients", record.dimensions["n_columns"] + bool(record["has_intercept"]))


def _check_least_squares_fit(record: Record) -> None:
    check_finite(record, "coefficients", "coefficient_remainders", "target_offset", "cholesky_factor")
    has_factor = record["cholesky_factor"] is not None
    require(has_factor or record["no_inference_reason"], "a fit needs 'cholesky_factor' or 'no_inference_reason'")


def _check_logit_fit(record: Record) -> None:
    check_finite(record, "coefficients", "cholesky_factor")
    n_scores = record.dimensions["n_scores"]
    record.bind_dimension("n_modeled_classes", n_scores + 1)
    record.bind_dimension("n_parameters", n_scores * record.dimensions["n_coefficients"])


def _check_regression(record: Record) -> None:
    require(not record["is_single_output"] or len(record["fits"]) == 1, "'is_single_output' needs exactly one fit")
    record.bind_dimension("n_scores", len(record["fits"]))


def _check_modeled_classes(record: Record) -> None:
    indices = record["modeled_classes"]
    require(len(np.unique(indices)) == len(indices) >= 2, "field 'modeled_classes' needs two or more distinct indices")


def _check_logistic_regression(record: Record) -> None:
    check_finite(record, "coefficients")
    _check_modeled_classes(record)
    n_modeled = len(record["modeled_classes"])
    record.bind_dimension("n_scores", n_modeled if n_modeled > 2 else 1)


def _migrate_design_from_version_1(record: Record) -> Record:
    """Version 1 had no missing categories in training, and read the output of `TableEncoder` as numbers."""
    frequencies = {feature: np.append(values, 0.0) for feature, values in record["category_frequencies"].items()}
    return record.replace({"category_frequencies": frequencies, "output_schema": None})


def _migrate_model_from_version_1(record: Record) -> Record:
    """Version 1 always predicted with the fitted coefficients."""
    return record.replace({"minimal_coefficients": None}) if record.is_fitted else record


_DESIGN_DIMENSIONS = ("n_features", "category_counts", "n_terms", "n_columns")
_BASIS_DIMENSIONS = ("n_features", "category_counts", "n_terms", "n_coefficients")
_BASIS = Nested("linear.basis", *_BASIS_DIMENSIONS)
_TERM_DIMENSIONS = {"n_features": "n_terms", "category_counts": "term_category_counts"}
_DESIGN_FIELDS = {
    "schema": Field("schema", Nested("data.schema", **_TERM_DIMENSIONS)),
    "category_frequencies": Field("shares", DictOf(Index("n_terms"), Array(np.float64, None))),
    "reference_categories": Field("references", DictOf(Index("n_terms"), INTEGER)),
    "output_schema": Field("output_schema", NONE | Nested("data.output_schema", **_TERM_DIMENSIONS)),
}
_DESIGN_MIGRATIONS = {1: _migrate_design_from_version_1}
_SCORE_COEFFICIENTS = Array(np.float64, "n_scores", "n_coefficients", row_major=True)
_MODEL_FIELDS = {
    **SCHEMA_FIELD,
    "basis": Field("_basis", _BASIS),
    "minimal_coefficients": Field("_minimal_coefficients", NONE | _SCORE_COEFFICIENTS),
}
_MODEL_MIGRATIONS = {1: _migrate_model_from_version_1}
_FINGERPRINT_FIELD = {"fingerprint": Field("_fingerprint", Nested("linear.fingerprint"))}

_REGRESSION_PARAMETERS = split_names("fit_intercept n_jobs reference weighting covariance select criterion")
_REGRESSION_FIELDS = {
    **_MODEL_FIELDS,
    "fits": Field("_fits", ListOf(Nested("linear.least_squares_fit", *_BASIS_DIMENSIONS), min_length=1)),
    "selection_steps": Field("_steps", NONE | ListOf(Nested("linear.selection_step"))),
    "is_single_output": Field("_is_flat", BOOL),
    "has_frequency_weights": Field("_has_counts", BOOL),
    **_FINGERPRINT_FIELD,
}
_REGRESSION_DERIVED = {
    **DERIVED_FROM_SCHEMA,
    "_coefficients": lambda record: np.array([fit["coefficients"] for fit in record["fits"]]),
    "_origins": lambda record: np.array([fit["target_offset"] for fit in record["fits"]]),
}
_CLASSIFIER_FIELDS = {
    **_MODEL_FIELDS,
    **CLASSES_FIELD,
    "modeled_classes": Field("_modelled", Array(np.int64, "n_modeled_classes", index_of="n_classes")),
    "n_iter": Field("n_iter_", Array(np.int32, 1)),
}

SCHEMAS = [
    TypeSchema("linear.design", Terms, fields=_DESIGN_FIELDS, check=_check_design, migrations=_DESIGN_MIGRATIONS),
    TypeSchema(
        "linear.sparse_design",
        StoredTerms,
        fields={**_DESIGN_FIELDS, "features": Field("columns", Array(np.int64, "n_columns", index_of="n_terms"))},
        check=_check_sparse_design,
    ),
    TypeSchema(
        "linear.polynomial_design",
        Powers,
        fields={
            **_DESIGN_FIELDS,
            "monomials": Field("products", ListOf(TupleOf(Index("n_terms"), min_length=1))),
            "centers": Field("centres", Array(np.float64, "n_terms")),
            "scales": Field("units", Array(np.float64, "n_terms")),
        },
        check=_check_polynomial_design,
        migrations=_DESIGN_MIGRATIONS,
    ),
    TypeSchema(
        "linear.scaling",
        Scaling,
        fields={
            "offsets": Field("shifts", Array(np.float64, "n_columns")),
            "scales": Field("scales", Array(np.float64, "n_columns")),
            "has_intercept": Field("intercept", BOOL),
        },
        check=_check_scaling,
    ),
    TypeSchema(
        "linear.basis",
        Basis,
        fields={
            "design": Field(
                "terms",
                Nested("linear.design", *_DESIGN_DIMENSIONS)
                | Nested("linear.sparse_design", *_DESIGN_DIMENSIONS)
                | Nested("linear.polynomial_design", *_DESIGN_DIMENSIONS),
            ),
            "scaling": Field("scaling", Nested("linear.scaling", "n_columns", "n_coefficients")),
        },
    ),
    TypeSchema(
        "linear.fingerprint",
        Fingerprint,
        fields={
            "features": Field("columns", Array(np.float64, None)),
            "targets": Field("targets", Array(np.float64, None)),
            "weights": Field("weights", Array(np.float64, 3)),
        },
    ),
    TypeSchema(
        "linear.covariance",
        Uncertainty,
        fields={
            "factor": Field("root", Array(np.float64, "n_parameters", None)),
            "non_estimable_directions": Field("blind", Array(np.float64, "n_parameters", None)),
            "scale": Field("unit", FLOAT),
        },
        check=lambda record: check_finite(record, "factor", "non_estimable_directions"),
    ),
    TypeSchema(
        "linear.selection_step",
        Step,
        fields={
            "term": Field("term", STRING),
            "action": Field("action", STRING),
            "df": Field("df", INTEGER),
            "f_statistic": Field("f_statistic", FLOAT),
            "p_value": Field("p_value", FLOAT),
            "criterion_change": Field("criterion_change", FLOAT),
        },
    ),
    TypeSchema(
        "linear.least_squares_fit",
        Fit,
        fields={
            "basis": Field("basis", _BASIS),
            "target_name": Field("name", STRING),
            "coefficients": Field("coefficients", Array(np.float64, "n_coefficients")),
            "coefficient_remainders": Field("remainders", NONE | Array(np.float64, "n_coefficients")),
            "target_offset": Field("origin", FLOAT),
            "n_observations": Field("rows", FLOAT),
            "total_norm": Field("total", FLOAT),
            "residual_norm": Field("residual", FLOAT),
            "log_precision": Field("log_precision", FLOAT),
            "is_selected": Field("allowed", Array(bool, "n_coefficients")),
            "is_estimated": Field("kept", Array(bool, "n_coefficients")),
            "cholesky_factor": Field("factor", NONE | Array(np.float64, "n_coefficients", "n_coefficients")),
            "no_inference_reason": Field("obstacle", NONE | STRING),
            "robust_covariance": Field(
                "robust", NONE | FixedTuple(STRING, Nested("linear.covariance", n_parameters="n_coefficients"))
            ),
        },
        check=_check_least_squares_fit,
    ),
    TypeSchema(
        "linear.logit_fit",
        LogitFit,
        fields={
            "basis": Field("basis", _BASIS),
            "classes": Field("classes", ListOf(LABEL, "n_modeled_classes")),
            "coefficients": Field("coefficients", _SCORE_COEFFICIENTS),
            "is_estimated": Field("kept", Array(bool, "n_coefficients")),
            "cholesky_factor": Field("factor", Array(np.float64, "n_coefficients", "n_coefficients")),
            "covariance": Field("uncertainty", Nested("linear.covariance", "n_parameters")),
            "n_observations": Field("rows", FLOAT),
            "log_likelihood": Field("log_likelihood", FLOAT),
            "null_log_likelihood": Field("null_log_likelihood", FLOAT),
            "is_firth": Field("is_firth", BOOL),
            "objective": Field("value", FLOAT),
            "null_objective": Field("null_value", FLOAT),
            "converged": Field("converged", BOOL),
            "separation": Field("separation", NONE | Choice("complete", "quasi-complete")),
        },
        check=_check_logit_fit,
    ),
    TypeSchema(
        "LinearRegression",
        LinearRegression,
        parameters=("copy_X", "tol", "positive", *_REGRESSION_PARAMETERS),
        fields=_REGRESSION_FIELDS,
        derived=_REGRESSION_DERIVED,
        check=_check_regression,
        migrations=_MODEL_MIGRATIONS,
    ),
    TypeSchema(
        "PolynomialRegression",
        PolynomialRegression,
        parameters=("degree", "interactions", *_REGRESSION_PARAMETERS),
        fields=_REGRESSION_FIELDS,
        derived=_REGRESSION_DERIVED,
        check=_check_regression,
        migrations=_MODEL_MIGRATIONS,
    ),
    TypeSchema(
        "Logit",
        Logit,
        parameters=split_names("firth baseline reference fit_intercept max_iter verbose n_jobs"),
        fields={
            **_CLASSIFIER_FIELDS,
            "fit": Field("_fit", Nested("linear.logit_fit", *_BASIS_DIMENSIONS, "n_modeled_classes", "n_scores")),
            **_FINGERPRINT_FIELD,
        },
        derived={**DERIVED_FROM_SCHEMA, "_coefficients": lambda record: record["fit"]["coefficients"]},
        check=_check_modeled_classes,
        migrations=_MODEL_MIGRATIONS,
    ),
    TypeSchema(
        "LogisticRegression",
        LogisticRegression,
        parameters=split_names(
            "penalty C l1_ratio dual tol fit_intercept intercept_scaling class_weight random_state solver max_iter "
            "verbose warm_start n_jobs"
        ),
        fields={**_CLASSIFIER_FIELDS, "coefficients": Field("_coefficients", _SCORE_COEFFICIENTS)},
        derived=DERIVED_FROM_SCHEMA,
        check=_check_logistic_regression,
        migrations=_MODEL_MIGRATIONS,
    ),
]
