"""Classification and regression by the k nearest neighbours."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from synoro import _core
from synoro.estimator import Explanation
from synoro.neighbors.base import BaseNeighbors
from synoro.neighbors.distances import MIXED
from synoro.neighbors.feature_weights import quantile_bins
from synoro.neighbors.index import DistanceFunction, RowNumbers
from synoro.neighbors.sharing import NeighborSharing, SharedQuery
from synoro.neighbors.votes import WEIGHTING, Weighting, mean_target, vote_weights
from synoro.parameters import Rule
from synoro.resampling import Sharing
from synoro.tables import Floats, batches, class_labels, numeric_targets, target_columns
from synoro.tables.rows import native_to_fit

if TYPE_CHECKING:
    import pandas as pd

# For HVDM and learned weights, a quantity is cut into this many classes.
_TARGET_BINS = 5

Readout = Callable[[int, RowNumbers, Floats | None], NDArray[Any]]
"""Gives one output's result from the neighbours and their votes."""


class BasePredictor(MultiOutputMixin, BaseNeighbors):
    _rules: ClassVar[Mapping[str, Rule]] = {**BaseNeighbors._rules, "weights": WEIGHTING}
    _explanation = Explanation.NEIGHBORS

    weights: Weighting
    outputs_2d_: bool
    _tally_width: int
    _shared_query: SharedQuery | None = None
    _targets: list[NDArray[Any]]  # for each output, each training row's value or the place of its class

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: str | DistanceFunction = "auto",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        feature_weights: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Index the rows of `X`, and keep their targets `y`, of shape (rows,) or (rows, outputs)."""
        with self._fitting():
            self.__dict__.pop("_shared_query", None)
            native = native_to_fit(self, X)
            self._keep_targets(y, native.shape[0])
            self._build(native, self._training_classes)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The prediction for each row. With `X=None`, that for each training row from the others."""
        outputs = self._read_out(X, self._prediction)
        return np.column_stack(outputs) if self.outputs_2d_ else outputs[0]

    def explain(self, X: Any) -> "pd.DataFrame":
        """Why each row gets its prediction: a frame with a line for each of its neighbours.

        The columns are `row` and `neighbor` (positions in `X` and in the training table), `rank` (from 1), `distance`,
        `target`, `vote` (the neighbour's share) and `prediction`. With several outputs there are `target_0`,
        `prediction_0` and so on.
        """
        import pandas as pd

        distances, neighbors = self._nearest(self._native(X))
        votes, (rows, k) = vote_weights(distances, self.weights), neighbors.shape
        suffixes = [f"_{output}" for output in range(len(self._targets))] if self.outputs_2d_ else [""]
        return pd.DataFrame(
            {
                "row": np.arange(rows).repeat(k),
                "rank": np.tile(np.arange(1, k + 1), rows),
                "neighbor": neighbors.ravel(),
                "distance": distances.ravel(),
                **{f"target{end}": self._target(at, neighbors.ravel()) for at, end in enumerate(suffixes)},
                "vote": 1 / k if votes is None else (votes / votes.sum(axis=1, keepdims=True)).ravel(),
                **{
                    f"prediction{end}": self._prediction(at, neighbors, votes).repeat(k)
                    for at, end in enumerate(suffixes)
                },
            }
        )

    def _read_out(self, X: Any, readout: Readout) -> list[NDArray[Any]]:
        results = []
        for distances, neighbors in self._batches_of_neighbors(X):
            votes = vote_weights(distances, self.weights)
            results.append([readout(output, neighbors, votes) for output in range(len(self._targets))])
        return results[0] if len(results) == 1 else [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _batches_of_neighbors(self, X: Any) -> Iterator[tuple[Floats, RowNumbers]]:
        shared = self._shared_query
        if shared and X is not None and X is shared.rows and (k := self._checked_k(None, False)) <= shared.k:
            shared.found = shared.found or self._nearest(self._native(X), shared.k)
            yield from zip(*(batches(part[:, :k], self._tally_width) for part in shared.found), strict=True)
            return
        native = self._native(X)
        k = self._checked_k(None, native is None)
        for batch in [None] if native is None else batches(native, k + self._tally_width, self._index.check):
            yield self._index.nearest(batch, k, self._threads)

    def _takes_raw_tables(self) -> bool:
        return self.metric in MIXED

    def _sharing(self) -> type[Sharing]:
        return NeighborSharing

    def _training_classes(self) -> NDArray[np.integer]:
        if len(self._targets) > 1:
            raise ValueError("HVDM and learned feature weights need a target of one column.")
        return self._targets[0]

    def _keep_targets(self, y: Any, rows: int) -> None:
        """Sets `_targets`, `outputs_2d_` and `_tally_width`, the values that a row's vote takes to count."""
        raise NotImplementedError

    def _target(self, output: int, rows: RowNumbers) -> NDArray[Any]:
        return self._targets[output][rows]

    def _prediction(self, output: int, neighbors: RowNumbers, votes: Floats | None) -> NDArray[Any]:
        raise NotImplementedError


class KNeighborsClassifier(ClassifierMixin, BasePredictor):
    """A vote among the k nearest training rows, with the parameters and fitted attributes of scikit-learn's.

    Parameters
    ----------
    n_neighbors : int
    weights : "uniform", "distance" or a callable
        Each neighbour's vote: 1, or 1/distance, or what the callable makes of an array of distances. With
        "distance", any neighbours at distance zero share the whole vote. The first class wins an exact tie.

    The other parameters, and the attributes, are those of `NearestNeighbors`.
    """

    @property
    def classes_(self) -> Any:
        """The labels; with several outputs, a list of arrays. Assigning new labels renames the predictions."""
        if "_classes" not in self.__dict__:
            raise self._not_fitted()
        return self._classes if self.outputs_2d_ else self._classes[0]

    @classes_.setter
    def classes_(self, labels: Any) -> None:
        classes = [np.asarray(output_labels) for output_labels in (labels if self.outputs_2d_ else [labels])]
        if [array.shape for array in classes] != [array.shape for array in self._classes]:
            raise ValueError(f"classes_ must have one label for each of {self.classes_!r}. Got {labels!r}.")
        self._classes: list[NDArray[Any]] = classes

    def predict_proba(self, X: Any) -> Floats | list[Floats]:
        """Each class's share of the vote, of shape (rows, classes); with several outputs, a list of those."""
        outputs = self._read_out(X, self._shares)
        return outputs if self.outputs_2d_ else outputs[0]

    def _keep_targets(self, y: Any, rows: int) -> None:
        outputs = [class_labels(column, rows) for column in target_columns(y)]
        self._classes, self._targets = [classes for classes, _ in outputs], [labels for _, labels in outputs]
        self.outputs_2d_, self._tally_width = len(outputs) > 1, max(map(len, self._classes))

    def _target(self, output: int, rows: RowNumbers) -> NDArray[Any]:
        return self._classes[output][super()._target(output, rows)]

    def _shares(self, output: int, neighbors: RowNumbers, votes: Floats | None) -> Floats:
        return _core.class_shares(self._targets[output], len(self._classes[output]), neighbors, votes)

    def _prediction(self, output: int, neighbors: RowNumbers, votes: Floats | None) -> NDArray[Any]:
        return self._classes[output].take(self._shares(output, neighbors, votes).argmax(axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsRegressor(RegressorMixin, BasePredictor):
    """The mean target of the k nearest training rows. The parameters are those of `KNeighborsClassifier`."""

    def _keep_targets(self, y: Any, rows: int) -> None:
        columns = target_columns(y, least=1)
        self._targets = [numeric_targets(column, rows).copy() for column in columns]
        self.outputs_2d_, self._tally_width = np.asarray(y).ndim == 2 or sparse.issparse(y), 1

    def _training_classes(self) -> NDArray[np.integer]:
        return quantile_bins(super()._training_classes().astype(np.float64), _TARGET_BINS)

    def _prediction(self, output: int, neighbors: RowNumbers, votes: Floats | None) -> Floats:
        return mean_target(self._targets[output].take(neighbors), votes)
