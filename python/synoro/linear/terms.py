"""How a table's features become the columns of a design matrix.

A numeric feature is one column. A categorical feature has an indicator for each of its categories and a last one for
missing values, except for its reference category and those without training weight.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro.reporting import listed, shortened
from synoro.tables import Floats, Schema, Table
from synoro.tables._output_schema import OutputSchema

Places: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

_REFERENCE = -1
_AVERAGE = -2
_SPARSE_GROWTH = 6


@dataclass(eq=False)
class Terms:
    """A term is one feature, with all the design columns that involve it.

    A category that is unseen or has no training weight counts as missing. If no training row was missing, such a
    row gets the weighted average of the categories' indicators.
    """

    schema: Schema
    shares: dict[int, Floats]  # Each category's fraction of the training weight, and then that of missing values.
    references: dict[int, int]  # The category that has no indicator.
    output_schema: OutputSchema | None  # If the estimator's input is the one-hot output of `TableEncoder`.

    @classmethod
    def learn(cls, schema: Schema, table: Table, weights: Floats, output_schema: OutputSchema | None) -> "Terms":
        """Without reference categories. `schema` is that of `table`, in which a missing category is `UNSEEN`."""
        if output_schema:
            schema = output_schema.schema
            table = output_schema.decode(table)
        shares = {}
        for feature, levels in schema.levels.items():
            slot_count = len(levels.values) + 1
            slots = table[:, feature].astype(np.intp) % slot_count
            shares[feature] = np.bincount(slots, weights, slot_count) / weights.sum()
        return cls(schema, shares, {}, output_schema)

    def with_missing_as_reference(self) -> "Terms":
        """Plain one-hot encoding, in which a missing category is all zeros."""
        return replace(self, references={feature: len(shares) - 1 for feature, shares in self.shares.items()})

    def with_references(self, reference: Mapping[Any, Any], has_constant: bool) -> "Terms":
        """`reference` maps features to categories, and the default is the first category.

        Without a constant column, one feature keeps all its indicators, or the reference would be fixed at zero.
        """
        chosen = dict(self._find_reference(name, category) for name, category in reference.items())
        references = {feature: int(np.argmax(shares > 0)) for feature, shares in self.shares.items()} | chosen
        candidates = [feature for feature, shares in self.shares.items() if shares[:-1].any()]
        if candidates and not has_constant:
            del references[min(candidates, key=lambda feature: feature in chosen)]
        return replace(self, references=references)

    def _find_reference(self, name: Any, category: Any) -> tuple[int, int]:
        names = self.schema.names
        features = {names[feature] if names else feature: feature for feature in self.shares}
        if name not in features:
            raise ValueError(
                f"reference names {shortened(name)}, but the nominal columns are: {listed([*features]) or 'none'}."
            )
        feature = features[name]
        values = self.schema.levels[feature].values
        present = [values[code] for code in np.flatnonzero(self.shares[feature][:-1])]
        if category not in present:
            raise ValueError(
                f"The reference {shortened(category)} is in no training row of column {shortened(name)}, which has "
                f"{listed(present)}."
            )
        return feature, values.index(category)

    @property
    def names(self) -> list[str]:
        slot_names = []
        for feature in range(self.schema.width):
            slot_names += self._get_slot_names(feature)
        return np.array(slot_names, object)[self._is_coded].tolist()

    @property
    def factors(self) -> list[tuple[int, ...]]:
        """For each of the model's columns, the table's columns that it is made of."""
        return [(place,) for place in self._origins.tolist()]

    @property
    def members(self) -> list[Places]:
        """For each term, the model's columns."""
        members: list[list[int]] = [[] for _ in range(self.schema.width)]
        for at, places in enumerate(self.factors):
            for place in set(places):
                members[place].append(at)
        return [np.array(own, np.intp) for own in members]

    def get_reference_names(self) -> dict[str, str]:
        """For each term with a reference category, the name that its indicator would have."""
        references = self.references.items()
        return {self.schema.name(feature): self._get_slot_names(feature)[slot] for feature, slot in references}

    @property
    def are_native(self) -> bool:
        """Whether `code` leaves a table as it is."""
        return not self.shares

    def decode(self, table: Table) -> Table:
        """The estimator's input, with one column for each feature of `schema`."""
        return self.output_schema.decode(table) if self.output_schema else table

    def code(self, table: Table) -> Table:
        """The design matrix for the estimator's input. It is sparse if there are many categories."""
        if not self.shares:
            return table
        return self._code_one_hot(table, self.output_schema) if self.output_schema else self._code_native(table)

    def expand(self, coefficients: NDArray[Any], first: int, number: Callable[[float], Any]) -> None:
        """Rewrite rows of coefficients for the columns that `names` gives, if those differ from the coded ones."""

    def get_public_names(self) -> list[str]:
        """The names of the slopes that `to_public_coefficients` returns."""
        return list(self.output_schema.output_names) if self.output_schema else self.names

    def to_public_coefficients(self, slopes: Floats, intercepts: Floats) -> tuple[Floats, Floats]:
        """After `TableEncoder`, there is a slope for each of its output columns, as scikit-learn requires."""
        output_schema = self.output_schema
        if output_schema is None or not self.shares:
            return slopes, intercepts
        output_slopes = self.scatter_to_output(slopes)
        for column in np.flatnonzero(self._output_columns < 0):
            feature = int(self._origins[column])
            if feature in output_schema.indicators:
                output_slopes[:, output_schema.indicators[feature]] = slopes[:, column]
            else:
                # The indicator of missing values is one minus the sum of the block.
                output_slopes[:, output_schema.get_block(feature)] -= slopes[:, [column]]
                intercepts = intercepts + slopes[:, column]
        return output_slopes, intercepts

    def fold_slopes(self, slopes: Floats) -> tuple[Floats, Floats]:
        """After `TableEncoder`: slopes and constants that give its output the scores that `slopes` give the design."""
        output_schema = self.output_schema
        assert output_schema is not None
        output_slopes = self.scatter_to_output(slopes)
        missing_scores = slopes * self._fill_values
        for feature, shares in self.shares.items():
            missing_score = missing_scores[:, self._origins == feature].sum(axis=1, keepdims=True)
            output_slopes[:, output_schema.get_block(feature)] -= missing_score * np.sign(shares[:-1])
        return output_slopes, missing_scores.sum(axis=1)

    def scatter_to_output(self, values: Floats) -> Floats:
        """Moves values by design column to the output columns of `TableEncoder`. The other columns get zero."""
        assert self.output_schema is not None
        has_source = self._output_columns >= 0
        output_values = np.zeros((*values.shape[:-1], len(self.output_schema.output_names)))
        output_values[..., self._output_columns[has_source]] = values[..., has_source]
        return output_values

    @property
    def is_indicator(self) -> Mask:
        """For each design column, whether it belongs to a categorical feature."""
        return np.array([features[0] in self.shares for features in self.factors], bool)

    def _get_slot_names(self, feature: int) -> list[str]:
        name = self.schema.name(feature)
        if feature not in self.shares:
            return [name]
        return [*(f"{name}={value}" for value in self.schema.levels[feature].values), f"{name}:missing"]

    def _code_native(self, native: Floats) -> Table:
        is_categorical, offsets, lookup = self._lookup
        columns = lookup[np.where(is_categorical, native, 0).astype(np.intp) + offsets]
        is_stored = columns >= 0
        column_count = len(self._origins)
        starts = np.append(0, is_stored.sum(axis=1).cumsum())
        values = np.where(is_categorical, 1, native)[is_stored]
        table = sparse.csr_array((values, columns[is_stored], starts), (len(native), column_count))
        if (columns == _AVERAGE).any():
            entries = self._fill_values, (self._origins, np.arange(column_count))
            fills = sparse.csr_array(entries, (self.schema.width, column_count))
            table += sparse.csr_array(columns == _AVERAGE) @ fills
            table.sort_indices()
        return table if column_count >= _SPARSE_GROWTH * self.schema.width else table.toarray()

    def _code_one_hot(self, output: Floats, output_schema: OutputSchema) -> Floats:
        """An affine map, so that rows between the one-hot patterns, such as the columns' means, are predicted too."""
        table = output.take(self._output_columns, axis=1)
        table[:, self._output_columns < 0] = 0
        for feature, shares in self.shares.items():
            missing = 1 - np.einsum("ij,j->i", output[:, output_schema.get_block(feature)], np.sign(shares[:-1]))
            if missing.any():
                columns = slice(*self._origins.searchsorted([feature, feature + 1]))
                table[:, columns] += missing[:, None] * self._fill_values[columns]
        return table

    def _is_missing_fitted(self, feature: int) -> bool:
        shares = self.shares[feature]
        return bool(shares[-1] > 0) or self.references.get(feature) == len(shares) - 1

    @cached_property
    def _slot_starts(self) -> Places:
        """A slot is a numeric feature, a category, or a feature's missing values. The last entry is their number."""
        counts = np.ones(self.schema.width, np.intp)
        counts[list(self.shares)] = [len(shares) for shares in self.shares.values()]
        return np.append(0, counts.cumsum())

    @cached_property
    def _is_coded(self) -> Mask:
        """For each slot, whether the design matrix has a column for it."""
        starts = self._slot_starts
        is_coded = np.ones(starts[-1], bool)
        for feature, shares in self.shares.items():
            is_coded[starts[feature] : starts[feature + 1]] = shares > 0
        is_coded[[starts[feature] + slot for feature, slot in self.references.items()]] = False
        return is_coded

    @cached_property
    def _origins(self) -> Places:
        return np.arange(self.schema.width).repeat(np.diff(self._slot_starts))[self._is_coded]

    @cached_property
    def _fill_values(self) -> Floats:
        """For each design column, its value where its feature's category counts as missing."""
        starts = self._slot_starts
        values = np.zeros(starts[-1])
        for feature, shares in self.shares.items():
            if self._is_missing_fitted(feature):
                values[starts[feature + 1] - 1] = 1
            else:
                values[starts[feature] : starts[feature + 1]] = shares
        return values[self._is_coded]

    @cached_property
    def _output_columns(self) -> Places:
        """For each design column, the output column of `TableEncoder`, or -1 for an indicator of missing values."""
        assert self.output_schema is not None
        starts = self._slot_starts
        columns = np.arange(starts[-1]) + (self.output_schema.starts - starts[:-1]).repeat(np.diff(starts))
        columns[[starts[feature + 1] - 1 for feature in self.shares]] = -1
        return columns[self._is_coded]

    @cached_property
    def _lookup(self) -> tuple[Mask, Places, NDArray[np.int32]]:
        """A value's design column is `lookup[offset + code]`. The entry before a feature's first is for `UNSEEN`."""
        starts = self._slot_starts
        features = np.arange(self.schema.width)
        slot_columns = np.where(self._is_coded, self._is_coded.cumsum() - 1, _REFERENCE).astype(np.int32)
        missing_columns = np.full(len(features), _AVERAGE, np.int32)
        for feature, shares in self.shares.items():
            columns = slot_columns[starts[feature] : starts[feature + 1]]
            if self._is_missing_fitted(feature):
                missing_columns[feature] = columns[-1]
            columns[shares == 0] = missing_columns[feature]
        lookup = np.insert(slot_columns, starts[:-1], missing_columns)
        return np.isin(features, list(self.shares)), starts[:-1] + features + 1, lookup
