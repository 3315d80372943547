"""k-means, and the outliers that it shows."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro._blas import get_threadpool_controller, limit_blas_threads
from synoro.neighbors import NearestNeighbors
from synoro.tables import Floats, Table

_FAR_FENCE = 3  # interquartile ranges


def centres_of(table: Table, count: int, seed: int) -> Floats:
    """Fewer than `count` if the rows are not that different."""
    from sklearn.cluster import KMeans

    if sparse.issparse(table):
        # KMeans takes only 32-bit indices, which this constructor chooses whenever they suffice.
        table = sparse.csr_matrix((table.data, table.indices, table.indptr), table.shape)
    # With several threads the sums have no fixed order, and a forked child would hang.
    openmp = get_threadpool_controller().select(user_api="openmp")
    # scikit-learn lowers and restores the BLAS threads itself. Outside the shared limit, two calls would race.
    with limit_blas_threads(), openmp.limit(limits=1):
        return KMeans(min(count, _distinct_rows(table, count)), n_init=3, random_state=seed).fit(table).cluster_centers_


def _distinct_rows(table: Table, most: int) -> int:
    """Judged by a random projection, in which different rows all but never meet."""
    direction = np.random.default_rng(0).random(table.shape[1])
    projected = table @ direction if sparse.issparse(table) else np.einsum("ij,j", table, direction)
    return min(most, len(np.unique(projected.astype(np.float32))))


def nearest(centres: Floats, table: Table) -> tuple[Floats, NDArray[np.intp]]:
    """Each row's distance from its nearest centre, and that centre's place."""
    distances, places = NearestNeighbors(n_neighbors=1).fit(centres).kneighbors(table)
    return distances[:, 0], places[:, 0]


def outliers(table: Table, count: int, most: int, seed: int) -> NDArray[np.intp]:
    """At most `most` rows that lie far from every large cluster (after He, Xu and Deng, 2003)."""
    centres = centres_of(table, count, seed)
    sizes = np.bincount(nearest(centres, table)[1], minlength=len(centres))
    # Outliers that keep together get a cluster of their own, which must not vouch for them.
    distances, _ = nearest(centres[2 * sizes >= sizes.mean()], table)
    low, high = np.quantile(distances, [0.25, 0.75])
    farthest = np.argsort(-distances, kind="stable")[:most]
    return farthest[distances[farthest] > high + _FAR_FENCE * (high - low)] if high > low else farthest[:0]
