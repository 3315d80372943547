"""A few numbers by which a fit can tell that it sees the same rows again, without keeping any."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro.tables import Floats, Table
from synoro.tables._stored_columns import find_stored_columns, select_columns

_RUN = 2**12
_RANDOM = np.random.default_rng(0).normal(size=_RUN)
_CLOSE = 1e-11


class Fingerprint(NamedTuple):
    """Each number is one fixed random contrast of all the rows that have weight."""

    columns: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, native: Table, targets: NDArray[Any], weights: Floats) -> "Fingerprint":
        rows, heaviest = len(weights), weights.max()
        probe = np.outer(np.cos(np.arange(-(-rows // _RUN))), _RANDOM[:rows]).ravel()[:rows]
        probe *= (weights > 0) / (16 * rows)
        native = select_columns(native, find_stored_columns(native))
        columns = np.einsum("i,ij->j", probe, native) if isinstance(native, np.ndarray) else probe @ native
        marks = np.array([rows, heaviest, np.einsum("i,i", probe, weights / heaviest)])
        return cls(columns, np.einsum("i,ij->j", probe, targets.reshape(rows, -1)), marks)

    def same_rows(self, other: "Fingerprint") -> bool:
        """Whether the targets and weights are the same, in the same order."""
        return _alike(self.targets, other.targets) and _alike(self.weights, other.weights)

    def require(self, other: "Fingerprint", method: str) -> None:
        if not (self.same_rows(other) and _alike(self.columns, other.columns)):
            raise ValueError(
                f"{method} needs the X, y and sample_weight that the model was fitted on, in that order; these differ."
            )

    def place_of(self, column: float) -> int:
        """The first column with this mark, or -1."""
        alike = np.isclose(self.columns, column, _CLOSE, 0)
        return int(alike.argmax()) if alike.any() else -1


def _alike(ours: Floats, theirs: Floats) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, _CLOSE, 0)
