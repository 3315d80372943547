"""Errors as training goes on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from synoro import plots
from synoro.results import Result, Section, figure

if TYPE_CHECKING:
    import pandas as pd


class History(Result):
    """Some named curves of one `measure` by `step`, counted from 1. A curve that turns up again shows overfitting."""

    _most_rows = 12

    def __init__(self, step: str, measure: str, curves: Mapping[str, Any], is_score: bool = False) -> None:
        self.step, self.measure, self._is_score = step, measure, is_score
        self.curves = {name: np.asarray(curve, float) for name, curve in curves.items()}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.curves)
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=self.step))

    def plot(self, ax: Any = None) -> Any:
        series = [plots.Line(name, np.arange(1, len(curve) + 1), curve) for name, curve in self.curves.items()]
        return plots.lines(ax, series, self.step, self.measure)

    def _sections(self) -> list[Section]:
        word, find = ("Highest", np.nanargmax) if self._is_score else ("Lowest", np.nanargmin)
        bests = (f"{name} {figure(curve[find(curve)])} at {find(curve) + 1:,}" for name, curve in self.curves.items())
        return [f"{word} {self.measure}: {'; '.join(bests)}", self.to_frame()]
