"""Forward and backward selection of terms. The factor of the full model stands in for the rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from synoro.linear.least_squares import Solved, length
from synoro.linear.terms import Mask, Places
from synoro.linear.uncertainty import Uncertainty, factor_of, inverse_of_factor
from synoro.threads import raise_if_stopped

_ALIASED = 1e-11


class Step(NamedTuple):
    term: str
    action: str
    df: int
    f_statistic: float
    p_value: float
    criterion_change: float


class Selection:
    """A column is in the model when every term that it involves is. Sums of squares are shares of the total."""

    def __init__(self, solved: Solved, members: dict[str, Places], first: int, rows: float, rule: str | float) -> None:
        self._members, self._rows, self._rule = members, rows, rule
        total = length(np.append(solved.projections[0, first:], solved.residuals[0])) or 1.0
        lengths = np.linalg.norm(solved.factor[first:], axis=0)
        self._columns = solved.factor[first:] / np.where(lengths > 0, lengths, 1)
        self._target, self._floor = solved.projections[0, first:] / total, (solved.residuals[0] / total) ** 2
        self._first, self._kept = first, solved.kept
        self.steps: list[Step] = []

    def forward(self) -> Mask:
        outside, rank, columns, target = set(self._members), self._first, self._columns, self._target
        while True:
            raise_if_stopped()
            offers, present = [], self._allowed(outside)
            for name in (name for name in self._members if name in outside):
                directions, sizes, _ = np.linalg.svd(columns[:, self._allowed(outside - {name}) & ~present], False)
                directions = directions[:, sizes > _ALIASED]
                if 0 < directions.shape[1] < self._rows - rank:
                    shares = target @ directions
                    rest = self._floor + np.sum((target - directions @ shares) ** 2)
                    step = self._step(name, "added", len(shares), shares @ shares, rest, rank + len(shares))
                    offers.append((step, directions))
            if not offers:
                return present
            step, directions = min(offers, key=lambda offer: self._merit(offer[0]))
            if not self._is_worth_having(step):
                return present
            self.steps.append(step)
            outside, rank = outside - {step.term}, rank + step.df
            columns, target = (part - directions @ (directions.T @ part) for part in (columns, target))

    def backward(self) -> Mask:
        """First go the terms that add nothing to the others, from the last."""
        outside: set[str] = set()
        for name in reversed(self._members if not self._kept.all() else {}):
            if self._independent(outside | {name}).sum() == self._kept[self._first :].sum():
                outside.add(name)
                self.steps.append(Step(name, "dropped as aliased", 0, np.nan, np.nan, 0.0))
        while True:
            present = self._independent(outside)
            size = np.count_nonzero(present)
            factor = factor_of(np.column_stack([self._columns[:, present], self._target]))
            inverse, places = inverse_of_factor(factor[:size, :size], np.ones(size, bool)), present.cumsum() - 1
            rest, coefficients = self._floor + np.sum(factor[size:, size] ** 2), inverse @ factor[:size, size]
            uncertainty, offers = Uncertainty(inverse, np.zeros((size, 0))), []
            for name, members in self._members.items():
                if present[members].any():
                    own = places[members[present[members]]]
                    gain = uncertainty.wald(coefficients, own)
                    offers.append(self._step(name, "dropped", len(own), gain, rest, self._first + int(size)))
            step = max(offers, key=self._merit, default=None)
            if step is None or self._is_worth_having(step):
                return self._allowed(outside)
            self.steps.append(step._replace(criterion_change=-step.criterion_change))
            outside.add(step.term)

    def _independent(self, outside: set[str]) -> Mask:
        """The allowed columns, without the intercept, that are no combination of earlier ones."""
        raise_if_stopped()
        present = self._allowed(outside) & self._columns.any(axis=0)
        while (
            not self._kept.all()
            and (is_lost := np.abs(factor_of(self._columns[:, present]).diagonal()) < _ALIASED).any()
        ):
            present[np.flatnonzero(present)[is_lost.argmax()]] = False
        return present

    def _allowed(self, outside: set[str]) -> Mask:
        allowed = np.ones(len(self._kept), bool)
        allowed[np.concatenate([np.zeros(0, np.intp), *(self._members[name] for name in outside)])] = False
        return allowed

    def _step(self, name: str, action: str, df: int, gain: float, rest: float, rank: int) -> Step:
        """The worth of a term that explains `gain`, and leaves `rest`, in a model of this rank."""
        # Below this, what an exact fit leaves is rounding, which no term should be credited with.
        ratio = gain / max(rest, 1e-24) if gain > 1e-24 else 0.0
        statistic, penalty = ratio * (self._rows - rank) / df, np.log(self._rows) if self._rule == "bic" else 2
        change = df * penalty - self._rows * np.log1p(ratio)
        return Step(name, action, df, statistic, fdtrc(df, self._rows - rank, statistic), change)

    def _merit(self, step: Step) -> tuple[float, float]:
        """Lower for a better term. The criterion decides between p-values that underflow, and a tie goes by order."""
        return 0 if isinstance(self._rule, str) else step.p_value, round(step.criterion_change, 8)

    def _is_worth_having(self, step: Step) -> bool:
        return step.criterion_change < 0 if isinstance(self._rule, str) else step.p_value < self._rule
