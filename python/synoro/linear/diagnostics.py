"""Whether a regression's assumptions hold, in numbers, words and plots."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from synoro import plots
from synoro.linear.assumptions import breusch_pagan, durbin_watson, jarque_bera, reset
from synoro.linear.collinearity import Inflation, condition_number, inflations
from synoro.linear.least_squares import Fit, Sample
from synoro.linear.residuals import FULL_LEVERAGE, fitted_and_residuals, precisions, whitened
from synoro.linear.summary import alias_notes, p_text
from synoro.reporting import listed, shortened
from synoro.results import Result, Section, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd

_TESTS = {
    "linearity": "RESET",
    "constant variance": "Breusch-Pagan",
    "independence": "Durbin-Watson",
    "normality": "Jarque-Bera",
}
_PLOTS = "residuals", "quantiles", "spread", "influence"
_HIGH_INFLATION = 10
_HIGH_COOK = 0.5
_MOST_POINTS = 4000


class Diagnostics(Result):
    """`docs/regression.md` lists the attributes."""

    def __init__(self, fit: Fit, sample: Sample, target: Floats, alpha: float) -> None:
        if not (isinstance(alpha, float) and 0 < alpha < 1):
            raise ValueError(f"alpha must be between 0 and 1, such as 0.05. Got {alpha!r}.")
        if reason := fit.why_no_errors() or (not fit.residual and "the fit is exact"):
            raise ValueError(f"This model has no residuals to examine: {reason}.")
        assert fit.factor is not None
        self.fitted, self.residuals = fitted_and_residuals(fit, sample, target)
        errors = self.residuals * np.sqrt(precisions(sample)) / fit.deviation
        outcomes = (
            reset(fit, sample, self.fitted, self.residuals),
            *(test(fit, sample, errors) for test in (breusch_pagan, durbin_watson, jarque_bera)),
        )
        self.alpha, self._outcomes = alpha, dict(zip(_TESTS, outcomes, strict=True))
        self.leverage = np.full(len(errors), np.nan)
        for rows, points in whitened(fit, sample):
            self.leverage[rows] = np.einsum("ij,ij->i", points, points)
        room = np.where(self.leverage > FULL_LEVERAGE, np.nan, 1 - self.leverage)
        self.studentized = errors / np.sqrt(room)
        self.cooks_distance = self.studentized**2 * self.leverage / (room * max(fit.rank, 1))
        self.influential = np.flatnonzero((self.cooks_distance > _HIGH_COOK) | (self.leverage > FULL_LEVERAGE))
        self._inflations, self.condition_number = inflations(fit), condition_number(fit)
        worst = max(self._inflations, key=lambda name: self._inflations[name].vif_per_df, default=None)
        self.drop = worst if worst and self._inflations[worst].vif_per_df > _HIGH_INFLATION else None
        aliased = alias_notes(fit.basis, fit.factor, fit.kept, fit.allowed)
        self.findings = [*map(self._verdict, _TESTS), *aliased, *self._on_collinearity(), self._on_influence()]

    @property
    def vif(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._inflations.values(), index=list(self._inflations), columns=Inflation._fields)

    def to_frame(self) -> "pd.DataFrame":
        """The test of each assumption."""
        import pandas as pd

        rows = [(_TESTS[name], *outcome[:2]) for name, outcome in self._outcomes.items()]
        return pd.DataFrame(rows, index=list(_TESTS), columns=["test", "statistic", "p_value"])

    def plot(self, ax: Any = None, kind: str | None = None) -> Any:
        """One kind of plot, or all four on a new figure or four axes. A long table is thinned in the middle."""
        if kind is None and not hasattr(ax, "plot"):
            axes = plots.grid(2, 2) if ax is None else ax
            for each, name in zip(np.ravel(axes), _PLOTS, strict=True):
                self.plot(each, name)
            return axes
        if kind not in (None, *_PLOTS):
            raise ValueError(f"kind must be one of {listed(_PLOTS)}. Got {kind!r}.")
        order = np.argsort(self.studentized)[: np.count_nonzero(~np.isnan(self.studentized))]
        ranks, count = np.arange(len(order)), len(order)
        is_influential = self.cooks_distance[order] >= np.sort(self.cooks_distance[order])[-min(count, 3)]
        ranks = ranks[
            (ranks % (1 + count // _MOST_POINTS) == 0) | (np.minimum(ranks, count - ranks) < 50) | is_influential
        ]
        rows, name = order[ranks], "studentised residual"
        values = self.studentized[rows]
        if kind == "quantiles":
            return plots.points(ax, ndtri((ranks + 0.5) / count), values, "normal quantile", name, guide="diagonal")
        if kind == "spread":
            return plots.points(ax, self.fitted[rows], np.sqrt(np.abs(values)), "fitted", f"√|{name}|", trend=True)
        if kind == "influence":
            marks = {at: f"row {rows[at]}" for at in np.flatnonzero(is_influential[ranks])[:3]}
            return plots.points(
                ax, self.leverage[rows], self.cooks_distance[rows], "leverage", "Cook's distance", marks=marks
            )
        return plots.points(ax, self.fitted[rows], self.residuals[rows], "fitted", "residual", guide="zero", trend=True)

    def _verdict(self, name: str) -> str:
        _, p_value, remark = self._outcomes[name]
        if p_value != p_value:
            return f"{name.capitalize()} is not tested: {remark}."
        evidence = f"({_TESTS[name]}, {p_text(p_value)})"
        if p_value < self.alpha:
            return f"{name.capitalize()} fails {evidence}. {remark}"
        return f"{name.capitalize()}: no evidence against it {evidence}."

    def _on_collinearity(self) -> list[str]:
        if not self._inflations:
            return []
        largest, condition = max(term.vif_per_df for term in self._inflations.values()), figure(self.condition_number)
        if self.drop is None:
            return [
                f"Collinearity is mild: the largest VIF is {figure(largest)}, and the condition number {condition}."
            ]
        return [
            f"Collinearity is strong: {shortened(self.drop)} has a VIF of {figure(largest)}, and the condition number "
            f"is {condition}. Drop that column first if single coefficients matter; predictions are not harmed."
        ]

    def _on_influence(self) -> str:
        if len(self.influential):
            return (
                f"Influential rows, counted from 0: {listed(self.influential.tolist())}. Each has a Cook's distance "
                f"over {_HIGH_COOK}, or alone decides a coefficient. Check them, and compare a fit without them."
            )
        row = np.nanargmax(self.cooks_distance)
        return (
            f"No single row dominates: the largest Cook's distance is {figure(self.cooks_distance[row])}, in row {row}."
        )

    def _sections(self) -> list[Section]:
        return [*self.findings, self.to_frame(), *([self.vif] if len(self._inflations) > 1 else [])]
