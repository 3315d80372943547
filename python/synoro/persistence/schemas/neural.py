"""Schemas of `synoro.neural`."""

from itertools import pairwise

import numpy as np

from synoro.neural import MLPClassifier, MLPRegressor, training
from synoro.neural.network import Network, Shape
from synoro.persistence._records import Record, require
from synoro.persistence._type_schema import Field, TypeSchema
from synoro.persistence._value_types import (
    BOOL,
    FLOAT,
    INTEGER,
    NONE,
    Array,
    Choice,
    Integer,
    ListOf,
    Nested,
    Scalar,
    check_finite,
)
from synoro.persistence.schemas.common import CLASSES_FIELD, DERIVED_FROM_SCHEMA, SCHEMA_FIELD, split_names

_ACTIVATION = Choice("identity", "logistic", "tanh", "relu", "step", "stochastic")
_GENERATOR = Scalar("a random generator", lambda value: isinstance(value, np.random.Generator))


def _check_architecture(record: Record) -> None:
    sizes = record["layer_sizes"]
    record.bind_dimension("n_hidden_layers", len(sizes) - 2)
    record.bind_dimension("n_inputs", sizes[0])
    record.bind_dimension("n_outputs", sizes[-1])
    record.bind_dimension("n_parameters", sum((inputs + 1) * units for inputs, units in pairwise(sizes)))


def check_network_outputs(record: Record) -> None:
    """For an estimator with the field 'network'. Two classes have one output unit."""
    is_classifier = "classes" in record.state
    require(record["network"]["architecture"]["is_classifier"] == is_classifier, "field 'network' has another task")
    if is_classifier:
        n_classes = record.dimensions["n_classes"]
        require(n_classes >= 2, "a classifier needs at least two classes")
        record.bind_dimension("n_outputs", n_classes if n_classes > 2 else 1)


def _check_mlp(record: Record) -> None:
    check_network_outputs(record)
    moments = record["training_state"]["optimizer_moments"]
    n_parameters = len(record["network"]["parameters"])
    require(moments is None or len(moments) == 2 * n_parameters, "'optimizer_moments' needs two values per parameter")


def _derive_output_activation(record: Record) -> str:
    if "classes" not in record.state:
        return "identity"
    return "softmax" if record.dimensions["n_outputs"] > 1 else "logistic"


_PARAMETERS = split_names(
    "hidden_layer_sizes activation solver alpha batch_size learning_rate learning_rate_init power_t max_iter shuffle "
    "random_state tol verbose warm_start momentum nesterovs_momentum early_stopping validation_fraction beta_1 beta_2 "
    "epsilon n_iter_no_change max_fun n_jobs"
)
_FIELDS = {
    **SCHEMA_FIELD,
    "network": Field("_network", Nested("neural_network.network", "n_outputs", n_inputs="n_encoded_features")),
    "training_state": Field("_record", Nested("neural_network.training_state")),
    "validation_scores": Field("validation_scores_", NONE | ListOf(FLOAT)),
    "best_validation_score": Field("best_validation_score_", NONE | FLOAT),
    "best_loss": Field("best_loss_", NONE | FLOAT),
}
_DERIVED = {
    **DERIVED_FROM_SCHEMA,
    "n_iter_": lambda record: record["training_state"]["n_iter"],
    "t_": lambda record: record["training_state"]["n_samples_seen"],
    "loss_": lambda record: record["training_state"]["loss"],
    "loss_curve_": lambda record: record["training_state"]["losses"],
    "n_layers_": lambda record: len(record["network"]["architecture"]["layer_sizes"]),
    "n_outputs_": lambda record: record.dimensions["n_outputs"],
    "out_activation_": _derive_output_activation,
}

SCHEMAS = [
    TypeSchema(
        "neural_network.architecture",
        Shape,
        fields={
            "layer_sizes": Field("sizes", ListOf(Integer(1), min_length=2)),
            "activations": Field("transfers", ListOf(_ACTIVATION, "n_hidden_layers")),
            "is_classifier": Field("classifies", BOOL),
        },
        check=_check_architecture,
    ),
    TypeSchema(
        "neural_network.network",
        Network,
        fields={
            "architecture": Field(
                "shape", Nested("neural_network.architecture", "n_inputs", "n_outputs", "n_parameters")
            ),
            "parameters": Field("parameters", Array(np.float64, "n_parameters")),
        },
        check=lambda record: check_finite(record, "parameters"),
    ),
    TypeSchema(
        "neural_network.training_state",
        training.Record,
        fields={
            "generator": Field("generator", _GENERATOR),
            "optimizer_moments": Field("moments", NONE | Array(np.float32, None)),
            "n_steps": Field("steps", INTEGER),
            "n_samples_seen": Field("rows_seen", INTEGER),
            "n_iter": Field("iterations", INTEGER),
            "loss": Field("loss", FLOAT),
            "losses": Field("losses", ListOf(FLOAT)),
            "validation_losses": Field("validation_losses", ListOf(FLOAT)),
            "validation_scores": Field("validation_scores", ListOf(FLOAT)),
        },
    ),
    TypeSchema("MLPClassifier", MLPClassifier, _PARAMETERS, {**_FIELDS, **CLASSES_FIELD}, _DERIVED, check=_check_mlp),
    TypeSchema("MLPRegressor", MLPRegressor, (*_PARAMETERS, "loss"), _FIELDS, _DERIVED, check=_check_mlp),
]
