"""What the five support vector machines share: one call to train, and the fitted attributes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags

from synoro import _core
from synoro.estimator import Estimator
from synoro.parameters import FLAG, POSITIVE, VERBOSITY, Rule, integer
from synoro.resampling import Sharing
from synoro.svm.kernels import KERNEL_RULES, Kernel, KernelFunction
from synoro.svm.machines import Machines
from synoro.svm.reports import Progress, explain_failures
from synoro.svm.request import Request, Start
from synoro.svm.sharing import SvmSharing, has_one_optimum
from synoro.tables import (
    Floats,
    Schema,
    Table,
    for_core,
    forget_columns,
    row_count,
    row_weights,
    rows_to_fit,
    rows_to_predict,
    take_rows,
)
from synoro.tables.arrays import make_read_only
from synoro.tables.one_hot import one_hot_names

if TYPE_CHECKING:
    from synoro._core import _Fitted


class BaseSVM(Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **KERNEL_RULES,
        "tol": POSITIVE,
        "shrinking": FLAG,
        "cache_size": POSITIVE,
        "verbose": VERBOSITY,
        "max_iter": integer("-1, for no limit, or an integer that is at least 0", lambda value: value >= -1),
        "warm_start": FLAG,
    }

    kernel: str | KernelFunction
    gamma: float | str
    degree: int
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    verbose: bool | int
    max_iter: int
    warm_start: bool
    n_jobs: int | None
    _schema: Schema

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            Nominal columns are coded one-hot. With `kernel="precomputed"`, the kernel matrix, of shape (rows, rows).
            With a callable kernel, any sequence that it understands.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            A weight of 0 drops the row, and a weight of 2 counts it twice.
        """
        self._fit(X, y, sample_weight)
        return self

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        chain: _core.Chain | None = None,
        start: Start | None = None,
        groups: Any = None,
    ) -> Request:
        with self._fitting():
            X = self._opaque_rows(X) if callable(self.kernel) else rows_to_fit(self, X)
            max_iter = None if self.max_iter < 0 else min(int(self.max_iter), 2**62)
            settings = float(self.tol), max_iter, bool(self.shrinking), int(min(self.cache_size, 2**40) * 2**20)
            request = Request(row_weights(sample_weight, row_count(X)), self._penalties(), settings)
            self._add_targets(request, y)
            self._train(request, X, chain, start or self._warm_start(request))
            self._after_training(request, X, groups)
        return request

    def _penalties(self) -> tuple[float | None, float | None, float | None]:
        """C, nu and epsilon, with None for those that this machine lacks."""
        raise NotImplementedError

    def _add_targets(self, request: Request, y: Any) -> None:
        pass

    def _after_training(self, request: Request, X: Any, groups: Any) -> None:
        pass

    def _no_margin(self, machine: int) -> str | None:
        return None

    def _sharing(self) -> type[Sharing]:
        return SvmSharing if has_one_optimum(self) else Sharing

    def _ignores_other_rows(self) -> bool:
        """Whether the model depends on its support vectors alone, so that leaving out any other row changes nothing."""
        return False

    def _answers(self, decisions: Floats) -> tuple[NDArray[Any], Floats | None]:
        """The predictions and scores that follow from the machines' decisions."""
        return decisions.ravel(), None

    def _has_fixed_kernel(self) -> bool:
        return self.kernel == "linear" or self.gamma != "scale"

    def _opaque_rows(self, X: Any) -> Any:
        """Rows for a callable kernel, which may be anything that can be indexed."""
        forget_columns(self)
        if not row_count(X):
            raise ValueError("X has no rows.")
        return X.tocsr() if sparse.issparse(X) else X

    def _train(self, request: Request, X: Any, chain: _core.Chain | None, start: Start | None) -> None:
        if callable(self.kernel):
            request.use_function(self.kernel, X)
        elif self.kernel == "precomputed":
            request.use_precomputed(X)
        else:
            request.table = for_core(X)
            request.kernel = Kernel.of(self.kernel, self.gamma, self.coef0, self.degree, X.shape[1])
        if start:
            request.start_from(start)
        progress = Progress(type(self).__name__) if self.verbose else None
        # A user's function is called from this thread alone.
        fitted = _core.train_svm(request, chain, (lambda: 1) if request.callback else self._threads, progress)
        if progress:
            progress.finish(fitted)
        self._keep(fitted, request, X, *request.layout)
        self.fit_status_ = int(explain_failures(fitted, self.tol, request.values, self._no_margin))

    def _warm_start(self, request: Request) -> Start | None:
        last = self.__dict__.get("_machines")
        if not (self.warm_start and last):
            return None
        C, last_C = request.penalties[0], self._fitted_C
        # Scaling down with C keeps the point feasible; clipping would unbalance it.
        scale = C / last_C if C and last_C and C < last_C < np.inf else 1.0
        return Start(last.classes, last.one_vs_rest, last.support, last.coefficients * scale)

    def _keep(self, fitted: "_Fitted", request: Request, X: Any, classes: int, one_vs_rest: bool) -> None:
        support, rows = fitted["support"], len(request.weights)
        shape = classes - 1 if classes > 2 and not one_vs_rest else len(fitted["intercepts"]), len(support)
        coefficients = fitted["coefficients"].reshape(shape)
        kernel: Kernel | KernelFunction | None = None
        vectors = weight_vectors = None
        if request.kernel:
            kernel = Kernel(request.kernel.name, fitted["gamma"], request.kernel.coef0, request.kernel.degree)
            vectors = X.take(support, axis=0) if type(X) is np.ndarray else X[support]
            if kernel.name == "linear":
                weight_vectors = _stacked(fitted["weight_vectors"], X)
        elif callable(self.kernel):
            kernel, vectors = self.kernel, take_rows(X, support)
        counts, intercepts = fitted["counts"], fitted["intercepts"]
        self._machines = Machines(
            classes, one_vs_rest, support, counts, coefficients, intercepts, rows, kernel, vectors, weight_vectors
        )
        self._slacks = fitted["slacks"]
        self._fitted_C = request.penalties[0]
        self.shape_fit_ = getattr(X, "shape", (rows,))
        for name, values in (
            ("objective_", fitted["objectives"]),
            ("gap_", fitted["gaps"]),
            ("margin_", fitted["margins"]),
        ):
            setattr(self, name, values if classes > 2 else values.item())
        self.n_iter_ = fitted["iterations"] if classes > 1 else fitted["iterations"].item()

    def _fitted(self) -> Machines:
        try:
            return self._machines
        except AttributeError:
            raise self._not_fitted() from None

    def _rows(self, X: Any) -> Any:
        """`X` as the machines take it. They must be fitted."""
        if callable(self._machines.kernel):
            return X.tocsr() if sparse.issparse(X) else X
        return rows_to_predict(self, X)

    def _decisions(self, X: Any, by_class: bool = False) -> Floats:
        return self._fitted().decisions(self._rows(X), self._threads, by_class)

    # The attributes that define the model are read-only, because prediction uses a packed copy of them.

    @property
    def support_(self) -> NDArray[np.int32]:
        """The indices of the support vectors among the training rows."""
        return self._fitted().support

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors in each class."""
        return self._fitted().counts

    @property
    def support_vectors_(self) -> Table:
        """The support vectors. Empty for a precomputed or callable kernel."""
        machines = self._fitted()
        return machines.vectors if isinstance(machines.kernel, Kernel) else np.empty((0, 0))

    @property
    def dual_coef_(self) -> Table:
        """The support vectors' coefficients. Sparse if the training rows were."""
        vectors = self.support_vectors_
        coefficients = self._machines.coefficients
        return make_read_only(type(vectors)(coefficients)) if sparse.issparse(vectors) else coefficients

    @property
    def intercept_(self) -> Floats:
        """The constant in each binary model's decision function."""
        return self._fitted().intercepts

    @property
    def gamma_(self) -> float | None:
        """The gamma that was used, or None if the kernel has none."""
        kernel = self._fitted().kernel
        return kernel.gamma if isinstance(kernel, Kernel) and kernel.name != "linear" else None

    @property
    def coef_(self) -> Table:
        """For a linear kernel, each machine's weights, of shape (machines, columns)."""
        weights = self._fitted().weight_vectors
        if weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return weights

    @property
    def coded_names_(self) -> NDArray[np.object_]:
        """The columns of `coef_` and `support_vectors_`, where a nominal column has one for each level."""
        schema = self._schema
        return one_hot_names([schema.name(place) for place in range(schema.width)], schema.levels)

    @property
    def slack_(self) -> Floats:
        """How far each training row lies on the wrong side of its margin, or outside the tube.

        With more than two classes it has a column for each row of `dual_coef_`.
        """
        machines = self._fitted()
        slack = np.zeros((machines.training_rows, len(machines.coefficients)))
        slack.put(self._slacks[0].astype(np.intp), self._slacks[1])
        return slack if machines.classes > 2 else slack.ravel()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def _stacked(vectors: list[tuple[Any, Floats]], like: Table) -> Table:
    """Sparse vectors as the rows of a table of the same kind and width as `like`."""
    if sparse.issparse(like):
        columns, values = zip(*vectors, strict=True)
        starts = np.cumsum([0, *map(len, values)])
        return type(like)((np.concatenate(values), np.concatenate(columns), starts), (len(vectors), like.shape[1]))
    table = np.zeros((len(vectors), like.shape[1]))
    for row, (nonzero, weights) in zip(table, vectors, strict=True):
        row[nonzero] = weights
    return table
