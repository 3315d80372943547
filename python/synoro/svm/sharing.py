"""Work shared between support vector machines: warm starts along C and across folds, and one matrix for all gammas.

A start only changes the route. Each fit converges on its own training rows, with its own gamma.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from synoro import _core
from synoro.reporting import Ticker
from synoro.resampling import Data, Fold, LeftOut, Sharing
from synoro.svm.request import Start
from synoro.tables import Floats, rows_to_predict

if TYPE_CHECKING:
    from synoro.svm.base import BaseSVM

_WIDE = 90
_MOST_REMEMBERED = 2**24


def has_one_optimum(model: "BaseSVM") -> bool:
    """Whether every start leads to the same answer. If not, a start could carry held-out rows into a model."""
    try:
        convex = model.kernel in ("linear", "rbf", "inverse_multiquadric") or (
            model.kernel == "poly" and model.coef0 >= 0
        )
        return bool(convex and model.max_iter < 0 and model.tol <= 1e-2)
    except (TypeError, ValueError):  # The fit will name the parameter.
        return False


class SvmSharing(Sharing):
    across_folds = True

    def __init__(self, candidates: Sequence["BaseSVM"]) -> None:
        super().__init__(candidates)
        self._fold: Fold | None = None
        self._chain: _core.Chain | None = None
        self._gamma: str | None = None  # of the last fit on this fold
        # For the first candidate of each gamma, every row's coefficients when it was last trained on.
        self._remembered: dict[int, tuple[tuple[int, bool], Floats]] = {}

    @classmethod
    def varied(cls, data: Data) -> Collection[str]:
        # Narrow rows' kernel values are quicker to compute than to read, so their gammas may go to separate cores.
        is_wide = sparse.issparse(data.X) or getattr(data.X, "shape", (0,))[-1] >= _WIDE
        return (
            ("C", "nu", "epsilon", "gamma")
            if is_wide and data.rows <= 2 * _core.MOST_HELD_ROWS
            else ("C", "nu", "epsilon")
        )

    def order(self) -> Iterable[int]:
        def key(place: int) -> tuple[Any, ...]:
            model = self.candidates[place]
            penalties = (getattr(model, name, 0) for name in ("epsilon", "nu", "C"))
            return repr(model.gamma), *(
                value if isinstance(value, (int, float, np.number)) else 0 for value in penalties
            )

        return sorted(range(len(self.candidates)), key=key)

    def fit(self, place: int, fold: Fold, fit_params: dict[str, Any]) -> "BaseSVM":
        if fold is not self._fold:
            self._fold, self._chain, self._gamma = fold, _core.Chain(len(self.candidates) > 2), None
        model = clone(self.candidates[place])
        is_first, self._gamma = repr(model.gamma) != self._gamma, repr(model.gamma)
        model._fit(fold.X_train, fold.y_train, chain=self._chain, start=self._start(place, fold), **fit_params)
        machines, rows = model._machines, fold.data.rows
        if (
            is_first
            and len(machines.coefficients) * rows <= _MOST_REMEMBERED
            and machines.training_rows == len(fold.train)
        ):
            layout = machines.classes, machines.one_vs_rest
            if self._remembered.get(place, [None])[0] != layout:
                self._remembered[place] = layout, np.zeros((len(machines.coefficients), rows))
            table = self._remembered[place][1]
            table[:, fold.train] = 0
            table[:, fold.train[machines.support]] = machines.coefficients
        return model

    def _start(self, place: int, fold: Fold) -> Start | None:
        if place not in self._remembered:
            return None
        layout, table = self._remembered[place]
        support = np.flatnonzero(table[:, fold.train].any(axis=0))
        return Start(*layout, support, table[:, fold.train[support]])

    @classmethod
    def leave_one_out(cls, model: "BaseSVM", data: Data, verbose: bool = False) -> LeftOut | None:
        if not model._ignores_other_rows():
            return None
        model = clone(model)
        request = model._fit(data.X, data.y, **data.fit_params)
        # A row with a level or a class of its own takes that with it.
        lone_level = any(levels.shares.min() * data.rows < 1.5 for levels in model._schema.levels.values())
        if request.classes:
            labels, class_weights, _ = request.classes
            if np.bincount(labels, request.weights * class_weights[labels] > 0).min() < 2:
                return None
        if lone_level or np.count_nonzero(request.weights) < 2:
            return None
        machines = model._machines
        decisions = machines.decisions(rows_to_predict(model, data.X), model._threads)
        request.kernel = machines.kernel  # type: ignore[assignment]
        request.start_from(Start(machines.classes, machines.one_vs_rest, machines.support, machines.coefficients))
        ticker = Ticker("synoro")
        report = (lambda solved, wanted, *_: ticker.write(f"{solved:,} of {wanted:,} refits")) if verbose else None
        if not _core.leave_one_out(request, decisions, model._threads, report):
            return None
        return LeftOut(*model._answers(decisions), model)
