"""Novelty detection with a one-class support vector machine."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from synoro.parameters import SHARE, Rule
from synoro.svm.base import BaseSVM
from synoro.svm.kernels import KernelFunction
from synoro.tables import Floats
from synoro.tables.arrays import make_read_only


class OneClassSVM(OutlierMixin, BaseSVM):
    """A boundary around the training rows, with the parameters and fitted attributes of scikit-learn's.

    Parameters
    ----------
    nu : float
        At most this share of the rows lie outside, and at least this share are support vectors.

    The other parameters, and the attributes, are those of `SVC`. `margin_` is the boundary's distance from the
    origin of the kernel's space.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseSVM._rules, "nu": SHARE}

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the boundary around the rows of `X`. `y` is ignored."""
        return super().fit(X, None, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Positive inside the boundary and negative outside."""
        return self._decisions(X).ravel()

    def score_samples(self, X: Any) -> Floats:
        """`decision_function` before `offset_` is taken off."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """1 inside the boundary and -1 outside."""
        return np.where(self._fitted().winners(self._rows(X), self._threads), 1, -1)

    def _penalties(self) -> tuple[None, float, None]:
        return None, float(self.nu), None

    @property
    def offset_(self) -> Floats:
        """What `decision_function` subtracts from `score_samples`."""
        return make_read_only(-self.intercept_)
