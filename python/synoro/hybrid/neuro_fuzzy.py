"""Fuzzy rules that are trained by gradient, in the manner of ANFIS (Jang, 1993)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro._blas import limit_blas_threads
from synoro.estimator import Explanation
from synoro.hybrid.clusters import centres_of
from synoro.hybrid.encoding import Encoding
from synoro.hybrid.fuzzy_rules import FuzzyRules
from synoro.hybrid.fuzzy_system import FuzzySystem, Inputs
from synoro.metrics.history import History
from synoro.parameters import COUNT, NONE, NOT_NEGATIVE, SEED, Rule, integer, seeds_from
from synoro.tables import Floats, Table, declare_full_table
from synoro.threads import raise_if_stopped

_USUAL_RULES = 10
_ROWS_FOR_A_RULE = 40
_IDLE = 0.2  # of a row


class NeuroFuzzyClassifier(Encoding):
    """Rules start at clusters of each class, so their number does not grow with the columns. See `docs/hybrids.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_rules": NONE | integer("an integer from 2 to 1,000", lambda value: 2 <= value <= 1000),
        "alpha": NOT_NEGATIVE,
        "max_iter": COUNT,
        "random_state": SEED,
    }
    _explanation = Explanation.RULES

    n_rules: int | None
    alpha: float
    max_iter: int
    random_state: Any

    def __init__(
        self, n_rules: int | None = None, *, alpha: float = 1.0, max_iter: int = 200, random_state: Any = 0
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(), declare_full_table(X):
            table, labels, weights = self._read(X, y, sample_weight)
            is_level = self._encoder._is_level()
            inputs, start = Inputs.of(table, is_level, for_training=True), self._start(table, labels, is_level)
            ends = table.min(axis=0), table.max(axis=0)
            self._extents = np.vstack([end.toarray() if sparse.issparse(end) else end for end in ends])[:, ~is_level]
            system = self._trained(start, inputs, labels, weights)
            shares = np.average(system.strengths(inputs), axis=1, weights=weights)
            used = np.argsort(-shares, kind="stable")[: max(1, np.count_nonzero(shares * len(labels) >= _IDLE))]
            self._system, self._shares = FuzzySystem(*(part[used] for part in system.parts())), shares[used]
            self.n_rules_, self.n_iter_ = len(used), max(1, len(self.loss_curve_))
        return self

    def predict_proba(self, X: Any) -> Floats:
        strengths = self.firing(X).T
        return np.exp(self._system.log_probabilities(strengths)).T

    def firing(self, X: Any) -> Floats:
        """Each rule's share in each row's answer, of shape (rows, rules)."""
        table = self._encode(X)
        return self._system.strengths(Inputs.of(table, self._encoder._is_level())).T

    def rules(self) -> FuzzyRules:
        """In the table's own names and units. They print, convert with `to_frame()` and plot."""
        return self._build_rules(self)

    def plot(self, ax: Any = None, column: Any = None) -> Any:
        """The rules' memberships in a column, or in the few that matter most."""
        return self.rules().plot(ax, column)

    def history(self) -> History:
        self._fitted_encoder()
        return History("iteration", "log loss, with its penalty", {"training": self.loss_curve_ or [np.nan]})

    def _build_rules(self, model: Any) -> FuzzyRules:
        encoder = self._fitted_encoder()
        return FuzzyRules(model, encoder, self._system, self._extents, self._shares, self.classes_.tolist())

    def _start(self, table: Table, labels: NDArray[np.uint32], is_level: NDArray[np.bool_]) -> FuzzySystem:
        present, seed = np.unique(labels), seeds_from(self.random_state, 1)[0]
        rules = self.n_rules or max(_USUAL_RULES, 2 * len(present))
        if rules < len(present):
            raise ValueError(f"n_rules is {rules}, but each of the {len(present)} classes needs a rule.")
        # The commonest classes get any rules that are left over.
        counts = rules // len(present) + ((-np.bincount(labels)[present]).argsort().argsort() < rules % len(present))
        parts = [centres_of(table[labels == label], count, seed) for label, count in zip(present, counts, strict=True)]
        centres, owners = np.vstack(parts), present.repeat(list(map(len, parts)))
        # Broad at first, or with many columns one rule would take all of each row and nothing could be learned.
        sharpness = min(0.5, 4 / len(is_level))
        return FuzzySystem(
            centres=centres[:, ~is_level],
            sharpness=np.full((len(centres), np.count_nonzero(~is_level)), sharpness),
            dislikes=sharpness * (1 - centres[:, is_level]).clip(0),
            biases=np.zeros((len(centres), 1)),
            conclusions=3.0 * (owners[:, None] == np.arange(len(self.classes_))),
        )

    def _trained(self, start: FuzzySystem, inputs: Inputs, labels: Any, weights: Floats) -> FuzzySystem:
        from scipy.optimize import Bounds, minimize

        # A rule with few rows of its own could never repay the full penalty, and would drop all its conditions.
        alpha = self.alpha * weights.mean() * min(1, len(labels) / len(start.biases) / _ROWS_FOR_A_RULE)

        def objective(point: Floats) -> tuple[float, Floats]:
            raise_if_stopped()
            return start.like(point).loss_and_gradient(inputs, labels, weights, alpha, start.centres)

        def note(intermediate_result: Any) -> None:
            self.loss_curve_.append(float(intermediate_result.fun / weights.sum()))

        # A centre stays among the values that its column has. At its bound of zero, a condition drops out of its rule.
        low, high = (start.like(np.full(len(start.vector()), end)) for end in (-np.inf, np.inf))
        low.centres[:], high.centres[:] = self._extents
        low.sharpness[:] = low.dislikes[:] = 0
        self.loss_curve_: list[float] = []
        bounds, options = Bounds(low.vector(), high.vector()), {"maxiter": self.max_iter}
        with limit_blas_threads():
            found = minimize(
                objective, start.vector(), method="L-BFGS-B", jac=True, bounds=bounds, callback=note, options=options
            )
        return start.like(found.x)
