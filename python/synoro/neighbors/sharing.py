"""Work shared between neighbour models: one index and one query for every k and every weighting."""

import copy
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from sklearn.base import clone, is_classifier

from synoro.neighbors.distances import NUMERIC
from synoro.parameters import check_parameters
from synoro.resampling import Data, Fold, LeftOut, Sharing

if TYPE_CHECKING:
    from synoro.neighbors.predictors import BasePredictor


class SharedQuery:
    """The neighbours of one table, at the largest k that anyone will ask for. The first k of them are the k nearest,
    since ties have one rule."""

    def __init__(self, k: int, rows: Any) -> None:
        self.k, self.rows = k, rows
        self.found: tuple[Any, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedQuery, (self.k, None)


class NeighborSharing(Sharing):
    def __init__(self, candidates: Sequence["BasePredictor"]) -> None:
        super().__init__(candidates)
        self._fold: Fold | None = None
        self._fitted: Any = None

    @classmethod
    def varied(cls, data: Data) -> Collection[str]:
        return "n_neighbors", "weights"

    def fit(self, place: int, fold: Fold, fit_params: dict[str, Any]) -> "BasePredictor":
        candidate = self.candidates[place]
        if fold is not self._fold:
            self._fitted, self._fold = super().fit(place, fold, fit_params), fold
            counts = (model.n_neighbors for model in self.candidates)
            most = max((k for k in counts if hasattr(k, "__index__") and k <= len(fold.train)), default=1)
            # A sparse matrix of distances may store too few for the largest k.
            self._fitted._shared_query = (
                None if candidate.metric == "precomputed" else SharedQuery(int(most), fold.X_test)
            )
        check_parameters(
            type(candidate).__name__, vars(candidate), {name: candidate._rules[name] for name in self.varied(fold.data)}
        )
        model = copy.copy(self._fitted)
        model.n_neighbors, model.weights = candidate.n_neighbors, candidate.weights
        return model

    @classmethod
    def leave_one_out(cls, model: "BasePredictor", data: Data, verbose: bool = False) -> LeftOut | None:
        if model.scale or isinstance(model.feature_weights, str) or callable(model.metric):
            return None
        model = clone(model).fit(data.X, data.y, **data.fit_params)
        # The other distances learn ranges or shares from the rows, the one left out included.
        if model._schema.levels or model.effective_metric_ not in (*NUMERIC, "precomputed"):
            return None
        # So do the moments that stand in for a missing value.
        if model._index.missing_cells is not None:
            return None
        if not is_classifier(model):
            return LeftOut(model.predict(None), None, model)
        shares = model.predict_proba(None)
        return LeftOut(model.classes_[shares.argmax(axis=1)], shares, model)
