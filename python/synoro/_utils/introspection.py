"""What an estimator is made of and how it behaves.

synoro's estimators declare each property, through the members of `Estimator`. Other libraries' estimators cannot, so
they are probed, in this module only.
"""

from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter, signature
from typing import Any

import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from synoro.estimator import ColumnOrigin, Estimator, Explanation
from synoro.tables import Schema, TableEncoder

# A stronger penalty shrinks a logistic regression's probabilities toward the class frequencies.
MIN_CALIBRATED_C = 0.1

# In earlier versions, its `cv` is only a number of folds.
_TARGET_ENCODER_TAKES_SPLITS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)

_EXPLANATIONS_BY_MODULE = {
    "sklearn.dummy": Explanation.CONSTANT,
    "sklearn.linear_model": Explanation.COEFFICIENTS,
    "sklearn.tree": Explanation.RULES,
    "sklearn.naive_bayes": Explanation.EVIDENCE,
    "sklearn.neighbors": Explanation.NEIGHBORS,
}


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)


def is_synoro_class(value: Any) -> bool:
    """False for a user's subclass, which may override `fit` or `predict`."""
    return type(value).__module__.startswith("synoro.")


def get_sub_estimators(estimator: Any) -> list[Any]:
    """Returns the unfitted estimators among the parameters. A frozen estimator fits nothing, so it has none."""
    if isinstance(estimator, Estimator):
        values = [getattr(estimator, name) for name in estimator._sub_estimator_parameters]
    elif isinstance(estimator, FrozenEstimator):
        values = []
    else:
        values = list(_get_parameters(estimator).values())
    return list(_find_estimators(values))


def walk_estimators(estimator: Any) -> Iterator[Any]:
    """Yields `estimator` and every unfitted estimator nested in it, depth first."""
    yield estimator
    for sub_estimator in get_sub_estimators(estimator):
        yield from walk_estimators(sub_estimator)


def walk_third_party(estimator: Any) -> Iterator[Any]:
    """Like `walk_estimators`, but skips synoro's estimators and everything in them."""
    if not isinstance(estimator, Estimator):
        yield estimator
        for sub_estimator in get_sub_estimators(estimator):
            yield from walk_third_party(sub_estimator)


def get_delegate(estimator: Any) -> Any:
    """Returns the one estimator whose predictions `estimator` passes on (fitted, if `estimator` is), or None."""
    if isinstance(estimator, Estimator):
        return estimator._get_delegate()
    if isinstance(estimator, Pipeline):
        return estimator.steps[-1][1] if is_estimator(estimator.steps[-1][1]) else None
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if _is_third_party_search(estimator):
        return getattr(estimator, "best_estimator_", estimator.estimator)
    return None


def walk_prediction_path(estimator: Any) -> Iterator[Any]:
    """Yields the wrappers and pipeline steps that a row passes through, and last the estimator that predicts."""
    while estimator is not None:
        yield estimator
        if isinstance(estimator, Pipeline):
            for transformer in filter(is_estimator, dict(estimator.steps[:-1]).values()):
                yield from walk_prediction_path(transformer)
        estimator = get_delegate(estimator)


def get_final_estimator(estimator: Any) -> Any:
    """Returns the estimator that predicts, inside any pipelines, searches and single-model wrappers."""
    while (delegate := get_delegate(estimator)) is not None:
        estimator = delegate
    return estimator


def is_thread_safe(estimator: Any) -> bool:
    """Whether every predictor in `estimator` is synoro's, which release the GIL and share no random state."""
    if isinstance(estimator, Pipeline):
        return is_thread_safe(estimator.steps[-1][1])
    predictors = (part for part in get_sub_estimators(estimator) if hasattr(part, "predict"))
    return is_synoro_class(estimator) and all(map(is_thread_safe, predictors))


def preserves_input(estimator: Any) -> bool:
    """Whether `fit` and `predict` are known not to overwrite `X` or `y`."""
    return all(is_synoro_class(part) or type(part) is Pipeline for part in walk_estimators(estimator))


