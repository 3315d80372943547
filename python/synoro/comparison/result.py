"""The result of `compare`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synoro import plots
from synoro.comparison.field import BASELINE
from synoro.comparison.goal import Goal
from synoro.comparison.verdict import above_baseline, find_tied_with_best
from synoro.results import Result, Section, figure
from synoro.validation.evaluation import Evaluation

_MOST_PRINTED = 8


@dataclass(eq=False, repr=False)
class Comparison(Result):
    """Models ranked on the same held-out rows. `comparison["SVM"]` gives one model's `Evaluation`.

    Attributes
    ----------
    verdict : str
    best_name, best_model
        The first in the ranking, and that model fitted on every row that has a target. It takes raw rows.
    beats_baseline : bool
        Whether any model is reliably better than the baseline.
    tied_with_best : list of str
        The models that are not significantly different from the best, nor far worse than the baseline.
    importances : frame or None
        By column, how much worse the best model's metric gets when that column is shuffled.
    identifiers, leaks : lists
        The columns that are not features, and those that may be target leakage.
    score_without_leaks : float or None
        The best model's metric on the same splits without `leaks`, or the baseline's if no other column is left.
    group_columns : list
        The repeated identifiers whose rows were held out together.
    rows, rows_without_target : arrays
        The positions of the rows that were compared on, and of those that were left out.
    notes, method : lists of str
        What to know before trusting the result, and how it was reached.
    """

    verdict: str
    best_name: str
    best_model: Any
    evaluations: dict[str, Evaluation]
    importances: pd.DataFrame | None
    identifiers: list[Any]
    leaks: list[Any]
    score_without_leaks: float | None
    group_columns: list[Any]
    rows: NDArray[np.intp]
    rows_without_target: NDArray[np.intp]
    notes: list[str]
    method: list[str]
    goal: Goal
    _ranking: pd.DataFrame

    def __getitem__(self, name: str) -> Evaluation:
        if name not in self.evaluations:
            raise KeyError(f"There is no model {name!r}; there are {', '.join(self.evaluations)}.")
        return self.evaluations[name]

    @property
    def metric(self) -> str:
        return self.goal.metric

    @property
    def best_score(self) -> float:
        return float(self._ranking.loc[self.best_name, "score"])

    @property
    def beats_baseline(self) -> bool:
        return bool(above_baseline(self._ranking))

    @property
    def tied_with_best(self) -> list[str]:
        return find_tied_with_best(self._ranking, self[BASELINE]._measures[self.metric])

    def to_frame(self) -> pd.DataFrame:
        """The ranking, best first. `docs/compare.md` explains the columns."""
        return self._ranking.rename(columns={"score": self.metric})

    def plot(self, ax: Any = None) -> Any:
        """Each model's metric and interval, against the line of the baseline."""
        frame = self._ranking
        ends, line = frame[["low", "high"]].to_numpy(), frame.loc[BASELINE, "score"]
        return plots.effects(ax, frame.index, frame["score"], ends, self.goal.title, none=line)

    def plot_importances(self, ax: Any = None, most: int = 20) -> Any:
        if self.importances is None:
            raise ValueError("There are no importances, as the baseline came first or explain was False.")
        top = self.importances.head(most)
        name = f"worsening of {self.goal.title} when shuffled"
        return plots.effects(ax, top.index, top["importance"], top[["low", "high"]].to_numpy(), name)

    def _sections(self) -> list[Section]:
        frame = self.to_frame().rename_axis(None)
        for name in "p_best", "p_baseline":
            frame[name] = frame[name].map(p_figure)
        for name in "fit_s", "predict_us":
            frame[name] = frame[name].map(rough_figure)
        sections: list[Section] = [self.verdict, frame, *self.notes]
        if self.importances is not None and self.beats_baseline:
            top = self.importances["importance"].head(_MOST_PRINTED)
            if losses := [f"{name} {figure(loss)}" for name, loss in top.items() if loss > 0]:
                sections.append(f"Worsening of {self.goal.title} when a column is shuffled: {', '.join(losses)}.")
        return [*sections, self.method[0]]


def p_figure(p_value: float) -> str:
    return "-" if np.isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def rough_figure(value: float) -> str:
    """A time, to the two digits that mean anything."""
    return "-" if np.isnan(value) else np.format_float_positional(value, 2, fractional=False, trim="-")
