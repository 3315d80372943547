"""The summary of a logit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc

from synoro import plots
from synoro.linear.likelihood import LogitFit
from synoro.linear.summary import Summary, alias_notes, figures, p_text, reference_note, whole
from synoro.linear.terms import Mask, Places
from synoro.linear.uncertainty import for_each_class, leans_on
from synoro.reporting import listed, shortened
from synoro.results import Section, figure
from synoro.tables import Floats

if TYPE_CHECKING:
    import pandas as pd


def _conversion(fit: LogitFit) -> Floats:
    return for_each_class(len(fit.coefficients), fit.basis.conversion())


def _unbounded(fit: LogitFit) -> Mask:
    return leans_on(_conversion(fit), fit.uncertainty.blind).reshape(fit.coefficients.shape)


def separation_note(fit: LogitFit) -> str:
    first, names = fit.basis.first, fit.basis.names
    places = first + np.flatnonzero(_unbounded(fit)[:, first:].any(axis=0))
    # The columns that move the scores most come first.
    sizes = np.abs(fit.coefficients[:, places]).max(axis=0) * np.linalg.norm(fit.factor[first:, places], axis=0)
    columns = listed([names[at] for at in places[np.argsort(-sizes, kind="stable")]])
    rows = "every row's class" if fit.separation == "complete" else "some rows' classes"
    if len(fit.classes) > 2 and fit.separation != "complete":
        rows = "that some rows are not of some class"
    advice = ""
    for name, reference in fit.basis.terms.get_reference_names().items():
        own = fit.basis.members()[name]
        if fit.separation != "complete" and len(own) > 1 and np.isin(own[fit.kept[own]], places).all():
            advice += f" The cause may be the reference level {shortened(reference)}; try another with reference=."
    return (
        f"No finite estimate exists for {columns}: the table shows {rows} with certainty ({fit.separation} "
        "separation). Those coefficients and their Wald tests are withheld; the model still predicts. Firth's "
        f"method, Logit(firth=True), gives finite estimates.{advice}"
    )


class LogitSummary(Summary):
    """With over two classes, an array has a column for each class but the baseline. See `docs/logistic.md`."""

    def __init__(self, fit: LogitFit, level: float, gains: dict[str, float] | None) -> None:
        self._fit, self._gains, first = fit, gains, fit.basis.first
        self.names, (self.baseline, *self.classes), self.rows = fit.basis.names, fit.classes, whole(fit.rows)
        exists = fit.kept & ~_unbounded(fit) & fit.converged
        coefficients = np.where(exists, fit.basis.in_user_units(fit.coefficients), np.nan)
        errors = fit.uncertainty.errors(_conversion(fit)).reshape(coefficients.shape)
        coefficients, errors = (values.T if self.classes[1:] else values[0] for values in (coefficients, errors))
        self.z_values = self._test(coefficients, errors, level, None)
        with np.errstate(over="ignore"):
            self.odds_ratios, self.odds_ratio_intervals = np.exp(coefficients), np.exp(self.intervals)
        self.log_likelihood = fit.log_likelihood if fit.converged else np.nan
        self.null_log_likelihood = fit.null_log_likelihood
        self.df_model, self.wald_statistic, self.wald_p_value = self._wald(np.arange(first, len(fit.kept)))
        self.lr_statistic = max(2 * (fit.null_value - fit.value), 0) if fit.converged and self.df_model else np.nan
        self.lr_p_value = float(chdtrc(self.df_model, self.lr_statistic))
        self.pseudo_r2 = float(np.maximum(1 - self.log_likelihood / self.null_log_likelihood, 0))
        gain, most = (np.expm1(2 * (fit.null_log_likelihood - value) / fit.rows) for value in (self.log_likelihood, 0))
        self.nagelkerke_r2 = float(np.maximum(gain / most, 0))
        self.aic, self.bic = (cost * fit.size - 2 * self.log_likelihood for cost in (2, float(np.log(fit.rows))))
        self.notes = alias_notes(fit.basis, fit.factor, fit.kept, np.ones_like(fit.kept))
        if fit.separation:
            self.notes.append(separation_note(fit))
        if not fit.converged:
            self.notes.append("Every statistic is withheld: the solver stopped short of the optimum.")

    @property
    def terms(self) -> "pd.DataFrame":
        """For each column of the table, the tests of dropping it from the model."""
        import pandas as pd

        members = self._fit.basis.members()
        frame = pd.DataFrame(map(self._wald, members.values()), index=list(members), columns=["df", "wald", "wald_p"])
        if self._gains is not None:
            frame["lr"] = np.maximum(list(self._gains.values()), 0 if self._fit.converged else np.nan)
            frame["lr_p"] = chdtrc(frame["df"], frame["lr"])
        return frame

    def to_frame(self) -> "pd.DataFrame":
        """`low` and `high` bound the odds ratio."""
        import pandas as pd

        ends = np.moveaxis(self.odds_ratio_intervals, -1, 0)
        columns = self.coefficients, self.std_errors, self.z_values, self.p_values, self.odds_ratios, *ends
        names = "coefficient", "std_error", "z", "p_value", "odds_ratio", "low", "high"
        index = pd.MultiIndex.from_product([self.classes, self.names]) if self.classes[1:] else self.names
        return pd.DataFrame({name: values.T.ravel() for name, values in zip(names, columns, strict=True)}, index=index)

    def plot(self, ax: Any = None) -> Any:
        """The odds ratios, with their intervals."""
        frame, first = self.to_frame(), self._fit.basis.first
        is_slope = np.tile(np.arange(len(self.names)) >= first, len(self.classes))
        frame = frame[is_slope & (frame["low"] > 0) & np.isfinite(frame["high"])]
        names = [f"{label}: {name}" for label, name in frame.index] if self.classes[1:] else list(frame.index)
        title = f"odds ratio, with {100 * self.level:g}% interval"
        return plots.effects(ax, names, frame["odds_ratio"], frame[["low", "high"]], title, ratios=True)

    def _wald(self, places: Places) -> tuple[int, float, float]:
        fit = self._fit
        places = (places[fit.kept[places]] + len(fit.kept) * np.arange(len(fit.coefficients))[:, None]).ravel()
        statistic = fit.uncertainty.wald(fit.coefficients.ravel(), places)
        return len(places), statistic, float(chdtrc(len(places), statistic))

    def _sections(self) -> list[Section]:
        method = "Firth's logit" if self._fit.is_firth else "Logit"
        tests = [
            f"{name} χ²({self.df_model}) = {figure(statistic)}, {p_text(p_value)}"
            for name, statistic, p_value in (
                ("likelihood ratio", self.lr_statistic, self.lr_p_value),
                ("Wald", self.wald_statistic, self.wald_p_value),
            )
            if statistic == statistic
        ]
        likelihood = {"log-likelihood": self.log_likelihood, "with no slopes": self.null_log_likelihood}
        fit = {
            "McFadden's pseudo-r²": self.pseudo_r2,
            "Nagelkerke's": self.nagelkerke_r2,
            "AIC": self.aic,
            "BIC": self.bic,
        }
        return [
            f"{method} on {self.rows:,} rows: the odds of {listed(self.classes)} against {shortened(self.baseline)}",
            self._ends(self.to_frame()),
            *reference_note(self._fit.basis),
            self.terms,
            *(["summary(X, y) adds a likelihood-ratio test for each term."] if self._gains is None else []),
            *([f"The whole model: {'; '.join(tests)}"] if tests else []),
            f"Fit: {figures(likelihood | fit)}",
            *self.notes,
        ]