def splits_internally(estimator: Any) -> bool:
    """Whether `estimator` itself, as opposed to an estimator nested in it, holds out some of its training rows."""
    if isinstance(estimator, Estimator):
        return estimator._splits_internally()
    parameters = _get_parameters(estimator)
    # Gradient boosting has no `early_stopping` flag.
    if "early_stopping" not in parameters and parameters.get("n_iter_no_change") is not None:
        return True
    return has_cv_parameter(estimator) or any(
        parameters.get(name) is True for name in ("probability", "early_stopping", "oob_score")
    )


def disable_automatic_early_stopping(estimator: Any) -> None:
    """Sets `early_stopping="auto"`, which holds out rows of large tables only, to False at any depth, in place."""
    for part in walk_estimators(estimator):
        if _get_parameters(part).get("early_stopping") == "auto":
            part.set_params(early_stopping=False)


def get_uncalibrated_params(estimator: Any) -> dict[str, Any]:
    """Returns the parameters that skip the internal calibration of `estimator`, which does not reorder its scores."""
    return estimator._uncalibrated_params.copy() if isinstance(estimator, Estimator) else {}


def has_cv_parameter(estimator: Any) -> bool:
    """Whether a third-party estimator takes its splits from a `cv` parameter."""
    if isinstance(estimator, Estimator) or isinstance(_get_parameters(estimator).get("cv", ""), str):
        return False
    return _TARGET_ENCODER_TAKES_SPLITS or not isinstance(estimator, TargetEncoder)


def accepts_groups(estimator: Any) -> bool:
    """Whether `estimator` itself has splits that can follow `groups`."""
    if isinstance(estimator, Estimator):
        return estimator._splits_internally() and estimator._has_fit_parameter("groups")
    return has_cv_parameter(estimator) or has_fit_parameter(estimator, "groups")


def uses_groups(estimator: Any) -> bool:
    """Whether `groups` can affect `estimator` or an estimator nested in it."""
    return any(map(accepts_groups, walk_estimators(estimator)))


def excludes_synthetic_rows(estimator: Any) -> bool:
    """Whether the internal splits of `estimator`, if any, never hold out the rows that a resampler added."""
    if not splits_internally(estimator):
        return True
    return isinstance(estimator, Estimator) and estimator._excludes_synthetic_rows and accepts_groups(estimator)


def accepts_sample_weight(estimator: Any) -> bool:
    """Whether every predictor that `estimator` fits can be given `sample_weight`."""
    if isinstance(estimator, Estimator):
        return estimator._accepts_sample_weight()
    if isinstance(estimator, Pipeline):
        return accepts_sample_weight(estimator.steps[-1][1])
    if isinstance(estimator, FrozenEstimator) or has_fit_parameter(estimator, "sample_weight"):
        return True
    sub_estimators = get_sub_estimators(estimator)
    predictors = [part for part in sub_estimators if hasattr(part, "predict")]
    if not sub_estimators or not _accepts_keyword(estimator.fit, "sample_weight"):
        return False
    return all(map(accepts_sample_weight, predictors)) if predictors else is_metadata_router(estimator)


def transformer_accepts_sample_weight(transformer: Any) -> bool:
    method = getattr(transformer, "fit_transform", transformer.fit)
    return accepts_sample_weight(transformer) and _accepts_keyword(method, "sample_weight")


def scorer_accepts_sample_weight(scorer: Any) -> bool:
    # A scikit-learn scorer accepts any keyword, and passes it to its metric.
    return _accepts_keyword(getattr(scorer, "_score_func", scorer), "sample_weight")


def has_metadata_requests(estimator: Any) -> bool:
    return hasattr(estimator, "get_metadata_routing")


def is_metadata_router(estimator: Any) -> bool:
    """Whether `estimator` passes metadata to nested objects under scikit-learn's metadata routing."""
    try:
        # RidgeCV's routing recurses without end while routing is disabled.
        with sklearn.config_context(enable_metadata_routing=True):
            return isinstance(get_routing_for_object(estimator), MetadataRouter)
    except NotImplementedError:
        return False


