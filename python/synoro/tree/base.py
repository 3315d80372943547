"""What a tree and a forest share: reading rows, and answering from the leaves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from synoro.estimator import Estimator
from synoro.tables import Floats, Schema, Table
from synoro.tables.rows import native_to_predict
from synoro.tree.nodes import Woods


class TreeModel(Estimator):
    _schema: Schema
    _woods: Woods

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity. A nominal column has one value, for all its levels."""
        trees = self._fitted().trees
        total = np.zeros(self._schema.width)
        for tree in trees:
            splits, gains = tree.gains()
            np.add.at(total, tree.columns[splits], gains / (gains.sum() or 1.0))
        # Writing only the nonzero elements leaves the pages of a very wide array unallocated.
        total[np.flatnonzero(total)] /= total.sum() or 1.0
        return total

    def _takes_raw_tables(self) -> bool:
        return True

    def _fitted(self) -> Woods:
        if "_woods" not in self.__dict__:
            raise self._not_fitted()
        return self._woods

    def _native(self, X: Any) -> Table:
        self._fitted()
        return native_to_predict(self, X)

    def _means(self, X: Any) -> Floats:
        return self._fitted().means(self._native(X), self._threads)

    def _leaves(self, X: Any) -> NDArray[np.int64]:
        return self._fitted().leaves(self._native(X), self._threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class ByShares(ClassifierMixin, TreeModel):
    classes_: NDArray[Any]

    def predict_proba(self, X: Any) -> Floats:
        """The classes' shares of the training weight in each row's leaf, averaged over the trees."""
        return self._means(X)

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._means(X))

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._means(X).argmax(axis=1)
        return self.classes_[winners]


class ByMeans(RegressorMixin, TreeModel):
    def predict(self, X: Any) -> Floats:
        return self._means(X)[:, 0]
