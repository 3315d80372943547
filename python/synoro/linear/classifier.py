"""What the two logistic estimators share: classes, predictions and coefficients by class."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from synoro.linear.base import LinearModel
from synoro.linear.descent import Descent, Report
from synoro.linear.terms import Places
from synoro.parameters import COUNT, VERBOSITY, Rule
from synoro.reporting import Ticker, shortened, warn
from synoro.tables import Floats

_SIDES = np.array([-1.0, 1.0])


class LinearClassifier(ClassifierMixin, LinearModel):
    _rules: ClassVar[Mapping[str, Rule]] = {**LinearModel._rules, "max_iter": COUNT, "verbose": VERBOSITY}

    max_iter: int
    verbose: int
    classes_: NDArray[Any]
    _modelled: Places  # the classes that have weight, in the solver's order

    def decision_function(self, X: Any) -> Floats:
        """For two classes the log-odds of the second, and otherwise a score for each class."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0] if self._modelled[1] else -scores[:, 0]
        return self._by_class(scores, -np.inf)

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        self._terms()  # refuses an unfitted model
        classes = len(self._modelled)
        shares = self._scores(X, classes)
        if classes == len(self.classes_) and not self._modelled[0]:
            return shares
        spread = np.zeros((len(shares), len(self.classes_)))
        spread[:, self._modelled] = shares
        return spread

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return -np.logaddexp(0, scores[:, None] * -_SIDES)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    @property
    def coef_(self) -> Floats:
        """A row for each class or, if there are two, one for the second."""
        return self._insert_empty_columns(self._in_user_units()[0])

    @property
    def intercept_(self) -> Floats:
        return self._in_user_units()[1]

    def _in_user_units(self) -> tuple[Floats, Floats]:
        self._terms()
        user = self._basis.in_user_units(self._coefficients)
        if len(self.classes_) == 2:
            return self._split(user if self._modelled[1] else -user)
        user = self._by_class(user.T, 0).T.copy()
        user[np.setdiff1d(range(len(user)), self._modelled), : self._basis.first] = -np.inf
        return self._split(user)

    def _has_calibrated_probabilities(self) -> bool:
        return True

    def _by_class(self, columns: Floats, weightless: float) -> Floats:
        if columns.shape[1] == len(self.classes_):
            return columns
        spread = np.full((len(columns), len(self.classes_)), weightless, float)
        spread[:, self._modelled[0]] = 0
        spread[:, self._modelled[-columns.shape[1] :]] = columns
        return spread

    def _choose_classes(self, labels: NDArray[np.uint32], weights: Floats, first: int | None = None) -> None:
        modelled = np.flatnonzero(np.bincount(labels, weights))
        if len(modelled) < 2:
            found = f"only one class, {shortened(self.classes_.tolist()[modelled[0]])}" if len(modelled) else "none"
            raise ValueError(f"{type(self).__name__} needs at least two classes with weight, but y has {found}.")
        self._modelled = modelled[np.argsort(modelled != first, kind="stable")]

    def _solver_labels(self, labels: NDArray[np.uint32]) -> NDArray[np.uint32]:
        places = np.zeros(len(self.classes_), np.uint32)
        places[self._modelled] = np.arange(len(self._modelled))
        return places[labels]

    def _report(self) -> Report:
        ticker = Ticker(type(self).__name__)
        return (
            (lambda count, value: ticker.write(f"iteration {count}, objective {value:.10g}")) if self.verbose else None
        )

    def _note_convergence(self, found: Descent) -> None:
        self.n_iter_ = np.array([found.iterations], np.int32)
        if not found.converged:
            remedy = "Raise max_iter" if found.iterations == self.max_iter else "Drop nearly collinear columns"
            warn(f"{type(self).__name__} stopped short of the optimum. {remedy}.", ConvergenceWarning)
