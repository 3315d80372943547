"""Testing a model against a larger one."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from synoro.linear.logit import Logit
from synoro.linear.regression import BaseRegression
from synoro.linear.summary import p_text, whole
from synoro.reporting import shortened
from synoro.results import Result, Section, figure

if TYPE_CHECKING:
    import pandas as pd


class NestedTest(Result):
    """`statistic` is F on `df` and `df_residual` degrees of freedom or, for logits, chi-squared on `df`."""

    def __init__(self, statistic: float, df: int, df_residual: float | None) -> None:
        self.statistic, self.df, self.df_residual = statistic, df, df_residual
        self.p_value = float(chdtrc(df, statistic) if df_residual is None else fdtrc(df, df_residual, statistic))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([{name: getattr(self, name) for name in ("statistic", "df", "df_residual", "p_value")}])

    def _sections(self) -> list[Section]:
        name = f"Likelihood ratio χ²({self.df})" if self.df_residual is None else f"F({self.df}, {self.df_residual})"
        return [f"{name} = {figure(self.statistic)}, {p_text(self.p_value)}. A small p favours the larger model."]


def nested_test(smaller: Any, larger: Any, *, assume_nested: bool = False) -> NestedTest:
    """The F test between two fitted regressions, or the likelihood-ratio test between two `Logit`s.

    Each column of the smaller must be in the larger. `assume_nested` vouches for it where one is only implied.
    """
    models = smaller, larger
    if not any(all(isinstance(model, kind) for model in models) for kind in (BaseRegression, Logit)):
        raise ValueError("nested_test takes two least squares regressions, or two Logits.")
    for model in models:
        model._terms()
    if not smaller._fingerprint.same_rows(larger._fingerprint):
        raise ValueError(
            "The two models must be fitted on the same rows in the same order, with the same y and weights."
        )
    test = _ratio_test(smaller, larger) if isinstance(smaller, Logit) else _f_test(smaller, larger)
    if not assume_nested and (missing := _missing(smaller, larger)):
        raise ValueError(
            f"The models do not look nested: the larger lacks {missing}. If its columns imply that, pass "
            "assume_nested=True."
        )
    if test.statistic < -1e-6:
        raise ValueError("The models are not nested: the smaller one fits better.")
    return NestedTest(max(test.statistic, 0.0), test.df, test.df_residual)


def _extra(smaller: int, larger: int) -> int:
    if larger <= smaller:
        raise ValueError(f"The second model must have more coefficients, but it has {larger} and the first {smaller}.")
    return larger - smaller


def _f_test(smaller: BaseRegression, larger: BaseRegression) -> NestedTest:
    if len(larger._fits) > 1:
        raise ValueError("nested_test takes regressions with one target.")
    [small], [large] = smaller._fits, larger._fits
    if reason := small.why_no_errors() or large.why_no_errors() or (not large.residual and "the fit is exact"):
        raise ValueError(f"There is no F test: {reason}.")
    if small.robust or large.robust or small.rows != large.rows:
        raise ValueError(
            "The F test needs the same weighting in both, and classical errors; summary().terms may be robust."
        )
    df = _extra(small.rank, large.rank)
    return NestedTest(((small.residual / large.residual) ** 2 - 1) * large.degrees / df, df, whole(large.degrees))


def _ratio_test(smaller: Logit, larger: Logit) -> NestedTest:
    small, large = smaller._fit, larger._fit
    if small.is_firth or large.is_firth:
        raise ValueError("Two Firth fits have different penalties. Use the tests by term of summary(X, y).")
    return NestedTest(2 * (large.log_likelihood - small.log_likelihood), _extra(small.size, large.size), None)


def _missing(smaller: Any, larger: Any) -> str | None:
    """Something in the smaller model that the larger lacks. Columns are matched by their values, not their names."""
    if smaller._basis.first > larger._basis.first:
        return "the intercept"
    ours, theirs, schema = smaller._fingerprint, larger._fingerprint, smaller._terms().schema
    offered = {tuple(sorted(theirs.place_of(theirs.columns[at]) for at in product)) for product in _products(larger)}
    nominal = {theirs.place_of(theirs.columns[at]) for at in larger._terms().schema.levels}
    for product in _products(smaller):
        places = tuple(sorted(theirs.place_of(ours.columns[at]) for at in product))
        if places not in offered or (product[0] in schema.levels and places[0] not in nominal):
            return shortened("*".join(map(schema.name, product)))
    return None


def _products(model: Any) -> set[tuple[int, ...]]:
    """For each coefficient that was estimated, the table's columns that it multiplies."""
    fit = model._fit if isinstance(model, Logit) else model._fits[0]
    factors, first = model._basis.terms.factors, model._basis.first
    return {factors[at] for at in np.flatnonzero(fit.kept[first:])}
