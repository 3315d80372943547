"""What the linear models share: reading rows, and coefficients that are kept in working coordinates."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from synoro.estimator import Estimator, Explanation
from synoro.linear._stored_terms import StoredTerms
from synoro.linear.basis import Basis, Scaling
from synoro.linear.terms import Terms
from synoro.parameters import FLAG, N_JOBS, NONE, Rule
from synoro.tables import Floats, Schema, Table
from synoro.tables._output_schema import get_output_schema
from synoro.tables.one_hot import fill_missing_categories
from synoro.tables.rows import FILL_GAPS, native_to_fit, native_to_predict

REFERENCE = NONE | Rule("a dict from columns to levels", lambda value: isinstance(value, Mapping))


class LinearModel(Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {"fit_intercept": FLAG, "n_jobs": N_JOBS}
    _explanation = Explanation.COEFFICIENTS

    fit_intercept: bool
    n_jobs: int | None
    _basis: Basis
    _coefficients: Floats  # a row for each target, or for each class that has its own score
    _minimal_coefficients: Floats | None  # If set, predictions use them; see `_aliased_categories.py`.
    _schema: Schema

    @property
    def coef_names_(self) -> list[str]:
        """The column that each coefficient of `coef_` multiplies."""
        return self._terms().get_public_names()

    def _terms(self) -> Terms:
        if "_basis" not in self.__dict__:
            raise self._not_fitted()
        return self._basis.terms

    def _read_training_table(self, X: Any) -> Table:
        self.__dict__.pop("_output_model", None)
        native = native_to_fit(self, X)
        return _check_numbers(self._schema, native)

    def _learn_terms(self, X: Any, native: Table, weights: Floats, uses_output_schema: bool = True) -> Terms:
        output_schema = get_output_schema(X, self._schema, native) if uses_output_schema else None
        return Terms.learn(self._schema, native, weights, output_schema)

    def _choose_references(self, terms: Terms, native: Table, weights: Floats, reference: Any) -> Terms:
        has_constant = self.fit_intercept or _has_constant_feature(terms, native, weights)
        return terms.with_references(reference or {}, has_constant)

    def _native(self, X: Any) -> Table:
        self._terms()
        return _check_numbers(self._schema, native_to_predict(self, X))

    def _scores(self, X: Any, classes: int | None = None) -> Floats:
        terms = self._terms()
        if terms.are_native:
            scaling = self._basis.scaling
            coefficients = self._get_prediction_coefficients()
        elif terms.output_schema and type(terms) is Terms:
            scaling, coefficients = self._output_model
        else:
            return self._score_design(terms.code(self._native(X)), classes)
        # Copying a frame into rows, or looking through it for gaps, would take longer than the scores do.
        table = native_to_predict(self, X, by_columns=True)
        try:
            return scaling.scores(table, coefficients, self._threads, classes)
        except ValueError:
            self._schema.check_values(table, FILL_GAPS)
            raise

    @cached_property
    def _output_model(self) -> tuple[Scaling, Floats]:
        return self._basis.fold_into_output(self._get_prediction_coefficients())

    def _get_prediction_coefficients(self) -> Floats:
        return self._coefficients if self._minimal_coefficients is None else self._minimal_coefficients

    def _score_design(self, design: Table, classes: int | None = None) -> Floats:
        return self._basis.scaling.scores(design, self._get_prediction_coefficients(), self._threads, classes)

    def _split(self, user: Floats) -> tuple[Floats, Floats]:
        """Rows of coefficients as slopes and intercepts. Predictions do not use them, so they are read-only."""
        first = self._basis.first
        intercepts = user[:, 0] if first else np.zeros(len(user))
        slopes, intercepts = self._basis.terms.to_public_coefficients(user[:, first:], intercepts)
        slopes.flags.writeable = intercepts.flags.writeable = False
        return slopes, intercepts

    def _insert_empty_columns(self, slopes: Floats) -> Floats:
        """Rows of slopes, with a zero for each column that the solver did not see."""
        terms = self._terms()
        if not isinstance(terms, StoredTerms):
            return slopes
        all_slopes = np.zeros((len(slopes), terms.schema.width))
        all_slopes[:, terms.columns] = slopes
        all_slopes.flags.writeable = False
        return all_slopes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_numbers(schema: Schema, native: Table) -> Table:
    """Rejects missing numbers, and returns the table with `UNSEEN` for missing categories."""
    # The core finds NaN in passing, but knows columns only by their index in the design matrix.
    if schema.names or schema.levels:
        native = fill_missing_categories(native, schema.levels)
        schema.check_values(native, FILL_GAPS)
    return native


def _has_constant_feature(terms: Terms, native: Table, weights: Floats) -> bool:
    """Whether a table with categories holds a numeric column that serves as the intercept."""
    if not terms.shares:
        return False
    numbers = np.delete(terms.decode(native), list(terms.shares), axis=1)[weights > 0]
    return bool(((numbers == numbers[0]).all(axis=0) & (numbers[0] != 0)).any())
