"""What the neighbour estimators share: fitting an index, and asking it for the k nearest."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from synoro.estimator import Estimator
from synoro.neighbors.distances import ALIASES, IMPUTING, MIXED, NUMERIC, Distance, Labels, resolve_metric
from synoro.neighbors.feature_weights import column_weights
from synoro.neighbors.index import BuiltIndex, DistanceFunction, Index, RowNumbers, SuppliedIndex, Within
from synoro.parameters import COUNT, N_JOBS, NONE, Rule, check_parameters, number, one_of
from synoro.tables import Floats, Schema, Table
from synoro.tables.rows import native_to_predict

_POWER = number("a number above 0", lambda value: value > 0)


class BaseNeighbors(Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_neighbors": COUNT | NONE,
        "algorithm": one_of("auto", "kd_tree", "ball_tree", "brute"),
        "leaf_size": COUNT,
        "metric": one_of("auto", *NUMERIC, *MIXED, "precomputed", *ALIASES) | Rule("a callable", callable),
        "p": _POWER | NONE,
        "metric_params": NONE | Rule("a dict", lambda value: isinstance(value, Mapping)),
        "n_jobs": N_JOBS,
        "scale": NONE | one_of("range"),
        "feature_weights": NONE
        | one_of("mutual_information", "relieff")
        | Rule("weights by name or position", lambda value: hasattr(value, "__len__") and not isinstance(value, str)),
    }

    n_neighbors: int | None
    algorithm: str
    leaf_size: int
    metric: str | DistanceFunction
    p: float | None
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    scale: str | None
    feature_weights: Any
    _schema: Schema
    _index: Index

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The nearest training rows, by distance and then by row number.

        Parameters
        ----------
        X : table of shape (rows, columns), optional
            By default the training rows, of which none is then its own neighbour.
        n_neighbors : int, optional
            By default, the estimator's.

        Returns
        -------
        distances, row_numbers : arrays of shape (rows, n_neighbors)
            Only the row numbers if `return_distance` is false.
        """
        found = self._nearest(self._native(X), n_neighbors)
        return found if return_distance else found[1]

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a CSR matrix of shape (rows, training rows): of ones or, with mode="distance", distances."""
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(Within(starts, distances.ravel(), rows.ravel()), mode)

    def _graph(self, found: Within, mode: str) -> Any:
        check_parameters("a neighbour graph", {"mode": mode}, {"mode": one_of("connectivity", "distance")})
        values = found.distances if mode == "distance" else np.ones(len(found.rows))
        return sparse.csr_matrix((values, found.rows, found.starts), (len(found.starts) - 1, self.n_samples_fit_))

    def _native(self, X: Any) -> Table | None:
        if "_index" not in self.__dict__:
            raise self._not_fitted()
        return None if X is None else native_to_predict(self, X)

    def _nearest(self, native: Table | None, k: int | None = None) -> tuple[Floats, RowNumbers]:
        return self._index.nearest(native, self._checked_k(k, native is None), self._threads)

    def _checked_k(self, k: Any, own: bool) -> int:
        k = self.n_neighbors if k is None else k
        if type(k) is not int or k < 1:
            check_parameters(type(self).__name__, {"n_neighbors": k}, {"n_neighbors": COUNT})
        if k > self.n_samples_fit_ - own:
            raise ValueError(
                f"Expected n_neighbors {'<' if own else '<='} n_samples_fit, but n_neighbors = {k}, n_samples_fit = "
                f"{self.n_samples_fit_}. Ask for fewer neighbours."
            )
        return int(k)

    def _build(self, native: Table, labels: Labels) -> None:
        self.n_samples_fit_: int = native.shape[0]
        self.effective_metric_params_ = dict(self.metric_params or {})
        self.feature_weights_: Floats | None = None
        if callable(self.metric) or self.metric == "precomputed":
            self._index = self._supplied_index(native)
        else:
            self._index = self._built_index(self.metric, native, labels)
        self.algorithm_ = self._index.searcher.algorithm

    def _supplied_index(self, native: Table) -> Index:
        function = partial(self.metric, **self.effective_metric_params_) if callable(self.metric) else None
        if self.scale or self.feature_weights is not None or (self.metric_params and not function):
            raise ValueError("scale, feature_weights and metric_params do not apply to distances that you supply.")
        self.effective_metric_ = self.metric
        return SuppliedIndex(self._schema, native, function)

    def _built_index(self, metric: str, native: Table, labels: Labels) -> Index:
        schema, options = self._schema, dict(self.effective_metric_params_)
        p, given = options.pop("p", self.p), options.pop("w", None)
        if options:
            raise ValueError(f"metric_params may hold 'p' and 'w'. Got {', '.join(map(repr, options))}.")
        if given is not None and self.feature_weights is not None:
            raise ValueError("Give either feature_weights or metric_params['w'], which means the same.")
        if p is not None or metric in ("auto", "minkowski", "p", "heom", "hvdm"):
            check_parameters(type(self).__name__, {"p": p}, {"p": _POWER})
        # A column of missing values alone is categorical, but has no categories.
        has_categories = any(levels.values for levels in schema.levels.values())
        name = self.effective_metric_ = resolve_metric(metric, p, has_categories)
        given = self.feature_weights if given is None else given
        if given is not None:
            self.feature_weights_ = column_weights(given, schema, native, labels, self._threads)
        if self.scale or name in MIXED:
            schema.refuse_infinity(native)
        if name == "minkowski":
            self.effective_metric_params_["p"] = p
        distance = Distance.learn(name, p or 2, schema, native, bool(self.scale), self.feature_weights_, labels)
        algorithm = "kd_tree" if self.algorithm == "ball_tree" else self.algorithm
        return BuiltIndex(schema, native, distance, algorithm, self._threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        if isinstance(self.metric, str):
            tags.input_tags.allow_nan = resolve_metric(self.metric, self.p, has_categories=False) in IMPUTING + MIXED
        tags.input_tags.sparse = True
        return tags
