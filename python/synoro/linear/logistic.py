"""Penalised logistic regression."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from synoro._utils.introspection import MIN_CALIBRATED_C
from synoro.linear._stored_terms import drop_empty_columns
from synoro.linear.basis import Basis, Scaling
from synoro.linear.classifier import LinearClassifier
from synoro.linear.descent import minimise
from synoro.linear.objective import Objective
from synoro.parameters import CLASS_WEIGHT, FLAG, NONE, NOT_NEGATIVE, SEED, Rule, number, one_of
from synoro.resampling import Data, Fold, Sharing
from synoro.tables import Floats, class_labels, class_weights, row_weights

# A column in tinier units than this is crushed by any penalty, whose factor must stay in range.
_LARGEST_SCALE = 2.0**100


class LogisticRegression(LinearClassifier):
    """Minimises `C` times the log loss, plus `l1_ratio |w|₁ + (1 - l1_ratio) |w|₂² / 2`, on columns in any units.

    The parameters are scikit-learn's; see `docs/logistic.md`.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **LinearClassifier._rules,
        "penalty": one_of("auto", "l2", "l1", "elasticnet", "deprecated") | NONE,
        "C": number("a number above 0, or infinity", lambda value: value > 0),
        "l1_ratio": number("a number from 0 to 1", lambda value: 0 <= value <= 1) | NONE,
        "dual": FLAG,
        "tol": NOT_NEGATIVE,
        "intercept_scaling": number("1, since the intercept is never penalised", lambda value: value == 1),
        "class_weight": CLASS_WEIGHT,
        "random_state": SEED,
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "warm_start": FLAG,
    }

    penalty: str | None
    C: float
    l1_ratio: float | None
    tol: float
    class_weight: Mapping[Any, float] | str | None
    warm_start: bool

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, earlier=self if self.warm_start else None)

    def _fit(self, X: Any, y: Any, sample_weight: Any = None, *, earlier: "LogisticRegression | None") -> Self:
        """An `earlier` model gives the start, which changes only the route."""
        with self._fitting():
            last = (earlier._basis, earlier._coefficients) if earlier and "_basis" in vars(earlier) else None
            strength, share = self._penalty()
            native = self._read_training_table(X)
            self.classes_, labels = class_labels(y, native.shape[0])
            weights = row_weights(sample_weight, len(labels))
            if self.class_weight is not None:
                totals: Any = np.bincount(labels, weights)
                weights = weights * class_weights(self.class_weight, self.classes_, totals)[labels]
            self._choose_classes(labels, weights)
            if strength and self.fit_intercept:
                # The penalty centers the categories on the intercept, which so fits the missing ones.
                terms = self._learn_terms(X, native, weights, uses_output_schema=False).with_missing_as_reference()
            else:
                terms = self._learn_terms(X, native, weights)
            terms = drop_empty_columns(terms, native)
            table = terms.code(native)
            scaling = Scaling.learn(table, weights, self.fit_intercept, self._threads)
            if strength:
                scaling = scaling._replace(scales=np.minimum(scaling.scales, _LARGEST_SCALE))
            self._basis, classes = Basis(terms, scaling), len(self._modelled)
            units = np.append(np.zeros(self._basis.first), scaling.scales * bool(strength))
            objective = Objective(
                table,
                scaling,
                self._solver_labels(labels),
                weights,
                classes,
                classes if classes > 2 else 1,
                self._threads,
                ridge=strength * (1 - share) * units**2,
                lasso=strength * share * units if strength * share else None,
            )
            found = minimise(objective, self._start(last, objective), self.tol, self.max_iter, self._report())
            self._coefficients = found.coefficients
            self._minimal_coefficients = None
            if classes > 2 and self.fit_intercept:
                # Only the differences between intercepts matter. As in scikit-learn, they sum to zero.
                self._coefficients[:, 0] -= self._basis.in_user_units(found.coefficients)[:, 0].mean()
            self._note_convergence(found)
        return self

    def _start(self, last: tuple[Basis, Floats] | None, objective: Objective) -> Floats | None:
        if last is None or last[1].shape != objective.shape or last[0].first != self._basis.first:
            return None
        user = last[0].in_user_units(last[1])
        start = objective.scaling.from_user_units(user[:, self._basis.first :], user[:, 0])
        return start - start.mean(axis=0) if objective.is_centred else start

    def _penalty(self) -> tuple[float, float]:
        """The penalty's weight beside the loss, and the share of it that is L1."""
        if self.l1_ratio is None and self.penalty == "elasticnet":
            raise ValueError("penalty='elasticnet' needs l1_ratio, a number from 0 to 1.")
        share = {"l2": 0.0, "l1": 1.0, None: 0.0}.get(self.penalty, self.l1_ratio or 0.0)
        if self.l1_ratio and self.l1_ratio != share:
            raise ValueError(f"penalty={self.penalty!r} contradicts l1_ratio={self.l1_ratio}; give only one of them.")
        if self.penalty is None and self.C not in (1, np.inf):
            raise ValueError(f"penalty=None contradicts C={self.C}; give only one of them.")
        return 0.0 if self.penalty is None else 1 / max(self.C, 1e-100), share

    def _has_calibrated_probabilities(self) -> bool:
        return self.class_weight is None and self.C >= MIN_CALIBRATED_C

    @staticmethod
    def _sharing() -> type[Sharing]:
        return PathSharing


class PathSharing(Sharing):
    """Each fit on a fold starts from the one before, from the strongest penalty to the weakest."""

    def __init__(self, candidates: Sequence[LogisticRegression]) -> None:
        super().__init__(candidates)
        self._last: tuple[Fold, LogisticRegression] | None = None

    @classmethod
    def varied(cls, data: Data) -> Collection[str]:
        return ("C",)

    def order(self) -> Iterable[int]:
        strengths = [model.C if isinstance(model.C, Real) else 0 for model in self.candidates]
        return sorted(range(len(strengths)), key=strengths.__getitem__)

    def fit(self, place: int, fold: Fold, fit_params: dict[str, Any]) -> LogisticRegression:
        model = clone(self.candidates[place])
        earlier = self._last[1] if self._last and self._last[0] is fold else None
        self._last = fold, model._fit(fold.X_train, fold.y_train, earlier=earlier, **fit_params)
        return model
