"""Applying `groups` to the `cv` parameter of an estimator."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRequest

from synoro._utils import introspection
from synoro._utils.groups import check_groups, check_groups_are_separated, get_group_labels, is_user_defined
from synoro._utils.inner_splits import make_inner_splits, make_unsplittable_error
from synoro.tables import row_count


def get_splitter_groups(cv: Any, groups: Any) -> Any:
    """Returns the groups to pass to a splitter that the user chose, or None if it must not get them."""
    if is_user_defined(groups):
        return None if introspection.splitter_ignores_groups(cv) else get_group_labels(groups)
    return get_group_labels(groups) if introspection.splitter_requests_groups(cv) else None


@dataclass
class GroupedSplitter:
    """Replaces the `cv` of a third-party estimator, whose own folds would ignore `groups`."""

    cv: Any
    is_classification: bool

    @classmethod
    def for_estimator(cls, estimator: Any) -> Self:
        return cls(estimator.cv, is_classifier(estimator))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        return iter(self._make_splits(X, y, check_groups(groups, row_count(X))))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._make_splits(X, y, groups))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _make_splits(self, X: Any, y: Any, groups: Any) -> list[tuple[Any, Any]]:
        if not (self.cv is None or np.isscalar(self.cv)):
            splitter = check_cv(self.cv)
            splits = list(splitter.split(X, y, get_splitter_groups(self.cv, groups)))
            check_groups_are_separated(splits, groups)
            return splits
        splits = self._make_automatic_splits(X, y, groups)
        if splits:
            return splits
        if is_user_defined(groups):
            raise make_unsplittable_error(row_count(X), groups)
        if isinstance(self.cv, float):
            return self._make_automatic_splits(X, y, None)
        return list(check_cv(self.cv, y, classifier=self.is_classification).split(X, y))

    def _make_automatic_splits(self, X: Any, y: Any, groups: Any) -> list[tuple[Any, Any]]:
        """`cv` is a number of folds, or the fraction of one holdout."""
        is_stratified = self.is_classification and np.ndim(y) == 1
        targets = np.unique(y, return_inverse=True)[1] if is_stratified else np.zeros(row_count(X))
        is_fraction = isinstance(self.cv, float)
        splits = make_inner_splits(
            targets,
            is_classification=is_stratified,
            fold_count=check_cv(None if is_fraction else self.cv).get_n_splits(),
            holdout_fraction=self.cv if is_fraction else None,
            groups=groups,
        )
        # scikit-learn's estimators require that the folds test every row, and some that each fold tests every class.
        if not is_fraction and sum(len(split.test) for split in splits) < len(targets):
            return []
        class_counts = {len(np.unique(targets[indices])) for split in splits for indices in split}
        return list(splits) if len(class_counts) == 1 or groups is None or is_user_defined(groups) else []
