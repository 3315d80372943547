"""Searching for neighbours, with no target to predict."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from synoro.neighbors.base import BaseNeighbors
from synoro.neighbors.index import DistanceFunction, RowNumbers, Within
from synoro.parameters import NONE, Rule, number
from synoro.tables import class_labels, plain_array
from synoro.tables.rows import native_to_fit


class NearestNeighbors(BaseNeighbors):
    """Exact search for the k nearest rows, or for all within a radius, with scikit-learn's parameters.

    Parameters
    ----------
    n_neighbors, radius : int, float
        What a query asks for unless it says otherwise.
    algorithm : "auto", "kd_tree" or "brute"
        Only the time depends on it. "ball_tree" means "kd_tree", and `leaf_size` is ignored.
    metric : str or callable
        For numbers: "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski" or "cosine", with nominal
        columns coded one-hot. In the Euclidean distance, a missing value contributes its expected squared difference
        under the training mean and variance; "chebyshev" and "cosine" reject missing values. For mixed tables: "heom",
        "hvdm", "gower", "overlap" or "hamming". "auto" is "heom" if the training table has categorical columns, and
        otherwise "minkowski". Also "precomputed", or a function of two rows.
    p : float
        The power in "minkowski" and "heom".
    metric_params : dict, optional
        "p" and "w", as other names for `p` and `feature_weights`; or the keywords of a function.
    n_jobs : int, optional
        Threads; by default, every core that the process may use. It never changes the result.
    scale : "range", optional
        Divide each numeric column by its training range.
    feature_weights : sequence, dict, "mutual_information" or "relieff", optional
        A factor on each column's term. A dict is keyed by name or position, and unlisted columns weigh 1. The last
        two are learned from `y`.

    Attributes
    ----------
    effective_metric_, algorithm_ : str
        The distance and the algorithm in use.
    feature_weights_ : array of shape (columns,), or None
    n_samples_fit_ : int
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseNeighbors._rules,
        "radius": number("a number that is at least 0", lambda value: value >= 0) | NONE,
    }

    radius: float | None

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str | DistanceFunction = "auto",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        feature_weights: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of `X`. Only HVDM and learned weights need `y`, the rows' classes."""

        def labels() -> NDArray[np.uint32]:
            if y is None:
                raise ValueError("HVDM and learned feature weights need the rows' classes; pass y to fit.")
            return class_labels(y, self.n_samples_fit_)[1]

        with self._fitting():
            self._build(native_to_fit(self, X), labels)
        return self

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """The training rows at no more than `radius`: one number, or one for each query.

        As `kneighbors`, but each result is an array that holds an array for each query. They are always sorted.
        """
        starts, distances, rows = self._within(X, radius)
        return (pieces(distances, starts), pieces(rows, starts)) if return_distance else pieces(rows, starts)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """`radius_neighbors` in the form of `kneighbors_graph`."""
        return self._graph(self._within(X, radius), mode)

    def _within(self, X: Any, radius: Any) -> Within:
        native = self._native(X)
        radius = self.radius if radius is None else radius
        queries = self.n_samples_fit_ if native is None else native.shape[0]
        return self._index.within(native, radii(radius, queries), self._threads)


def radii(radius: Any, queries: int) -> NDArray[np.float64]:
    values = np.asarray(radius)
    if values.dtype.kind not in "fiu" or values.shape not in ((), (queries,)) or not (values >= 0).all():
        raise ValueError(f"The radius must be a number that is at least 0, or one for each query. Got {radius!r}.")
    return plain_array(np.broadcast_to(values, queries))


def pieces(values: NDArray[Any], starts: RowNumbers) -> NDArray[np.object_]:
    return np.fromiter((values[start:end] for start, end in pairwise(starts.tolist())), object, len(starts) - 1)
