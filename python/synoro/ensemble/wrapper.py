"""What estimators that hand their rows to others share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags

from synoro._utils.groups import check_groups
from synoro._utils.introspection import accepts_sample_weight, get_sub_estimators, has_decision_costs, is_estimator
from synoro._utils.metadata_requests import build_router, check_extra_params
from synoro._utils.routing import check_sample_weight_support
from synoro.ensemble._member_edits import check_member_indices, is_unedited
from synoro.estimator import Estimator
from synoro.parameters import Rule
from synoro.tables import Floats, class_labels, forget_columns, row_count, row_weights
from synoro.tables.arrays import with_rows_to_take
from synoro.tables.sources import source_of

MODEL = Rule("an estimator", is_estimator)


class Wrapper(Estimator):
    """The rows go on as they came, so the members may be pipelines that pick columns by name or read text."""

    classes_: NDArray[Any]
    _marker = "estimators_"
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "sample_weight": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"sample_weight": True}

    def get_metadata_routing(self) -> Any:
        sub_estimators = enumerate(get_sub_estimators(self))
        return build_router(self, {f"estimator_{index}": (estimator, "fit") for index, estimator in sub_estimators})

    def _inner(self) -> Sequence[Any]:
        """The unfitted estimators that see the rows."""
        raise NotImplementedError

    def _takes_raw_tables(self) -> bool:
        return True

    def _accepts_sample_weight(self) -> bool:
        return super()._accepts_sample_weight() and all(map(accepts_sample_weight, self._inner()))

    def _get_fitted_sub_estimators(self) -> list[Any]:
        return list(self.estimators_) if hasattr(self, "estimators_") else super()._get_fitted_sub_estimators()

    def _collect_fit_params(
        self, row_count: int, sample_weight: Floats | None, groups: Any, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Returns the checked arguments of `fit` that go to the sub-estimators, without those that are None."""
        check_extra_params(self, params)
        fit_params = dict(params)
        if sample_weight is not None:
            check_sample_weight_support(self)
            fit_params["sample_weight"] = sample_weight
        if groups is not None:
            fit_params["groups"] = check_groups(groups, row_count)
        return fit_params

    def _require_fit(self) -> None:
        if self._marker not in self.__dict__:
            raise self._not_fitted()
        self._check_member_edits()

    def _set_members(self, members: list[Any]) -> None:
        self.estimators_ = members
        self._fitted_members = tuple(members)

    def _check_member_edits(self) -> None:
        """Raises for an edit to `estimators_` that cannot take effect."""
        if "_fitted_members" not in self.__dict__ or is_unedited(self.estimators_, self._fitted_members):
            return
        if not (len(self.estimators_) and self._has_interchangeable_members()):
            check_member_indices(self.estimators_, self._fitted_members)

    def _has_interchangeable_members(self) -> bool:
        """Whether predictions depend on no data that is stored by a member's index."""
        return False

    def _note_columns(self, X: Any) -> Any:
        """Remember the columns, and give `X` in a form whose rows can be taken."""
        X = indexable(X)
        forget_columns(self)
        shape = X.shape if hasattr(X, "shape") else np.shape(np.array(X[:1], object))
        if len(shape) == 2:
            self.n_features_in_ = shape[1]
        if (names := column_names(X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        return X

    def _read_classes(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, NDArray[np.uint32], Floats | None]:
        """`X`, each row's place among `classes_`, and the checked weights if there are any."""
        for model in self._inner():
            if not is_classifier(model):
                raise ValueError(f"The estimator {type(model).__name__} should be a classifier.")
        X = self._note_columns(X)
        rows = rows_in(X)
        self.classes_, labels = class_labels(y, rows)
        return X, labels, None if sample_weight is None else row_weights(sample_weight, rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        try:
            inner = [get_tags(model).input_tags for model in self._inner()]
        except (AttributeError, TypeError, ValueError):  # The fit will name the parameter.
            return tags
        for name in "sparse", "allow_nan":
            setattr(tags.input_tags, name, all(getattr(each, name) for each in inner))
        tags.input_tags.pairwise = any(each.pairwise for each in inner)
        return tags


def refuse_costs(models: Sequence[Any], user: str, remedy: str = "") -> None:
    """For a wrapper that decides from its members' probabilities, which know nothing of their costs."""
    if any(map(has_decision_costs, models)):
        raise ValueError(f"{user} would ignore a member's costs. Put CostSensitiveClassifier outermost{remedy}.")


def indexable(X: Any) -> Any:
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        raise ValueError("X must be a table. Make a data frame of it, as pandas.DataFrame does.")
    return with_rows_to_take(X)


def rows_in(X: Any) -> int:
    if not (rows := row_count(X)):
        raise ValueError("X has 0 sample(s), while a minimum of 1 is required.")
    return rows


def column_names(X: Any) -> tuple[Any, ...] | None:
    """Those of a frame."""
    is_frame = hasattr(X, "columns") or hasattr(X, "column_names")
    source = source_of(X) if is_frame else None
    return source.labels if source else None
