"""Logistic regression without a penalty, for inference."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from synoro._blas import limit_blas_threads
from synoro.linear._aliased_categories import minimize_aliased_slopes
from synoro.linear._stored_terms import drop_empty_columns
from synoro.linear.base import REFERENCE
from synoro.linear.basis import MOST_COLUMNS, Basis, Scaling
from synoro.linear.classifier import LinearClassifier
from synoro.linear.fingerprint import Fingerprint
from synoro.linear.least_squares import Sample, solve
from synoro.linear.likelihood import Problem
from synoro.linear.logit_summary import LogitSummary, separation_note
from synoro.linear.terms import Mask
from synoro.parameters import FLAG, Rule
from synoro.reporting import listed, shortened, warn
from synoro.tables import Floats, class_labels, row_weights


class Logit(LinearClassifier):
    """Maximum likelihood for two or more classes, each against the `baseline`. See `docs/logistic.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **LinearClassifier._rules,
        "firth": FLAG,
        "baseline": Rule("a class, or None", lambda value: value is None or np.isscalar(value)),
        "reference": REFERENCE,
    }

    firth: bool
    baseline: Any
    reference: Mapping[Any, Any] | None

    def __init__(
        self,
        *,
        firth: bool = False,
        baseline: Any = None,
        reference: Mapping[Any, Any] | None = None,
        fit_intercept: bool = True,
        max_iter: int = 100,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight is the number of times that the row was seen."""
        with self._fitting():
            native = self._read_training_table(X)
            self.classes_, labels = class_labels(y, native.shape[0])
            weights, classes = row_weights(sample_weight, len(labels)), self.classes_.tolist()
            self._choose_classes(labels, weights, classes.index(self.baseline) if self.baseline in classes else None)
            modelled = [classes[at] for at in self._modelled]
            if self.baseline is not None and self.baseline != modelled[0]:
                raise ValueError(
                    f"The baseline {shortened(self.baseline)} is not among the classes: {listed(modelled)}."
                )
            terms = self._choose_references(self._learn_terms(X, native, weights), native, weights, self.reference)
            terms = drop_empty_columns(terms, native)
            sample = Sample(terms.code(native), weights, True, self._threads)
            self._basis = Basis(terms, Scaling.learn(sample.table, weights, self.fit_intercept, self._threads))
            if (size := (len(modelled) - 1) * self._basis.full_width) > MOST_COLUMNS:
                raise ValueError(
                    f"Logit takes {MOST_COLUMNS:,} coefficients, but this has {size:,}. Use LogisticRegression."
                )
            solved = solve(sample, self._basis.scaling, np.zeros((len(labels), 0)))
            with limit_blas_threads(len(labels) * size**2):
                self._fit, found = self._problem(sample, labels, solved.kept, solved.factor).fit(modelled)
            self._coefficients = self._fit.coefficients
            self._minimal_coefficients = minimize_aliased_slopes(
                self._basis, sample, self._coefficients, solved.factor, solved.kept, np.ones_like(solved.kept)
            )
            self._fingerprint = Fingerprint.of(terms.decode(native), labels, weights)
            if self._fit.separation:
                warn(separation_note(self._fit), ConvergenceWarning)
            self._note_convergence(found)
        return self

    def summary(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, level: float = 0.95) -> LogitSummary:
        """The coefficients and their tests. Given the training rows, it adds likelihood-ratio tests by term."""
        self._terms()
        with limit_blas_threads(int(self._fit.rows) * self._coefficients.size**2):
            return LogitSummary(self._fit, level, None if X is None and y is None else self._gains(X, y, sample_weight))

    def _problem(self, sample: Sample, labels: NDArray[np.uint32], kept: Mask, factor: Floats) -> Problem:
        classes = self._solver_labels(labels), len(self._modelled)
        return Problem(self._basis, sample, *classes, kept, factor, self.firth, self.max_iter, self._report())

    def _gains(self, X: Any, y: Any, sample_weight: Any) -> dict[str, float]:
        """For each term, twice the log-likelihood that it adds to the others'."""
        if X is None or y is None:
            raise ValueError("summary takes both X and y, or neither.")
        fit, native = self._fit, self._native(X)
        labels = class_labels(y, native.shape[0])[1]
        sample = Sample(self._terms().code(native), row_weights(sample_weight, len(labels)), True, self._threads)
        self._fingerprint.require(Fingerprint.of(self._terms().decode(native), labels, sample.weights), "summary")
        problem = self._problem(sample, labels, fit.kept, fit.factor)._replace(is_firth=fit.is_firth, report=None)
        return {
            name: 2 * (problem.value_without(places, fit.coefficients) - fit.value)
            if fit.kept[places].any()
            else np.nan
            for name, places in fit.basis.members().items()
        }
