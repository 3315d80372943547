"""Splits of a table, and the rows that each gives to a model."""

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from synoro._utils.introspection import get_sub_estimators
from synoro._utils.routing import fit_transform_steps, take_fit_params
from synoro.tables import copy_table, row_count, take_rows
from synoro.tables.arrays import with_rows_to_take

Rows: TypeAlias = NDArray[np.intp]


class Split:
    """Training and test rows. If training is on all the others, that is not stored, so n splits take O(n) memory."""

    __slots__ = "_train", "rows", "test"

    def __init__(self, train: Any, test: Any, rows: int) -> None:
        self.test, self.rows = _row_numbers(test, rows), rows
        self._train = None if train is None else _row_numbers(train, rows)
        if (
            self._train is not None
            and len(self._train) + len(self.test) == rows
            and np.array_equal(self._train, self._rest())
        ):
            self._train = None

    @classmethod
    def without(cls, row: int, rows: int) -> "Split":
        split = cls.__new__(cls)
        split._train, split.test, split.rows = None, np.array([row]), rows
        return split

    @property
    def overlaps(self) -> bool:
        return self._train is not None and bool(np.isin(self.test, self._train).any())

    @property
    def train(self) -> Rows:
        return self._rest() if self._train is None else self._train

    @property
    def train_size(self) -> int:
        return self.rows - len(self.test) if self._train is None else len(self._train)

    @property
    def trains_on_the_rest(self) -> bool:
        return self._train is None

    @property
    def leaves_one_out(self) -> bool:
        return self._train is None and len(self.test) == 1

    def _rest(self) -> Rows:
        is_left = np.ones(self.rows, bool)
        is_left[self.test] = False
        return np.flatnonzero(is_left)


def make_splits(index_pairs: Iterable[tuple[Any, Any]], row_count: int) -> list[Split]:
    return [Split(train_indices, test_indices, row_count) for train_indices, test_indices in index_pairs]


def _row_numbers(chosen: Any, rows: int) -> Rows:
    numbers = np.asarray(chosen)
    if numbers.dtype == bool and numbers.shape == (rows,):
        numbers = np.flatnonzero(numbers)
    if (
        numbers.ndim != 1
        or not len(numbers)
        or numbers.dtype.kind not in "iu"
        or not 0 <= numbers.min() <= numbers.max() < rows
    ):
        raise ValueError(f"Each side of a split must list at least one row, by numbers from 0 to {rows - 1}.")
    return numbers.astype(np.intp, copy=False)


@dataclass(eq=False)
class Data:
    """A table, its target, and parameters for `fit_estimator`. Those with a value for each row are split with it."""

    X: Any
    y: Any
    fit_params: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.X, self.y = with_rows_to_take(self.X), with_rows_to_take(self.y)
        self.rows = row_count(self.X)
        if self.y is not None and row_count(self.y) != self.rows:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: X has {self.rows} rows and y has {row_count(self.y)}."
            )

    def targets(self, rows: Rows) -> Any:
        return None if self.y is None else take_rows(self.y, rows)

    def params(self, rows: Rows) -> dict[str, Any]:
        return take_fit_params(self.fit_params, rows, self.rows)


class Fold:
    """One split's rows as a final estimator sees them: after a pipeline's leading steps, the `head`, if it has any."""

    def __init__(self, data: Data, split: Split, head: Any = None, pairwise: bool = False) -> None:
        self.data, self.train, self.test, self._pairwise = data, split.train, split.test, pairwise
        self.X_train, self.y_train, self.fit_params = (
            self.raw(self.train),
            data.targets(self.train),
            data.params(self.train),
        )
        self.head, self.head_time = None, 0.0
        if head is not None:
            started, self.head = perf_counter(), clone(head)
            self.X_train = fit_transform_steps(self.head.steps, self.X_train, self.y_train, self.fit_params)
            self.head_time = perf_counter() - started
        tested, started = self.raw(self.test), perf_counter()
        self.X_test = self._apply_head(tested)
        self.head_test_time, self.y_test = perf_counter() - started, data.targets(self.test)

    def copy(self) -> "Fold":
        """For a model that may write over its input."""
        fold = copy(self)
        fold.X_train = copy_table(self.X_train)
        fold.y_train = deepcopy(self.y_train)
        fold.X_test = copy_table(self.X_test)
        return fold

    def raw(self, rows: Rows) -> Any:
        """Some rows of the table. If it is a square of kernel values or distances, only against the training rows."""
        X = take_rows(self.data.X, rows)
        if not self._pairwise:
            return X
        X = np.asarray(X) if isinstance(X, list) else X
        if X.shape[1] != self.data.rows:
            raise ValueError("X should be a square matrix of kernel values or distances.")
        return _safe_indexing(X, self.train, axis=1)

    def seen(self, rows: Rows) -> Any:
        return self._apply_head(self.raw(rows))

    def _apply_head(self, X: Any) -> Any:
        # `Pipeline.transform` would report a stateless last step as not fitted.
        for transformer in () if self.head is None else get_sub_estimators(self.head):
            X = transformer.transform(X)
        return X
