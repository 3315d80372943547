"""Support vector regression."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sklearn.base import RegressorMixin

from synoro.parameters import NOT_NEGATIVE, POSITIVE, SHARE, Rule
from synoro.svm.base import BaseSVM
from synoro.svm.kernels import KernelFunction
from synoro.svm.request import Request
from synoro.tables import Floats, numeric_targets


class BaseSVR(RegressorMixin, BaseSVM):
    C: float

    def predict(self, X: Any) -> Floats:
        """The predicted value of each row."""
        return self._decisions(X).ravel()

    def _add_targets(self, request: Request, y: Any) -> None:
        request.values = numeric_targets(y, len(request.weights))


class SVR(BaseSVR):
    """Support vector regression, with the parameters and fitted attributes of scikit-learn's.

    Parameters
    ----------
    C : float
        The price of a unit of error outside the tube.
    epsilon : float
        Half the width of the tube, inside which errors are free.

    The other parameters, and the attributes, are those of `SVC`. `margin_` is the width of the tube.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseSVM._rules, "C": POSITIVE, "epsilon": NOT_NEGATIVE}

    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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

    def _penalties(self) -> tuple[float, None, float]:
        return float(self.C), None, float(self.epsilon)

    def _ignores_other_rows(self) -> bool:
        return self._has_fixed_kernel()


class NuSVR(BaseSVR):
    """Support vector regression that finds the width of its tube from `nu`.

    Parameters
    ----------
    C : float
        The price of a unit of error outside the tube.
    nu : float
        At most this share of the rows lie outside the tube, and at least this share are support vectors.

    The other parameters, and the attributes, are those of `SVC`. `margin_` is the width of the tube.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseSVM._rules, "C": POSITIVE, "nu": SHARE}

    nu: float

    def __init__(
        self,
        *,
        C: float = 1.0,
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

    def _penalties(self) -> tuple[float, float, None]:
        return float(self.C), float(self.nu), None
