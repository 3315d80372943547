"""scikit-learn's KDTree interface."""

from typing import Any, cast

from synoro.neighbors.distances import ALIASES, POWERS
from synoro.neighbors.index import BuiltIndex
from synoro.neighbors.nearest import NearestNeighbors, pieces, radii
from synoro.parameters import check_parameters, one_of
from synoro.tables import Floats


class KDTree:
    """An exact KD-tree on a copy of the rows of `X`. Ties go to the lower row number.

    Parameters
    ----------
    X : table of shape (rows, columns)
        NaN is a missing value, as in `NearestNeighbors`.
    leaf_size : int
        Ignored; the tree sizes its leaves for the processor's vectors.
    metric : "minkowski", "euclidean", "manhattan" or "chebyshev"
    p, w : float, and array of shape (columns,), optional
        Minkowski's power, and a weight for each column.
    n_jobs : int, optional
        Threads; by default, every core that the process may use.
    """

    valid_metrics = ("minkowski", *POWERS, *ALIASES)

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: str = "minkowski",
        *,
        p: float = 2,
        w: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        check_parameters("KDTree", {"metric": metric}, {"metric": one_of(*self.valid_metrics)})
        self._search = NearestNeighbors(
            algorithm="kd_tree", leaf_size=leaf_size, metric=metric, p=p, feature_weights=w, n_jobs=n_jobs
        ).fit(X)

    @property
    def data(self) -> Floats:
        """A copy of the indexed rows, without any columns of weight zero."""
        return cast(BuiltIndex, self._search._index).get_rows()

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """`(distances, row numbers)`, each of shape (rows, k) and always sorted, or the row numbers alone."""
        return self._search.kneighbors(X, k, return_distance)

    def query_radius(
        self, X: Any, r: Any, return_distance: bool = False, count_only: bool = False, sort_results: bool = False
    ) -> Any:
        """For each row, the row numbers at no more than `r`: one number, or one for each row.

        With `return_distance` it gives `(row numbers, distances)`, and with `count_only` just how many there are.
        """
        search = self._search
        if not count_only:
            starts, distances, rows = search._within(X, r)
            return (pieces(rows, starts), pieces(distances, starts)) if return_distance else pieces(rows, starts)
        if return_distance:
            raise ValueError("count_only and return_distance cannot both be true.")
        native: Any = search._native(X)
        return search._index.count(native, radii(r, native.shape[0]), search._threads)
