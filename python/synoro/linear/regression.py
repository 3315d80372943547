"""The least squares estimators."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.linalg import svdvals
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from synoro._blas import limit_blas_threads
from synoro.linear._aliased_categories import minimize_aliased_slopes
from synoro.linear._stored_terms import drop_empty_columns
from synoro.linear.base import REFERENCE, LinearModel
from synoro.linear.basis import Basis, Scaling
from synoro.linear.diagnostics import Diagnostics
from synoro.linear.fingerprint import Fingerprint
from synoro.linear.fitting import Request, fit_targets
from synoro.linear.least_squares import Fit, Sample, aliases
from synoro.linear.powers import Powers
from synoro.linear.regression_summary import RegressionSummary
from synoro.linear.residuals import ROBUST_KINDS
from synoro.linear.selection import Step
from synoro.linear.terms import Terms
from synoro.linear.uncertainty import leans_on
from synoro.metrics.intervals import critical_value
from synoro.parameters import FLAG, NONE, NOT_NEGATIVE, Rule, integer, number, one_of
from synoro.reporting import warn
from synoro.tables import Floats, Table, numeric_targets, row_weights, target_columns

if TYPE_CHECKING:
    import pandas as pd


def _targets(columns: list[Any], rows: int) -> Floats:
    values = [numeric_targets(column, rows) for column in columns]
    return np.column_stack(values) if values[1:] else values[0][:, None]


class BaseRegression(RegressorMixin, LinearModel):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **LinearModel._rules,
        "reference": REFERENCE,
        "weighting": one_of("precision", "frequency"),
        "covariance": one_of("classical", "robust", *ROBUST_KINDS),
        "select": NONE | one_of("forward", "backward"),
        "criterion": one_of("bic", "aic") | number("a p-value between 0 and 1", lambda value: 0 < value < 1),
    }

    reference: Mapping[Any, Any] | None
    weighting: str
    covariance: str
    select: str | None
    criterion: str | float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one target or, if `y` has columns, each of them."""
        with self._fitting():
            native = self._read_training_table(X)
            columns, weights = (
                target_columns(y, least=2 if self.select else 1),
                row_weights(sample_weight, native.shape[0]),
            )
            targets = _targets(columns, len(weights))
            if self.weighting == "frequency" and (weights[weights > 0] < 1).any():
                raise ValueError("With weighting='frequency' a weight is a count, so it must be 0 or at least 1.")
            request = self._request()
            # The constraint applies to the coefficient of each input column, as in scikit-learn.
            terms = self._learn_terms(X, native, weights, uses_output_schema=not request.positive)
            terms = self._choose_references(terms, native, weights, self.reference)
            features = terms.decode(native)
            terms = self._expanded(terms, features, weights)
            sample = Sample(terms.code(native), weights, self.weighting == "frequency", self._threads)
            self._basis = Basis(terms, Scaling.learn(sample.table, weights, self.fit_intercept, self._threads))
            names = [str(getattr(column, "name", None) or "y") for column in columns]
            self._fits, self._steps = fit_targets(request, self._basis, sample, targets, names)
            self._coefficients = np.array([fit.coefficients for fit in self._fits])
            first_fit = self._fits[0]
            self._minimal_coefficients = minimize_aliased_slopes(
                self._basis, sample, self._coefficients, first_fit.factor, first_fit.kept, first_fit.allowed
            )
            self._origins = np.array([fit.origin for fit in self._fits])
            self._is_flat = bool(self.select) or len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) < 2
            self._has_counts = sample.are_counts
            self._fingerprint = Fingerprint.of(features, targets, weights)
        return self

    def predict(self, X: Any) -> Floats:
        predictions = self._scores(X)
        predictions += self._origins
        return predictions[:, 0] if self._is_flat else predictions

    @property
    def coef_(self) -> Floats:
        slopes = self._insert_empty_columns(self._in_user_units()[0])
        return slopes[0] if self._is_flat else slopes

    @property
    def intercept_(self) -> Any:
        _, intercepts = self._in_user_units()
        return intercepts[0] if self._is_flat else intercepts

    @property
    def selection_(self) -> "pd.DataFrame":
        """The steps that `select` took."""
        import pandas as pd

        self._terms()
        return pd.DataFrame(self._steps or [], columns=Step._fields).set_index("term")

    def summary(self, *, level: float = 0.95, target: int | None = None) -> RegressionSummary:
        """The coefficients and their tests. With several targets, `target` is the place of one."""
        fit = self._fit_of(target)
        with limit_blas_threads(fit.basis.scaling.estimate_work()):
            return RegressionSummary(fit, level, was_selected=self._steps is not None)

    def predict_intervals(
        self, X: Any, *, level: float = 0.95, sample_weight: Any = None, target: int | None = None
    ) -> "pd.DataFrame":
        """For each row, the `prediction`, an interval for the mean of such rows, and one for a single new row.

        `sample_weight` gives the new rows' precisions, in the units of the training weights.
        """
        import pandas as pd

        fit = self._fit_of(target)
        table = self._terms().code(self._native(X))
        if reason := fit.why_no_errors():
            raise ValueError(f"This model has no intervals: {reason}.")
        assert fit.factor is not None
        predictions = self._score_design(table)[:, target or 0] + fit.origin
        weights = row_weights(sample_weight, table.shape[0])
        with limit_blas_threads(fit.basis.scaling.estimate_work(len(weights))):
            uncertainty, aliased = fit.uncertainty(), aliases(fit.factor, fit.kept, fit.allowed)
            errors = np.empty(len(weights))
            for rows, working in fit.basis.scaling.batches(table, np.arange(len(weights))):
                errors[rows] = np.where(leans_on(working, aliased), np.nan, uncertainty.errors(working))
        if len(withheld := np.flatnonzero(np.isnan(errors))):
            warn(
                f"Intervals are withheld for {len(withheld):,} of the rows, first row {withheld[0]}: they break a "
                "collinearity of the training rows, or rest on a row whose variance cannot be estimated."
            )
        critical = critical_value(level, fit.degrees)
        with np.errstate(divide="ignore", invalid="ignore"):
            reaches = {"mean_": critical * errors, "": critical * np.hypot(errors, fit.deviation / np.sqrt(weights))}
        ends = {
            f"{kind}{end}": predictions + sign * reach
            for kind, reach in reaches.items()
            for end, sign in (("low", -1), ("high", 1))
        }
        return pd.DataFrame({"prediction": predictions, **ends}, index=X.index if isinstance(X, pd.DataFrame) else None)

    def diagnostics(
        self, X: Any, y: Any, sample_weight: Any = None, *, alpha: float = 0.05, target: int | None = None
    ) -> Diagnostics:
        """Check the assumptions, given what `fit` was given. A test fails at a p-value below `alpha`."""
        fit, native = self._fit_of(target), self._native(X)
        weights = row_weights(sample_weight, native.shape[0])
        targets = _targets(target_columns(y, least=1), len(weights))
        self._fingerprint.require(Fingerprint.of(self._terms().decode(native), targets, weights), "diagnostics")
        sample = Sample(self._terms().code(native), weights, self._has_counts, self._threads)
        with limit_blas_threads(fit.basis.scaling.estimate_work(len(weights))):
            return Diagnostics(fit, sample, targets[:, target or 0], alpha)

    def _expanded(self, terms: Terms, native: Table, weights: Floats) -> Terms:
        return drop_empty_columns(terms, native)

    def _request(self) -> Request:
        return Request(
            {"classical": None, "robust": "HC3"}.get(self.covariance, self.covariance), self.select, self.criterion
        )

    def _fit_of(self, target: int | None) -> Fit:
        self._terms()
        count = len(self._fits)
        if not ((isinstance(target, (int, np.integer)) and 0 <= target < count) or (target is None and count == 1)):
            raise ValueError(f"The model has {count} target(s); give target, from 0 to {count - 1}. Got {target!r}.")
        return self._fits[target or 0]

    def _in_user_units(self) -> tuple[Floats, Floats]:
        self._terms()
        return self._split(np.array([fit.user_coefficients for fit in self._fits]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.select is None
        return tags


class LinearRegression(BaseRegression):
    """Least squares, with tests, intervals and diagnostics. `docs/regression.md` describes the parameters."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseRegression._rules,
        "copy_X": FLAG,
        "tol": NOT_NEGATIVE,
        "positive": FLAG,
    }

    tol: float
    positive: bool

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        reference: Mapping[Any, Any] | None = None,
        weighting: str = "precision",
        covariance: str = "classical",
        select: str | None = None,
        criterion: str | float = "bic",
    ) -> None:
        self._store(locals())

    @property
    def singular_(self) -> Floats:
        """The singular values of the weighted columns, which are centred if there is an intercept."""
        self._terms()
        factor, first = self._fits[0].factor, self._basis.first
        if factor is None:
            raise AttributeError(f"singular_ is not computed: {self._fits[0].obstacle}.")
        with limit_blas_threads(self._basis.scaling.estimate_work()):
            return svdvals(factor[first:, first:] / self._basis.scaling.scales)

    @property
    def rank_(self) -> int:
        """The number of columns that are not aliased, without the intercept."""
        self._terms()
        if self._fits[0].factor is None:
            raise AttributeError(f"rank_ is not computed: {self._fits[0].obstacle}.")
        return self._fits[0].rank - self._basis.first

    def _request(self) -> Request:
        return super()._request()._replace(positive=self.positive, tol=self.tol)


class PolynomialRegression(BaseRegression):
    """Least squares on every product of numeric columns up to `degree`. Nominal columns only shift the level.

    With `interactions=False` the products are the powers of single columns. The rest is as in `LinearRegression`.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseRegression._rules,
        "degree": integer("an integer from 1 to 30", lambda value: 1 <= value <= 30),
        "interactions": FLAG,
    }

    degree: int
    interactions: bool

    def __init__(
        self,
        degree: int = 2,
        *,
        interactions: bool = True,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        reference: Mapping[Any, Any] | None = None,
        weighting: str = "precision",
        covariance: str = "classical",
        select: str | None = None,
        criterion: str | float = "bic",
    ) -> None:
        self._store(locals())

    def _expanded(self, terms: Terms, native: Table, weights: Floats) -> Terms:
        return Powers.of(terms, native, weights, int(self.degree), self.interactions, self.fit_intercept)
