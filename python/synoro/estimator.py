"""What all of synoro's estimators share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from functools import cache
from math import nan
from typing import Any, ClassVar, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

from synoro.parameters import Rule, check_parameters
from synoro.threads import thread_count


class Explanation(StrEnum):
    """How far a fitted model can be interpreted, and by what."""

    CONSTANT = "fully: a constant"
    COEFFICIENTS = "fully: coefficients"
    RULES = "fully: rules"
    EVIDENCE = "partly: evidence by column"
    NEIGHBORS = "partly: similar rows"
    IMPORTANCES = "only by importances"


class ColumnOrigin(NamedTuple):
    """The input column from which a step computes one of the columns that it passes on."""

    column_index: int | None  # None if the output has no single source
    name: str
    # Names a derived output, such as "=own" or ":month".
    suffix: str = ""
    # A non-decreasing function of an array, applied last.
    scaling: Callable[[Any], Any] | None = None
    # What replaces a missing value, before scaling.
    fill_value: float = nan
    is_date: bool = False
    time_zone: Any = None


class Estimator(BaseEstimator):
    """The base class. Its declarations, which a subclass overrides, are read by `_utils/introspection.py`."""

    _rules: ClassVar[Mapping[str, Rule]]

    # The parameters that hold unfitted estimators, alone or in lists and dicts.
    _sub_estimator_parameters: ClassVar[tuple[str, ...]] = ()
    # Whether the internal splits stay valid on the copied and synthetic rows of a resampler.
    _excludes_synthetic_rows: ClassVar[bool] = False
    # The parameter values that turn off an internal calibration.
    _uncalibrated_params: ClassVar[dict[str, Any]] = {}
    # Whether `predict` computes new predictions from the output of `model_`, to which it passes `X` unread.
    _postprocesses_predictions: ClassVar[bool] = False
    # `RULES` requires `_build_rules(model)`, which describes this as the final estimator of `model`.
    _explanation: ClassVar[Explanation] = Explanation.IMPORTANCES

    def _get_delegate(self) -> Any:
        """Returns the one estimator whose predictions this passes on (fitted, if this is), or None."""
        return None

    def _get_fitted_sub_estimators(self) -> list[Any]:
        """Returns the fitted estimators that are given the input table."""
        delegate = self._get_delegate()
        return [] if delegate is None else [delegate]

    def _get_input_schema(self) -> Any:
        """Returns the `Schema` that `fit` recorded, or None."""
        return self.__dict__.get("_schema")

    def _get_column_origin(self, index: int) -> ColumnOrigin | None:
        """Returns the origin of column `index` of the table that this passes on, or None if it changes no column."""
        return None

    def _get_decision_costs(self) -> Any:
        """Returns the costs by which `predict` departs from the most probable class, or None."""
        return None

    def _splits_internally(self) -> bool:
        """Whether `fit` holds out some of its rows, with the current parameters."""
        return False

    def _has_calibrated_probabilities(self) -> bool:
        """Whether `predict_proba` estimates probabilities for the class frequencies of the training rows."""
        return False

    def _predict_out_of_bag(self, X: Any) -> Any:
        """Returns held-out probabilities for the training table `X` if they need no further fit, and otherwise None."""
        return None

    def _has_pairwise_decision_function(self) -> bool:
        return False

    def _takes_raw_tables(self) -> bool:
        """Whether the table needs no encoding, imputation or scaling, apart from what sub-estimators need."""
        return False

    def _accepts_sample_weight(self) -> bool:
        return self._has_fit_parameter("sample_weight")

    @classmethod
    @cache
    def _has_fit_parameter(cls, name: str) -> bool:
        return has_fit_parameter(cls, name)

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        # scikit-learn reads the signature at every clone, which takes longer than a small fit.
        return super()._get_param_names()

    def _store(self, arguments: Mapping[str, Any]) -> None:
        """Keep a constructor's arguments, as they are. They are checked in `fit`."""
        self.__dict__.update({name: arguments[name] for name in self._rules})

    def _threads(self) -> int:
        return thread_count(self.__dict__.get("n_jobs"))

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters, and leave the estimator as it was if the fit fails or is interrupted."""
        check_parameters(type(self).__name__, self.__dict__, self._rules)
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
