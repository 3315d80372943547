"""Reading and completing scikit-learn's metadata requests."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from synoro._utils import introspection


def is_routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def follow_requests(consumer: Any, method_name: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keywords that `consumer` requests for a method. A request that is not set counts as True."""
    try:
        return _route(consumer, method_name, metadata)
    except UnsetMetadataPassedError as error:
        unset_metadata = error.unrequested_params
    other_metadata = {name: value for name, value in metadata.items() if name not in unset_metadata}
    return follow_requests(consumer, method_name, other_metadata) | unset_metadata


def has_explicit_request(consumer: Any, method_name: str, name: str) -> bool:
    """Whether `consumer`, or an object that it routes to, sets its request for `name` to True, False or an alias."""
    return any(request is not None for request in _list_requests(get_routing_for_object(consumer), method_name, name))


def build_router(estimator: Any, consumers: Mapping[str, tuple[Any, str]]) -> MetadataRouter:
    """Returns the routing of a meta-estimator whose `fit` calls one method of each named consumer."""
    router = MetadataRouter(owner=type(estimator).__name__).add_self_request(estimator)
    for name, (consumer, method_name) in consumers.items():
        router.add(method_mapping=MethodMapping().add(caller="fit", callee=method_name), **{name: consumer})
    return router


def check_extra_params(estimator: Any, params: Mapping[str, Any]) -> None:
    """Raises unless metadata routing is enabled and some object in `estimator` requests each of `params`."""
    if not params:
        return
    requested_names = get_routing_for_object(estimator).consumes("fit", params) if is_routing_enabled() else set()
    if unknown_names := sorted(params.keys() - requested_names):
        raise TypeError(
            f"{type(estimator).__name__}.fit got unexpected arguments {unknown_names}. To pass them to a nested "
            "estimator, enable scikit-learn's metadata routing and request them with its set_fit_request."
        )


def request_sample_weight(meta_estimator: Any, stack: ExitStack) -> None:
    """Sets the unset requests for `sample_weight` in a third-party meta-estimator, which would otherwise raise."""
    for part in introspection.walk_estimators(meta_estimator):
        for method_name in "fit", "score":
            if _has_unset_request(part, method_name):
                getattr(part, f"set_{method_name}_request")(sample_weight=True)
    for part in introspection.walk_third_party(meta_estimator):
        if scoring := part.get_params(deep=False).get("scoring"):
            stack.enter_context(set_params_temporarily(part, scoring=_make_weighted_scoring(scoring)))


@contextmanager
def set_params_temporarily(estimator: Any, **params: Any) -> Iterator[None]:
    """Restores the user's parameters afterwards, so that a clone of the fitted estimator suits other rows."""
    original_params = estimator.get_params(deep=False)
    estimator.set_params(**params)
    try:
        yield
    finally:
        estimator.set_params(**{name: original_params[name] for name in params})


def _make_weighted_scoring(scoring: Any) -> Any:
    if isinstance(scoring, Mapping):
        return {name: _make_weighted_scoring(scorer) for name, scorer in scoring.items()}
    if isinstance(scoring, (list, tuple, set)):
        return {name: _make_weighted_scoring(name) for name in scoring}
    scorer = get_scorer(scoring)
    can_request = hasattr(scorer, "set_score_request") and introspection.scorer_accepts_sample_weight(scorer)
    if can_request and not has_explicit_request(scorer, "score", "sample_weight"):
        return deepcopy(scorer).set_score_request(sample_weight=True)
    return scorer


def _has_unset_request(consumer: Any, method_name: str) -> bool:
    try:
        _route(consumer, method_name, {"sample_weight": 1.0})
    except UnsetMetadataPassedError:
        return True
    return False


def _route(consumer: Any, method_name: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    mapping = MethodMapping().add(caller=method_name, callee=method_name)
    router = MetadataRouter(owner="synoro").add(consumer=consumer, method_mapping=mapping)
    return dict(router.route_params(caller=method_name, params=metadata)["consumer"][method_name])


def _list_requests(routing: Any, method_name: str, name: str) -> Iterator[Any]:
    if isinstance(routing, MetadataRouter):
        for _, (mapping, nested_routing) in routing:
            for callee in (pair.callee for pair in mapping if pair.caller == method_name):
                yield from _list_requests(nested_routing, callee, name)
    else:
        yield getattr(routing, method_name).requests.get(name)