def can_forward_groups(estimator: Any) -> bool:
    """Whether metadata routing can carry `groups` through a third-party meta-estimator."""
    from sklearn.ensemble import StackingClassifier, StackingRegressor

    # Stacking passes all metadata to its final estimator, requested or not.
    is_stacking = isinstance(estimator, (StackingClassifier, StackingRegressor))
    return is_metadata_router(estimator) and not is_stacking and not _has_sampler(estimator)


def splitter_requests_groups(cv: Any) -> bool:
    return is_synoro_class(cv) or bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def splitter_ignores_groups(cv: Any) -> bool:
    """Whether `cv` is known to ignore `groups`. A user's splitter may use them without requesting them."""
    return type(cv).__module__.startswith("sklearn.") and not splitter_requests_groups(cv)


def has_calibrated_probabilities(estimator: Any) -> bool:
    """Whether `predict_proba` is known to estimate probabilities for the class frequencies of the training rows.

    A search answers for its best estimator, and so is False until it is fitted.
    """
    if not hasattr(estimator, "predict_proba"):
        return False
    if isinstance(estimator, Estimator):
        return estimator._has_calibrated_probabilities()
    if _has_sampler(estimator) or (_is_third_party_search(estimator) and not hasattr(estimator, "best_estimator_")):
        return False
    delegate = get_delegate(estimator)
    return _is_calibrated_third_party(estimator) if delegate is None else has_calibrated_probabilities(delegate)


def predict_out_of_bag(estimator: Any, X: Any) -> Any:
    """Returns held-out probabilities for the training table `X`, if `estimator` has them without a further fit."""
    return estimator._predict_out_of_bag(X) if is_synoro_class(estimator) else None


def has_decision_costs(estimator: Any) -> bool:
    """Whether `estimator`, or an estimator nested in it, predicts by costs that its probabilities do not reflect."""
    return any(isinstance(part, Estimator) and part._get_decision_costs() for part in walk_estimators(estimator))


def has_pairwise_decision_function(estimator: Any) -> bool:
    """Whether a fitted classifier's `decision_function` has a column for each pair of classes.

    With three classes, the shape of the output does not show this.
    """
    final_estimator = get_final_estimator(estimator)
    if isinstance(final_estimator, Estimator):
        return final_estimator._has_pairwise_decision_function()
    return getattr(final_estimator, "decision_function_shape", None) == "ovo" and len(final_estimator.classes_) > 2


def takes_raw_tables(estimator: Any) -> bool:
    """Whether `estimator` needs no encoding or scaling. A pipeline in it is the user's own preprocessing."""
    parts = list(walk_estimators(estimator))
    if any(isinstance(part, (Pipeline, FrozenEstimator)) for part in parts):
        return True
    return all(isinstance(part, Estimator) and part._takes_raw_tables() for part in parts)


def selects_columns(estimator: Any) -> bool:
    """Whether `estimator` may refer to columns by name or position, and so needs the table unchanged."""
    from sklearn.compose import ColumnTransformer

    selecting_classes = ColumnTransformer, FunctionTransformer, FrozenEstimator
    return any(isinstance(part, selecting_classes) for part in walk_estimators(estimator))


def has_imputer(estimator: Any) -> bool:
    """Whether `estimator` has a step that may fill missing values."""
    # scikit-learn's imputers share no public base class. All of them have this parameter.
    return selects_columns(estimator) or any(
        isinstance(part, TableEncoder) or "missing_values" in _get_parameters(part)
        for part in walk_estimators(estimator)
    )


def get_neighbor_count(estimator: Any) -> int:
    """Returns the largest `n_neighbors` in `estimator`, which is the fewest rows that it can be fitted on."""
    return max(_get_parameters(part).get("n_neighbors") or 1 for part in walk_estimators(estimator))


def get_explanation(estimator: Any) -> Explanation:
    """Returns how far the estimator that predicts can be interpreted."""
    final_estimator = get_final_estimator(estimator)
    if isinstance(final_estimator, Estimator):
        return final_estimator._explanation
    module_path = ".".join(type(final_estimator).__module__.split(".")[:2])
    if module_path == "sklearn.svm" and "kernel" not in _get_parameters(final_estimator):
        return Explanation.COEFFICIENTS
    return _EXPLANATIONS_BY_MODULE.get(module_path, Explanation.IMPORTANCES)


