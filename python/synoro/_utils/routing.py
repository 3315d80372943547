"""Routing `sample_weight`, `groups` and other fit parameters to every step, scorer and inner splitter.

Fit parameters travel under their plain names, in a dict, until `fit_estimator` turns them into the keywords of one
estimator. By default `sample_weight` goes to everything that accepts it, and `groups` to everything that splits. With
scikit-learn's metadata routing enabled, a request that the user has set overrides that default.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.pipeline import Pipeline

from synoro._utils import introspection
from synoro._utils.groups import annotate_groups, get_group_labels, has_synthetic_rows, is_user_defined
from synoro._utils.metadata_requests import (
    follow_requests,
    has_explicit_request,
    is_routing_enabled,
    request_sample_weight,
    set_params_temporarily,
)
from synoro._utils.splitters import GroupedSplitter
from synoro.estimator import Estimator
from synoro.tables import row_count, take_rows

FitParams = Mapping[str, Any]


def route_fit_params(
    estimator: Any, *, sample_weight: Any = None, groups: Any = None, groups_are_inferred: bool = False
) -> dict[str, Any]:
    """Returns the fit parameters that `estimator` needs, to pass to `fit_estimator` or `Data`, but not to its `fit`.

    Groups that the user gave are honored or rejected by every inner split. Inferred groups reach every split that
    chooses its own folds, are withheld from a splitter that does not request them, and never cause an error.
    """
    fit_params = {}
    if sample_weight is not None:
        check_sample_weight_support(estimator)
        fit_params["sample_weight"] = sample_weight
    if groups is not None and introspection.uses_groups(estimator):
        if groups_are_inferred:
            groups = annotate_groups(groups, len(groups), are_inferred=True)
        fit_params["groups"] = np.asarray(groups)
    return fit_params


def check_sample_weight_support(estimator: Any) -> None:
    """Raises if a predictor would ignore `sample_weight`, unless the user's metadata requests say where it goes."""
    if introspection.accepts_sample_weight(estimator):
        return
    leaves = [part for part in introspection.walk_estimators(estimator) if not introspection.get_sub_estimators(part)]
    if is_routing_enabled() and any(has_explicit_request(leaf, "fit", "sample_weight") for leaf in leaves):
        return
    predictors = (leaf for leaf in leaves if hasattr(leaf, "predict"))
    unweighted = next((leaf for leaf in predictors if not introspection.accepts_sample_weight(leaf)), estimator)
    raise ValueError(
        f"{type(unweighted).__name__} takes no sample_weight. Omit sample_weight, or replace the estimator that does "
        "not support sample weights."
    )


def applies_sample_weight(estimator: Any) -> bool:
    """Whether `sample_weight` reaches every predictor in `estimator`, so that weights can replace copies of rows."""
    if not introspection.accepts_sample_weight(estimator):
        return False
    if not is_routing_enabled():
        return True
    return all(
        "sample_weight" in follow_requests(part, "fit", {"sample_weight": 1.0})
        for part in introspection.walk_estimators(estimator)
        if hasattr(part, "predict") and has_explicit_request(part, "fit", "sample_weight")
    )


def take_fit_params(fit_params: FitParams, row_indices: NDArray[np.intp], total_row_count: int) -> dict[str, Any]:
    """Returns the fit parameters for some rows. A value is indexed if it has an entry for each row."""

    def has_entry_per_row(value: Any) -> bool:
        is_sequence = getattr(value, "shape", None) or isinstance(value, (list, tuple))
        return bool(is_sequence) and row_count(value) == total_row_count

    return {
        name: take_rows(value, row_indices) if has_entry_per_row(value) else value for name, value in fit_params.items()
    }


def fit_estimator(estimator: Any, X: Any, y: Any, fit_params: FitParams) -> Any:
    """Fits `estimator` in place, routing `fit_params` through any nesting, and returns it."""
    _call_fit_method(estimator, "fit", X, y, fit_params)
    return estimator


def fit_transform_steps(steps: list[tuple[str, Any]], X: Any, y: Any, fit_params: FitParams) -> Any:
    """Fits a pipeline's transformers in place, and returns the transformed `X`."""
    for step_name, transformer in steps:
        if transformer not in (None, "passthrough"):
            step_params = get_step_params(step_name, transformer, fit_params, is_transformer=True)
            if hasattr(transformer, "fit_transform"):
                X = _call_fit_method(transformer, "fit_transform", X, y, step_params)
            else:
                X = fit_estimator(transformer, X, y, step_params).transform(X)
    return X


def get_step_params(step_name: str, step: Any, fit_params: FitParams, *, is_transformer: bool) -> dict[str, Any]:
    """Returns the fit parameters of one pipeline step: the shared ones, and those named `step_name__parameter`."""
    step_params = {name: value for name, value in fit_params.items() if "__" not in name}
    if is_transformer and not _follows_requests(step):
        step_params = {name: value for name, value in step_params.items() if name in ("sample_weight", "groups")}
        if "sample_weight" in step_params and not introspection.transformer_accepts_sample_weight(step):
            del step_params["sample_weight"]
    prefix = f"{step_name}__"
    return step_params | {name[len(prefix) :]: value for name, value in fit_params.items() if name.startswith(prefix)}


def check_step_names(pipeline: Pipeline, fit_params: FitParams) -> None:
    for name in fit_params:
        if "__" in name and name.partition("__")[0] not in pipeline.named_steps:
            raise ValueError(f"The fit parameter {name!r} names no step. The steps are {list(pipeline.named_steps)}.")


