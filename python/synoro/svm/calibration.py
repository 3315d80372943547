"""Probabilities from decision values.

Each machine gets Platt's sigmoid, fitted to held-out decisions. Pairwise probabilities are joined by the second method
of Wu, Lin and Weng (2004).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, softmax

from synoro._blas import limit_blas_threads
from synoro.tables import Floats

_FLATTEST = 1e-3
_SUREST_PAIR = 1e-7


@dataclass(eq=False)
class Calibration:
    """The probability of a machine's positive side is `expit(slope * decision + offset)`."""

    slopes: Floats
    offsets: Floats
    has_weight: NDArray[np.bool_]  # for each class
    by_pairs: bool

    @classmethod
    def fit(
        cls, sides: list[tuple[int, int | None]], decisions: Floats, labels: NDArray[np.uint32], weights: Floats
    ) -> "Calibration":
        counted = np.flatnonzero(weights > 0)
        members = [counted[labels[counted] == label] for label in range(labels.max() + 1)]
        sigmoids = []
        for machine, (positive, negative) in enumerate(sides):
            rows = counted if negative is None else np.concatenate([members[positive], members[negative]])
            with limit_blas_threads():
                sigmoids.append(_sigmoid(decisions[rows, machine], labels[rows] == positive, weights[rows]))
        slopes, offsets = np.transpose(sigmoids)
        return cls(slopes, offsets, np.array([len(rows) > 0 for rows in members]), sides[0][1] is not None)

    def libsvm_form(self) -> tuple[Floats, Floats]:
        """A and B of `1 / (1 + exp(A decision + B))`. With two classes, LIBSVM speaks of the first."""
        return -self.slopes, self.offsets if len(self.has_weight) == 2 else -self.offsets

    def probabilities(self, decisions: Floats) -> Floats:
        logits = decisions * self.slopes + self.offsets
        if len(self.has_weight) == 2:
            return expit(np.hstack([-logits, logits]))
        if not self.by_pairs:
            return softmax(np.where(self.has_weight, log_expit(logits), -np.inf), axis=1)
        first, second = np.triu_indices(len(self.has_weight), 1)
        probabilities = np.zeros((len(logits), len(self.has_weight)))
        contested = expit(logits[:, self.has_weight[first] & self.has_weight[second]])
        probabilities[:, self.has_weight] = _coupled(contested, int(self.has_weight.sum()))
        return probabilities


def _sigmoid(decisions: Floats, is_positive: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    """Slope and offset by Newton's method. The slope stays positive: a larger margin is never less probable."""
    positives, negatives = np.count_nonzero(is_positive), np.count_nonzero(~is_positive)
    if not (positives and negatives):
        return 1.0, 0.0
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    shares = weights / weights.sum()
    centre = shares @ decisions
    spread = max(np.sqrt(shares @ (decisions - centre) ** 2), 1e-9)
    design = np.stack([(decisions - centre) / spread, np.ones(len(decisions))])
    prior = np.log((shares @ targets) / (shares @ (1 - targets)))

    def loss(logits: Floats) -> float:
        return shares @ (np.logaddexp(0, logits) - targets * logits)

    point = np.array([0.0, prior])
    lowest = loss(point @ design)
    for _ in range(100):
        fitted = expit(point @ design)
        gradient = design @ (shares * (fitted - targets))
        hessian = (design * (shares * fitted * (1 - fitted))) @ design.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-12:
            break
        while (trial := loss((point - step) @ design)) > lowest and np.abs(step).max() > 1e-12:
            step /= 2
        point, lowest = point - step, trial
    slope, offset = point if point[0] > _FLATTEST else (_FLATTEST, prior)
    return slope / spread, offset - slope * centre / spread


def _coupled(pairwise: Floats, classes: int) -> Floats:
    """The `p`, summing to one, that minimises the sum of `(r[j, i] p[i] - r[i, j] p[j]) ** 2`."""
    first, second = np.triu_indices(classes, 1)
    wins = np.zeros((len(pairwise), classes, classes))
    wins[:, first, second] = pairwise = pairwise.clip(_SUREST_PAIR, 1 - _SUREST_PAIR)
    wins[:, second, first] = 1 - pairwise
    # Adding one to every entry leaves the minimum where it is, and makes the matrix regular.
    system = 1 - wins * wins.transpose(0, 2, 1)
    system[:, range(classes), range(classes)] += np.einsum("rji,rji->ri", wins, wins)
    solution = np.linalg.solve(system, np.ones((len(pairwise), classes, 1)))[..., 0].clip(np.finfo(float).tiny)
    return solution / solution.sum(axis=1, keepdims=True)