def has_rules(estimator: Any) -> bool:
    """Whether the estimator that predicts is one of synoro's that can be printed as rules."""
    final_estimator = get_final_estimator(estimator)
    return isinstance(final_estimator, Estimator) and final_estimator._explanation is Explanation.RULES


def postprocesses_predictions(estimator: Any) -> bool:
    """Whether `estimator` computes new predictions from the output of its delegate, `model_`."""
    return isinstance(estimator, Estimator) and estimator._postprocesses_predictions


def get_column_origin(step: Any, index: int) -> ColumnOrigin | None:
    """Returns the origin of column `index` of a fitted step's output, or None if the step changes no column."""
    if isinstance(step, Estimator):
        return step._get_column_origin(index)
    if get_delegate(step) is not None:
        return None
    scaling = _get_column_scaling(step, index)
    if scaling is None:
        return ColumnOrigin(None, f"{type(step).__name__}[{index}]")
    name = step.feature_names_in_[index] if hasattr(step, "feature_names_in_") else f"x{index}"
    return ColumnOrigin(index, name, scaling=scaling)


def get_input_schema(estimator: Any) -> Schema | None:
    """Returns the columns that a fitted estimator reads from the user's table, if they are known."""
    for part in walk_prediction_path(estimator):
        if isinstance(part, Estimator) and (schema := part._get_input_schema()) is not None:
            return schema
        if "feature_names_in_" in vars(part):
            # Column types come from a nested estimator only if it was fitted on exactly these columns.
            names = tuple(part.feature_names_in_)
            nested_schemas = map(get_input_schema, _get_fitted_sub_estimators(part)[:1])
            matching_schemas = (schema for schema in nested_schemas if schema and schema.names == names)
            return next(matching_schemas, Schema(len(names), names))
    return None


def _get_fitted_sub_estimators(estimator: Any) -> list[Any]:
    if isinstance(estimator, Estimator):
        return estimator._get_fitted_sub_estimators()
    return list(_find_estimators(getattr(estimator, "estimators_", [])))


def _get_column_scaling(step: Any, index: int) -> Callable[[Any], Any] | None:
    """Returns the function that one of scikit-learn's scalers applies to a column, in the same order of operations."""
    from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

    if type(step) is MinMaxScaler:
        return lambda values: values * step.scale_[index] + step.min_[index]
    if type(step) is StandardScaler:
        center = step.mean_[index] if step.with_mean else 0.0
    elif type(step) is RobustScaler:
        center = step.center_[index] if step.with_centering else 0.0
    elif type(step) is MaxAbsScaler:
        center = 0.0
    else:
        return None
    scale = 1.0 if step.scale_ is None else step.scale_[index]
    return lambda values: (values - center) / scale


def _get_parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=False) if is_estimator(estimator) else {}


def _find_estimators(value: Any) -> Iterator[Any]:
    """Yields the estimators in `value`, which may nest lists, tuples and mappings."""
    if isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _find_estimators(item)
    elif is_estimator(value):
        yield value


def _is_calibrated_third_party(estimator: Any) -> bool:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

    if isinstance(estimator, (LogisticRegression, LogisticRegressionCV)):
        return estimator.class_weight is None and getattr(estimator, "C", 1.0) >= MIN_CALIBRATED_C
    return isinstance(estimator, CalibratedClassifierCV)


def _is_third_party_search(estimator: Any) -> bool:
    # scikit-learn's searches share no public base class.
    return {"estimator", "cv", "refit", "error_score"} <= _get_parameters(estimator).keys()


def _has_sampler(estimator: Any) -> bool:
    """Whether `estimator` is a pipeline with one of imbalanced-learn's steps, which change the rows."""
    return any(hasattr(part, "fit_resample") for part in get_sub_estimators(estimator))


def _accepts_keyword(function: Any, name: str) -> bool:
    parameters = signature(function).parameters
    return name in parameters or any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
