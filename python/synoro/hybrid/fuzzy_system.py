"""A Sugeno system of order zero, and the gradient of its log loss.

Rule r fires with strength `exp(bias[r] - Σ sharpness[r, j] (x[j] - centre[r, j])² / 2 - Σ dislike[r, l] flag[l])`,
over the quantities j and the levels l: a weight times a product of memberships. The classes' scores are the rules'
conclusions, averaged by strength. Expanding the square turns all of that into matrix products.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_softmax, softmax

from synoro.svm import kernel_matrix
from synoro.tables import Floats, Table, as_table

# Without this pull, a centre drifts to the end of its column, where a wide bell is a slope that costs little penalty.
_ANCHORING = 3.0


class Inputs(NamedTuple):
    """The quantities, their squares and the levels' flags, side by side."""

    table: Table
    quantities: int
    transposed: Table | None

    @classmethod
    def of(cls, table: Table, is_level: NDArray[np.bool_], for_training: bool = False) -> "Inputs":
        if sparse.issparse(table):
            whole = sparse.hstack([table, table.multiply(table)], format="csr")
        else:
            values = table[:, ~is_level]
            whole = np.hstack([values, values * values, table[:, is_level]])
        return cls(as_table(whole), int(np.sum(~is_level)), as_table(whole.T) if for_training else None)


def _products(left: Floats, right: Table) -> Any:
    """`left @ right.T`. BLAS's threads would change the last digits, and starve those of SciPy's optimiser."""
    return left @ right.T if sparse.issparse(right) else kernel_matrix(left, right, kernel="linear")


@dataclass(eq=False)
class FuzzySystem:
    """Each array has a row for each rule."""

    centres: Floats
    sharpness: Floats  # one over the variance; zero where the rule ignores the column
    dislikes: Floats
    biases: Floats  # one column
    conclusions: Floats

    def parts(self) -> list[Floats]:
        return [getattr(self, field.name) for field in fields(self)]

    def vector(self) -> Floats:
        return np.hstack(self.parts()).ravel()

    def like(self, vector: Floats) -> "FuzzySystem":
        ends = np.cumsum([part.shape[1] for part in self.parts()])[:-1]
        return FuzzySystem(*np.split(vector.reshape(len(self.biases), -1), ends, axis=1))

    def strengths(self, inputs: Inputs) -> Floats:
        """Each rule's share of the firing, with a column for each row."""
        pull = self.sharpness * self.centres
        factors = np.hstack([pull, -self.sharpness / 2, -self.dislikes])
        offsets = self.biases - (pull * self.centres).sum(axis=1, keepdims=True) / 2
        return softmax(_products(factors, inputs.table) + offsets, axis=0)

    def log_probabilities(self, strengths: Floats) -> Floats:
        """With a column for each row."""
        return log_softmax(np.einsum("rc,ri->ci", self.conclusions, strengths), axis=0)

    def loss_and_gradient(
        self, inputs: Inputs, labels: Any, weights: Floats, alpha: float, anchors: Floats
    ) -> tuple[float, Floats]:
        """The weighted sum of log losses, plus `alpha` times the sharpnesses, the dislikes and a ridge on the rest.

        The centres' ridge is about their `anchors`.
        """
        strengths, own = self.strengths(inputs), (labels, np.arange(len(labels)))
        logs = self.log_probabilities(strengths)
        errors = np.exp(logs)
        errors[own] -= 1
        errors *= weights
        merits = np.einsum("rc,ci->ri", self.conclusions, errors)
        firing = strengths * (merits - np.einsum("ri,ri->i", strengths, merits))
        totals, count = firing.sum(axis=1, keepdims=True), inputs.quantities
        values, squares, flags = np.split(_products(firing, inputs.transposed), [count, 2 * count], axis=1)
        drift = self.centres - anchors
        gradient = FuzzySystem(
            centres=self.sharpness * (values - self.centres * totals) + alpha * _ANCHORING * drift,
            sharpness=alpha + self.centres * values - (squares + self.centres**2 * totals) / 2,
            dislikes=alpha - flags,
            biases=totals + alpha * self.biases,
            conclusions=np.einsum("ri,ci->rc", strengths, errors) + alpha * self.conclusions,
        )
        ridge = (np.sum(self.biases**2) + np.sum(self.conclusions**2) + _ANCHORING * np.sum(drift**2)) / 2
        penalty = alpha * (self.sharpness.sum() + self.dislikes.sum() + ridge)
        return float(penalty - np.sum(weights * logs[own])), gradient.vector()