def get_fit_keywords(estimator: Any, fit_params: FitParams) -> dict[str, Any]:
    """Returns the keywords for the `fit` of a synoro estimator, or of one that does not route metadata."""
    keywords = dict(fit_params)
    if _follows_requests(estimator):
        keywords = _get_requested_keywords(estimator, keywords)
    groups = keywords.pop("groups", None)
    if groups is None:
        return keywords
    if isinstance(estimator, Estimator):
        if estimator._has_fit_parameter("groups") and introspection.uses_groups(estimator):
            keywords["groups"] = groups
    elif is_user_defined(groups) and introspection.accepts_groups(estimator):
        keywords["groups"] = get_group_labels(groups)
    return keywords


def get_score_keywords(scorer: Any, consumer: Any, fit_params: FitParams) -> dict[str, Any]:
    """Returns the keywords for a call of `scorer` on the rows of `fit_params`. `consumer` holds its requests."""
    keywords = {}
    if is_routing_enabled():
        keywords = follow_requests(consumer, "score", fit_params)
        if has_explicit_request(consumer, "score", "sample_weight"):
            return keywords
    if "sample_weight" in fit_params and introspection.scorer_accepts_sample_weight(scorer):
        keywords["sample_weight"] = fit_params["sample_weight"]
    return keywords


def _get_requested_keywords(estimator: Any, fit_params: FitParams) -> dict[str, Any]:
    """A name of the form `step__parameter` is passed on, for `estimator` to use or reject."""
    prefixed_params = {name: value for name, value in fit_params.items() if "__" in name}
    return follow_requests(estimator, "fit", fit_params) | prefixed_params


def _follows_requests(estimator: Any) -> bool:
    return is_routing_enabled() and introspection.has_metadata_requests(estimator)


def _call_fit_method(estimator: Any, method_name: str, X: Any, y: Any, fit_params: FitParams) -> Any:
    if not fit_params:
        return getattr(estimator, method_name)(X, y)
    if isinstance(estimator, Estimator):
        return getattr(estimator, method_name)(X, y, **get_fit_keywords(estimator, fit_params))
    if type(estimator) is Pipeline and estimator.transform_input is None:
        return _fit_pipeline(estimator, method_name, X, y, fit_params)
    return _fit_third_party(estimator, method_name, X, y, fit_params)


def _fit_pipeline(pipeline: Pipeline, method_name: str, X: Any, y: Any, fit_params: FitParams) -> Any:
    """`Pipeline.fit` takes different keywords with and without metadata routing, so the steps are fitted here."""
    check_step_names(pipeline, fit_params)
    final_name, final_step = pipeline.steps[-1]
    if method_name == "fit_transform" or final_step in (None, "passthrough"):
        return fit_transform_steps(pipeline.steps, X, y, fit_params)
    X = fit_transform_steps(pipeline.steps[:-1], X, y, fit_params)
    return fit_estimator(final_step, X, y, get_step_params(final_name, final_step, fit_params, is_transformer=False))


def _fit_third_party(estimator: Any, method_name: str, X: Any, y: Any, fit_params: FitParams) -> Any:
    """Splits by `groups` through the `cv` parameter, and reaches nested estimators through metadata routing."""
    fit_params = dict(fit_params)
    groups = fit_params.get("groups")
    sub_estimators = introspection.get_sub_estimators(estimator)
    with ExitStack() as stack:
        if groups is not None and introspection.has_cv_parameter(estimator):
            splits = list(GroupedSplitter.for_estimator(estimator).split(X, y, groups))
            stack.enter_context(set_params_temporarily(estimator, cv=splits))
            del fit_params["groups"]
        if groups is not None and any(map(introspection.uses_groups, sub_estimators)):
            fit_params.pop("groups", None)
            if _forward_groups(estimator, groups, stack):
                fit_params["groups"] = groups
        # Without metadata routing, any other name is a keyword that the user chose for this estimator.
        has_only_metadata = is_routing_enabled() or fit_params.keys() <= {"sample_weight", "groups"}
        if fit_params and has_only_metadata and sub_estimators and introspection.is_metadata_router(estimator):
            stack.enter_context(config_context(enable_metadata_routing=True))
            if "sample_weight" in fit_params:
                request_sample_weight(estimator, stack)
            keywords = _get_requested_keywords(estimator, fit_params)
        else:
            keywords = get_fit_keywords(estimator, fit_params)
        return getattr(estimator, method_name)(X, y, **keywords)


def _forward_groups(meta_estimator: Any, groups: Any, stack: ExitStack) -> bool:
    """Makes the splits nested in a third-party meta-estimator request `groups`. Returns whether they can get them."""
    nested_parts = [part for part in introspection.walk_third_party(meta_estimator) if introspection.uses_groups(part)]
    is_reachable = all(map(introspection.can_forward_groups, nested_parts))
    if is_reachable:
        for part in filter(introspection.has_cv_parameter, nested_parts[1:]):
            stack.enter_context(set_params_temporarily(part, cv=GroupedSplitter.for_estimator(part)))
    elif is_user_defined(groups) or has_synthetic_rows(groups):
        raise ValueError(
            f"{type(meta_estimator).__name__} cannot pass groups to the estimators in it that hold out rows, so their "
            "splits would leak. Use synoro's meta-estimator of the same kind, or estimators that do not split."
        )
    return is_reachable
