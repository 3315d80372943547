"""How an estimator shares work between fits. It offers one optional method, `_sharing()`, which gives a `Sharing`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray
from sklearn.base import clone

from synoro._utils.introspection import is_synoro_class
from synoro.resampling.folds import Data, Fold


class LeftOut(NamedTuple):
    """For each row, the answers of a model that was fitted on all the others."""

    predictions: NDArray[Any]
    scores: NDArray[Any] | None  # as `predict_proba` or, failing that, `decision_function` gives them
    model: Any  # fitted on every row


class Sharing:
    """Fits some like candidates, one fold after another. This one shares nothing: it clones and fits.

    Whatever a subclass keeps must change only the time taken, or the answer within a solver's tolerance.
    """

    across_folds = False

    def __init__(self, candidates: Sequence[Any]) -> None:
        self.candidates = candidates

    @classmethod
    def varied(cls, data: Data) -> Collection[str]:
        """The parameters in which candidates may differ and still be fitted together."""
        return ()

    def order(self) -> Iterable[int]:
        """The candidates' places, in the order in which to fit them on each fold."""
        return range(len(self.candidates))

    def fit(self, place: int, fold: Fold, fit_params: dict[str, Any]) -> Any:
        model = clone(self.candidates[place])
        model.fit(fold.X_train, fold.y_train, **fit_params)
        return model

    @classmethod
    def leave_one_out(cls, model: Any, data: Data, verbose: bool = False) -> LeftOut | None:
        """All of leave-one-out at once, if there is a shorter way than a fit for each row."""
        return None


def sharing_for(model: Any) -> type[Sharing]:
    return model._sharing() if is_synoro_class(model) and hasattr(model, "_sharing") else Sharing
