"""Telling the user how a fit is going, and why it stopped short."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from synoro.reporting import Ticker, warn
from synoro.tables import Floats

if TYPE_CHECKING:
    from synoro._core import _Fitted

# Decision values that may be off by more than this share of the margin, or of y's spread, are not worth having.
_USABLE_GAP = 0.05
_REMEDY = "Scale the columns (and a regression's y), for example with StandardScaler, or lower C."


class Progress(Ticker):
    def __call__(self, solved: int, machines: int, iterations: int, gap: float) -> None:
        if iterations:
            state = f"{solved} of {machines} machines solved" if machines > 1 else f"gap {gap:.3g}"
            self.write(f"{iterations:,} steps, {state}")

    def finish(self, fitted: "_Fitted") -> None:
        steps, vectors, gap = fitted["iterations"].sum(), len(fitted["support"]), fitted["gaps"].max()
        self.write(f"done after {steps:,} steps, {vectors:,} support vectors, gap {gap:.3g}", now=True)


def explain_failures(fitted: "_Fitted", tol: float, y: Floats | None, no_margin: Callable[[int], str | None]) -> bool:
    """Raise for a machine that is of no use, and warn of one that is only less exact than was asked.

    `y` is a regression's targets.
    `no_margin(machine)` is the message for a machine that found no margin, or None if it does not need one.
    Returns whether it warned.
    """
    warning = None
    for machine, reason in fitted["failures"]:
        gap = fitted["gaps"][machine]
        if reason == "max_iter":
            warning = f"Solver terminated early at max_iter, with a gap of {gap:.3g}. Raise max_iter. {_REMEDY}"
        elif reason == "no margin" or gap > max(tol, _USABLE_GAP * _spread(y)):
            raise ValueError(
                no_margin(machine)
                or f"The solver cannot converge: the gap stays at {gap:.3g}, as the problem is too ill conditioned "
                f"for float64. {_REMEDY}"
            )
        elif gap > tol:
            warning = warning or f"Rounding errors keep the solver's gap at {gap:.3g}, above tol={tol:g}. {_REMEDY}"
    if warning:
        warn(warning, ConvergenceWarning)
    return warning is not None


def _spread(y: Floats | None) -> float:
    return 1.0 if y is None else max(1.0, float(np.median(np.abs(y - np.median(y)))))
