"""Judging predicted quantities."""

from typing import TYPE_CHECKING, Any

import numpy as np

from synoro import plots
from synoro._blas import sum_products
from synoro.results import Result, Section
from synoro.tables import Floats, numeric_targets, row_weights

if TYPE_CHECKING:
    import pandas as pd

_MOST_POINTS = 5000


class RegressionErrors(Result):
    """The errors of predicted quantities.

    Attributes
    ----------
    mse, rmse, mae : float
        The mean squared error, its root, and the mean absolute error.
    r2 : float
        The share of the variance that is explained; NaN if the true values are all the same.
    """

    def __init__(self, y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> None:
        if not len(y_true) or len(y_true) != len(y_pred):
            raise ValueError(
                f"y_true has {len(y_true)} rows and y_pred has {len(y_pred)}; they need the same, and some."
            )
        actual, predicted = numeric_targets(y_true, len(y_true)), numeric_targets(y_pred, len(y_true))
        weights = None if sample_weight is None else row_weights(sample_weight, len(actual))
        shares = None if weights is None else weights / weights.sum()

        def mean(values: Floats) -> float:
            return float(values.mean()) if shares is None else sum_products(shares, values)

        # One array serves throughout: on a long table, fresh ones would take longer than the sums.
        work = actual - predicted
        self.mae, self.mse = mean(np.abs(work, out=work)), mean(np.square(work, out=work))
        self.rmse = self.mse**0.5
        # About one of the values, so that a constant has no variance at all.
        np.subtract(actual, actual[0 if shares is None else shares.argmax()], out=work)
        work -= mean(work)
        variance = mean(np.square(work, out=work))
        self.r2 = 1 - self.mse / variance if variance else np.nan
        step = 1 + len(actual) // _MOST_POINTS
        self._points = predicted[::step].copy(), actual[::step].copy()

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"value": {name: getattr(self, name) for name in ("rmse", "mse", "mae", "r2")}})

    def plot(self, ax: Any = None) -> Any:
        """Actual against predicted, for up to 5,000 rows."""
        ends = [np.min(self._points), np.max(self._points)]
        points = plots.Line(f"r² {self.r2:.3f}", *self._points, style=".")
        return plots.lines(ax, [points], "predicted", "actual", reference=plots.Line("perfect", ends, ends))

    def _sections(self) -> list[Section]:
        return [self.to_frame()]
