"""Support vector classifiers."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_DOWN, Context
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from synoro import _core
from synoro._utils.groups import check_groups, is_user_defined
from synoro._utils.inner_splits import compute_held_out_weights, make_inner_splits, make_unsplittable_error
from synoro.parameters import CLASS_WEIGHT, FLAG, SEED, SHARE, Rule, number, one_of
from synoro.resampling import Data, Split, Trial, fit_on_splits, make_splits
from synoro.svm.base import BaseSVM
from synoro.svm.calibration import Calibration
from synoro.svm.kernels import KernelFunction
from synoro.svm.request import Request
from synoro.tables import Floats, Schema, batches, class_labels, class_weights, take_rows
from synoro.tables.arrays import make_read_only
from synoro.tables.rows import FILL_GAPS

MOST_CLASSES = 2000
_MIN_HELD_OUT_CLASS_SIZE = 5


def _held_out_decisions(trial: Trial) -> Floats:
    return trial.model._decisions(trial.fold.X_test)


class BaseSVC(ClassifierMixin, BaseSVM):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseSVM._rules,
        "probability": FLAG | one_of("deprecated"),
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": FLAG,
        "random_state": SEED,
        "multi_class": one_of("ovo", "ovr"),
    }
    _excludes_synthetic_rows = True
    _uncalibrated_params: ClassVar[dict[str, Any]] = {"probability": False}
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    probability: bool | str
    class_weight: Mapping[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: int | np.random.RandomState | None
    multi_class: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on the rows of `X`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            Categorical columns are one-hot encoded. With `kernel="precomputed"`, the kernel matrix, of shape
            (rows, rows). With a callable kernel, any sequence that it accepts.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            A weight of 0 drops the row, and a weight of 2 counts it twice.
        groups : array of shape (rows,), optional
            With `probability=True`, the calibration folds keep each group on one side.
        """
        self._fit(X, y, sample_weight, groups=groups)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row: by the machines' votes or, with `probability=True`, the most probable."""
        machines = self._fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self._calibration:
            winners = self._probabilities(X).argmax(axis=1)
        elif self.break_ties and machines.by_pairs:
            winners = self._decisions(X, by_class=True).argmax(axis=1)
        else:
            winners = machines.winners(self._rows(X), self._threads)
        return self.classes_[winners]

    def decision_function(self, X: Any) -> Floats:
        """Signed margins, of shape (rows,) for two classes, where they are positive for `classes_[1]`.

        With more there is a score for each class or, with `decision_function_shape="ovo"`, a margin for each pair.
        """
        decisions = self._decisions(X, by_class=self.decision_function_shape == "ovr")
        return decisions if len(self.classes_) > 2 else decisions.ravel()

    def _answers(self, decisions: Floats) -> tuple[NDArray[Any], Floats]:
        winners, scores = _core.tally(self._machines.classes, self._machines.one_vs_rest, decisions)
        scores = scores.reshape(len(decisions), -1) if len(self.classes_) > 2 else scores
        return self.classes_[scores.argmax(axis=1) if self.break_ties and self._machines.by_pairs else winners], scores

    @property
    def _fits_probabilities(self) -> bool:
        # "deprecated" is scikit-learn's default, where it means False.
        return self.probability not in (False, "deprecated")

    def _splits_internally(self) -> bool:
        return self._fits_probabilities

    def _has_calibrated_probabilities(self) -> bool:
        return self.class_weight is None

    def _has_pairwise_decision_function(self) -> bool:
        return self.decision_function_shape == "ovo" and len(self.classes_) > 2

    def _offers_probabilities(self) -> bool:
        if not self._fits_probabilities:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, of shape (rows, classes)."""
        return self._probabilities(X)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._probabilities(X))

    def _probabilities(self, X: Any) -> Floats:
        machines = self._fitted()
        if not self._calibration:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        check = None if callable(machines.kernel) else lambda rows: Schema(rows.shape[1]).check_values(rows, FILL_GAPS)
        decisions = (
            machines.decisions(rows, self._threads) for rows in batches(self._rows(X), machines.classes**2, check)
        )
        return np.vstack([self._calibration.probabilities(batch) for batch in decisions])

    def _add_targets(self, request: Request, y: Any) -> None:
        if self.multi_class == "ovr" and self.decision_function_shape == "ovo":
            raise ValueError("decision_function_shape='ovo' needs multi_class='ovo', which trains those machines.")
        self.classes_, labels = class_labels(y, len(request.weights))
        if len(self.classes_) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class.")
        if len(self.classes_) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_):,} classes; the limit is {MOST_CLASSES:,}. For a quantity, use SVR."
            )
        totals = np.bincount(labels, request.weights).astype(np.float64)
        self.class_weight_ = class_weights(self.class_weight, self.classes_, totals)
        if np.count_nonzero(totals * self.class_weight_) < 2:
            raise ValueError("Fewer than two classes have any weight; check sample_weight and class_weight.")
        request.classes = labels, self.class_weight_, self.multi_class == "ovr"

    def _after_training(self, request: Request, X: Any, groups: Any) -> None:
        self._calibration = self._calibrate(request, X, groups) if self._fits_probabilities else None

    @property
    def probA_(self) -> Floats:
        """The slopes of Platt's sigmoids, in LIBSVM's form. Empty without `probability`."""
        return self._get_platt_parameters()[0]

    @property
    def probB_(self) -> Floats:
        """The offsets of Platt's sigmoids, in LIBSVM's form. Empty without `probability`."""
        return self._get_platt_parameters()[1]

    def _get_platt_parameters(self) -> Floats:
        self._fitted()
        return make_read_only(np.array(self._calibration.libsvm_form()) if self._calibration else np.empty((2, 0)))

    def _calibrate(self, request: Request, X: Any, groups: Any) -> Calibration:
        assert request.classes
        labels, machines = request.classes[0], self._machines
        weights = request.weights * self.class_weight_[labels]
        row_count = len(labels)
        groups = None if groups is None else check_groups(groups, row_count)
        index_pairs = make_inner_splits(
            labels,
            is_classification=True,
            sample_weight=weights,
            groups=groups,
            min_class_size=_MIN_HELD_OUT_CLASS_SIZE,
            random_state=self.random_state,
        )
        splits = make_splits(index_pairs, row_count)
        if not splits and is_user_defined(groups):
            raise make_unsplittable_error(row_count, groups)
        is_held_out = np.zeros(row_count, bool)
        for split in splits:
            is_held_out[split.test] = True
        # A class that no fold holds out is calibrated on the full model's decisions for its own rows.
        is_in_sample = (weights > 0) & (np.bincount(labels, is_held_out)[labels] == 0)
        decisions = np.zeros((row_count, len(machines.intercepts)))
        if is_in_sample.any():
            decisions[is_in_sample] = machines.decisions(take_rows(X, np.flatnonzero(is_in_sample)), self._threads)
        if splits:
            model = self._for_folds(labels, weights, splits)
            # A user's kernel is called from this thread alone, and a tiny fit is over before a thread starts.
            is_alone = callable(self.kernel) or len(labels) < 400
            data, n_jobs = Data(X, labels, {"sample_weight": weights}), 1 if is_alone else self.n_jobs
            [outcomes] = fit_on_splits([model], data, splits, _held_out_decisions, n_jobs=n_jobs)
            for split, outcome in zip(splits, outcomes, strict=True):
                decisions[split.test] = outcome.response
        calibration_weights = compute_held_out_weights(labels, weights, groups, is_held_out | is_in_sample)
        return Calibration.fit(machines.sides(), decisions, labels, calibration_weights)

    def _for_folds(self, labels: NDArray[np.uint32], weights: Floats, splits: Sequence[Split]) -> "BaseSVC":
        """The same machines with the same kernel, for rows whose weights already include the classes'."""
        gamma = self.gamma if self.gamma_ is None else self.gamma_
        return clone(self).set_params(
            gamma=gamma, probability=False, class_weight=None, verbose=False, warm_start=False
        )

    def _contest(self, machine: int) -> str:
        labels = self.classes_.tolist()
        first, second = self._machines.sides()[machine]
        if second is None:
            return f"Class {labels[first]!r} and the rest"
        return f"Classes {labels[min(first, second)]!r} and {labels[max(first, second)]!r}"


