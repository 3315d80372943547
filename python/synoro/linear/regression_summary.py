"""The summary of a least squares fit."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import fdtrc

from synoro import plots
from synoro._blas import limit_blas_threads
from synoro.linear.least_squares import Fit
from synoro.linear.summary import Summary, alias_notes, figures, p_text, reference_note, whole
from synoro.linear.terms import Places
from synoro.reporting import listed
from synoro.results import Section, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd

_MOST_IN_PRINT = 600


class RegressionSummary(Summary):
    """`docs/regression.md` lists the attributes."""

    def __init__(self, fit: Fit, level: float, was_selected: bool) -> None:
        self._fit, self._uncertainty, first = fit, fit.uncertainty(), fit.basis.first
        self.names, self.covariance = fit.basis.names, fit.robust[0] if fit.robust else "classical"
        self.rows, self.df_residual = whole(fit.rows), whole(fit.degrees if fit.obstacle or fit.degrees > 0 else 0)
        self.df_model = np.nan if fit.obstacle else fit.rank - first
        errors = np.full(len(self.names), np.nan)
        if not fit.why_no_errors():
            errors = self._uncertainty.errors(fit.basis.conversion())
        self.t_values = self._test(np.where(fit.kept, fit.user_coefficients, np.nan), errors, level, fit.degrees)
        unexplained = (fit.residual / fit.total) ** 2 if fit.total else np.nan
        self.r2, self.adjusted_r2 = 1 - unexplained, 1 - unexplained * (fit.rows - first) / fit.degrees
        self.sse, self.mse, self.residual_sd = fit.residual * fit.residual, fit.deviation * fit.deviation, fit.deviation
        _, self.f_statistic, self.f_p_value = self._f_test(np.arange(first, len(fit.kept)))
        log_variance = 2 * np.log(fit.residual) - np.log(fit.rows) if fit.deviation > 0 else np.nan
        self.log_likelihood = float(fit.log_precision - fit.rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
        self.aic, self.bic = (cost * fit.rank - 2 * self.log_likelihood for cost in (2, float(np.log(fit.rows))))
        self.notes = self._notes(was_selected)

    @cached_property
    def standardized(self) -> Floats:
        """Each slope in standard deviations of the target for one of its column."""
        fit = self._fit
        if fit.factor is None or not fit.basis.first or not fit.total:
            return np.full(len(self.names), np.nan)
        return np.append(
            np.nan, np.sign(self.coefficients[1:]) * np.hypot.reduce(self._contributions[1:, 1:], initial=0)
        )

    @property
    def equation(self) -> str:
        """With enough digits to reproduce the predictions, however much the terms cancel."""
        cancellation = 1e11
        if self._fit.factor is not None and self._fit.total:
            cancellation = np.nansum(np.abs(self._contributions))
        digits, first = int(6 + np.log10(np.clip(cancellation, 1, 1e11))), self._fit.basis.first
        parts = [
            f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}{f' {name}' if at >= first else ''}"
            for at, (name, value) in enumerate(zip(self.names, self.coefficients, strict=True))
            if value == value
        ]
        text = " ".join(parts) or "+ 0"
        return f"{self._fit.name} = {text[0].strip('+')}{text[2:]}"

    @property
    def terms(self) -> "pd.DataFrame":
        """For each column of the table, the F test of dropping it from the model."""
        import pandas as pd

        members = {name: at for name, at in self._fit.basis.members().items() if self._fit.allowed[at].any()}
        tests = [self._f_test(places) for places in members.values()]
        return pd.DataFrame(tests, index=list(members), columns=["df", "f_statistic", "p_value"])

    @property
    def anova(self) -> "pd.DataFrame":
        """The classical analysis of variance, whatever the covariance."""
        import pandas as pd

        total = self._fit.total * self._fit.total
        degrees = [self.df_model, self.df_residual, whole(self.rows - self._fit.basis.first)]
        frame = pd.DataFrame({"df": degrees, "sum_of_squares": [total - self.sse, self.sse, total]})
        frame["mean_square"] = frame["sum_of_squares"] / frame["df"].where(frame["df"] > 0)
        frame["f_statistic"] = [frame["mean_square"][0] / self.mse if self.mse > 0 else np.nan, np.nan, np.nan]
        frame["p_value"] = fdtrc(self.df_model, self.df_residual, frame["f_statistic"])
        return frame.set_axis(["model", "residual", "total"])

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = self.coefficients, self.std_errors, self.t_values, self.p_values, *self.intervals.T, self.standardized
        names = "coefficient", "std_error", "t", "p_value", "low", "high", "standardized"
        return pd.DataFrame(dict(zip(names, columns, strict=True)), index=self.names)

    def plot(self, ax: Any = None) -> Any:
        """The slopes with their intervals, standardised if there is an intercept."""
        shown = np.flatnonzero(self._fit.kept)[self._fit.basis.first :]
        can_scale = np.isfinite(self.standardized[shown]).all()
        with np.errstate(invalid="ignore"):
            factors = self.standardized[shown] / self.coefficients[shown] if can_scale else np.ones(len(shown))
        values, intervals = self.coefficients[shown] * factors, self.intervals[shown] * factors[:, None]
        name = f"{'standardised ' * bool(can_scale)}coefficient, with {100 * self.level:g}% interval"
        return plots.effects(ax, [self.names[at] for at in shown], values, intervals, name)

    @cached_property
    def _contributions(self) -> Floats:
        """Each coefficient times its column, in the factor's coordinates, over the target's length."""
        fit = self._fit
        assert fit.factor is not None
        with limit_blas_threads(fit.basis.scaling.estimate_work()):
            columns = solve_triangular(fit.basis.conversion(), fit.factor.T, trans="T", check_finite=False).T
        return columns * (self.coefficients / fit.total)

    def _f_test(self, places: Places) -> tuple[int, float, float]:
        fit = self._fit
        places = places[fit.kept[places]]
        if not fit.robust and len(places) == self.df_model > 0 and fit.deviation > 0:
            statistic = (fit.total - fit.residual) / fit.deviation * (fit.total + fit.residual) / fit.deviation
        else:
            statistic = self._uncertainty.wald(fit.coefficients, places)
        statistic /= len(places) or 1
        return len(places), statistic, float(fdtrc(len(places), fit.degrees, statistic))

    def _notes(self, was_selected: bool) -> list[str]:
        fit, notes = self._fit, []
        if fit.factor is not None:
            notes += alias_notes(fit.basis, fit.factor, fit.kept, fit.allowed)
        if reason := fit.why_no_errors():
            notes.append(f"Standard errors and tests are withheld: {reason}.")
        elif not fit.residual:
            cause = "the fit is exact" if fit.total else "the target is constant"
            notes.append(f"Tests, intervals and the likelihood are withheld: {cause}, to within rounding.")
        elif hidden := [self.names[at] for at in np.flatnonzero(fit.kept & np.isnan(self.std_errors))]:
            notes.append(
                f"Robust errors are withheld for {listed(hidden)}: the fit passes through a row that decides them, "
                "such as a level's only one, so its variance is unknown."
            )
        if fit.residual and (certain := [self.names[at] for at in np.flatnonzero(self.std_errors == 0)]):
            notes.append(f"Tests are withheld for {listed(certain)}: the rows that decide them have no residuals.")
        if was_selected:
            notes.append("The terms were selected on these rows, so the tests overstate the evidence for them.")
        if not fit.basis.first:
            notes.append("With no intercept, r² and the F test compare with zero, and nothing is standardised.")
        return notes

    def _sections(self) -> list[Section]:
        equation, terms = self.equation, self.terms
        errors = "" if self.covariance == "classical" else f", with robust ({self.covariance}) errors"
        fit = {"r²": self.r2, "adjusted r²": self.adjusted_r2, "residual standard deviation": self.residual_sd}
        test = f"{'robust ' * bool(errors)}F({self.df_model}, {self.df_residual})"
        test += f" = {figure(self.f_statistic)}, {p_text(self.f_p_value)}"
        likelihood = figures({"log-likelihood": self.log_likelihood, "AIC": self.aic, "BIC": self.bic})
        sections: list[Section] = [
            f"Least squares on {self.rows:,} rows{errors}",
            equation
            if len(equation) < _MOST_IN_PRINT
            else equation[: equation.rindex(" ", 0, _MOST_IN_PRINT)] + " ...",
            self._ends(self.to_frame()[self._fit.allowed]),
            *reference_note(self._fit.basis),
            *([terms] if (terms["df"] > 1).any() else []),
            self.anova,
            "; ".join(filter(None, [figures(fit), test if self.f_statistic >= 0 else "", likelihood])),
            *self.notes,
        ]
        return [section for section in sections if len(section)]