class SVC(BaseSVC):
    """A support vector classifier, with the parameters and fitted attributes of scikit-learn's.

    Parameters
    ----------
    C : float
        The price of a row inside the margin. `numpy.inf` asks for a hard margin, and fails if there is none.
    kernel : "linear", "poly", "rbf", "sigmoid", "inverse_multiquadric", "precomputed" or a callable
        A callable takes two collections of rows and returns the matrix of their kernel values.
    degree, coef0 : int, float
        The polynomial kernel is `(gamma x.z + coef0) ** degree` and the sigmoid `tanh(gamma x.z + coef0)`.
    gamma : "scale", "auto" or float
        "scale" is 1 / (columns * variance of the values), and "auto" 1 / columns.
    shrinking : bool
        Whether to set settled rows aside while solving.
    tol : float
        The largest violation of the optimality conditions that may remain.
    cache_size : float
        Megabytes for kernel values, over all threads.
    verbose : bool
        Whether to write progress to standard error.
    max_iter : int
        The most pairwise steps for each machine, or -1 for no limit.
    warm_start : bool
        Whether to start from the last fit's coefficients.
    n_jobs : int, optional
        Threads; by default, every core that the process may use. It never changes the result.
    probability : bool
        Whether to calibrate probabilities by 5-fold cross-validation. `predict` then follows them.
        scikit-learn's default, "deprecated", means False.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's rows, keyed by label.
    decision_function_shape : "ovr" or "ovo"
        Whether `decision_function` has a column for each class or for each pair of classes.
    break_ties : bool
        Whether tied votes are settled by the margins. Otherwise the first class wins.
    random_state : int or RandomState, optional
        Seeds the folds of the calibration.
    multi_class : "ovo" or "ovr"
        Train a machine for each pair of classes, or for each class against the rest.

    Attributes
    ----------
    margin_, objective_, gap_ : float, or an array of shape (machines,) with more than two classes
        The width of the margin, the value of the dual, and the largest remaining violation.
    slack_ : array of shape (rows,), or (rows, len(dual_coef_)) with more than two classes
    gamma_ : float or None
        The gamma that was used.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseSVC._rules,
        "C": number("a number above 0, or infinity for a hard margin", lambda value: value > 0),
    }

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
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
        probability: bool | str = False,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        multi_class: str = "ovo",
    ) -> None:
        self._store(locals())

    def _penalties(self) -> tuple[float, None, None]:
        return float(self.C), None, None

    def _ignores_other_rows(self) -> bool:
        return self._has_fixed_kernel() and not self._fits_probabilities and self.class_weight != "balanced"

    def _no_margin(self, machine: int) -> str | None:
        if np.isfinite(self.C):
            return None
        return (
            f"{self._contest(machine)} cannot be separated with this kernel, so there is no hard margin (or none wider "
            "than a millionth of the data's extent). Use a finite C, or scale the columns."
        )


class NuSVC(BaseSVC):
    """A support vector classifier tuned by `nu` in place of `C`.

    Parameters
    ----------
    nu : float
        At most this share of the rows lie inside the margin, and at least this share are support vectors.

    The other parameters, and the attributes, are those of `SVC`.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseSVC._rules, "nu": SHARE}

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
        probability: bool | str = False,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        multi_class: str = "ovo",
    ) -> None:
        self._store(locals())

    def _penalties(self) -> tuple[None, float, None]:
        return None, float(self.nu), None

    def _add_targets(self, request: Request, y: Any) -> None:
        super()._add_targets(request, y)
        assert request.classes
        largest, smallest_class = self._largest_nu(
            np.bincount(request.classes[0], request.weights) * self.class_weight_
        )
        if self.nu > largest * (1 + 1e-12):
            rounded_down = Context(prec=4, rounding=ROUND_DOWN).create_decimal(repr(largest))
            raise ValueError(
                f"The specified nu is infeasible: class {self.classes_.tolist()[smallest_class]!r} has so little of "
                f"the weight that nu can be at most {rounded_down}."
            )

    def _largest_nu(self, totals: Floats) -> tuple[float, int]:
        """Twice the least share that a class has of a machine's weight, and that class."""
        least = int(np.where(totals > 0, totals, np.inf).argmin())
        return float(
            2 * totals[least] / (totals[least] + totals.max() if self.multi_class == "ovo" else totals.sum())
        ), least

    def _for_folds(self, labels: NDArray[np.uint32], weights: Floats, splits: Sequence[Split]) -> BaseSVC:
        """A fold's classes are a little less even than the table's, which can lower the largest feasible nu."""
        limits = (
            self._largest_nu(np.bincount(labels[train], weights[train]).astype(float))[0]
            for train in (split.train for split in splits)
        )
        return super()._for_folds(labels, weights, splits).set_params(nu=min(self.nu, *limits))

    def _no_margin(self, machine: int) -> str:
        return (
            f"{self._contest(machine)} overlap too much for nu={self.nu:g}: the best margin has no width, so the "
            "coefficients would be infinite. Raise nu, or use SVC."
        )
